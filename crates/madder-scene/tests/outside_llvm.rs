//! Holds PAL objects and the emulator's drawing against LLVM 22: `llc`, `llvm-readelf` and `llvm-objdump`.

mod common;

use std::fmt::Write;
use std::process::Command;

use common::{Built, SIDE, TARGETS, expect_pixels, numbered_image, settings};
use madder::{Abi, MetadataForm, Options, Wave};
use madder_emu::{Draw, Emulator, Frame, Topology, Work};
use madder_object::pal::{HardwareStage, Pipeline, Stage, UserData};
use madder_object::{CodeObject, Function, KernelInfo, Program};
use madder_scene::Scene;

const FORMS: [MetadataForm; 3] = [MetadataForm::Named, MetadataForm::Registers, MetadataForm::Pairs];

/// Runs an LLVM tool on a file with `contents`. Any warning fails the test.
fn run(tool: &str, args: &[&str], contents: &[u8]) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    let output = Command::new(format!("{tool}-22"))
        .args(args)
        .arg(file.path())
        .output()
        .unwrap_or_else(|_| panic!("install {tool}-22"));
    assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn llc(source: &str, options: &Options) -> CodeObject {
    // LLPC asks the same of graphics stages.
    let mode = if source.contains("amdgpu_cs") { "" } else { ",+cumode" };
    let lanes = options.wave.unwrap().lanes();
    let (processor, wave) = (format!("-mcpu={}", options.target), format!("-mattr=+wavefrontsize{lanes}{mode}"));
    CodeObject::read(&run(
        "llc",
        &["-mtriple=amdgcn-amd-amdpal", &processor, &wave, "-filetype=obj", "-o", "-"],
        source.as_bytes(),
    ))
    .unwrap()
}

/// The module's metadata that makes `llc` write a form. It adds its own registers to the pairs.
fn request(form: MetadataForm, pairs: &[(u32, u32)]) -> String {
    match form {
        MetadataForm::Named => {
            "!amdgpu.pal.metadata.msgpack = !{!0}\n!0 = !{!\"\\81\\AEamdpal.version\\92\\03\\06\"}\n".into()
        }
        MetadataForm::Registers => String::new(),
        MetadataForm::Pairs => {
            let words: Vec<_> = pairs.iter().map(|(key, value)| format!("i32 {key}, i32 {value}")).collect();
            format!("!amdgpu.pal.metadata = !{{!0}}\n!0 = !{{{}}}\n", words.join(", "))
        }
    }
}

/// Sets `%u` and `%v` from the first parameter.
fn interpolation(generation: u32) -> String {
    let channel = |(channel, name)| {
        match generation {
        ..11 => format!(
            "%{name}1 = call float @llvm.amdgcn.interp.p1(float %i, i32 {channel}, i32 0, i32 %primitives)
             %{name} = call float @llvm.amdgcn.interp.p2(float %{name}1, float %j, i32 {channel}, i32 0, i32 %primitives)\n"
        ),
        _ => format!(
            "%{name}0 = call float @llvm.amdgcn.lds.param.load(i32 {channel}, i32 0, i32 %primitives)
             %{name}1 = call float @llvm.amdgcn.interp.inreg.p10(float %{name}0, float %i, float %{name}0)
             %{name} = call float @llvm.amdgcn.interp.inreg.p2(float %{name}0, float %j, float %{name}1)\n"
        ),
    }
    };
    [(0, 'u'), (1, 'v')].map(channel).concat()
}

fn pixel_shader(generation: u32) -> String {
    let padding: String = (2..16).map(|sgpr| format!("i32 inreg %s{sgpr}, ")).collect();
    include_str!("llvm/pixel.ll").replace("PADDING", &padding).replace("INTERPOLATION", &interpolation(generation))
}

