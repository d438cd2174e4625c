//! What goes wrong with a module, and where.

use std::fmt;

/// Why a module was not accepted. Boxed, so that results stay small.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    cause: String,
    place: Place,
}

/// Whose fault an [`Error`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The input breaks a rule of SPIR-V.
    Invalid,
    /// The input may be valid, but uses something that madder does not have, or passes one of its limits.
    Unsupported,
    /// The options do not fit the module.
    Options,
}

/// Where in the input an [`Error`] lies.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    /// No one place.
    Module,
    /// A position in assembly text, counted from 1.
    Text { line: usize, column: usize },
    /// An instruction of the binary.
    Instruction {
        /// Words from the start of the module.
        offset: usize,
        /// The instruction as assembly text.
        text: String,
        /// The name or id of the function that holds it.
        function: Option<String>,
        /// `file:line:column`, if an `OpLine` covers it.
        source: Option<String>,
    },
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, cause: fmt::Arguments) -> Self {
        Self(Box::new(Details { kind, cause: cause.to_string(), place: Place::Module }))
    }

    /// Gives the error a place, unless it has one.
    #[cold]
    pub(crate) fn at(mut self, place: impl FnOnce() -> Place) -> Self {
        if self.0.place == Place::Module {
            self.0.place = place();
        }
        self
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What is wrong, without the place.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    /// Where it is wrong.
    pub fn place(&self) -> &Place {
        &self.0.place
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let prefix = match self.kind() {
            ErrorKind::Invalid => "invalid SPIR-V: ",
            ErrorKind::Unsupported => "not supported: ",
            ErrorKind::Options => "",
        };
        write!(f, "{prefix}{}{}", self.cause(), self.place())
    }
}

/// As the end of a message, with its comma.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Place::Module => Ok(()),
            Place::Text { line, column } => write!(f, ", at line {line}, column {column}"),
            Place::Instruction { offset, text, function, source } => {
                write!(f, ", at `{text}` (byte {:#x}", offset * 4)?;
                if let Some(function) = function {
                    write!(f, ", in function {function}")?;
                }
                if let Some(source) = source {
                    write!(f, ", from {source}")?;
                }
                write!(f, ")")
            }
        }
    }
}

impl std::error::Error for Error {}

/// An [`ErrorKind::Invalid`] error with a formatted cause.
macro_rules! invalid {
    ($($cause:tt)*) => { $crate::Error::new($crate::ErrorKind::Invalid, format_args!($($cause)*)) };
}

/// An [`ErrorKind::Unsupported`] error with a formatted cause.
macro_rules! unsupported {
    ($($cause:tt)*) => { $crate::Error::new($crate::ErrorKind::Unsupported, format_args!($($cause)*)) };
}

/// Returns an [`ErrorKind::Invalid`] error unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($cause:tt)*) => {
        if !$holds {
            return Err($crate::error::invalid!($($cause)*));
        }
    };
}

pub(crate) use {ensure, invalid, unsupported};
