//! The address operands of each family of memory instructions.

use madder_ir::{Op, Space, Type, Value};
use madder_isa::Opcode::*;
use madder_isa::{Flags, Reg};
use madder_target::{Feature, OffsetRange};

use super::Selector;
use super::emit::{Derived, Loc};
use crate::paths::{Path, raw_buffer_format};

/// The address operands of a memory instruction.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub vector: Loc,
    /// A base, or a buffer's descriptor.
    pub scalar: Loc,
    pub offset: i32,
    pub flags: Flags,
}

impl Address {
    fn new(vector: Loc, scalar: Loc, offset: i32) -> Address {
        Address { vector, scalar, offset, flags: Flags::empty() }
    }
}

impl Selector<'_> {
    pub(super) fn path_of(&self, access: Value) -> Path {
        let inst = &self.function[access];
        let takes_buffer = self.modes.buffers_for_global
            && inst.access().space == Space::Global
            && matches!(inst.op, Op::Load | Op::Store)
            && (!self.is_vector(self.loc(inst.args[0])) || self.target.has(Feature::BufferAddress64));
        if takes_buffer { Path::Buffer } else { Path::of(inst.access().space, self.target) }
    }

    pub(super) fn address(&mut self, path: Path, space: Space, base: Value, offset: Value) -> Address {
        let limits = self.target.limits();
        let (root, constant) = self.root_and_constant(base);
        let (root_loc, whole) = (root.map_or(Loc::Const(0), |root| self.loc(root)), (self.loc(base), 0));
        // For the hardware that checks the register's part of an address by itself.
        let root_is_positive = root.is_none_or(|root| self.function.facts(root).fits(31));
        match space {
            Space::Shared => {
                let folds = limits.lds_offset.contains(constant)
                    && (root_is_positive || !self.target.has(Feature::LdsOffsetBug));
                let (vector, offset) = if folds { (root_loc, constant as i32) } else { whole };
                Address::new(vector, Loc::None, offset)
            }
            Space::Private => {
                let range = if path == Path::Buffer { limits.buffer_offset } else { limits.scratch_offset };
                let folds = constant >= 0 && root_is_positive;
                let (loc, offset) = if folds { self.within_reach(root_loc, Type::B32, constant, range) } else { whole };
                let may_omit = path == Path::Buffer || self.target.has(Feature::ScratchWithoutAddress);
                let loc = if loc == Loc::Const(0) && may_omit { Loc::None } else { loc };
                match path {
                    Path::Buffer => {
                        // A kernel without slots has no private memory for an address to lead to.
                        let descriptor = self.linkage.reserved.scratch_descriptor.unwrap_or(Reg::s(0));
                        Address::new(loc, Loc::Fixed(descriptor), offset)
                    }
                    _ if self.is_vector(loc) => Address::new(loc, Loc::None, offset),
                    _ => Address::new(Loc::None, loc, offset),
                }
            }
            // The register alone decides which memory a flat access goes to, so it gets the whole address.
            Space::Generic => Address::new(self.add_offset(whole.0, self.loc(offset)), Loc::None, 0),
            Space::Global => {
                let (base, lane_offset) = root
                    .filter(|_| self.loc(offset) == Loc::Const(0) && path != Path::Flat)
                    .and_then(|root| self.as_scalar_plus_word(root))
                    .unwrap_or((root_loc, self.loc(offset)));
                let range = if path == Path::Buffer { limits.buffer_offset } else { limits.global_offset };
                let (base, offset) = self.within_reach(base, Type::B64, constant, range);
                self.global_address(path, base, lane_offset, offset)
            }
        }
    }

    fn global_address(&mut self, path: Path, base: Loc, lane_offset: Loc, offset: i32) -> Address {
        match path {
            Path::Global if !self.is_vector(base) => Address::new(lane_offset, base, offset),
            Path::Buffer if !self.is_vector(base) => {
                let vector = if lane_offset == Loc::Const(0) { Loc::None } else { lane_offset };
                Address::new(vector, self.buffer_from(base), offset)
            }
            Path::Buffer => {
                let (vector, everything) = (self.add_offset(base, lane_offset), self.buffer_from(Loc::Const(0)));
                Address { flags: Flags::ADDR64, ..Address::new(vector, everything, offset) }
            }
            _ => Address::new(self.add_offset(base, lane_offset), Loc::None, offset),
        }
    }

    /// The descriptor of a buffer that starts at `base` and never ends.
    fn buffer_from(&mut self, base: Loc) -> Loc {
        self.recent_copy((base, Derived::BufferDescriptor), |this| {
            // Other fields follow the 48 bits of the address.
            let high = match this.part(base, 1) {
                Loc::Const(bits) => this.op(S_MOV_B32, [Loc::Const(bits & 0xffff)]),
                high => this.op(S_AND_B32, [high, 0xffff.into()]),
            };
            let words = [this.part(base, 0), u32::MAX.into(), raw_buffer_format(this.target).into()];
            let [low, size, format] = words.map(|word| this.op(S_MOV_B32, [word]));
            this.join(&[low, high, size, format])
        })
    }

    /// The base, the offset register and the constant of a scalar load.
    pub(super) fn scalar_address(&mut self, base: Value, offset: Value) -> (Loc, Loc, i32) {
        let (root, constant) = self.root_and_constant(base);
        let root_loc = root.map_or(Loc::Const(0), |root| self.loc(root));
        // The hardware drops the low two bits of each part, and needs the two offsets' sum to be positive.
        if constant % 4 != 0 || self.function.facts(offset).trailing_zeros() < 2 {
            return (self.add_offset(self.loc(base), self.loc(offset)), Loc::None, 0);
        }
        let (range, has_offset) = (self.target.limits().scalar_offset, self.loc(offset) != Loc::Const(0));
        let is_anchor = has_offset && constant < 0 && self.function.split_sum(offset).0 != offset;
        let (base, constant) = match is_anchor && range.contains(constant) {
            true => (root_loc, constant as i32),
            false => {
                self.within_reach(root_loc, Type::B64, constant, OffsetRange { min: 0, max: range.max.min(0x7fff) })
            }
        };
        (base, if has_offset { self.loc(offset) } else { Loc::None }, constant)
    }

    /// An address as a root and a signed constant. A constant address has no root.
    fn root_and_constant(&self, base: Value) -> (Option<Value>, i64) {
        let (root, bits) = self.function.split_sum(base);
        let ty = self.function[base].ty;
        self.function.constant(base).map_or((Some(root), ty.signed(bits)), |bits| (None, ty.signed(bits)))
    }

    /// `loc + constant` as a register and an offset in `range`. Neighbours out of range share one addition.
    pub(super) fn within_reach(&mut self, loc: Loc, ty: Type, constant: i64, range: OffsetRange) -> (Loc, i32) {
        if range.contains(constant) {
            return (loc, constant as i32);
        }
        let near = constant & i64::from(range.max);
        let far = constant - near;
        let moved = match (loc, ty) {
            (Loc::Const(bits), _) => Loc::Const(bits.wrapping_add(far as u64) & ty.mask()),
            _ => self.recent_copy((loc, Derived::Plus(far)), |this| match ty {
                Type::B64 => this.add_wide(Op::IAdd, loc, Loc::Const(far as u64)),
                _ => this.word_op(Op::IAdd, (far as u32).into(), loc),
            }),
        };
        (moved, near as i32)
    }

    fn add_offset(&mut self, base: Loc, offset: Loc) -> Loc {
        if offset == Loc::Const(0) {
            return base;
        }
        self.recent_copy((base, Derived::PlusWord(offset)), |this| {
            let extended = this.join(&[offset, 0.into()]);
            this.add_wide(Op::IAdd, base, extended)
        })
    }

    /// A sum of a scalar address and an unsigned word, which the instruction can add by itself.
    fn as_scalar_plus_word(&self, sum: Value) -> Option<(Loc, Loc)> {
        let [a, b, _] = self.function.args_of(sum, Op::IAdd)?;
        let fits =
            |&(base, word): &(Value, Value)| !self.is_vector(self.loc(base)) && self.function.facts(word).fits(32);
        [(a, b), (b, a)].into_iter().find(fits).map(|(base, word)| (self.loc(base), self.part(self.loc(word), 0)))
    }
}
