//! Rules for taking values apart and putting them together.

use crate::{Builder, Inst, Op, Type, Value, Values};

impl Builder {
    pub(super) fn rewrite_extension(&mut self, inst: Inst) -> Option<Value> {
        let (ty, a) = (inst.ty, inst.args[0]);
        let source = self.inst(a);
        match inst.op {
            Op::AnyExt if source.op == Op::Undef => return Some(self.undef(ty)),
            // The load clears the upper bits anyway.
            Op::AnyExt if source.op == Op::Load => return Some(self.convert(Op::ZExt, ty, a)),
            Op::SExt if self.is_positive(a) => return Some(self.convert(Op::ZExt, ty, a)),
            _ if source.op != Op::Extract => return None,
            _ => {}
        }
        let (whole, offset) = (source.args[0], u32::from(source.attr));
        if ty == Type::B64 {
            let is_whole = inst.op == Op::ZExt && offset == 0 && self.ty(whole) == ty && self.facts(whole).fits(32);
            return is_whole.then_some(whole);
        }
        let word = if self.ty(whole) == Type::B32 { whole } else { self.convert(Op::AnyExt, Type::B32, whole) };
        let (offset, width) = (self.u32(offset), self.u32(source.ty.bits()));
        Some(match inst.op {
            Op::AnyExt => self.lshr(word, offset),
            Op::ZExt => self.emit(Op::UBitField, ty, 0, &[word, offset, width]),
            _ => self.emit(Op::SBitField, ty, 0, &[word, offset, width]),
        })
    }

    pub(super) fn rewrite_extract(&mut self, inst: Inst) -> Option<Value> {
        let (ty, whole, offset) = (inst.ty, inst.args[0], u32::from(inst.attr));
        let source = self.inst(whole);
        let [a, b, c] = source.args;
        let lies_within = |width: u64, shift: u64| shift + u64::from(offset + ty.bits()) <= width;
        Some(match source.op {
            Op::Undef => self.undef(ty),
            Op::Extract if !ty.is_narrow() || self.ty(a) == Type::B32 => {
                self.extract(ty, a, offset + u32::from(source.attr))
            }
            Op::Pair => {
                let half = self.ty(a).bits();
                self.extract(ty, if offset < half { a } else { b }, offset % half)
            }
            Op::Vector => {
                let dwords =
                    Values::from(&self.function.operands(whole)[offset as usize / 32..][..ty.dwords() as usize]);
                self.vector(&dwords)
            }
            Op::ZExt | Op::SExt | Op::AnyExt if lies_within(self.ty(a).bits().into(), 0) => self.extract(ty, a, offset),
            Op::SExt if offset == 32 => self.binary_imm(Op::AShr, a, 31),
            Op::And if self.bits(b).is_some_and(|mask| mask >> offset & ty.mask() == ty.mask()) => {
                self.extract(ty, a, offset)
            }
            Op::LShr | Op::AShr | Op::SBitField if source.ty == Type::B32 => {
                let shift =
                    self.bits(b).filter(|&shift| shift % u64::from(ty.bits()) == 0 && lies_within(32, shift))?;
                if source.op == Op::SBitField && !lies_within(self.bits(c)? & 31, 0) {
                    return None;
                }
                self.extract(ty, a, offset + shift as u32)
            }
            _ if source.ty == Type::B64 => return self.half_of_arithmetic(whole, offset == 32),
            _ => return None,
        })
    }

    pub(super) fn rewrite_pair(&mut self, inst: Inst) -> Option<Value> {
        let (ty, [low, high, _]) = (inst.ty, inst.args);
        if self.is_undef(high) && self.is_undef(low) {
            Some(self.undef(ty))
        } else if self.is_undef(high) && ty == Type::B32 {
            Some(self.convert(Op::AnyExt, ty, low))
        } else if self.bits(high) == Some(0) {
            Some(self.convert(Op::ZExt, ty, low))
        } else if self.function.with_constant(high, Op::AShr) == Some((low, 31)) {
            Some(self.convert(Op::SExt, ty, low))
        } else {
            self.rejoined(inst)
        }
    }

    /// The value that a pair's halves were both cut from.
    pub(super) fn rejoined(&mut self, pair: Inst) -> Option<Value> {
        let (low, high) = (self.inst(pair.args[0]), self.inst(pair.args[1]));
        let offset = u32::from(low.attr);
        let adjacent = low.op == Op::Extract && high == Inst { attr: low.attr + low.ty.bits() as u16, ..low };
        (adjacent && offset % pair.ty.bits().min(32) == 0).then(|| self.extract(pair.ty, low.args[0], offset))
    }
}
