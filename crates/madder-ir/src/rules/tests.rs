//! Builds short random expressions with and without the rules, and compares their values and facts on edge inputs.

use fastrand::Rng;

use crate::eval::{float_bits, format};
use crate::verify::is_well_typed;
use crate::{Builder, Effect, FloatMode, Function, Inst, Op, Type, Value, WrapFlags, eval};

const SCALARS: [Type; 7] = [Type::Bool, Type::B8, Type::B16, Type::B32, Type::B32, Type::B64, Type::B64];

fn edge_value(rng: &mut Rng, ty: Type) -> u64 {
    let power = 1u64 << rng.u32(..ty.bits());
    let bits = match rng.u8(..11) {
        0 | 1 => rng.u64(..3),
        2 | 3 => rng.u32(..=ty.bits()).into(),
        4 => 8 * rng.u64(..5),
        5 => power.wrapping_sub(rng.u64(..2)),
        6 => power.wrapping_neg(),
        7 => ty.sign_bit().wrapping_sub(rng.u64(..2)),
        8 if ty >= Type::B16 => float_bits(ty, [1.0, -1.0, 2.0, -0.0, 0.75][rng.usize(..5)]),
        9 => rng.u64(..) >> rng.u32(..64),
        _ => rng.u64(..),
    };
    bits & ty.mask()
}

/// Appends a well-typed operation that mostly uses the latest results.
fn grow(rng: &mut Rng, b: &mut Builder, ops: &[Op], results: &mut Vec<Value>) {
    use Op::*;
    loop {
        let op = ops[rng.usize(..ops.len())];
        let latest = results[results.len() - 1 - rng.usize(..results.len()) * rng.usize(..3) / 2];
        let any_type = |rng: &mut Rng| SCALARS[rng.usize(..SCALARS.len())];
        let ty = match op {
            ICmp | FCmp | FClass => Type::Bool,
            ZExt | SExt | Extract | Pair | FConvert | FNarrowTowardZero | FToU | FToS | UToF | SToF => any_type(rng),
            Select if b.ty(latest) == Type::Bool => b.ty(results[rng.usize(..results.len())]),
            _ => b.ty(latest),
        };
        let mut operands = vec![latest];
        for position in 1..op.arity().unwrap_or(0) {
            let wanted = match op {
                Shl | LShr | AShr | Ldexp => Type::B32,
                Select => ty,
                _ => b.ty(latest),
            };
            let earlier =
                rng.choice(results.iter().copied().filter(|&value| b.ty(value) == wanted).collect::<Vec<_>>());
            let operand = earlier.filter(|_| rng.bool()).unwrap_or_else(|| b.constant(wanted, edge_value(rng, wanted)));
            operands.insert(if rng.u8(..5) == 0 { 0 } else { position }, operand);
        }
        let attr = match op {
            IAdd | ISub | IMul | Shl if ty >= Type::B32 => rng.u16(..4) & rng.u16(..4),
            ICmp if b.ty(latest) == Type::Bool => [2, 5][rng.usize(..2)],
            ICmp => rng.u16(1..7) | rng.u16(..2) << 3,
            FCmp => rng.u16(..16),
            FClass => rng.u16(..1024),
            Dot4 => rng.u16(..8),
            Extract => 8 * rng.u16(..8),
            _ => 0,
        };
        let mut probe = b.function().clone();
        probe.insts.push(Inst {
            op,
            ty,
            attr,
            args: [0, 1, 2].map(|at| operands.get(at).copied().unwrap_or(Value::NONE)),
        });
        if is_well_typed(&probe, Value(probe.insts.len() as u32 - 1)) {
            return results.push(b.emit(op, ty, attr, &operands));
        }
    }
}

/// Whether the IR says what this instruction gives for these operands.
fn is_specified(inst: &Inst, from: Type, [a, b, _]: [u64; 3], result: u64) -> bool {
    use Op::*;
    let exact = |a: i128, b: i128| match inst.op {
        IAdd => a.checked_add(b),
        ISub => a.checked_sub(b),
        IMul => a.checked_mul(b),
        _ => a.checked_mul(1 << (b as u32 % from.bits())),
    };
    match inst.op {
        UDiv | SDiv | URem | SRem => b != 0,
        IAdd | ISub | IMul | Shl => {
            let promises = |flag: WrapFlags| inst.attr & flag.bits() != 0;
            let signed = |bits| i128::from(from.signed(bits));
            (!promises(WrapFlags::NO_UNSIGNED_WRAP) || exact(a.into(), b.into()) == Some(result.into()))
                && (!promises(WrapFlags::NO_SIGNED_WRAP) || exact(signed(a), signed(b)) == Some(signed(result)))
        }
        FMin | FMax if format(from).is_signalling(a) || format(from).is_signalling(b) => false,
        FNeg | FAbs | FCmp | FClass | FToU | FToS | FrexpExponent => true,
        op => !(op.name().starts_with('f') && op != FunnelShr || op == Ldexp) || !format(inst.ty).is_nan(result),
    }
}

