//! madder's intermediate representation: flat, scalar SSA with structured control flow.
//!
//! A [`Function`] is one vector of 16-byte instructions, and a [`Value`] is an index into it. Types give only a
//! width; whether bits are a float, an integer or an address is up to the operation.
//!
//! # Control flow
//!
//! ```text
//! block                      a region that may be left early
//!   loop(init...)            a region that starts again at `repeat`
//!     param...               one for each loop-carried value
//!     exit_if c, block(v...) the lanes where c holds leave, carrying v
//!   repeat(next...)          the loop's only latch; nothing falls out of a loop
//! end                        lanes reconverge here
//! result...                  one for each value that the exits carry
//! return(v...)               last, outside every region
//! ```
//!
//! There is no `if`: `if c { a } else { b }` is `block { block { exit_if !c; a; exit outer } b; exit outer }`.
//! A value is visible only in the region that defines it, so it leaves a loop only through an exit. Constants and
//! `undef` are visible everywhere, and may stand anywhere.
//!
//! # Building
//!
//! Functions are made with the [`Builder`], which folds, numbers values and turns variables into SSA as it goes.
//! A pass replays one function into the builder to make the next.

mod attr;
mod builder;
mod eval;
mod facts;
mod function;
mod graphics;
mod interpret;
mod module;
mod op;
mod parse;
mod print;
mod rules;
mod types;
mod uses;
mod verify;

pub use attr::{
    Access, AtomicOp, Builtin, Detail, DotFlags, Fence, FloatCond, FloatFlags, ImageAccess, ImageDim, ImageFlags,
    IntCond, LoopHint, MatrixKind, MatrixProduct, Reduction, ScanKind, Scope, Space, WrapFlags,
};
pub use builder::{Builder, Label, Values, Var};
pub use eval::eval;
pub use facts::Facts;
pub use function::{Function, Inst, Layout};
pub use graphics::{
    DepthBound, Domain, Export, Location, NumberKind, Parameter, ParameterPart, Shader, Spacing, Stage, StageEvent,
    TASK_PAYLOAD_BYTES, slot,
};
pub use interpret::{Input, InterpretError, Launch, interpret};
pub use module::{Argument, ArgumentKind, DataPointer, DescriptorKind, FloatMode, Kernel, Module};
pub use op::{Effect, Op};
pub use parse::ParseError;
pub use types::{Type, Value};
pub use uses::Uses;
pub use verify::{VerifyError, verify};
