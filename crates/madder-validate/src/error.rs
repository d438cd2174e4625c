//! What is wrong with a module, and how that is shown.

use std::fmt;

use madder_spirv::Place;
use madder_spirv::text::{Names, place};

/// Why a module is not valid. Ids are shown by their friendly names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The rule that is broken.
    pub cause: String,
    /// The instruction at fault, if there is one.
    pub place: Place,
}

/// An error before it is shown: its cause, and the offset of its instruction or zero.
#[derive(Debug)]
pub struct Fault(Box<(String, usize)>);

pub type Result<T = ()> = std::result::Result<T, Fault>;

impl Fault {
    #[cold]
    pub fn new(cause: fmt::Arguments) -> Fault {
        Fault(Box::new((cause.to_string(), 0)))
    }

    /// Gives it a place, unless it has one.
    #[cold]
    pub fn at(mut self, offset: u32) -> Fault {
        if self.0.1 == 0 {
            self.0.1 = offset as usize;
        }
        self
    }
}

impl From<madder_spirv::Error> for Fault {
    fn from(error: madder_spirv::Error) -> Fault {
        Fault::new(format_args!("{}", error.cause()))
    }
}

impl Error {
    pub(crate) fn new(words: &[u32], Fault(fault): Fault) -> Error {
        let (names, mut place) = (Names::of(words), place(words, fault.1));
        if let Place::Instruction { text, .. } = &mut place {
            *text = names.apply(text);
        }
        Error { cause: names.apply(&fault.0), place }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.cause, self.place)
    }
}

impl std::error::Error for Error {}

/// Returns a fault with a formatted cause.
macro_rules! fail {
    ($($cause:tt)*) => { return Err($crate::error::Fault::new(format_args!($($cause)*))) };
}

/// Fails unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($cause:tt)*) => {{
        let holds: bool = $holds;
        if !holds {
            $crate::error::fail!($($cause)*);
        }
    }};
}

/// Fails if the condition holds.
macro_rules! refuse {
    ($holds:expr, $($cause:tt)*) => {
        $crate::error::ensure!(!$holds, $($cause)*)
    };
}

pub(crate) use madder_spirv::among;
pub(crate) use {ensure, fail, refuse};
