//! Loads, stores, atomics and fences.

use madder_ir::{Access, AtomicOp, Builder, Fence, IntCond, LoopHint, Op, Scope, Space, Type, Value};

use crate::arithmetic::Class;
use crate::emit::Cx;
use crate::error::{Place, Result};
use crate::interface::{Base, Region};
use crate::mnemonic::{Area, Modifiers, Transfer, Update};
use crate::operand::{Register, Selector};
use crate::parse::Instruction;
use crate::printf::AREA_WORDS;

#[derive(Clone, Copy)]
struct Address {
    access: Access,
    base: Value,
    offset: Value,
}

impl Address {
    fn word(self, b: &mut Builder, index: usize) -> Address {
        // No buffer ends beyond what an offset can reach, so the step can go to the base.
        let step = 4 * index as u64;
        match self.access.space {
            Space::Global => Address { base: b.binary_imm(Op::IAdd, self.base, step), ..self },
            _ => Address { offset: b.binary_imm(Op::IAdd, self.offset, step), ..self },
        }
    }

    fn load(self, b: &mut Builder, ty: Type) -> Value {
        b.load(ty, self.access, self.base, self.offset)
    }

    fn store(self, b: &mut Builder, value: Value) {
        b.store(self.access, self.base, self.offset, value);
    }

    fn update(self, b: &mut Builder, update: Update, value: Value, expected: Value) -> Value {
        let Address { access, base, offset } = self;
        let (one, wraps_fully) = (b.u32(1), b.bits(value) == Some(u32::MAX.into()));
        let mut plain = |atomic, value| b.atomic(Access { atomic, ..access }, base, offset, value);
        match update {
            Update::Plain(atomic) => return plain(atomic, value),
            Update::Increment if wraps_fully => return plain(AtomicOp::IAdd, one),
            Update::Decrement if wraps_fully => return plain(AtomicOp::ISub, one),
            Update::CompareExchange => return b.compare_exchange(access, base, offset, value, expected),
            _ => {}
        }
        let (first, done) = (self.load(b, Type::B32), b.begin_block());
        let old = b.begin_loop(LoopHint::DontUnroll, &[], &[first])[0];
        let new = match update {
            Update::ReverseSubtract => b.isub(value, old),
            Update::Increment => {
                let (is_below, next, zero) = (b.icmp(IntCond::ULT, old, value), b.iadd(old, one), b.u32(0));
                b.select(is_below, next, zero)
            }
            _ => {
                let previous = b.isub(old, one);
                b.binary(Op::UMin, previous, value)
            }
        };
        let found = b.compare_exchange(access, base, offset, new, old);
        let succeeded = b.icmp(IntCond::EQ, found, old);
        b.exit_if(succeeded, done, &[old]);
        b.end_loop(&[found]);
        b.end_block(&[]).first().copied().unwrap_or(first)
    }
}

