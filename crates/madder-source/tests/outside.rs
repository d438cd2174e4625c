//! The languages that go through clang and glslang.

use madder_source::{Error, Options, to_spirv};

/// Compiles a file that can include "size.h", with `WIDTH` defined.
fn compile(name: &str, source: &str) -> Result<String, Error> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("size.h"), "#define HEIGHT 3\n").unwrap();
    let (options, mut words) = (Options { defines: vec!["WIDTH=24".into()], ..Default::default() }, Vec::new());
    to_spirv(source.as_bytes(), Some(&folder.path().join(name)), &options, &mut words)?;
    Ok(madder_spirv::text::disassemble(&words).unwrap())
}

#[test]
fn opencl_c_sees_macros_and_includes() {
    let source =
        "\u{feff}#include \"size.h\"\r\n__attribute__((reqd_work_group_size(WIDTH, HEIGHT, 1))) kernel void f() {}";
    assert!(compile("a.cl", source).unwrap().contains("LocalSize 24 3 1"));
    assert!(compile("a.cl", "\nkernel f(").unwrap_err().to_string().contains("a.cl:2:"));
}

#[test]
fn glsl_sees_macros_and_includes() {
    let source = "#version 450\n#extension GL_GOOGLE_include_directive : require\n#include \"size.h\"\n\
                  layout(local_size_x = WIDTH, local_size_y = HEIGHT) in; void main() {}";
    assert!(compile("a.comp", source).unwrap().contains("LocalSize 24 3 1"));
    assert!(matches!(compile("a.comp", "#version 450\nnonsense"), Err(Error::Refused { .. })));
}
