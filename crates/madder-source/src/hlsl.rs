//! HLSL and Slang through the user's dxc, slangc or glslang.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::tools::{find, find_glslang, preprocessor_arguments, run, stage_of};
use crate::{Error, GLSL_STAGES, Language, Options, Source};

/// HLSL's profile for each of [`GLSL_STAGES`].
const PROFILES: [&str; 8] = ["cs_6_6", "vs_6_6", "ps_6_6", "gs_6_6", "hs_6_6", "ds_6_6", "ms_6_6", "as_6_6"];

/// The name of the first function with a workgroup size.
fn compute_entry(source: &str) -> Option<&str> {
    let mut rest = source.split_once("[numthreads")?.1.split_once(']')?.1.trim_start();
    while let Some(attribute) = rest.strip_prefix('[') {
        rest = attribute.split_once(']')?.1.trim_start_matches(']').trim_start();
    }
    rest.split_once('(')?.0.split_whitespace().last()
}

pub fn compile(source: &[u8], path: Option<&Path>, options: &Options, known: &mut Source) -> Result<Vec<u8>, Error> {
    let (scratch, text) = (tempfile::tempdir()?, String::from_utf8_lossy(source));
    // The copy has the input's name, so that messages and source lines have it too.
    let input = scratch.path().join(path.and_then(Path::file_name).unwrap_or("stdin".as_ref()));
    let output = scratch.path().join("madder output.spv");
    fs::write(&input, source)?;
    let (stage, is_hlsl) = (stage_of(path), known.language == Language::Hlsl);
    let entry = options.hlsl_entry.as_deref().or_else(|| compute_entry(&text).filter(|_| stage == 0)).unwrap_or("main");
    let debug = |flag: &'static str| options.debug_info.then_some(flag);

    let mut command;
    if let Some(dxc) = find("dxc").filter(|_| is_hlsl) {
        command = Command::new(dxc);
        command.args(["-spirv", "-fspv-target-env=vulkan1.2", "-T", PROFILES[stage], "-E", entry]);
        command.args(debug("-fspv-debug=line")).arg(&input).arg("-Fo");
    } else if let Some(slangc) = find("slangc") {
        command = Command::new(slangc);
        command.args(["-lang", if is_hlsl { "hlsl" } else { "slang" }]).arg(&input);
        if !text.contains("[shader(") {
            command.args(["-entry", entry, "-profile", PROFILES[stage]]);
        }
        command.args(["-target", "spirv", "-fvk-use-entrypoint-name"]).args(debug("-g1")).arg("-o");
    } else if let Some(glslang) = find_glslang().filter(|_| is_hlsl) {
        command = Command::new(glslang);
        command.args(["-V", "-D", "--quiet", "--target-env", "vulkan1.2", "-S", GLSL_STAGES[stage], "-e", entry]);
        command.args(debug("-g")).arg(&input).arg("-o");
    } else if is_hlsl {
        return Err(Error::Missing("HLSL needs dxc, slangc or glslang on PATH: install one of them"));
    } else {
        return Err(Error::Missing("Slang needs slangc on PATH: install it from Slang's releases or the Vulkan SDK"));
    }
    run(command.arg(&output).args(preprocessor_arguments(path, options)), &mut known.warnings)?;
    Ok(fs::read(output)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_entry_point_follows_its_attributes() {
        let source =
            "float f(float x);\n[numthreads(8, 1, 1)] [[vk::foo(1)]]\n[shader(\"compute\")] void Blur (uint i)";
        assert_eq!(super::compute_entry(source), Some("Blur"));
        assert_eq!(super::compute_entry("float4 main() : SV_Target"), None);
    }
}