impl Cx<'_> {
    pub fn region(&self, area: Area, id: u32, place: Place) -> Result<Region> {
        self.interface.regions.get(&(area, id)).copied().ok_or_else(|| place.error("this memory is not declared"))
    }

    /// For [`Base::Pointers`] it is null.
    pub fn base(&mut self, base: Base) -> (Space, Value) {
        match base {
            Base::Argument(offset) => (Space::Global, self.b.kernel_arg(Type::B64, offset)),
            Base::Data(offset) => {
                let data = self.b.data_addr(false);
                (Space::Global, self.b.binary_imm(Op::IAdd, data, offset.into()))
            }
            Base::Shared(Some(variable)) => (Space::Shared, self.b.shared_addr(variable)),
            Base::Shared(None) => (Space::Shared, self.b.u32(0)),
            Base::Private(slot) => (Space::Private, self.b.slot_addr(slot)),
            Base::Printf => (Space::Private, self.b.slot_addr(self.printf_slot)),
            Base::Pointers => (Space::Global, self.b.constant(Type::B64, 0)),
        }
    }

    /// The first bit of a pointer's tag.
    fn tag_shift(&self) -> u32 {
        (self.interface.pointers.len() as u32).leading_zeros().min(31)
    }

    /// The 32-bit value of one of a Catalyst kernel's pointers. Null stays zero.
    pub fn pointer(&mut self, index: usize) -> Value {
        let Some(plan) = self.plan else { return self.b.arg(Type::B32, index as u32) };
        let [zero, tag] = [0, (index as u32 + 1) << self.tag_shift()].map(|number| self.b.u32(number));
        match self.interface.pointers[index] {
            _ if !plan.has_tags => zero,
            base @ Base::Argument(_) => {
                let (_, address) = self.base(base);
                let is_null = self.b.icmp_imm(IntCond::EQ, address, 0);
                self.b.select(is_null, zero, tag)
            }
            _ => tag,
        }
    }

    /// The space, base and offset for a Catalyst kernel's 32-bit address.
    fn follow(&mut self, address: Value, place: Place) -> Result<(Space, Value, Value)> {
        let (pointers, (_, mut base)) = (&self.interface.pointers, self.base(Base::Pointers));
        place.ensure(!pointers.is_empty(), "the kernel has no pointer for this access to use")?;
        let Some(plan) = self.plan else {
            self.accesses.push((self.at, address));
            return Ok((Space::Global, base, address));
        };
        let origins = plan.origins.get(&self.at).copied().unwrap_or(u64::MAX);
        let origins: Vec<_> = (0..pointers.len()).filter(|index| origins >> index & 1 != 0).collect();
        if let [only] = origins[..]
            && pointers[only] == Base::Printf
        {
            // Work-items count on areas side by side, and here each has its own.
            let (space, base) = self.base(Base::Printf);
            return Ok((space, base, self.b.binary_imm(Op::And, address, (4 * AREA_WORDS - 4).into())));
        }
        let tag = self.b.binary_imm(Op::LShr, address, self.tag_shift().into());
        for (position, index) in origins.into_iter().filter(|&index| pointers[index] != Base::Printf).enumerate() {
            let (_, start) = self.base(pointers[index]);
            let tagged = if plan.has_tags { (index as u64 + 1) << self.tag_shift() } else { 0 };
            let (start, is_its) =
                (self.b.binary_imm(Op::ISub, start, tagged), self.b.icmp_imm(IntCond::EQ, tag, index as u64 + 1));
            base = if position == 0 { start } else { self.b.select(is_its, start, base) };
        }
        Ok((Space::Global, base, address))
    }

    fn address(&mut self, area: Area, transfer: Transfer, ty: Type, instruction: &Instruction) -> Result<Address> {
        let Instruction { place, modifiers, sources, .. } = instruction;
        let region = self.region(area, modifiers.id.unwrap_or(0), *place)?;
        let mut offset = self.read(&sources[0], 0, Class::Int)?;
        if let Some(stride) = region.stride {
            let is_apart = area == Area::Lds && matches!(transfer, Transfer::LoadVector | Transfer::StoreVector);
            let member = self.read(&sources[usize::from(is_apart)], usize::from(!is_apart), Class::Int)?;
            let structure = self.b.binary_imm(Op::IMul, offset, stride.into());
            offset = self.b.iadd(structure, member);
        }
        let (space, base, offset) = match (region.base, self.base(region.base)) {
            (Base::Pointers, _) => self.follow(offset, *place)?,
            (_, (space, base)) => (space, base, offset),
        };
        let is_atomic = matches!(transfer, Transfer::Atomic(..));
        let scope = match space {
            Space::Global if is_atomic || modifiers.is_uncached => Scope::Device,
            Space::Shared if is_atomic => Scope::Workgroup,
            _ if is_atomic => return Err(place.unsupported("atomics on private memory")),
            _ => Scope::Subgroup,
        };
        Ok(Address {
            access: Access { scope, invariant: area == Area::Srv, ..Access::new(space, ty.bytes()) },
            base,
            offset,
        })
    }

    pub fn transfer(&mut self, area: Area, transfer: Transfer, instruction: &Instruction) -> Result<()> {
        let Instruction { results, sources, modifiers, .. } = instruction;
        let ty = match transfer {
            Transfer::Load(ty, _) | Transfer::Store(ty) => modifiers.size.unwrap_or(ty),
            _ => Type::B32,
        };
        let (address, last) = (self.address(area, transfer, ty, instruction)?, &sources[sources.len() - 1]);
        let result = match transfer {
            Transfer::LoadVector => {
                return self.write(&results[0], |cx, index| Ok(address.word(cx.b, index).load(cx.b, ty)));
            }
            Transfer::StoreVector => {
                results[0].place.ensure(
                    results[0].register == Register::Memory,
                    "expected `mem`, with the mask of what is stored",
                )?;
                for index in (0..4).filter(|&index| results[0].selectors[index] != Selector::Keep) {
                    let value = self.read(last, index, Class::Float)?;
                    address.word(self.b, index).store(self.b, value);
                }
                return Ok(());
            }
            Transfer::Store(_) => {
                let value = self.read(last, 0, Class::Float)?;
                let value = self.b.resize(ty, value, false);
                address.store(self.b, value);
                return Ok(());
            }
            Transfer::Load(_, is_signed) => {
                let value = address.load(self.b, ty);
                self.b.resize(Type::B32, value, is_signed)
            }
            Transfer::Atomic(update, _) => {
                // A comparand comes after the value for a UAV, and before it for LDS.
                let (first, second) = (self.read(&sources[1], 0, Class::Int)?, self.read(last, 0, Class::Int)?);
                let (value, expected) = if area == Area::Lds { (second, first) } else { (first, second) };
                address.update(self.b, update, value, expected)
            }
        };
        results.iter().try_for_each(|operand| self.write(operand, |_, _| Ok(result)))
    }

    pub fn fence(&mut self, modifiers: Modifiers) {
        let order = |b: &mut Builder, more| modifiers.fence.into_iter().for_each(|spaces| b.fence(spaces | more));
        if modifiers.waits {
            order(self.b, Fence::RELEASE | Fence::WORKGROUP);
            self.b.barrier();
            order(self.b, Fence::ACQUIRE | Fence::WORKGROUP);
        } else {
            order(self.b, Fence::RELEASE | Fence::ACQUIRE | Fence::DEVICE);
        }
    }
}
