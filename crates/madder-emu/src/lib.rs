//! A strict emulator for AMD GPU code objects.
//!
//! It follows AMD's manuals, and turns into errors what the hardware would get wrong silently:
//!
//! - registers, LDS and scratch start as junk;
//! - a register that a load may still write cannot be used until the wait that covers it;
//! - the scalar cache does not see vector stores;
//! - an access outside a buffer, LDS or scratch, or to a VGPR that the descriptor does not allocate, is a [`Fault`].
//!
//! PAL pipelines are started from their metadata alone, and drawn into a [`Frame`].
//!
//! Timing and instruction hazards are not modelled. The emulator shares no code with the compiler but the decoder.

mod alu;
mod code;
mod dispatch;
mod error;
mod execute;
mod group;
mod image;
mod io;
mod lds;
mod memory;
mod path;
mod pipeline;
mod scratch;
mod start;
mod trace;
mod waits;
mod wave;

pub use dispatch::{Buffer, Emulator, Image, Statistics};
pub use error::{Error, Fault};
pub use image::{AddressMode, Compare, ImageKind, ImageLayout, Number, Sampler, Texel, TexelFormat};
pub use madder_object::{ArgValue, Grid};
pub use memory::MAX_MEMORY_BYTES;
pub use path::{Executed, Paths, Traffic};
pub use pipeline::{Draw, Frame, Topology, Work};
pub use trace::{Event, Use};
