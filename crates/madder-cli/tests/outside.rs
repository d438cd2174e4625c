//! The analysis commands with glslang, clang, llvm-dwarfdump and Chromium.

mod common;

use common::{Folder, awkward};
use madder_object::attachment;

const BLUR: &str = include_str!("../../../examples/blur.comp");
const KERNEL: &str =
    "kernel void scale(global float *data, float by) {\n  float old = data[7];\n  data[0] = old * by;\n}\n";
const HLSL: &str = "RWStructuredBuffer<uint> data;\n[numthreads(4, 1, 1)]\nvoid Scale(uint3 id : SV_DispatchThreadID) {\n  data[id.x] *= BY;\n}\n";

#[test]
fn line_tables_verify_and_change_no_code() {
    let folder = Folder::with(&[("blur.comp", BLUR), ("scale.cl", KERNEL), ("scale.hlsl", HLSL)]);
    folder.run("glslang -V -gVS blur.comp -o blur.spv");
    let inputs = [
        ("blur.comp", "blur.comp:16  taps[i]"),
        ("blur.spv", "blur.comp:16  taps[i]"),
        ("blur.comp --abi pal", "blur.comp:16  taps[i]"),
    ];
    for (input, line) in inputs
        .into_iter()
        .chain([("scale.cl", "scale.cl:3  data[0]"), ("scale.hlsl -DBY=3", "scale.hlsl:4  data[id.x]")])
    {
        folder.run(&format!("madder compile {input} -o plain.elf"));
        folder.run(&format!("madder compile {input} -g -o lines.elf"));
        assert_eq!(
            attachment(&folder.read("plain.elf"), ".text").unwrap(),
            attachment(&folder.read("lines.elf"), ".text").unwrap()
        );
        assert!(folder.run("llvm-dwarfdump-22 --verify lines.elf").contains("No errors"), "{input}");
        assert!(folder.run("madder disasm lines.elf").contains(line), "{input}");
        assert!(folder.run("llvm-objdump-22 -d -l lines.elf").contains(line.split(' ').next().unwrap()), "{input}");
    }
}

#[test]
fn hlsl_runs() {
    let output = Folder::with(&[("scale.hlsl", HLSL)]).run("madder run scale.hlsl -DBY=3 u32:0..4");
    assert!(output.contains("[0, 3, 6, 9]"), "{output}");
}

#[test]
fn the_lines_of_llvms_objects_are_read_whether_or_not_they_are_linked() {
    let folder = Folder::with(&[("scale.cl", KERNEL)]);
    folder.run("clang-22 -c -g -O2 --target=amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib scale.cl -o scale.o");
    folder.run("ld.lld-22 -shared scale.o -o scale.hsaco");
    for file in ["scale.o", "scale.hsaco"] {
        assert!(folder.run(&format!("madder disasm {file}")).contains("; scale.cl:3  data[0] = old * by;"), "{file}");
    }
}

#[test]
fn clangs_bundles_are_read_plain_compressed_and_in_a_host_object() {
    let source = r#"struct dim3 { unsigned x, y, z; };
        extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
        extern "C" __attribute__((global)) void twice(float *data) { data[0] *= 2; }"#;
    let folder = Folder::with(&[("twice.hip", source)]);
    let clang = "clang-22 -c -O2 -nogpulib -nogpuinc --no-offload-new-driver --offload-arch=gfx90a,gfx1100 twice.hip";
    for flags in ["--cuda-device-only", "--cuda-device-only --offload-compress", "--offload-compress"] {
        folder.run(&format!("{clang} {flags} -o out"));
        let table = folder.run("madder stats out");
        assert!(table.contains("twice   gfx90a") && table.contains("twice   gfx1100"), "{flags}: {table}");
    }
}

/// The page after its script has run, without the data and the script themselves.
fn in_chromium(folder: &Folder, input: &str) -> String {
    folder.run(&format!("madder report {input} -o page.html"));
    let mut chromium = folder.command("chromium --headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir=profile --dump-dom");
    let output = chromium.arg(format!("file://{}", folder.0.path().join("page.html").display())).output().unwrap();
    String::from_utf8(output.stdout).unwrap().split("<script").next().unwrap().to_owned()
}

#[test]
fn the_walk_through_leads_to_the_line_and_shows_the_gain() {
    let better = BLUR.replace("vec4 tap = taps[i];", "vec4 tap = source[x + i];");
    let folder = Folder::with(&[("blur.comp", BLUR), ("better.comp", &better)]);
    let page = in_chromium(&folder, "blur.comp --target gfx1100,gfx900");
    let first_holder = page.split_once(r#"id="holders">"#).unwrap().1.split("</div>").next().unwrap();
    assert!(page.contains(">8 of 16 waves<") && first_holder.contains("blur.comp:16"), "{page}");
    assert!(folder.run("madder diff blur.comp better.comp").contains("occupancy 8 → 16"));
}

#[test]
fn a_large_page_makes_few_elements_and_none_from_names() {
    let page = in_chromium(&Folder::with(&[("a.spvasm", &awkward(100_000))]), "a.spvasm");
    assert!(page.contains("&lt;/script&gt;&lt;img src=x") && !page.contains("<img"), "{page}");
    assert!((20..200).contains(&page.matches(r#"<div class="row"#).count()), "{page}");
}
