//! OpenCL C and GLSL through the user's clang and glslang.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Error, GLSL_STAGES, Language, Options, Source};

/// The extensions that madder implements, as clang's option spells them.
const OPENCL_EXTENSIONS: &str = "-cl-ext=-all,+cl_khr_fp16,+cl_khr_fp64,+cl_khr_subgroups,\
    +cl_khr_byte_addressable_store,+cl_khr_3d_image_writes,+cl_khr_global_int32_base_atomics,\
    +cl_khr_global_int32_extended_atomics,+cl_khr_local_int32_base_atomics,+cl_khr_local_int32_extended_atomics,\
    +cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics,+__opencl_c_fp64,+__opencl_c_int64,\
    +__opencl_c_subgroups,+__opencl_c_images,+__opencl_c_3d_image_writes,+__opencl_c_generic_address_space,\
    +__opencl_c_program_scope_global_variables,+__opencl_c_atomic_order_acq_rel,+__opencl_c_atomic_order_seq_cst,\
    +__opencl_c_atomic_scope_device,+__opencl_c_atomic_scope_all_devices,+__opencl_c_read_write_images,\
    +__opencl_c_work_group_collective_functions";

pub(crate) fn find(program: &str) -> Option<PathBuf> {
    let file = format!("{program}{}", std::env::consts::EXE_SUFFIX);
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(&file)).find(|path| path.is_file())
}

/// Runs a tool, and adds what it printed to `log` if it succeeds.
pub(crate) fn run(command: &mut Command, log: &mut String) -> Result<(), Error> {
    let output = command.output()?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() {
        *log += &printed;
        return Ok(());
    }
    let tool = Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned();
    Err(Error::Refused { tool, message: if printed.is_empty() { output.status.to_string() } else { printed } })
}

/// Where `#include` looks, for an input that came from `path`.
pub fn include_folders<'a>(path: Option<&'a Path>, options: &'a Options) -> impl Iterator<Item = &'a Path> {
    let own = path.and_then(Path::parent).filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::iter::once(own).chain(options.include_dirs.iter().map(PathBuf::as_path))
}

/// The programs that would compile a language, as far as they are installed.
pub fn programs(language: Language, options: &Options) -> Vec<PathBuf> {
    match language {
        Language::OpenclC => {
            let (clang, translator) = find_clang(options).unzip();
            let clang = clang.map(|clang| clang.to_str().filter(|_| !clang.exists()).and_then(find).unwrap_or(clang));
            clang.into_iter().chain(translator.flatten()).collect()
        }
        Language::Glsl => find_glslang().into_iter().collect(),
        _ => Vec::new(),
    }
}

/// The prerequisites of a rule for Make, but for the first, which is the input.
fn included_files(rule: &str) -> Vec<PathBuf> {
    let list = rule.split_once(": ").map_or("", |(_, list)| list).replace("\\\r\n", " ").replace("\\\n", " ");
    // No name has a NUL, so that can stand for an escaped space.
    let list = list.replace("\\ ", "\0").replace("\\#", "#").replace("\\:", ":").replace("$$", "$");
    list.split_ascii_whitespace().skip(1).map(|name| name.replace('\0', " ").into()).collect()
}

pub(crate) fn preprocessor_arguments(path: Option<&Path>, options: &Options) -> Vec<OsString> {
    let includes =
        include_folders(path, options).map(|folder| OsString::from_iter(["-I".as_ref(), folder.as_os_str()]));
    includes.chain(options.defines.iter().map(|define| format!("-D{define}").into())).collect()
}

/// A clang, with the llvm-spirv of the same version if there is one. Such a pair is preferred, since clang's own
/// SPIR-V back end leaves some built-in functions undefined.
fn find_clang(options: &Options) -> Option<(PathBuf, Option<PathBuf>)> {
    let translator = |suffix: &str| find(&format!("llvm-spirv{suffix}"));
    if let Some(clang) = &options.clang {
        let suffix = clang.file_stem().and_then(|name| name.to_str()?.strip_prefix("clang"));
        return Some((clang.clone(), suffix.and_then(translator)));
    }
    let suffixes = std::iter::once(String::new()).chain((13..=40).rev().map(|version| format!("-{version}")));
    let clangs = suffixes.filter_map(|suffix| Some((find(&format!("clang{suffix}"))?, translator(&suffix))));
    clangs.min_by_key(|(_, translator)| translator.is_none())
}