/// A triangle over the whole frame, whose parameter runs from 0 to 1 across it. From GFX10 on it is a primitive shader.
fn vertex_shader(generation: u32) -> String {
    let corner = "%xi = and i32 %vertex, 1\n%yi = lshr i32 %vertex, 1
        %xf = uitofp i32 %xi to float\n%yf = uitofp i32 %yi to float\n%u = fmul float %xf, 2.0\n%v = fmul float %yf, 2.0
        %x = call float @llvm.fma.f32(float %u, float 2.0, float -1.0)\n%y = call float @llvm.fma.f32(float %v, float 2.0, float -1.0)\n";
    let export = |target: u32, channels: u32, values: &str| {
        format!(
            "call void @llvm.amdgcn.exp.f32(i32 {target}, i32 {channels}, {values}, i1 {}, i1 false)\n",
            target != 32
        )
    };
    let position = export(12, 15, "float %x, float %y, float 0.0, float 1.0");
    let parameter = match generation {
        ..11 => export(32, 3, "float %u, float %v, float poison, float poison"),
        _ => format!(
            "%pc = call i64 @llvm.amdgcn.s.getpc()\n%high = and i64 %pc, -4294967296\n%low = zext i32 %table to i64
             %base = or i64 %high, %low\n%address = add i64 %base, 176\n%pointer = inttoptr i64 %address to ptr addrspace(4)
             %ring = load <4 x i32>, ptr addrspace(4) %pointer\n%units = and i32 %s5, 32767\n%offset = shl i32 %units, 9
             %first = insertelement <4 x float> zeroinitializer, float %u, i32 0\n%both = insertelement <4 x float> %first, float %v, i32 1
             call void @llvm.amdgcn.struct.buffer.store.v4f32(<4 x float> %both, <4 x i32> %ring, i32 %lane, i32 0, i32 %offset, i32 {})
             fence syncscope(\"agent\") release\n",
            if generation >= 12 { 16 } else { 1 }
        ),
    };
    if generation < 10 {
        return format!(
            "define amdgpu_vs void @_amdgpu_vs_main(i32 inreg %table, i32 %vertex) {{\n{corner}{position}{parameter}ret void\n}}\n"
        );
    }
    let mut text = "define amdgpu_gs void @_amdgpu_gs_main(".to_owned();
    (0..8).for_each(|sgpr| write!(text, "i32 inreg %s{sgpr}, ").unwrap());
    text += "i32 inreg %table, float %corners, ";
    (1..if generation >= 12 { 3 } else { 5 }).for_each(|vgpr| write!(text, "i32 %v{vgpr}, ").unwrap());
    let primitive = export(20, 1, "float %corners, float poison, float poison, float poison");
    text + &format!(
        "i32 %vertex) {{\ncall void @llvm.amdgcn.init.exec(i64 -1)\ncall void @llvm.amdgcn.s.sendmsg(i32 9, i32 4099)
         %half = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)\n%lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %half)
         %is_first = icmp eq i32 %lane, 0\nbr i1 %is_first, label %primitive, label %between\nprimitive:\n{primitive}br label %between
         between:\n%count = and i32 %s3, 255\n%has_vertex = icmp ult i32 %lane, %count\nbr i1 %has_vertex, label %shade, label %end
         shade:\n{corner}{parameter}{position}br label %end\nend:\nret void\n}}\n"
    )
}

/// The registers that `llc` leaves to its front end, as numbers from AMD's register headers.
fn front_end_registers(generation: u32) -> Vec<(u32, u32)> {
    let common = [
        (0x2c0b, 16 << 1),
        (0x2c0d, 0),
        (0xa08f, 15),
        (0xa191, 0),
        (0xa1b6, 1),
        (0xa1c3, 4),
        (0xa1c5, 9),
        (0xa203, 0x850),
        (0x1000_001a, 1),
    ];
    let primitive_shader = [
        (0x2c8b, 1 << 1),
        (0xa1c2, 1),
        (0xa1ff, 128),
        (0xa291, 0x2004_0080),
        (0xa2d3, 1),
        (0xa2d5, 0x0200_2010),
        (if generation >= 11 { 0xc266 } else { 0xa29b }, 2),
    ];
    [&common[..], if generation < 10 { &[(0x2c4b, 1 << 1)] } else { &primitive_shader }].concat()
}

