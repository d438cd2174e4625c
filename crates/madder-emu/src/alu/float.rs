//! Float arithmetic and conversions.
//!
//! The transcendental instructions are correctly rounded or nearly so, where the hardware promises 1 ULP. Their
//! `f64` forms keep only the 24 bits that the hardware promises, so that code which does not refine them fails.

use std::cmp::Ordering;
use std::f64::consts::FRAC_PI_2;

use madder_float::{Format, Rounding};

use super::{Compute, Lane, Operation, Ty, division};

/// Makes a [`Compute`] from an expression in a lane, its format and the bits of its first operands.
macro_rules! with {
    (|$lane:tt, $format:tt $(, $operand:tt)+| $result:expr) => {
        |lane: &Lane| {
            let ($lane, $format, [$($operand,)+ ..]) = (lane, lane.format(), lane.raw());
            i128::from($result)
        }
    };
}

pub(super) fn find(stem: &str, result: Ty, source: Ty) -> Option<Operation> {
    let typed = |sources: &[Ty], compute: Compute| Some(Operation::new(result, sources, compute));
    let compute: Compute = match stem {
        "add" => with!(|lane, f, a, b| f.add(a, b, lane.rounding())),
        "sub" => with!(|lane, f, a, b| f.sub(a, b, lane.rounding())),
        "subrev" => with!(|lane, f, a, b| f.sub(b, a, lane.rounding())),
        "mul" => with!(|lane, f, a, b| f.mul(a, b, lane.rounding())),
        "fma" | "fma_legacy" | "fmac" | "fmaak" | "fmamk" => with!(|lane, f, a, b, c| f.fma(a, b, c, lane.rounding())),
        "mad" | "mac" | "madak" | "madmk" | "mad_legacy" => {
            with!(|lane, f, a, b, c| unfused(f, [a, b, c], lane.rounding()))
        }
        "mad_dx9_zero" | "mac_dx9_zero" => with!(|lane, f, a, b, c| {
            let factors = if f.is_zero(f.flush(a)) || f.is_zero(f.flush(b)) { [0; 2] } else { [a, b] };
            unfused(f, [factors[0], factors[1], c], lane.rounding())
        }),
        "mul_dx9_zero" => {
            with!(|lane, f, a, b| if f.is_zero(a) || f.is_zero(b) { 0 } else { f.mul(a, b, lane.rounding()) })
        }
        "fma_dx9_zero" | "fmac_dx9_zero" => {
            with!(|lane, f, a, b, c| if f.is_zero(a) || f.is_zero(b) { c } else { f.fma(a, b, c, lane.rounding()) })
        }
        "min" => with!(|lane, _, a, b| lane.min(a, b)),
        "max" => with!(|lane, _, a, b| lane.max(a, b)),
        "min3" => with!(|lane, _, a, b, c| lane.min(lane.min(a, b), c)),
        "max3" => with!(|lane, _, a, b, c| lane.max(lane.max(a, b), c)),
        "minmax" => with!(|lane, _, a, b, c| lane.max(lane.min(a, b), c)),
        "maxmin" => with!(|lane, _, a, b, c| lane.min(lane.max(a, b), c)),
        "min_legacy" => with!(|_, f, a, b| if f.compare(a, b).is_some_and(Ordering::is_lt) { a } else { b }),
        "max_legacy" => with!(|_, f, a, b| if f.compare(a, b).is_some_and(Ordering::is_gt) { a } else { b }),
        "minimum" => with!(|lane, _, a, b| lane.minimum(a, b)),
        "maximum" => with!(|lane, _, a, b| lane.maximum(a, b)),
        "minimum3" => with!(|lane, _, a, b, c| lane.minimum(lane.minimum(a, b), c)),
        "maximum3" => with!(|lane, _, a, b, c| lane.maximum(lane.maximum(a, b), c)),
        "minimummaximum" => with!(|lane, _, a, b, c| lane.maximum(lane.minimum(a, b), c)),
        "maximumminimum" => with!(|lane, _, a, b, c| lane.minimum(lane.maximum(a, b), c)),
        "med3" => with!(|lane, _, a, b, c| lane.median(a, b, c)),

        "rndne" => with!(|_, f, a| f.round_to_integral(a, Rounding::NearestEven)),
        "ceil" => with!(|_, f, a| f.round_to_integral(a, Rounding::TowardPositive)),
        "floor" => with!(|_, f, a| floor(f, a)),
        "trunc" => with!(|_, f, a| f.round_to_integral(a, Rounding::TowardZero)),
        "fract" => with!(|lane, f, a| match f.sub(a, floor(f, a), lane.rounding()) {
            fraction if fraction == f.one() => fraction - 1,
            fraction => fraction,
        }),
        "fract_unclamped" => with!(|lane, f, a| f.sub(a, floor(f, a), lane.rounding())),
        "frexp_mant" => with!(|_, f, a| f.frexp(a).0),
        "frexp_exp" => with!(|_, f, a| f.frexp(a).1),
        "ldexp" => {
            let power = Ty::Signed(source.bits().min(32));
            return typed(&[source, power], with!(|lane, f, a, b| f.ldexp(a, b as i32, lane.rounding())));
        }

        "rcp" | "rcp_iflag" => |lane| approximate(lane, f64::recip),
        "rsq" => |lane| approximate(lane, |x| x.sqrt().recip()),
        "sqrt" => |lane| approximate(lane, f64::sqrt),
        "rcp_clamp" => |lane| without_infinity(lane, approximate(lane, f64::recip), lane.format().largest()),
        "rsq_clamp" => |lane| without_infinity(lane, approximate(lane, |x| x.sqrt().recip()), lane.format().largest()),
        "log_clamp" => |lane| without_infinity(lane, approximate(lane, libm::log2), lane.format().largest()),
        "rcp_legacy" => |lane| without_infinity(lane, approximate(lane, f64::recip), 0),
        "rsq_legacy" => |lane| without_infinity(lane, approximate(lane, |x| x.sqrt().recip()), 0),
        "exp" | "exp_legacy" => |lane| approximate(lane, libm::exp2),
        "log" | "log_legacy" => |lane| approximate(lane, libm::log2),
        "sin" => with!(|_, f, a| sine(f, a)),
        "cos" => with!(|_, f, a| cosine(f, a)),
        "sin_reduced" => with!(|_, f, a| sine(f, within_trig_range(f, a))),
        "cos_reduced" => with!(|_, f, a| cosine(f, within_trig_range(f, a))),

        "div_scale" => division::scale,
        "div_fmas" => {
            let raw = Ty::Raw(source.format()?);
            return typed(&[raw, raw, raw, Ty::Mask], division::fma_and_scale);
        }
        "div_fixup" | "div_fixup_legacy" => division::fix_up,
        "trig_preop" => return typed(&[source, Ty::U32], division::two_over_pi_segment),

        "cubeid" => with!(|_, f, x, y, z| f.round_int(cube_face(x, y, z), Rounding::NearestEven)),
        "cubesc" => with!(|_, f, x, y, z| [f.neg(z), z, x, x, x, f.neg(x)][cube_face(x, y, z) as usize]),
        "cubetc" => {
            with!(|_, f, x, y, z| [f.neg(y), f.neg(y), z, f.neg(z), f.neg(y), f.neg(y)][cube_face(x, y, z) as usize])
        }
        "cubema" => with!(|lane, f, x, y, z| f.ldexp([x, y, z][cube_face(x, y, z) as usize / 2], 1, lane.rounding())),

        "cvt" if source.format().is_none() => |lane| lane.format().round_int(lane.operands[0], lane.rounding()).into(),
        "cvt" if result.format().is_none() => {
            with!(|lane, f, a| to_integer(f, a, lane.operation.result, Rounding::TowardZero))
        }
        "cvt" => with!(|lane, f, a| f.convert(a, lane.operation.result.format().unwrap_or(f), lane.rounding())),
        "cvt_floor" => with!(|_, f, a| f.to_signed(a, 32, Rounding::TowardNegative)),
        "cvt_nearest" => with!(|_, f, a| (f.to_f64(a) + 0.5).floor() as i32),
        "cvt_norm" => with!(|lane, f, a| to_normalised(f, a, lane.operation.result)),
        "cvt_off" => return typed(&[Ty::U32], with!(|_, f, a| rounded(f, Ty::Signed(4).value(a) as f64 / 16.0))),
        _ => return None,
    };
    typed(&[source], compute)
}

