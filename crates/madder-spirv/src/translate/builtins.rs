//! The built-in variables, computed from what a launch provides.
//!
//! HSA counts a grid's work-items in 32 bits, so only the global offset needs more.

use madder_ir::{Builtin, IntCond, Op, Type, Value, WrapFlags};

use super::Cx;
use crate::error::{Result, ensure, unsupported};
use crate::grammar::{Kind, built_in};

impl Cx<'_> {
    /// One component of a built-in.
    pub(super) fn builtin(&mut self, builtin: u32, component: u32, width: Type) -> Result<Value> {
        ensure!((Type::B8..=Type::B64).contains(&width), "a built-in has the wrong type");
        let (axis, wave) = (component as usize, self.options.wave_size);
        let value = match builtin {
            built_in::SubgroupEqMask..=built_in::SubgroupLtMask => return Ok(self.lane_mask(builtin, component, width)),
            _ if axis > 2 => self.b.u32(0),
            built_in::LocalInvocationId => self.along(Builtin::LocalIdX, axis),
            built_in::WorkgroupId => self.along(Builtin::GroupIdX, axis),
            built_in::EnqueuedWorkgroupSize => self.along(Builtin::GroupSizeX, axis),
            built_in::GlobalOffset => self.along(Builtin::GlobalOffsetX, axis),
            built_in::WorkDim => self.b.builtin(Builtin::GridDimensions),
            built_in::WorkgroupSize => self.local_size(axis),
            built_in::GlobalSize => self.global_size(axis),
            built_in::NumWorkgroups => {
                let (full, rest) = (self.along(Builtin::GroupCountX, axis), self.remainder(axis));
                let partial = self.b.binary_imm(Op::UMin, rest, 1);
                self.b.iadd(full, partial)
            }
            built_in::GlobalInvocationId if self.globals.physical => {
                let (id, offset) = (self.global_id(axis), self.along(Builtin::GlobalOffsetX, axis));
                let id = self.b.resize(Type::B64, id, false);
                self.b.iadd(id, offset)
            }
            built_in::GlobalInvocationId => self.global_id(axis),
            built_in::GlobalLinearId => (0..3).rfold(self.b.constant(Type::B64, 0), |outer, axis| {
                let [size, id] =
                    [self.global_size(axis), self.global_id(axis)].map(|n| self.b.resize(Type::B64, n, false));
                self.scaled_sum(outer, size, id)
            }),
            built_in::LocalInvocationIndex => self.local_index(),
            built_in::SubgroupLocalInvocationId => self.b.builtin(Builtin::LaneId),
            built_in::SubgroupId => self.subgroup_id(),
            built_in::NumSubgroups => self.subgroup_count(),
            built_in::NumEnqueuedSubgroups => {
                let invocations = self.full_invocations();
                self.waves_for(invocations)
            }
            built_in::SubgroupSize | built_in::SubgroupMaxSize if !self.globals.physical => self.b.u32(wave),
            built_in::SubgroupSize => {
                let (invocations, index) = (self.invocations(), self.local_index());
                let earlier = self.b.binary_imm(Op::And, index, u64::from(!(wave - 1)));
                let left = self.b.isub(invocations, earlier);
                self.b.binary_imm(Op::UMin, left, wave.into())
            }
            built_in::SubgroupMaxSize => {
                let invocations = self.full_invocations();
                self.b.binary_imm(Op::UMin, invocations, wave.into())
            }
            built_in::DeviceIndex => self.b.u32(0),
            _ => return Err(unsupported!("the built-in {}", Kind::BuiltIn.show(builtin))),
        };
        Ok(self.b.resize(width, value, false))
    }

    /// The component that `index` picks; with no index, the only one. Past the third, OpenCL's sizes are one and its
    /// ids zero.
    pub(super) fn builtin_at(&mut self, builtin: u32, index: Value, width: Type) -> Result<Value> {
        if index == Value::NONE {
            return self.builtin(builtin, 0, width);
        }
        if let Some(component @ 0..3) = self.b.bits(index) {
            return self.builtin(builtin, component as u32, width);
        }
        let is_size = matches!(
            builtin,
            built_in::NumWorkgroups | built_in::WorkgroupSize | built_in::GlobalSize | built_in::EnqueuedWorkgroupSize
        );
        let mut picked = self.b.constant(width, is_size.into());
        for component in 0..3 {
            let value = self.builtin(builtin, component, width)?;
            let is_named = self.b.icmp_imm(IntCond::EQ, index, component.into());
            picked = self.b.select(is_named, value, picked);
        }
        Ok(picked)
    }

    fn along(&mut self, builtin: Builtin, axis: usize) -> Value {
        self.b.builtin(builtin.along(axis))
    }

    /// `outer * size + inner`, which cannot overflow.
    pub(super) fn scaled_sum(&mut self, outer: Value, size: Value, inner: Value) -> Value {
        let (ty, exact) = (self.b.ty(outer), WrapFlags::NO_UNSIGNED_WRAP.bits());
        let scaled = self.b.emit(Op::IMul, ty, exact, &[outer, size]);
        self.b.emit(Op::IAdd, ty, exact, &[scaled, inner])
    }

    /// The size of the last workgroup if it is partial, or else zero.
    fn remainder(&mut self, axis: usize) -> Value {
        if self.globals.uniform_workgroups { self.b.u32(0) } else { self.along(Builtin::RemainderX, axis) }
    }

    fn local_size(&mut self, axis: usize) -> Value {
        let full = self.along(Builtin::GroupSizeX, axis);
        if self.globals.uniform_workgroups {
            return full;
        }
        let [group, count] = [Builtin::GroupIdX, Builtin::GroupCountX].map(|builtin| self.along(builtin, axis));
        let (is_full, rest) = (self.b.icmp(IntCond::ULT, group, count), self.remainder(axis));
        self.b.select(is_full, full, rest)
    }

    fn global_size(&mut self, axis: usize) -> Value {
        let [count, size] = [Builtin::GroupCountX, Builtin::GroupSizeX].map(|builtin| self.along(builtin, axis));
        let rest = self.remainder(axis);
        self.scaled_sum(count, size, rest)
    }

    /// Without the global offset.
    fn global_id(&mut self, axis: usize) -> Value {
        let [group, size, local] =
            [Builtin::GroupIdX, Builtin::GroupSizeX, Builtin::LocalIdX].map(|builtin| self.along(builtin, axis));
        self.scaled_sum(group, size, local)
    }

    /// The position in the workgroup of the invocation with these local ids.
    pub(super) fn linear_index(&mut self, ids: [Value; 3]) -> Value {
        (0..2).rfold(ids[2], |outer, axis| {
            let size = self.local_size(axis);
            self.scaled_sum(outer, size, ids[axis])
        })
    }

    pub(super) fn local_index(&mut self) -> Value {
        let ids = [0, 1, 2].map(|axis| self.along(Builtin::LocalIdX, axis));
        self.linear_index(ids)
    }

    /// How many this workgroup has.
    pub(super) fn invocations(&mut self) -> Value {
        let [x, y, z] = [0, 1, 2].map(|axis| self.local_size(axis));
        let plane = self.b.imul(x, y);
        self.b.imul(plane, z)
    }

    /// How many a full workgroup has.
    fn full_invocations(&mut self) -> Value {
        let [x, y, z] = [0, 1, 2].map(|axis| self.along(Builtin::GroupSizeX, axis));
        let plane = self.b.imul(x, y);
        self.b.imul(plane, z)
    }

    fn waves_for(&mut self, invocations: Value) -> Value {
        let rounded = self.b.binary_imm(Op::IAdd, invocations, (self.options.wave_size - 1).into());
        self.b.binary_imm(Op::LShr, rounded, self.options.wave_size.ilog2().into())
    }

    pub(super) fn subgroup_count(&mut self) -> Value {
        let invocations = self.invocations();
        self.waves_for(invocations)
    }

    pub(super) fn subgroup_id(&mut self) -> Value {
        let index = self.local_index();
        let id = self.b.binary_imm(Op::LShr, index, self.options.wave_size.ilog2().into());
        // Tells the back end that the whole wave agrees.
        self.b.unary(Op::ReadFirstLane, id)
    }

    /// One piece of a mask of lanes by their order relative to this one.
    fn lane_mask(&mut self, builtin: u32, component: u32, width: Type) -> Value {
        let first_bit = component * width.bits();
        if first_bit >= self.options.wave_size {
            return self.b.constant(width, 0);
        }
        let (pattern, below) = match builtin {
            built_in::SubgroupEqMask => (1, false),
            built_in::SubgroupGeMask => (!0, false),
            built_in::SubgroupGtMask => (!1, false),
            built_in::SubgroupLeMask => (!1, true),
            _ => (!0, true),
        };
        let ty = if self.options.wave_size == 64 { Type::B64 } else { Type::B32 };
        let (pattern, lane) = (self.b.constant(ty, pattern), self.b.builtin(Builtin::LaneId));
        let shifted = self.b.shl(pattern, lane);
        let mask = if below { self.b.not(shifted) } else { shifted };
        let mask = self.b.resize(ty.max(width), mask, false);
        self.b.extract(width, mask, first_bit)
    }
}
