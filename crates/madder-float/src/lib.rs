//! IEEE 754 arithmetic on raw bits, in every rounding mode.
//!
//! A value is the low [`Format::bits`] bits of a `u64`, the rest being zero. Results are correctly rounded and the
//! same on every host: a NaN result is the first NaN operand, quieted, or else [`Format::nan`]. Denormals are kept;
//! apply [`Format::flush`] where the hardware would drop them.
//!
//! ```
//! use madder_float::{Format, Rounding};
//!
//! let third = Format::F16.div(0x3c00, 0x4200, Rounding::TowardPositive);
//! assert_eq!(third, 0x3556);
//! ```

mod arithmetic;
mod convert;
mod exact;
mod format;

pub use format::{Format, Rounding};
