//! Compares the processor table with what LLVM 22 does.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Output};

use madder_target::{Feature, Target, Usage, Wave};

fn run(tool: &str, args: &[&str], input: &str) -> Output {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    Command::new(tool)
        .args(args)
        .stdin(file.reopen().unwrap())
        .output()
        .unwrap_or_else(|_| panic!("{tool} is installed"))
}

fn llc(target: Target, wave: Wave, file_type: &str, module: &str) -> Vec<u8> {
    let (cpu, size) = (format!("-mcpu={target}"), format!("-mattr=+wavefrontsize{}", wave.lanes()));
    let output = run("llc-22", &["-mtriple=amdgcn-amd-amdhsa", &cpu, &size, "-filetype", file_type], module);
    assert!(output.status.success(), "{target}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[test]
fn the_table_has_every_processor_up_to_gfx1201() {
    let help = String::from_utf8(run("llc-22", &["-mtriple=amdgcn", "-mcpu=help"], "").stderr).unwrap();
    let processors =
        help.lines().filter(|line| line.contains("Select the")).filter_map(|line| line.split_whitespace().next());
    let mut count = 0;
    for name in processors.filter(|name| !name.starts_with("gfx125") && !name.starts_with("generic")) {
        assert!(name.parse::<Target>().is_ok(), "{name}");
        count += 1;
    }
    assert!(count > Target::all().count());
}

#[test]
fn elf_flags_agree() {
    for target in Target::all() {
        let object = llc(target, target.default_wave(), "obj", "");
        assert_eq!(u32::from_le_bytes(object[48..52].try_into().unwrap()), target.elf_flags(), "{target}");
    }
}

#[test]
fn features_agree_with_those_that_clang_lists() {
    for target in Target::all() {
        let args = [
            "-x",
            "cl",
            "-target",
            "amdgcn-amd-amdhsa",
            "-nogpulib",
            &format!("-mcpu={target}"),
            "-S",
            "-emit-llvm",
            "-o",
            "-",
            "-",
        ];
        let module = String::from_utf8(run("clang-22", &args, "kernel void k() {}").stdout).unwrap();
        assert!(module.contains("target-cpu"), "{target}");
        for (feature, name) in Feature::ALL.iter().filter_map(|feature| Some((feature, feature.llvm_name()?))) {
            assert_eq!(target.has(*feature), module.contains(&format!("+{name}")), "{target} {feature:?}");
        }
    }
}

#[test]
fn occupancy_agrees() {
    let mut module = String::new();
    let mut shapes = Vec::new();
    let registers = (24..=256)
        .step_by(11)
        .map(|vgprs| (vgprs, 8, 0, 64))
        .chain((40..=94).step_by(3).map(|sgprs| (8, sgprs, 0, 64)));
    // LLVM does not round LDS up to the unit of allocation, so these sizes are multiples of every such unit.
    let groups = [0, 2560, 5120, 20480, 30720]
        .into_iter()
        .flat_map(|lds| [32, 64, 128, 192, 256, 768, 1024].map(|size| (8, 8, lds, size)));
    for (index, (vgprs, sgprs, lds, size)) in registers.chain(groups).enumerate() {
        shapes.push(size);
        writeln!(
            module,
            r#"@lds{index} = addrspace(3) global [{lds} x i8] poison
            define amdgpu_kernel void @k{index}() "amdgpu-flat-work-group-size"="{size},{size}" {{
              call void asm sideeffect "", "s,~{{v{}}},~{{s{}}}"(ptr addrspace(3) @lds{index})
              ret void
            }}"#,
            vgprs - 1,
            sgprs - 1,
        )
        .unwrap();
    }
    let mut differences = Vec::new();
    for target in Target::all() {
        for wave in [Wave::W32, Wave::W64].into_iter().filter(|&wave| target.supports(wave)) {
            let text = String::from_utf8(llc(target, wave, "asm", &module)).unwrap();
            let reports: Vec<&str> = text.split("; Kernel info:").skip(1).collect();
            assert_eq!(reports.len(), shapes.len());
            for (report, &workgroup_size) in reports.iter().zip(&shapes) {
                let number = |label: &str| -> u32 {
                    report
                        .split_once(&format!("; {label}: "))
                        .unwrap()
                        .1
                        .split_whitespace()
                        .next()
                        .unwrap()
                        .parse()
                        .unwrap()
                };
                let (vgprs, sgprs) = (number("NumVGPRsForWavesPerEU"), number("NumSGPRsForWavesPerEU"));
                let usage = Usage { vgprs, sgprs, lds_bytes: number("LDSByteSize"), workgroup_size };
                let (ours, theirs) = (target.occupancy(wave, usage).waves, number("Occupancy"));
                if ours != theirs {
                    differences.push(format!("{target} {wave:?} {usage:?}: {ours}, but LLVM has {theirs}"));
                }
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// LLVM's assembler takes each limit, and refuses one more.
#[test]
fn register_and_offset_limits_agree() {
    for target in Target::all() {
        let limits = target.limits();
        let buffer_load = "buffer_load_dword v0, off, s[0:3], s0 offset:?";
        let has_global = target.has(Feature::GlobalInstructions);
        let mut probes = vec![
            ("s_mov_b32 s?, 0", limits.addressable_sgprs as i32 - 1, 1),
            ("v_mov_b32 v?, 0", limits.addressable_vgprs as i32 - 1, 1),
            ("ds_read_b32 v0, v0 offset:?", limits.lds_offset.max, 1),
        ];
        probes.extend(target.has(Feature::Mfma).then_some((
            "v_accvgpr_write_b32 a?, 0",
            limits.addressable_agprs as i32 - 1,
            1,
        )));
        probes.extend((target.generation() == 12).then_some((buffer_load, limits.buffer_offset.max, 1)));
        probes.extend((target.generation() > 7).then_some(("s_load_dword s0, s[0:1], ?", limits.scalar_offset.max, 1)));
        for (text, range) in [
            ("global_load_dword v0, v[0:1], off offset:?", limits.global_offset),
            ("scratch_load_dword v0, v0, off offset:?", limits.scratch_offset),
            ("flat_load_dword v0, v[0:1] offset:?", limits.flat_offset),
        ] {
            probes.extend([(text, range.max, 1), (text, range.min, -1)].into_iter().filter(|_| has_global));
        }
        let lines = probes
            .iter()
            .flat_map(|(text, limit, step)| [*limit, limit + step].map(|n| text.replace('?', &n.to_string())));
        let lines: Vec<String> = lines.collect();
        let output = run("llvm-mc-22", &["-triple=amdgcn", &format!("-mcpu={target}")], &lines.join("\n"));
        let complaints = String::from_utf8(output.stderr).unwrap();
        for (number, line) in (1..).zip(&lines) {
            assert_eq!(complaints.contains(&format!("<stdin>:{number}:")), number % 2 == 0, "{target}: {line}");
        }
    }
}

/// LLVM names its limit when a kernel passes it.
#[test]
fn memory_limits_agree() {
    let module = r#"@lds = addrspace(3) global [1000000 x i8] poison
        define amdgpu_kernel void @k() {
          %private = alloca [100000000 x i8], addrspace(5)
          call void asm sideeffect "", "s,v"(ptr addrspace(3) @lds, ptr addrspace(5) %private)
          ret void
        }"#;
    for target in Target::all() {
        let output = run("llc-22", &["-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={target}")], module);
        let (complaints, limits) = (String::from_utf8(output.stderr).unwrap(), target.limits());
        for limit in [limits.lds_bytes, limits.scratch_bytes_per_wave / target.default_wave().lanes()] {
            assert!(complaints.contains(&format!("exceeds limit ({limit})")), "{target}, {limit}: {complaints}");
        }
    }
}