impl Lane<'_> {
    fn min(&self, a: u64, b: u64) -> u64 {
        self.signalled(a, b).unwrap_or_else(|| self.format().min_number(a, b))
    }

    fn max(&self, a: u64, b: u64) -> u64 {
        self.signalled(a, b).unwrap_or_else(|| self.format().max_number(a, b))
    }

    fn minimum(&self, a: u64, b: u64) -> u64 {
        self.any_nan(a, b).unwrap_or_else(|| self.format().min_number(a, b))
    }

    fn maximum(&self, a: u64, b: u64) -> u64 {
        self.any_nan(a, b).unwrap_or_else(|| self.format().max_number(a, b))
    }

    fn any_nan(&self, a: u64, b: u64) -> Option<u64> {
        [a, b].into_iter().find(|&x| self.format().is_nan(x)).map(|x| self.format().quiet(x))
    }

    /// In IEEE mode a signalling NaN beats a number.
    fn signalled(&self, a: u64, b: u64) -> Option<u64> {
        let format = self.format();
        [a, b].into_iter().find(|&x| self.mode.ieee && format.is_signalling(x)).map(|x| format.quiet(x))
    }

    fn median(&self, a: u64, b: u64, c: u64) -> u64 {
        let format = self.format();
        if [a, b, c].into_iter().any(|x| format.is_nan(x)) {
            return self.min(self.min(a, b), c);
        }
        let is_largest = |x| format.compare(self.max(self.max(a, b), c), x).is_some_and(|order| order.is_eq());
        match (is_largest(a), is_largest(b)) {
            (true, _) => self.max(b, c),
            (_, true) => self.max(a, c),
            _ => self.max(a, b),
        }
    }
}