#[test]
fn llcs_shaders_draw_the_known_picture() {
    for options in settings(&TARGETS) {
        let generation = options.target.generation();
        let source = vertex_shader(generation)
            + &pixel_shader(generation)
            + &request(MetadataForm::Pairs, &front_end_registers(generation));
        let (object, label) = (llc(&source, &options), format!("{} {:?}", options.target, options.wave));
        assert_eq!(madder_analysis::check(&object), [], "{label}");
        let (mut emulator, (layout, texels)) = (Emulator::new(&object).unwrap(), numbered_image());
        let image = emulator.allocate_image("image", layout, &texels).unwrap();
        let mut table: Vec<_> =
            emulator.contents(image.descriptor)[..32].as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        table.extend(Scene::SAMPLER.descriptor(options.target));
        let draw = Draw {
            entries: vec![emulator.allocate_table("set", &table).unwrap()],
            ..Draw::new(Work::vertices(Topology::Triangles, 3))
        };
        let mut frame = Frame::new([SIDE, SIDE, 1], 1, 1).unwrap();
        emulator.draw(&draw, &mut frame).unwrap_or_else(|error| panic!("{label}: {error}"));
        expect_pixels(&frame.colors[0], &label, |u, _| {
            if u < 0.125 { [0.0; 4] } else { [2.5 / 8.0, 3.0 / 8.0, u - 1.0 / 64.0, u + 1.0] }
        });
    }
}

/// The registers that both objects should agree on, without the fields that `llc` leaves to its front end or the driver.
fn comparable(object: &CodeObject, ignored: &[&str]) -> Vec<String> {
    let lines = object.pipeline.as_ref().unwrap().describe(object.target);
    let wanted = ["_PGM_RSRC1", "_PGM_RSRC2", "SPI_PS_INPUT_ENA", "SPI_PS_INPUT_ADDR"];
    let fields = lines.iter().flat_map(|line| {
        let (name, is_whole) = (line.split(' ').next().unwrap(), wanted.iter().any(|part| line.contains(part)));
        let fields = line.split_whitespace().skip(2).filter(move |field| is_whole || field.contains("W32"));
        fields
            .filter(|field| !ignored.iter().any(|part| field.starts_with(part)))
            .map(move |field| format!("{name}.{field}"))
    });
    fields.collect()
}

