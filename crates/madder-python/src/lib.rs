//! The native half of the Python package; `python/madder` gives it its documented form.
//!
//! Every function that does real work lets other Python threads run meanwhile.

#![cfg(feature = "extension")]

mod run;

use std::cell::Cell;
use std::path::PathBuf;

use madder::{Compiler, Input, Options};
use madder_object::CodeObject;
use madder_spirv::binary;
use madder_spirv_opt::Passes;
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

pyo3::create_exception!(madder, Error, PyException, "An input was refused, or a kernel faulted.");

fn refused(error: impl ToString) -> PyErr {
    Error::new_err(error.to_string())
}

fn misused(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// The contents of each input, and its path if it has one.
type Sources = Vec<(PyBackedBytes, Option<PathBuf>)>;
/// The target, the build options, the entry points, the specialisation constants and the pipeline's description.
/// An empty list is given as `None`, which is quicker to read.
type Settings<'a> = (&'a str, &'a str, Option<Vec<String>>, Option<Vec<(u32, String)>>, Option<&'a str>);
/// The bytes and the log.
type Compiled = (Vec<u8>, String);

fn inputs(sources: &Sources) -> Vec<Input<'_>> {
    sources.iter().map(|(bytes, path)| Input { bytes, path: path.as_deref() }).collect()
}

fn options((target, text, entries, constants, pipeline): Settings) -> PyResult<Options> {
    let mut options = Options::new(target.parse().map_err(misused)?);
    (options.entries, options.spec_constants) = (entries.unwrap_or_default(), constants.unwrap_or_default());
    options.pipeline = pipeline.map(str::parse).transpose().map_err(misused)?.unwrap_or_default();
    options.apply_build_options(text).map_err(misused)?;
    Ok(options)
}

/// Each thread reuses a compiler, unless that has panicked.
fn with_compiler(compile: impl FnOnce(&mut Compiler) -> Result<madder::Output, madder::Error>) -> PyResult<Compiled> {
    thread_local!(static IDLE: Cell<Option<Box<Compiler>>> = const { Cell::new(None) });
    let mut compiler = IDLE.take().unwrap_or_default();
    let outcome = compile(&mut compiler);
    IDLE.set(Some(compiler));
    outcome.map(|output| (output.bytes, output.warnings)).map_err(refused)
}

#[pyfunction]
fn compile(py: Python, sources: Sources, settings: Settings) -> PyResult<Compiled> {
    let options = options(settings)?;
    py.detach(|| with_compiler(|compiler| compiler.compile(&inputs(&sources), &options)))
}

/// The same for one input without a path, which needs no list.
#[pyfunction]
fn compile_bytes(py: Python, source: &[u8], settings: Settings) -> PyResult<Compiled> {
    let options = options(settings)?;
    py.detach(|| with_compiler(|compiler| compiler.compile(&[Input::new(source)], &options)))
}

#[pyclass(frozen)]
struct Module(madder::Module);

#[pymethods]
impl Module {
    #[new]
    fn new(py: Python, sources: Sources, settings: Settings) -> PyResult<Self> {
        let options = options(settings)?;
        py.detach(|| madder::Module::parse(&inputs(&sources), &options).map(Module).map_err(refused))
    }

    fn entry_points(&self) -> Vec<String> {
        self.0.entry_points()
    }

    fn compile(&self, py: Python, settings: Settings) -> PyResult<Compiled> {
        let options = options(settings)?;
        py.detach(|| with_compiler(|compiler| compiler.compile_module(&self.0, &options)))
    }
}

/// As JSON.
#[pyfunction]
fn statistics(py: Python, code: &[u8]) -> PyResult<String> {
    py.detach(|| {
        serde_json::to_string(&madder_analysis::stats(&CodeObject::read(code).map_err(refused)?)).map_err(refused)
    })
}

/// As JSON.
#[pyfunction]
fn kernels(code: &[u8]) -> PyResult<String> {
    let describe = |kernel: &madder::Kernel| {
        let signature = &kernel.info.signature;
        let arguments =
            signature.explicit().map(|arg| (&arg.name, arg.kind, arg.offset, arg.size, signature.measured_buffer(arg)));
        serde_json::json!([kernel.name, arguments.collect::<Vec<_>>(), kernel.info.required_workgroup_size])
    };
    Ok(CodeObject::read(code).map_err(refused)?.kernels.iter().map(describe).collect::<serde_json::Value>().to_string())
}

#[pyfunction]
fn disassemble(py: Python, code: &[u8]) -> PyResult<String> {
    py.detach(|| Ok(madder_analysis::disassemble(&CodeObject::read(code).map_err(refused)?)))
}

#[pyfunction]
fn optimize(py: Python, spirv: &[u8], flags: Vec<String>, validate: bool) -> PyResult<Vec<u8>> {
    let passes = |flag: &String| Passes::of_flag(flag).unwrap_or_else(|| Err(format!("there is no pass `{flag}`")));
    let mut options =
        madder_spirv_opt::Options::new(flags.iter().map(passes).collect::<Result<_, _>>().map_err(misused)?);
    options.validate = validate;
    py.detach(|| {
        let mut words = Vec::new();
        binary::read_words(spirv, &mut words).map_err(refused)?;
        Ok(binary::to_bytes(&madder_spirv_opt::optimize(&words, &options).map_err(refused)?))
    })
}

#[pymodule]
mod _madder {
    #[pymodule_export]
    use super::run::run;
    #[pymodule_export]
    use super::{Error, Module, compile, compile_bytes, disassemble, kernels, optimize, statistics};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