fn floor(format: Format, x: u64) -> u64 {
    format.round_to_integral(x, Rounding::TowardNegative)
}

/// A multiply-add that rounds twice, and flushes denormals whatever the mode.
pub(super) fn unfused(format: Format, operands: [u64; 3], rounding: Rounding) -> u64 {
    let [a, b, c] = operands.map(|x| format.flush(x));
    format.flush(format.add(format.flush(format.mul(a, b, rounding)), c, rounding))
}

fn without_infinity(lane: &Lane, result: i128, instead: u64) -> i128 {
    if lane.format().is_infinite(result as u64) {
        lane.format().copysign(instead, result as u64).into()
    } else {
        result
    }
}

/// Before GCN 5, an angle beyond 256 turns counts as zero.
fn within_trig_range(format: Format, x: u64) -> u64 {
    if format.is_finite(x) && format.to_f64(x).abs() > 256.0 { 0 } else { x }
}

fn sine(format: Format, x: u64) -> u64 {
    if format.is_zero(x) { x } else { rounded(format, sine_of_turns(format.to_f64(x), 0)) }
}

fn cosine(format: Format, x: u64) -> u64 {
    rounded(format, sine_of_turns(format.to_f64(x), 1))
}

/// Hosts differ in the NaNs that they make.
pub(super) fn rounded(format: Format, value: f64) -> u64 {
    if value.is_nan() { format.neg(format.nan()) } else { format.round_f64(value, Rounding::NearestEven) }
}

fn approximate(lane: &Lane, function: fn(f64) -> f64) -> i128 {
    let (format, [x, ..]) = (lane.format(), lane.raw());
    let exact = |x| rounded(format, function(format.to_f64(x)));
    i128::from(match format {
        _ if format.is_nan(x) => format.quiet(x),
        Format::F32 => format.flush(exact(format.flush(x))),
        Format::F64 => exact(x) & !0 << 28,
        _ => exact(x),
    })
}

/// `sin(2 pi turns + quarters pi / 2)`, exact at the quarter turns.
fn sine_of_turns(turns: f64, quarters: i32) -> f64 {
    let in_quarters = 4.0 * (turns % 1.0);
    let nearest = in_quarters.round();
    let angle = (in_quarters - nearest) * FRAC_PI_2;
    match (nearest as i32 + quarters) & 3 {
        0 => libm::sin(angle),
        1 => libm::cos(angle),
        2 => 0.0 - libm::sin(angle),
        _ => -libm::cos(angle),
    }
}

/// The faces are +x, -x, +y, -y, +z and -z.
fn cube_face(x: u64, y: u64, z: u64) -> u32 {
    let [x, y, z] = [x, y, z].map(|bits| Format::F32.to_f64(bits));
    let (axis, major) = match () {
        () if z.abs() >= x.abs() && z.abs() >= y.abs() => (2, z),
        () if y.abs() >= x.abs() => (1, y),
        () => (0, x),
    };
    2 * axis + u32::from(major < 0.0)
}

pub(super) fn to_integer(format: Format, x: u64, ty: Ty, rounding: Rounding) -> i128 {
    ty.saturate(format.to_signed(x, 64, rounding).into())
}

/// A float in [-1, 1] or [0, 1] as a fraction of the type's largest value.
pub(crate) fn to_normalised(format: Format, x: u64, ty: Ty) -> i128 {
    let scaled = format.to_f64(x).clamp(-1.0, 1.0) * ty.saturate(i128::MAX) as f64;
    ty.saturate(scaled.round_ties_even() as i128)
}
