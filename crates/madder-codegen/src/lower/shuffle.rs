//! Shuffles through LDS, for targets that would otherwise read each lane in turn.

use madder_ir::{Access, Builtin, Layout, Op, Space, Type, Value};

use super::Context;
use crate::lanes::{HALF_WAVE, one_permute_reaches, pattern};

impl Context<'_> {
    /// The LDS that a shuffle needs, a dword for each work-item, unless selection has a short way to do it.
    pub(super) fn shuffle_room(&self, value: Value, index: Value) -> Option<Layout> {
        let (function, wave) = (self.b.function(), self.info.wave);
        let pattern = pattern(function, index, wave);
        let flips_in_half =
            |pattern: &[u32]| (0..).zip(pattern).all(|(own, &read)| read ^ own == pattern[0] % HALF_WAVE);
        let is_short = function[value].ty > Type::B32
            || [value, index].into_iter().any(|operand| function.is_plainly_uniform(operand, 4, 0))
            || one_permute_reaches(pattern.as_deref(), self.target, wave)
            || pattern.as_deref().is_some_and(flips_in_half);
        let size = self.b.workgroup_size.filter(|_| self.info.uniform_workgroups && !is_short)?;
        Some(Layout { size: 4 * size.iter().product::<u32>().next_multiple_of(wave.lanes()), align: 4 })
    }

    /// Each lane writes its own dword of the room that starts at `first_byte`, and reads another's.
    pub(super) fn shuffle_in_lds(&mut self, value: Value, index: Value, first_byte: u32) -> Value {
        let size = self.b.workgroup_size.expect("there is room only for a known size");
        let own = (0..3).rev().fold(self.b.u32(0), |outer, dimension| {
            let id = self.builtin(Builtin::LocalIdX.along(dimension));
            let scaled = self.b.binary_imm(Op::IMul, outer, size[dimension].into());
            self.b.iadd(scaled, id)
        });
        let (b, lane_mask) = (&mut *self.b, u64::from(self.info.wave.lanes() - 1));
        let (wave_start, lane) = (b.binary_imm(Op::And, own, !lane_mask), b.binary_imm(Op::And, index, lane_mask));
        let other = b.or(wave_start, lane);
        let [to, from] = [own, other].map(|item| {
            let offset = b.binary_imm(Op::Shl, item, 2);
            b.binary_imm(Op::IAdd, offset, first_byte.into())
        });
        let (access, zero) = (Access { volatile: true, ..Access::new(Space::Shared, 4) }, b.u32(0));
        b.store(access, to, zero, value);
        b.load(b.ty(value), access, from, zero)
    }
}
