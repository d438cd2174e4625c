//! Programs that go through clang and glslang, run against values that the tests compute.

#[path = "../harness/mod.rs"]
mod harness;

mod glsl;
mod glsl_images;
mod glsl_matrices;
mod glsl_subgroups;
mod opencl;
mod opencl_groups;
mod opencl_images;
mod options;

use harness::{Program, spirv};
use madder::{Options, Target};

/// Each source as clang 15 and llvm-spirv leave it unoptimised, and as clang 22's own back end makes it at -O2.
fn kernels(standard: &str, sources: &[&str]) -> Program {
    kernels_by(&["clang-15", "clang-22"], standard, sources)
}

fn kernels_by(clangs: &[&'static str], standard: &str, sources: &[&str]) -> Program {
    let variant = |&clang: &&'static str| {
        let mut options = Options::new(Target::GFX1100);
        options.source.clang = Some(clang.into());
        options.apply_build_options(&format!("-w -cl-std={standard}")).unwrap();
        (clang, sources.iter().map(|source| spirv("test.cl", source, &mut options)).collect())
    };
    Program::from_variants(clangs.iter().map(variant).collect())
}

fn kernel(source: &str) -> Program {
    kernels("CL1.2", &[source])
}

/// A shader for workgroups of 64, where `id` is the invocation's number. Extensions are named without `GL_`.
fn shader(extensions: &str, source: &str) -> Program {
    let required: String =
        extensions.split_whitespace().map(|name| format!("#extension GL_{name} : require\n")).collect();
    let prelude = "layout(local_size_x = 64) in;\n#define id gl_GlobalInvocationID.x";
    Program::new("test.comp", &[&format!("#version 460\n{required}{prelude}\n{source}")])
}
