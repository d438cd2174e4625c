//! Errors, with their place in the text.

use std::fmt::Display;

/// Why a program was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {cause}")]
pub struct Error {
    /// From 1, as is the column.
    pub line: u32,
    pub column: u32,
    pub cause: String,
}

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub line: u32,
    pub column: u32,
}

impl Place {
    pub const START: Place = Place { line: 1, column: 1 };

    #[cold]
    pub fn error(self, cause: impl Display) -> Error {
        Error { line: self.line, column: self.column, cause: cause.to_string() }
    }

    pub fn unsupported(self, what: impl Display) -> Error {
        self.error(format_args!("not supported: {what}"))
    }

    pub fn ensure(self, holds: bool, cause: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.error(cause)) }
    }
}

/// Some of the input, short and harmless enough to print.
pub fn quoted(text: &str) -> String {
    format!("`{}`", text.chars().take(40).flat_map(char::escape_debug).collect::<String>())
}
