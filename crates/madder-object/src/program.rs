//! The description of a program that is to become a code object.

use crate::KernelInfo;

/// Machine code and data, not yet given addresses.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The kernels, and the functions that they call.
    pub functions: Vec<Function>,
    /// Read-only data.
    pub constants: Data,
    /// Writable data.
    pub variables: Data,
    /// The printf formats, each as `ID:N:SIZE...:FORMAT`.
    pub printf: Vec<String>,
    /// The least version of an HSA object, at most 6. It is never below 5, or 6 for a generic target.
    pub version: u8,
}

/// A kernel, or a function that kernels call.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// The name of its symbol.
    pub name: String,
    /// Its instructions.
    pub code: Vec<u32>,
    /// The words of `code` that depend on an address.
    pub fixups: Vec<Fixup>,
    /// Source positions in the front end's terms, each after the index of the first word that it applies to.
    pub positions: Vec<(u32, u32)>,
    /// How to start it, if it is a kernel.
    pub kernel: Option<KernelInfo>,
}

/// A block of data that all functions share.
#[derive(Clone, Debug, Default)]
pub struct Data {
    /// The initial contents.
    pub bytes: Vec<u8>,
    /// How many zero bytes follow; they take no room in the file. Only writable data can have any.
    pub zeros: u64,
    /// The alignment of the start, at most 4096. It is never less than 64.
    pub align: u32,
    /// The pointers among the contents. Only these need the loader to relocate anything.
    pub pointers: Vec<DataPointer>,
}

/// Something in a program that has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// An offset in [`Program::constants`].
    Constant(u64),
    /// An offset in [`Program::variables`].
    Variable(u64),
    /// The start of the function with this index.
    Function(u32),
}

/// A word of code that is replaced with half of the distance from a point in the function to a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fixup {
    /// The index of the word to replace.
    pub word: u32,
    /// The index of the word that the distance is measured from: the one after `s_getpc_b64`.
    pub origin: u32,
    /// Which half of the distance.
    pub kind: FixupKind,
    /// Where it leads.
    pub place: Place,
}

/// A half of a 64-bit distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixupKind {
    /// The low 32 bits.
    Low,
    /// The high 32 bits.
    High,
}

/// Eight bytes of data that the loader sets to an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataPointer {
    /// Where the pointer is in its block.
    pub offset: u64,
    /// What it points to.
    pub place: Place,
}
