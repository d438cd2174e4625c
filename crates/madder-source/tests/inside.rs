//! Recognition, and the languages that need no outside tool.

use std::path::Path;

use madder_source::Language;

#[test]
fn content_outranks_the_extension() {
    let recognise = |bytes: &[u8], name: &str| Language::recognise(bytes, Some(Path::new(name)));
    assert_eq!(recognise(&[7, 0x23, 2, 3], "a.cl"), Some(Language::Spirv));
    assert_eq!(recognise(b"\xef\xbb\xbf; note\r\nOpCapability Shader", "a.txt"), Some(Language::SpirvText));
    assert_eq!(recognise(b"// note\n#version 450\n", "a"), Some(Language::Glsl));
    assert_eq!(recognise(b"kernel void f() {}", "a.CL"), Some(Language::OpenclC));
    assert_eq!(recognise(b"<html>", "a.html"), None);
}

#[cfg(feature = "wgsl")]
#[test]
fn wgsl_takes_overrides_and_names_its_errors() {
    let options = madder_source::Options { overrides: vec![("7".into(), 48.0)], ..Default::default() };
    let (path, mut words) = (Some(Path::new("a.wgsl")), Vec::new());
    let source = b"@id(7) override n: u32; @compute @workgroup_size(n) fn main() {}";
    madder_source::to_spirv(source, path, &options, &mut words).unwrap();
    assert!(madder_spirv::text::disassemble(&words).unwrap().contains("LocalSize 48 1 1"));
    let error = madder_source::to_spirv(b"\nfn f( {", path, &options, &mut words).unwrap_err();
    assert!(error.to_string().contains("a.wgsl:2:"), "{error}");
}
