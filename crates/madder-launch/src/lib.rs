//! Kernel arguments as people write them: on a command line, in `.npy` files and in launch files.

mod cases;
mod element;
mod emulate;
pub mod image;
pub mod npy;
mod values;

pub use cases::Case;
pub use element::Element;
pub use emulate::{Buffers, argument_label, emulate};
pub use values::{Array, ReadFile, Value, is_array, parse_array};
