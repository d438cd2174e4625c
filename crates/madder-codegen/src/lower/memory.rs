//! Generic addresses, and the accesses that no one instruction can make.

use madder_ir::{Access, AtomicOp, Builtin, Inst, IntCond, LoopHint, Op, Scope, Space, Type, Value, Values};
use madder_isa::Accepts;
use madder_object::{Arg, ArgKind};
use madder_opt::{alignment, join, split_address};
use madder_target::Feature;

use super::Context;
use crate::paths::Path;

/// How deep into a sum its buffer is looked for.
const MAX_SUM_DEPTH: u32 = 6;

impl Context<'_> {
    pub(super) fn cast(&mut self, op: Op, space: Space, address: Value) -> Value {
        match (op, space) {
            (Op::InSpace, Space::Generic) => self.b.bool(true),
            (Op::InSpace, Space::Global) => {
                let [shared, private] = [Space::Shared, Space::Private].map(|space| self.cast(op, space, address));
                let either = self.b.or(shared, private);
                self.b.not(either)
            }
            (Op::InSpace, _) => {
                let (high, aperture) = (self.b.halves(address).1, self.aperture(space));
                self.b.icmp(IntCond::EQ, high, aperture)
            }
            (_, Space::Global | Space::Generic) => address,
            (Op::ToGeneric, _) => {
                let (is_null, aperture) = (self.b.icmp_imm(IntCond::EQ, address, space.null()), self.aperture(space));
                let (null, generic) = (self.b.constant(Type::B64, 0), self.b.pair(address, aperture));
                self.b.select(is_null, null, generic)
            }
            _ => {
                let is_null = self.b.icmp_imm(IntCond::EQ, address, 0);
                let (null, low) = (self.b.constant(Type::B32, space.null()), self.b.halves(address).0);
                self.b.select(is_null, null, low)
            }
        }
    }

    fn aperture(&mut self, space: Space) -> Value {
        self.builtin(if space == Space::Shared { Builtin::SharedAperture } else { Builtin::PrivateAperture })
    }

    /// An address as a buffer argument and the low word of what is added to it.
    fn within_buffer(&mut self, address: Value, depth: u32) -> Option<(Value, Value)> {
        let inst = self.b.function()[address];
        let is_it = |arg: &Arg| (arg.offset, arg.kind) == (inst.number(), ArgKind::GlobalBuffer);
        if inst.op == Op::KernelArg && self.info.signature.args.iter().any(is_it) {
            return Some((address, self.b.u32(0)));
        }
        let [a, b, _] = (inst.op == Op::IAdd && depth > 0).then_some(inst.args)?;
        let ((buffer, offset), step) =
            [(a, b), (b, a)].into_iter().find_map(|(base, step)| Some((self.within_buffer(base, depth - 1)?, step)))?;
        let low = self.b.extract(Type::B32, step, 0);
        Some((buffer, self.b.iadd(offset, low)))
    }

    pub(super) fn access(&mut self, inst: Inst, mut operands: Values) -> Value {
        let access = inst.access();
        if access.space == Space::Generic && !self.target.has(Feature::FlatAddressing) {
            return self.access_by_cases(inst, &operands);
        }
        // An undefined or cast pointer leads to no variable, but the instruction still needs scratch to be set up.
        if access.space == Space::Private {
            self.info.scratch_bytes = self.info.scratch_bytes.max(4);
        }
        if self.options.modes.small_buffers
            && access.space == Space::Global
            && let Some((buffer, offset)) = self.within_buffer(operands[0], MAX_SUM_DEPTH)
        {
            (operands[0], operands[1]) = (buffer, self.b.iadd(offset, operands[1]));
        }
        let address = split_address(self.b, operands[0], operands[1]);
        operands[..2].copy_from_slice(&address);
        let ty = self.b.ty(*operands.get(2).unwrap_or(&operands[0]));
        let ty = if inst.op == Op::Store { ty } else { inst.ty };
        let alignment = alignment(self.b.function(), access, address);
        match inst.op {
            Op::Atomic | Op::CompareExchange if access.space == Space::Private => self.private_atomic(inst, &operands),
            Op::Atomic if !self.has_atomic(access, ty) => self.atomic_by_exchanges(access, &operands),
            Op::Load | Op::Store
                if ty <= Type::B128 && !self.rules.spaces[access.space as usize].allows(ty, alignment) =>
            {
                self.access_in_pieces(inst, ty, alignment, &operands)
            }
            _ => self.b.emit(inst.op, inst.ty, inst.attr, &operands),
        }
    }

    /// Branches on the space that a generic address is in.
    fn access_by_cases(&mut self, inst: Inst, operands: &[Value]) -> Value {
        let result_count = usize::from(inst.op != Op::Store);
        let (offset, zero) = (self.b.convert(Op::ZExt, Type::B64, operands[1]), self.b.u32(0));
        let address = self.b.iadd(operands[0], offset);
        let access_in = |this: &mut Self, space: Space| {
            let mut operands = Values::from(operands);
            operands[..2].copy_from_slice(&[this.b.extract(space.address_type(), address, 0), zero]);
            this.access(Inst { attr: Access { space, ..inst.access() }.to_attr(), ..inst }, operands)
        };
        let done = self.b.begin_block();
        for space in [Space::Shared].into_iter().chain(self.has_slots.then_some(Space::Private)) {
            let is_here = self.cast(Op::InSpace, space, address);
            let (is_elsewhere, next) = (self.b.not(is_here), self.b.begin_block());
            self.b.exit_if(is_elsewhere, next, &[]);
            let result = access_in(self, space);
            self.b.exit(done, &[result][..result_count]);
            self.b.end_block(&[]);
        }
        let result = access_in(self, Space::Global);
        self.b.end_block(&[result][..result_count]).first().copied().unwrap_or(result)
    }

    fn access_in_pieces(&mut self, inst: Inst, ty: Type, alignment: u32, operands: &[Value]) -> Value {
        let rules = self.rules.spaces[inst.access().space as usize];
        let mut pieces = [Type::B32, Type::B16].into_iter();
        let piece = pieces.find(|&piece| piece <= ty && rules.allows(piece, alignment)).unwrap_or(Type::B8);
        let access = Access { align_log2: alignment.min(piece.bytes()).ilog2() as u8, ..inst.access() };
        let moving = usize::from(self.b.bits(operands[1]).is_none());
        let mut results = Values::new();
        for start in (0..ty.bytes()).step_by(piece.bytes() as usize) {
            let mut operands = Values::from(operands);
            operands[moving] = self.b.binary_imm(Op::IAdd, operands[moving], start.into());
            if let Some(stored) = operands.get_mut(2) {
                *stored = self.b.extract(piece, *stored, 8 * start);
            }
            results.push(self.b.emit(inst.op, piece.min(inst.ty), access.to_attr(), &operands));
        }
        if inst.op == Op::Store { results[0] } else { join(self.b, results, ty) }
    }

    /// No other lane can see private memory, so a plain read and write will do.
    fn private_atomic(&mut self, inst: Inst, operands: &[Value]) -> Value {
        let attr = Access::new(Space::Private, 4).to_attr();
        let old = self.access(Inst::bare(Op::Load, inst.ty, attr), Values::from(&operands[..2]));
        let new = match (operands.get(3), inst.access().atomic.combiner()) {
            (Some(&expected), _) => {
                let matches = self.b.icmp(IntCond::EQ, old, expected);
                self.b.select(matches, operands[2], old)
            }
            (None, Some(combiner)) => self.b.binary(combiner, old, operands[2]),
            (None, None) => operands[2],
        };
        self.access(Inst::bare(Op::Store, Type::Void, attr), Values::from([operands[0], operands[1], new]));
        old
    }

    fn has_atomic(&self, access: Access, ty: Type) -> bool {
        let path = Path::of(access.space, self.target);
        let opcode = path.atomic(Some(access.atomic), ty, true);
        let is_right_for_denormals = access.atomic != AtomicOp::FAdd
            || self.b.float_mode.flush_f32
            || self.target.has(Feature::AtomicAddKeepsDenormals);
        match path {
            Path::Lds => opcode.exists_on(self.target),
            _ => opcode.accepts(Accepts::RESULT, self.target) && is_right_for_denormals,
        }
    }

    /// Tries to exchange the combined value in until no other lane has come between.
    fn atomic_by_exchanges(&mut self, access: Access, operands: &[Value]) -> Value {
        let (b, [base, offset, value]) = (&mut *self.b, [0, 1, 2].map(|position| operands[position]));
        let combiner = access.atomic.combiner().expect("every target can exchange");
        let access = Access { atomic: AtomicOp::IAdd, ..access };
        let guess = b.load(b.ty(value), Access { scope: access.scope.max(Scope::Workgroup), ..access }, base, offset);
        let done = b.begin_block();
        let expected = b.begin_loop(LoopHint::DontUnroll, &[], &[guess])[0];
        let combined = b.binary(combiner, expected, value);
        let old = b.compare_exchange(access, base, offset, combined, expected);
        let succeeded = b.icmp(IntCond::EQ, old, expected);
        b.exit_if(succeeded, done, &[old]);
        b.end_loop(&[old]);
        b.end_block(&[]).first().copied().unwrap_or(guess)
    }
}
