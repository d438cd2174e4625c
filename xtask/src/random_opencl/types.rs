//! The number types of OpenCL C.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    pub bits: u32,
    pub lanes: u32,
}

pub const UINT: Type = Type { class: Class::Unsigned, bits: 32, lanes: 1 };

impl Type {
    pub fn with_class(self, class: Class) -> Type {
        Type { class, ..self }
    }

    pub fn with_lanes(self, lanes: u32) -> Type {
        Type { lanes, ..self }
    }

    pub fn scalar(self) -> Type {
        self.with_lanes(1)
    }

    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let integer = ["char", "short", "int", "long"][self.bits.ilog2() as usize - 3];
        match self.class {
            Class::Signed => f.write_str(integer),
            Class::Unsigned => write!(f, "u{integer}"),
            Class::Float => f.write_str(if self.bits == 32 { "float" } else { "double" }),
        }?;
        if self.lanes > 1 { write!(f, "{}", self.lanes) } else { Ok(()) }
    }
}
