//! Finds the values that differ between lanes, and the blocks that lanes leave at different times.
//!
//! An exit is *masked* if it takes only some of the lanes that must later meet again: its condition is divergent,
//! or it passes the end of a divergent block where others may be waiting. A block with a masked exit is divergent,
//! and so are its results. As values leave a loop only through results, that covers lanes leaving in different
//! rounds too.
//!
//! Cost: a few walks. If those do not settle it, every block and loop parameter is taken to be divergent.

use madder_ir::{Builtin, Detail, Fence, Function, ImageAccess, ImageDim, Op, Reduction, ScanKind, Space, Type, Value};
use madder_isa::Reg;
use madder_target::{Target, Wave};

use crate::select::scalar_float_opcode;

const MAX_WALKS: usize = 16;

/// How a value varies, and where it is best kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Variation {
    Scalar,
    /// The same in every active lane, but made by the vector unit.
    UniformVector,
    Divergent,
}

#[derive(Debug, Default)]
pub(crate) struct Divergence {
    /// For a block, whether it is divergent; for an exit, whether it is masked.
    variations: Vec<Variation>,
    /// The open blocks, each with the innermost divergent block at or around it.
    open: Vec<Option<Value>>,
    /// Loads before this see global memory as it was at the launch.
    first_global_write: u32,
    /// Any arguments are the registers of a launch.
    is_entry: bool,
}

impl Divergence {
    pub(crate) fn analyze(&mut self, function: &Function, target: Target, wave: Wave, is_kernel: bool) {
        self.variations.clear();
        self.variations.resize(function.insts.len(), Variation::Scalar);
        self.is_entry = is_kernel;
        self.first_global_write = if is_kernel { first_global_write(function).0 } else { 0 };
        if (0..MAX_WALKS).any(|_| !self.walk(function, target, wave)) {
            return;
        }
        for value in function.values().filter(|&value| matches!(function[value].op, Op::Block | Op::Param)) {
            self.variations[value.index()] = Variation::Divergent;
        }
        self.walk(function, target, wave);
    }

    #[inline]
    pub(crate) fn of(&self, value: Value) -> Variation {
        self.variations[value.index()]
    }

    #[inline]
    pub(crate) fn is_divergent(&self, value: Value) -> bool {
        self.of(value) == Variation::Divergent
    }

    /// Whether a load can go through the scalar cache, which does not see vector stores.
    pub(crate) fn is_scalar_load(&self, function: &Function, load: Value) -> bool {
        let (inst, access) = (&function[load], function[load].access());
        inst.ty > Type::B128
            || access.space == Space::Global
                && access.is_plain()
                && access.align_log2 >= 2
                && inst.ty >= Type::B32
                && (access.invariant || load.0 < self.first_global_write)
                && !inst.args[..2].iter().any(|&operand| self.is_divergent(operand))
    }

