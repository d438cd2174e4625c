//! The tests of the emitter, as one program.

mod common;
mod generations;
mod random;
mod sequences;
