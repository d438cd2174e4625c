//! The functions against references that the tests compute.

mod accuracy;
mod conversions;
mod integers;
mod vectors;