pub fn opencl(source: &[u8], path: Option<&Path>, options: &Options, known: &mut Source) -> Result<Vec<u8>, Error> {
    let log = &mut known.warnings;
    let (clang, translator) = find_clang(options).ok_or(Error::Missing(
        "OpenCL C needs clang on PATH: install clang and llvm-spirv of one version \
         (on Debian, clang-15 and llvm-spirv-15), or clang 20 or later",
    ))?;
    let scratch = tempfile::tempdir()?;
    let [input, bitcode, output, rule] = ["in.cl", "in.bc", "out.spv", "in.d"].map(|name| scratch.path().join(name));
    let name = path.map_or("<stdin>".into(), Path::to_string_lossy);
    let name = name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    fs::write(&input, [format!("#line 1 \"{name}\"\n").as_bytes(), source].concat())?;

    let mut command = Command::new(clang);
    // With -fgnu89-inline a plain `inline` function gets a body, which real kernels count on.
    command.args(["-x", "cl", "-c", "-O2", "-fgnu89-inline", "-Xclang", OPENCL_EXTENSIONS]);
    if !options.clang_arguments.iter().any(|argument| argument.starts_with("-cl-std=")) {
        command.arg("-cl-std=CL1.2");
    }
    command.args(preprocessor_arguments(path, options)).args(&options.clang_arguments).arg(&input);
    command.args(options.debug_info.then_some("-gline-tables-only")).args(["-MMD", "-MT", "out", "-MF"]).arg(&rule);
    if let Some(translator) = translator {
        // Unlike -O0, this marks no function as one that may not be inlined.
        command.args(["--target=spir64", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o"]).arg(&bitcode);
        run(&mut command, log)?;
        // Without the extension it is forgotten that signed sums do not overflow, and `a[i + 1]` cannot join `a[i]`.
        run(
            Command::new(translator)
                .arg("--spirv-ext=+SPV_KHR_no_integer_wrap_decoration")
                .arg(&bitcode)
                .arg("-o")
                .arg(&output),
            log,
        )?;
    } else {
        run(command.args(["--target=spirv64", "-fintegrated-objemitter", "-o"]).arg(&output), log)?;
    }
    known.included = included_files(&String::from_utf8_lossy(&fs::read(rule)?));
    Ok(fs::read(output)?)
}

pub(crate) fn find_glslang() -> Option<PathBuf> {
    find("glslang").or_else(|| find("glslangValidator"))
}

/// Which of [`GLSL_STAGES`] a file's name has last after a dot; if none, the first.
pub(crate) fn stage_of(path: Option<&Path>) -> usize {
    let name = path.and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    let stages = name.split('.').skip(1).filter_map(|part| GLSL_STAGES.iter().position(|&stage| stage == part));
    stages.last().unwrap_or(0)
}

pub fn glsl(source: &[u8], path: Option<&Path>, options: &Options, known: &mut Source) -> Result<Vec<u8>, Error> {
    let glslang =
        find_glslang().ok_or(Error::Missing("GLSL needs glslang on PATH: install it (on Debian, glslang-tools)"))?;
    let scratch = tempfile::tempdir()?;
    let [input, output, rule] = ["in", "out.spv", "in.d"].map(|name| scratch.path().join(name));
    fs::write(&input, source)?;
    let stage = GLSL_STAGES[stage_of(path)];

    let mut command = Command::new(glslang);
    command.args(["-V", "--quiet", "--target-env", "vulkan1.2", "--stdin", "-S", stage, "-o"]).arg(&output);
    command.args(options.debug_info.then_some("-g")).arg("--depfile").arg(&rule);
    run(command.args(preprocessor_arguments(path, options)).stdin(File::open(input)?), &mut known.warnings)?;
    known.included = included_files(&String::from_utf8_lossy(&fs::read(rule)?));
    Ok(fs::read(output)?)
}
