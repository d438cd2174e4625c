//! Saturating sums and dot products, for targets that lack them.

use madder_ir::{Builder, DotFlags, Inst, IntCond, Op, Type, Value};
use madder_isa::Opcode::{self, *};
use madder_target::{Feature, Target};

/// The instruction for a `dot4`, if the target has one.
pub(crate) fn dot_opcode(flags: DotFlags, target: Target) -> Option<Opcode> {
    let candidates: &[Opcode] = match (flags.contains(DotFlags::FIRST_SIGNED), flags.contains(DotFlags::SECOND_SIGNED))
    {
        (false, false) => &[V_DOT4_U32_U8],
        (true, true) => &[V_DOT4_I32_IU8, V_DOT4_I32_I8],
        _ => &[V_DOT4_I32_IU8],
    };
    candidates.iter().copied().find(|opcode| opcode.exists_on(target))
}

#[inline]
pub(super) fn is_missing(inst: &Inst, target: Target) -> bool {
    match inst.op {
        Op::UAddSat | Op::USubSat => !target.has(Feature::IntegerClamp),
        Op::SAddSat | Op::SSubSat => !V_ADD_NC_I32.exists_on(target),
        Op::Dot4 => dot_opcode(DotFlags::from_bits_retain(inst.attr), target).is_none(),
        _ => false,
    }
}

pub(super) fn substitute(b: &mut Builder, inst: &Inst, operands: &[Value]) -> Value {
    if inst.op != Op::Dot4 {
        return saturate(b, inst.op, operands[0], operands[1]);
    }
    let flags = DotFlags::from_bits_retain(inst.attr);
    let saturates = flags.contains(DotFlags::SATURATE);
    let mut sum = if saturates { b.u32(0) } else { operands[2] };
    for offset in [0, 8, 16, 24] {
        let [x, y] =
            [(operands[0], DotFlags::FIRST_SIGNED), (operands[1], DotFlags::SECOND_SIGNED)].map(|(word, sign)| {
                let byte = b.extract(Type::B8, word, offset);
                b.resize(Type::B32, byte, flags.contains(sign))
            });
        let product = b.binary(Op::SMul24, x, y);
        sum = b.iadd(sum, product);
    }
    match (saturates, flags == DotFlags::SATURATE) {
        (false, _) => sum,
        (true, is_unsigned) => saturate(b, if is_unsigned { Op::UAddSat } else { Op::SAddSat }, operands[2], sum),
    }
}

fn saturate(b: &mut Builder, op: Op, x: Value, y: Value) -> Value {
    match op {
        Op::UAddSat => {
            let room = b.not(y);
            let kept = b.binary(Op::UMin, x, room);
            b.iadd(kept, y)
        }
        Op::USubSat => {
            let kept = b.binary(Op::UMax, x, y);
            b.isub(kept, y)
        }
        _ => {
            let (wrapping, should_fall) =
                if op == Op::SAddSat { (Op::IAdd, IntCond::SLT) } else { (Op::ISub, IntCond::SGT) };
            let wrapped = b.binary(wrapping, x, y);
            let (should_fall, fell) = (b.icmp_imm(should_fall, y, 0), b.icmp(IntCond::SLT, wrapped, x));
            let (overflowed, sign) = (b.xor(should_fall, fell), b.binary_imm(Op::AShr, wrapped, 31));
            let extreme = b.binary_imm(Op::Xor, sign, Type::B32.sign_bit());
            b.select(overflowed, extreme, wrapped)
        }
    }
}
