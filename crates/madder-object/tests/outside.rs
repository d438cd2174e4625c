//! Has LLVM 22's tools read our objects, and compares descriptors with those that its assembler makes.

mod sample;

use std::process::Command;

use madder_object::{CodeObject, Descriptor};
use madder_target::{Feature, Target, Wave};

/// Runs `tool` on a file with `contents`. Any warning fails the test.
fn run(tool: &str, args: &[&str], contents: &[u8]) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    let output = Command::new(tool).args(args).arg(file.path()).output().unwrap_or_else(|_| panic!("install {tool}"));
    assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[test]
fn readelf_accepts_the_file_and_verifies_the_metadata() {
    let file = sample::program(Wave::W32).link(Target::GFX1100);
    let text = String::from_utf8(run("llvm-readelf-22", &["--all", "--hash-symbols"], &file)).unwrap();
    assert!(!text.contains("Invalid"), "{text}");
    for expected in ["hidden_global_offset_x", "amdgcn-amd-amdhsa--gfx1100", "R_AMDGPU_RELATIVE64", "second.kd"] {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
}

#[test]
fn descriptors_equal_the_assemblers() {
    for target in Target::all().filter(|target| !target.has(Feature::Generic)) {
        for wave in [Wave::W32, Wave::W64].into_iter().filter(|&wave| target.supports(wave)) {
            let mut info = sample::kernel(wave);
            info.sgprs = if target.has(Feature::SgprInitBug) { 96 } else { 74 };
            let scratch = match target.has(Feature::ArchitectedScratch) {
                true => "enable_private_segment",
                false => "system_sgpr_private_segment_wavefront_offset",
            };
            let accum = if target.has(Feature::AlignedVgprs) { ".amdhsa_accum_offset 20" } else { "" };
            let source = format!(
                ".type k,@function\n k: s_endpgm\n .rodata\n .amdhsa_kernel k
                .amdhsa_group_segment_fixed_size 100\n .amdhsa_private_segment_fixed_size 48\n .amdhsa_kernarg_size 280
                .amdhsa_user_sgpr_dispatch_ptr 1\n .amdhsa_user_sgpr_kernarg_segment_ptr 1\n .amdhsa_user_sgpr_count {}
                .amdhsa_system_sgpr_workgroup_id_z 1\n .amdhsa_system_vgpr_workitem_id 1\n .amdhsa_{scratch} 1
                .amdhsa_next_free_vgpr 17\n .amdhsa_next_free_sgpr 72\n .amdhsa_float_denorm_mode_32 3\n {accum}
                .end_amdhsa_kernel",
                info.user_sgpr_count(target)
            );
            let (cpu, lanes) = (format!("-mcpu={target}"), format!("-mattr=+wavefrontsize{}", wave.lanes()));
            let file =
                run("llvm-mc-22", &["-triple=amdgcn-amd-amdhsa", "-filetype=obj", &cpu, &lanes], source.as_bytes());
            let object = CodeObject::read(&file).unwrap();
            assert_eq!((object.target, object.is_linked), (target, false));
            assert_eq!(Descriptor::new(target, &info, 0, 0), object.kernels[0].descriptor, "{target} {wave:?}");
        }
    }
}