    /// Returns whether it changed something that it had already relied on.
    fn walk(&mut self, function: &Function, target: Target, wave: Wave) -> bool {
        let mut changed = false;
        self.open.clear();
        for value in function.values() {
            let inst = &function[value];
            let worst = |this: &Self| {
                function.operands(value).iter().map(|&operand| this.of(operand)).max().unwrap_or(Variation::Scalar)
            };
            let variation = match inst.op {
                Op::Block => {
                    let around = self.open.last().copied().flatten();
                    self.open.push(if self.is_divergent(value) { Some(value) } else { around });
                    continue;
                }
                Op::End => {
                    self.open.pop();
                    continue;
                }
                Op::Exit | Op::ExitIf => {
                    let passes_a_join = self.open.last().copied().flatten() > Some(inst.target());
                    if !passes_a_join && (inst.op == Op::Exit || !self.is_divergent(function.operands(value)[0])) {
                        continue;
                    }
                    changed |= self.raise(inst.target(), Variation::Divergent);
                    Variation::Divergent
                }
                Op::Loop | Op::Repeat => {
                    let start = if inst.op == Op::Loop { value } else { inst.target() };
                    // Backwards, so that a value handed down a chain of parameters gets there in one walk.
                    for (position, &carried) in function.carried(value).iter().enumerate().rev() {
                        changed |=
                            self.raise(Value(start.0 + 1 + position as u32), self.of(carried)) && inst.op == Op::Repeat;
                    }
                    continue;
                }
                Op::Result if function[inst.args[0]].op == Op::End => {
                    let [end, position, _] = inst.args;
                    let incoming =
                        function.exits(end).iter().map(|&exit| self.of(function.carried(exit)[position.index()]));
                    incoming.fold(self.of(function[end].target()), Variation::max)
                }
                Op::Builtin if Builtin::from_attr(inst.attr).differs_by_lane() => Variation::Divergent,
                Op::Builtin => Variation::Scalar,
                Op::Load if self.is_scalar_load(function, value) => Variation::Scalar,
                // Every lane has private memory of its own at one address.
                Op::Load if inst.access().space.overlaps(Space::Private) => Variation::Divergent,
                Op::Atomic | Op::CompareExchange | Op::ImageAtomic | Op::CountBelowLane | Op::MatrixMulAdd => {
                    Variation::Divergent
                }
                Op::Arg if self.is_entry && !Reg(inst.number() as u16).is_vgpr() => Variation::Scalar,
                Op::Arg | Op::Result | Op::Parameter | Op::BufferLoad => Variation::Divergent,
                Op::Ballot | Op::ReadFirstLane | Op::ReadLane => Variation::Scalar,
                Op::Shuffle if !self.is_divergent(inst.args[0]) || !self.is_divergent(inst.args[1]) => {
                    Variation::Scalar
                }
                Op::Reduce => match Reduction::from_attr(inst.attr) {
                    Reduction { kind: ScanKind::Total, cluster_log2, .. } if 1 << cluster_log2 >= wave.lanes() => {
                        Variation::UniformVector
                    }
                    _ => Variation::Divergent,
                },
                Op::FToU | Op::FToS if !self.is_divergent(inst.args[0]) => Variation::Scalar,
                Op::ImageSample if ImageAccess::from_attr(inst.attr).detail.contains(Detail::IMPLICIT) => {
                    Variation::Divergent
                }
                op if needs_vector_unit(op) && scalar_float_opcode(function, value, target).is_none() => {
                    worst(self).max(Variation::UniformVector)
                }
                _ => worst(self),
            };
            self.raise(value, variation);
        }
        changed
    }

    #[inline]
    fn raise(&mut self, value: Value, variation: Variation) -> bool {
        let known = &mut self.variations[value.index()];
        let rises = variation > *known;
        *known = variation.max(*known);
        rises
    }
}

fn needs_vector_unit(op: Op) -> bool {
    op.is_float() && !matches!(op, Op::FNeg | Op::FAbs) || matches!(op, Op::Load | Op::Dot4) || op.accesses_image()
}

/// The first place that a write to global memory, this kernel's or another's, may have come before.
fn first_global_write(function: &Function) -> Value {
    let mut outermost_loop = None;
    for value in function.values() {
        let inst = &function[value];
        let writes = match inst.op {
            Op::Loop => {
                outermost_loop.get_or_insert(value);
                false
            }
            Op::Repeat => {
                outermost_loop.take_if(|start| *start == inst.target());
                false
            }
            Op::Store | Op::Atomic | Op::CompareExchange => inst.access().space.overlaps(Space::Global),
            Op::Fence => {
                // What the workgroup stored before a barrier comes before it in the code too. Not so with a flag.
                let fence = Fence::from_bits_retain(inst.attr);
                let follows_barrier = value.0 > 0 && function[Value(value.0 - 1)].op == Op::Barrier;
                fence.contains(Fence::ACQUIRE | Fence::GLOBAL) && (fence.contains(Fence::DEVICE) || !follows_barrier)
            }
            Op::ImageStore | Op::ImageAtomic => ImageAccess::from_attr(inst.attr).dim == ImageDim::Buffer,
            Op::Call | Op::BufferStore => true,
            _ => false,
        };
        if writes {
            return outermost_loop.unwrap_or(value);
        }
    }
    Value::NONE
}