/// With many live VGPRs and SGPRs, scratch, and LDS where the stage can have it.
fn demanding_shader(stage: HardwareStage, size: u32) -> String {
    let (name, lds) = (
        stage.symbol(),
        if stage == HardwareStage::Cs { "store volatile i32 %index, ptr addrspace(3) @shared" } else { "" },
    );
    format!(
        "@shared = addrspace(3) global [{} x i32] poison
         define amdgpu_{} void @{name}(i32 inreg %table, i32 %index) {{
         %array = alloca [{size} x i32], addrspace(5)\n%place = getelementptr i32, ptr addrspace(5) %array, i32 %index
         store volatile i32 1, ptr addrspace(5) %place\n{lds}\ncall void asm sideeffect \"\", \"~{{v{size}}},~{{s{size}}}\"()\nret void\n}}\n",
        30 * size,
        &name[8..10]
    )
}

#[test]
fn the_same_demands_give_the_same_registers() {
    use HardwareStage::*;
    for (options, size) in settings(&TARGETS).into_iter().zip([7, 24, 39, 64].into_iter().cycle()) {
        let (target, generation) = (options.target, options.target.generation());
        let stages = [(Cs, true), (Ps, true), (Vs, generation < 11), (Gs, generation >= 10), (Hs, generation >= 10)];
        for (stage, _) in stages.into_iter().filter(|stage| stage.1) {
            let theirs = llc(&demanding_shader(stage, size), &options);
            let used = &theirs.kernels[0].info;
            let lds_bytes = if stage == Cs { 120 * size } else { 0 };
            let mut info = KernelInfo {
                vgprs: used.vgprs,
                sgprs: used.sgprs,
                scratch_bytes: 4 * size,
                lds_bytes,
                wgp_mode: stage == Cs,
                ..KernelInfo::new(options.wave.unwrap())
            };
            info.float_mode.ieee = false;
            for form in FORMS {
                let function = Function { code: vec![0], kernel: Some(info.clone()), ..Function::default() };
                let stages = vec![Stage {
                    hardware: stage,
                    api_stages: Vec::new(),
                    function: 0,
                    user_data: vec![UserData::GlobalTable],
                }];
                let ours = Program { functions: vec![function], ..Program::default() }
                    .link_pipeline(&Pipeline { stages, form, ..Pipeline::default() }, target);
                let ignored = ["USER_SGPR", "TGID", "PERSP"];
                assert_eq!(
                    comparable(&CodeObject::read(&ours).unwrap(), &ignored),
                    comparable(&theirs, &ignored),
                    "{target} {:?} {form:?}",
                    options.wave
                );
            }
        }
    }
}

const LIKE_LLCS_PIXEL_SHADER: &str = "
@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var filtering: sampler;
@fragment fn main(@location(0) uv: vec2f, @builtin(position) at: vec4f) -> @location(0) vec4f {
    let color = textureSampleBias(image, filtering, uv, 0.5);
    if at.x <= 2.0 { discard; }
    return color;
}";

#[test]
fn equivalent_pixel_shaders_get_the_same_registers_in_every_form() {
    for mut options in settings(&TARGETS) {
        for form in FORMS {
            options.metadata = form;
            let theirs = llc(&(pixel_shader(options.target.generation()) + &request(form, &[(0xa1b6, 0)])), &options);
            assert_eq!(theirs.pipeline.as_ref().unwrap().forms, [form]);
            let ours = Built::new(&[("pixel.wgsl", LIKE_LLCS_PIXEL_SHADER)], &options).object;
            // In the named form the front end also gives the float mode and the wave size, and only there
            // does `llc` ask for forward progress in a pixel shader.
            let front_ends: &[_] =
                if form == MetadataForm::Named { &["FLOAT_MODE", "PS_W32_EN", "FWD_PROGRESS"] } else { &[] };
            let ignored = [&["VGPRS", "SGPRS", "USER_SGPR"], front_ends].concat();
            assert_eq!(
                comparable(&ours, &ignored),
                comparable(&theirs, &ignored),
                "{} {:?} {form:?}",
                options.target,
                options.wave
            );
        }
    }
}

#[test]
fn llvms_tools_read_every_form() {
    let compute = "const STEPS = array(3u, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4);
        @group(0) @binding(0) var<storage, read_write> data: array<u32>;
        @compute @workgroup_size(8) fn main() { data[0] = STEPS[data[1]]; }";
    for mut options in settings(&TARGETS[2..]) {
        for (form, (source, symbol)) in FORMS.into_iter().flat_map(|form| {
            [(form, (LIKE_LLCS_PIXEL_SHADER, "<_amdgpu_ps_main>")), (form, (compute, "<_amdgpu_cs_main>"))]
        }) {
            (options.metadata, options.abi) = (form, Some(Abi::Pal));
            let bytes = Built::new(&[("shader.wgsl", source)], &options).bytes;
            let notes = String::from_utf8(run("llvm-readelf", &["--notes"], &bytes)).unwrap();
            let expected = [".user_data_reg_map", ".registers", "NT_AMD_PAL_METADATA"][form as usize];
            assert!(notes.contains(expected), "{notes}");
            let wave =
                if options.wave == Some(Wave::W64) { "--mattr=+wavefrontsize64" } else { "--mattr=+wavefrontsize32" };
            let code = String::from_utf8(run("llvm-objdump", &["-d", wave], &bytes)).unwrap();
            assert!(code.contains(symbol) && code.contains("s_endpgm") && !code.contains("unknown"), "{code}");
        }
    }
}
