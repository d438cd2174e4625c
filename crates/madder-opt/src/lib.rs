//! Target-independent passes. Each replays one function through the IR's builder into the next.
//!
//! Folding, value numbering and if-conversion are the builder's; every [`Replay`] drops dead code.

mod address;
mod counter;
mod divide;
mod expand;
mod inline;
mod merge;
mod pack;
mod promote;
mod replay;
mod unroll;

pub use address::split_address;
pub use divide::{Divider, divide, multiply_high};
pub use expand::{Expander, TooLarge};
pub use inline::{CallGraph, InlineBudget};
pub use merge::{MemoryRules, Merger, SpaceRules, alignment, join, may_alias};
pub use pack::{Packer, PackingRules};
pub use promote::PromotionLimits;
pub use replay::{Replay, Source};
pub use unroll::{PartialUnroll, UnrollBudget, exact_rounds};