/// The value of each instruction, where it is specified.
fn evaluate(function: &Function, inputs: &[u64], mode: FloatMode) -> Vec<Option<u64>> {
    let mut values: Vec<Option<u64>> = Vec::new();
    for (value, inst) in function.values().zip(&function.insts) {
        let compute = || {
            let (mut operands, from) = ([0; 3], function[inst.args[0]].ty);
            for (bits, operand) in operands.iter_mut().zip(function.operands(value)) {
                *bits = values[operand.index()]?;
            }
            let junk = if inst.op == Op::AnyExt { 0xa5c3_9600 & !from.mask() } else { 0 };
            Some(eval(inst, from, operands, mode) | junk).filter(|&result| is_specified(inst, from, operands, result))
        };
        values.push(match inst.op {
            Op::Arg => Some(inputs[inst.number() as usize]),
            Op::Const => inst.constant(),
            _ => compute(),
        });
    }
    values
}

fn check(seed: u64, all_ops: &[Op]) {
    let rng = &mut Rng::with_seed(seed);
    // A few operations at a time meet each other far more often.
    let ops: Vec<_> = (0..rng.usize(1..4)).map(|_| all_ops[rng.usize(..all_ops.len())]).chain([Op::Xor]).collect();
    let float_mode = FloatMode { flush_f32: rng.u8(..4) == 0, flush_f16_f64: rng.u8(..4) == 0 };
    let (mut plain, mut ruled) = (Builder::default(), Builder::default());
    (plain.verbatim, ruled.float_mode) = (true, float_mode);
    let types = [SCALARS[rng.usize(..SCALARS.len())]; 2];
    let mut results: Vec<_> = (0..).zip(types).map(|(position, ty)| plain.arg(ty, position)).collect();
    (0..rng.usize(2..7)).for_each(|_| grow(rng, &mut plain, &ops, &mut results));

    let (plain, mut copies) = (plain.function(), Vec::new());
    for (value, inst) in plain.values().zip(&plain.insts) {
        let operands: Vec<Value> = plain.operands(value).iter().map(|operand| copies[operand.index()]).collect();
        copies.push(match inst.constant() {
            Some(bits) => ruled.constant(inst.ty, bits),
            None if inst.op == Op::Arg => ruled.arg(inst.ty, inst.number()),
            None => ruled.emit(inst.op, inst.ty, inst.attr, &operands),
        });
    }
    let ruled = ruled.function();
    assert!(ruled.values().all(|value| is_well_typed(ruled, value)), "seed {seed}\n{plain}{ruled}");
    for _ in 0..24 {
        let inputs = types.map(|ty| edge_value(rng, ty));
        let (expected, found) = (evaluate(plain, &inputs, float_mode), evaluate(ruled, &inputs, float_mode));
        for (expected, &copy) in expected.into_iter().zip(&copies).take_while(|(expected, _)| expected.is_some()) {
            let facts = ruled.facts(copy);
            let keeps_facts = expected.is_some_and(|bits| bits <= facts.max && bits & !facts.maybe_ones == 0);
            let found = found[copy.index()];
            assert!(
                found == expected && keeps_facts,
                "seed {seed}, {inputs:x?}: {copy} is {found:x?}, not {expected:x?}, with {facts:x?}\n{plain}{ruled}"
            );
        }
    }
}

#[test]
fn rules_keep_values_and_facts_hold() {
    use Op::*;
    let computed = Op::ALL.iter().copied().filter(|&op| op.effect() == Effect::Computed && op != AnyExt);
    let common = [IAdd, ISub, IMul, And, Or, Shl, LShr, AShr, ICmp, Select, ZExt, SExt, Extract, Pair, SBitField];
    let ops: Vec<_> = computed.chain(common.into_iter().cycle().take(8 * common.len())).collect();
    (0..100_000).for_each(|seed| check(seed, &ops));
}
