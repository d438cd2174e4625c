//! The integer functions against their definitions in unbounded arithmetic.

use fastrand::Rng;
use madder_accuracy::Program;
use madder_ir::Type;
use madder_math::Function::{self, *};
use madder_math::{Environment, Types};

fn expected(function: Function, ty: Type, bits: [u64; 3]) -> u64 {
    let signed = function.name().starts_with("s_") || function == FindSMsb;
    let [a, b, c] = bits.map(|bits| if signed { i128::from(ty.signed(bits)) } else { bits.into() });
    let (width, mask) = (ty.bits(), i128::from(ty.mask()));
    let saturated = |x: i128| if signed { x.clamp(!(mask >> 1), mask >> 1) } else { x.clamp(0, mask) };
    let low24 = |x: i128| if signed { x << 104 >> 104 } else { x & 0xff_ffff };
    let result = match function {
        SAbs | UAbs => a.abs(),
        SSign => a.signum(),
        SAbsDiff | UAbsDiff => (a - b).abs(),
        SAddSat | UAddSat => saturated(a + b),
        SSubSat | USubSat => saturated(a - b),
        SHadd | UHadd => (a + b) >> 1,
        SRhadd | URhadd => (a + b + 1) >> 1,
        SMax | UMax => a.max(b),
        SMin | UMin => a.min(b),
        SClamp | UClamp => a.max(b).min(c),
        SMulHi | UMulHi => a.wrapping_mul(b) >> width,
        SMadHi | UMadHi => (a.wrapping_mul(b) >> width) + c,
        SMadSat | UMadSat => saturated(a.saturating_mul(b).saturating_add(c)),
        SMul24 | UMul24 => low24(a) * low24(b),
        SMad24 | UMad24 => low24(a) * low24(b) + c,
        SUpsample | UUpsample => return bits[0] << width | bits[1],
        Clz => (a.leading_zeros() - (128 - width)).into(),
        Ctz => a.trailing_zeros().min(width).into(),
        Popcount => a.count_ones().into(),
        FindILsb if a == 0 => -1,
        FindILsb => a.trailing_zeros().into(),
        FindSMsb | FindUMsb => a.max(!a).checked_ilog2().map_or(-1, i128::from),
        Rotate => (a << width | a) << (b % i128::from(width)) >> width,
        Bitselect => a & !c | b & c,
        _ => unreachable!("{function:?} is not a function of integers"),
    };
    result as u64 & ty.mask()
}

#[test]
fn every_function_at_every_width() {
    let mut rng = Rng::with_seed(1);
    let functions =
        Function::ALL.iter().filter(|function| !matches!(function.signature().types, Types::Floats | Types::Single));
    for &function in functions {
        for &ty in function.signature().types.widths() {
            let types = vec![ty; function.signature().operands.len()];
            assert!(function.accepts(&types) && !function.accepts(&[ty; 4]));
            assert_eq!(Function::named(function.name()), Some(function));
            for _ in 0..200 {
                let mut random = || {
                    (rng.u64(..) >> rng.u32(0..64) >> rng.u32(0..2)
                        ^ [0, !0, ty.sign_bit(), !ty.sign_bit()][rng.usize(0..4)])
                        & ty.mask()
                };
                let second = random();
                for constant in [None, Some(second)] {
                    let mut program =
                        Program::with_constants(&types, &[None, constant], Environment::default(), |math, operands| {
                            math.call(function, operands)
                        });
                    for _ in 0..5 {
                        let operands = [random(), second, random()];
                        assert_eq!(
                            program.run(&operands),
                            [expected(function, ty, operands)],
                            "{function:?} {ty:?} {operands:x?}"
                        );
                    }
                }
            }
        }
    }
}
