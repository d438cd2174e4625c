//! What every function does at the boundary: check pointers, catch panics, and hand back a status.

use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

/// `madder_status`.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Success,
    BadArgument,
    BadOptions,
    Refused,
    InternalError,
}

pub struct Failure(Status, String);

pub type Result<T> = std::result::Result<T, Failure>;

impl From<madder::Error> for Failure {
    fn from(error: madder::Error) -> Self {
        Failure(Status::Refused, error.to_string())
    }
}

pub fn bad_options(error: impl Display) -> Failure {
    Failure(Status::BadOptions, error.to_string())
}

pub fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| Failure(Status::BadArgument, format!("`{name}` is NULL")))
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// # Safety
/// `pointer` must be null, or lead to a string that lives for `'a`.
pub unsafe fn text<'a>(pointer: *const c_char) -> Result<Option<&'a str>> {
    // SAFETY: the caller vouches for it.
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_str());
    text.transpose().map_err(|_| Failure(Status::BadArgument, "a string is not UTF-8".into()))
}

/// # Safety
/// `pointer` must be null, or lead to `count` elements that live for `'a`.
pub unsafe fn slice<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    // SAFETY: the caller vouches for it.
    required((!pointer.is_null()).then(|| unsafe { std::slice::from_raw_parts(pointer, count) }), name)
}

/// A place in the caller's memory, which may hold anything.
pub type Out<'a, T> = Option<&'a mut std::mem::MaybeUninit<T>>;

/// Runs `work`, and turns its failure or its panic into a status and a message.
pub fn guard(message: Out<*mut c_char>, work: impl FnOnce() -> Result<()>) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Failure(Status::InternalError, format!("a bug in madder: {}", cause.unwrap_or_default())))
    });
    if let Some(message) = message {
        message.write(outcome.as_ref().err().map_or(null_mut(), |failure| c_string(&failure.1).into_raw()));
    }
    outcome.err().map_or(Status::Success, |failure| failure.0)
}

/// As [`guard`], for work that makes an object for the caller.
pub fn create<T>(result: Out<Option<Box<T>>>, message: Out<*mut c_char>, work: impl FnOnce() -> Result<T>) -> Status {
    guard(message, || {
        let result = required(result, "the place for the result")?.write(None);
        *result = Some(Box::new(work()?));
        Ok(())
    })
}
