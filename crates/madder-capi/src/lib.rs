//! The C interface. `include/madder.h` documents each function, and what its caller must keep to.
//!
//! `Option<&T>` and `Option<Box<T>>` are pointers that may be null.

#![allow(unsafe_code, clippy::missing_safety_doc)]
#![warn(clippy::undocumented_unsafe_blocks)]

mod boundary;
mod reflection;

use std::ffi::{CString, c_char};
use std::path::Path;
use std::ptr::null;
use std::sync::OnceLock;

use madder::{Compiler, Module, Options};

use crate::boundary::{Out, Result, Status, bad_options, c_string, create, guard, required, slice, text};
use crate::reflection::{Kernel, Reflection};

/// `madder_input`.
#[repr(C)]
pub struct Input {
    bytes: *const u8,
    size: usize,
    path: *const c_char,
}

/// `madder_compiler`. It is empty after a panic, which may have left its memory in any state.
#[derive(Default)]
pub struct Slot(Option<Box<Compiler>>);

/// `madder_output`.
pub struct Output {
    output: madder::Output,
    log: CString,
    reflection: OnceLock<Reflection>,
}

impl Slot {
    fn compile(
        &mut self,
        compile: impl FnOnce(&mut Compiler) -> std::result::Result<madder::Output, madder::Error>,
    ) -> Result<Output> {
        let mut compiler = self.0.take().unwrap_or_default();
        let outcome = compile(&mut compiler);
        self.0 = Some(compiler);
        Ok(outcome.map(|output| Output { log: c_string(&output.warnings), output, reflection: OnceLock::new() })?)
    }
}

unsafe fn read_inputs<'a>(inputs: *const Input, count: usize) -> Result<Vec<madder::Input<'a>>> {
    // SAFETY: the caller's pointers are null or valid for the call.
    unsafe {
        let read = |input: &Input| {
            Ok(madder::Input {
                bytes: slice(input.bytes, input.size, "bytes")?,
                path: text(input.path)?.map(Path::new),
            })
        };
        slice(inputs, count, "inputs")?.iter().map(read).collect()
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn madder_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn madder_message_free(message: *mut c_char) {
    if !message.is_null() {
        // SAFETY: `guard` made it.
        drop(unsafe { CString::from_raw(message) });
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn madder_options_new(
    target: *const c_char,
    build_options: *const c_char,
    result: Out<Option<Box<Options>>>,
    message: Out<*mut c_char>,
) -> Status {
    create(result, message, || {
        // SAFETY: the caller's strings are null or valid for the call.
        let (target, build_options) = unsafe { (text(target)?, text(build_options)?) };
        let mut options = Options::new(required(target, "target")?.parse().map_err(bad_options)?);
        options.apply_build_options(build_options.unwrap_or_default()).map_err(bad_options)?;
        Ok(options)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn madder_options_set_pipeline(
    options: Option<&mut Options>,
    description: *const c_char,
    message: Out<*mut c_char>,
) -> Status {
    guard(message, || {
        // SAFETY: the caller's string is null or valid for the call.
        let description = required(unsafe { text(description) }?, "description")?;
        required(options, "options")?.pipeline = description.parse().map_err(bad_options)?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn madder_options_free(_: Option<Box<Options>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn madder_compiler_new() -> Box<Slot> {
    Box::default()
}

#[unsafe(no_mangle)]
pub extern "C" fn madder_compiler_free(_: Option<Box<Slot>>) {}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn madder_compile(
    compiler: Option<&mut Slot>,
    inputs: *const Input,
    input_count: usize,
    options: Option<&Options>,
    result: Out<Option<Box<Output>>>,
    message: Out<*mut c_char>,
) -> Status {
    create(result, message, || {
        // SAFETY: the caller's inputs are null or valid for the call.
        let (inputs, options) = (unsafe { read_inputs(inputs, input_count) }?, required(options, "options")?);
        required(compiler, "compiler")?.compile(|compiler| compiler.compile(&inputs, options))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn madder_module_parse(
    inputs: *const Input,
    input_count: usize,
    options: Option<&Options>,
    result: Out<Option<Box<Module>>>,
    message: Out<*mut c_char>,
) -> Status {
    create(result, message, || {
        // SAFETY: the caller's inputs are null or valid for the call.
        Ok(Module::parse(&unsafe { read_inputs(inputs, input_count) }?, required(options, "options")?)?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn madder_module_free(_: Option<Box<Module>>) {}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn madder_compile_module(
    compiler: Option<&mut Slot>,
    module: Option<&Module>,
    entry: *const c_char,
    options: Option<&Options>,
    result: Out<Option<Box<Output>>>,
    message: Out<*mut c_char>,
) -> Status {
    create(result, message, || {
        let (module, mut options) = (required(module, "module")?, required(options, "options")?.clone());
        // SAFETY: the caller's string is null or valid for the call.
        if let Some(entry) = unsafe { text(entry) }? {
            options.entries = vec![entry.into()];
        }
        required(compiler, "compiler")?.compile(|compiler| compiler.compile_module(module, &options))
    })
}

fn lend<T>(elements: Option<&[T]>, count: Out<usize>) -> *const T {
    if let Some(count) = count {
        count.write(elements.map_or(0, <[T]>::len));
    }
    elements.map_or(null(), <[T]>::as_ptr)
}

#[unsafe(no_mangle)]
pub extern "C" fn madder_output_bytes(output: Option<&Output>, size: Out<usize>) -> *const u8 {
    lend(output.map(|output| &*output.output.bytes), size)
}

#[unsafe(no_mangle)]
pub extern "C" fn madder_output_log(output: Option<&Output>) -> *const c_char {
    output.map_or(c"", |output| &output.log).as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn madder_output_kernels(output: Option<&Output>, count: Out<usize>) -> *const Kernel {
    let mut kernels = None;
    guard(None, || {
        kernels = output.map(|output| &*output.reflection.get_or_init(|| Reflection::of(&output.output)).kernels);
        Ok(())
    });
    lend(kernels, count)
}

#[unsafe(no_mangle)]
pub extern "C" fn madder_output_free(_: Option<Box<Output>>) {}
