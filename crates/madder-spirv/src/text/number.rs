//! Literal numbers, whose spelling depends on their type.

/// The type of a literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Number {
    Int { bits: u32, signed: bool },
    Float { exponent: u32, fraction: u32 },
}

impl Number {
    pub const U32: Number = Number::Int { bits: 32, signed: false };
    pub const F32: Number = Number::Float { exponent: 8, fraction: 23 };
    const F64: Number = Number::Float { exponent: 11, fraction: 52 };

    pub fn int(bits: u32, signed: bool) -> Option<Number> {
        (1..=64).contains(&bits).then_some(Number::Int { bits, signed })
    }

    pub fn float(bits: u32, encoding: Option<u32>) -> Option<Number> {
        let encoding = encoding.map(|value| crate::grammar::Kind::FPEncoding.show(value));
        let exponent = match (bits, encoding.as_deref()) {
            (16, None) | (8, Some("Float8E5M2EXT")) => 5,
            (32, None) | (16, Some("BFloat16KHR")) => 8,
            (64, None) => 11,
            (8, Some("Float8E4M3EXT")) => 4,
            _ => return None,
        };
        Some(Number::Float { exponent, fraction: bits - 1 - exponent })
    }

    fn bits(self) -> u32 {
        match self {
            Number::Int { bits, .. } => bits,
            Number::Float { exponent, fraction } => 1 + exponent + fraction,
        }
    }

    pub fn words(self) -> usize {
        self.bits().div_ceil(32) as usize
    }

    /// The literal's bits, with a signed integer extended to 64.
    pub fn parse(self, text: &str) -> Option<u64> {
        let (negative, digits) = match text.strip_prefix('-') {
            Some(digits) => (true, digits),
            None => (false, text.strip_prefix('+').unwrap_or(text)),
        };
        if !digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            return None;
        }
        let hex = digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X"));
        match self {
            Number::Int { bits, signed } => {
                let radix = if digits.starts_with('0') { 8 } else { 10 };
                let magnitude =
                    hex.map_or(u64::from_str_radix(digits, radix), |hex| u64::from_str_radix(hex, 16)).ok()?;
                let limit = match (signed, negative) {
                    (false, true) => return None,
                    (true, true) => 1 << (bits - 1),
                    (true, false) if hex.is_none() => (1 << (bits - 1)) - 1,
                    _ => u64::MAX >> (64 - bits),
                };
                let value = if negative { magnitude.wrapping_neg() } else { magnitude };
                (magnitude <= limit).then_some(if signed { sign_extend(value, bits) as u64 } else { value })
            }
            Number::Float { exponent, fraction } => {
                let magnitude = match hex {
                    Some(hex) => parse_hex_float(hex).and_then(|(m, e)| encode_float(m, e, exponent, fraction))?,
                    None if self == Number::F32 => {
                        digits.parse().ok().filter(|x: &f32| x.is_finite())?.to_bits().into()
                    }
                    None => {
                        let bits = digits.parse().ok().filter(|x: &f64| x.is_finite())?.to_bits();
                        let (significand, power) = decode_float(bits, 11, 52);
                        // Only the hexadecimal form can spell an infinity.
                        encode_float(significand.into(), power.into(), exponent, fraction)
                            .filter(|bits| bits >> fraction != (1 << exponent) - 1)?
                    }
                };
                Some(magnitude | u64::from(negative) << (exponent + fraction))
            }
        }
    }

    /// Text that [`Number::parse`] turns back into the same bits.
    pub fn show(self, bits: u64) -> String {
        match self {
            Number::Int { bits: width, signed: true } => sign_extend(bits, width).to_string(),
            Number::Int { .. } => bits.to_string(),
            Number::F32 if f32::from_bits(bits as u32).is_normal() => format!("{:?}", f32::from_bits(bits as u32)),
            Number::F64 if f64::from_bits(bits).is_normal() => format!("{:?}", f64::from_bits(bits)),
            Number::Float { exponent, fraction } => {
                let sign = if bits >> (exponent + fraction) & 1 == 1 { "-" } else { "" };
                let (significand, power) = decode_float(bits, exponent, fraction);
                let Some(top) = significand.checked_ilog2() else {
                    return format!("{sign}0.0");
                };
                let digits = format!(".{:016x}", significand << (63 - top) << 1);
                format!("{sign}0x1{}p{:+}", digits.trim_end_matches('0').trim_end_matches('.'), power + top as i32)
            }
        }
    }
}

fn sign_extend(value: u64, bits: u32) -> i64 {
    (value as i64) << (64 - bits) >> (64 - bits)
}

/// The significand and the power of two of its last bit. The largest exponent is treated as any other.
fn decode_float(bits: u64, exponent: u32, fraction: u32) -> (u64, i32) {
    let field = (bits >> fraction & ((1 << exponent) - 1)) as i32;
    let significand = bits & ((1 << fraction) - 1) | u64::from(field != 0) << fraction;
    (significand, field.max(1) - ((1 << (exponent - 1)) - 1) - fraction as i32)
}

/// The inverse of [`decode_float`], rounding to nearest even.
fn encode_float(significand: u128, power: i64, exponent: u32, fraction: u32) -> Option<u64> {
    let Some(top) = significand.checked_ilog2() else {
        return Some(0);
    };
    let bias = (1 << (exponent - 1)) - 1;
    let field = (power + i64::from(top) + bias).max(1);
    let dropped = (field - bias - i64::from(fraction) - power).min(126);
    let kept = if dropped <= 0 {
        significand << -dropped
    } else {
        (significand + (1 << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped
    };
    let bits = (((field - 1) as u128) << fraction) + kept;
    (bits >> (exponent + fraction) == 0).then_some(bits as u64)
}

fn parse_hex_float(text: &str) -> Option<(u128, i64)> {
    let (digits, power) = text.split_once(['p', 'P'])?;
    let (whole, part) = digits.split_once('.').unwrap_or((digits, ""));
    let part = part.trim_end_matches('0');
    let significand = u128::from_str_radix(&format!("0{whole}{part}"), 16).ok().filter(|m| m >> 120 == 0)?;
    Some((significand, i64::from(power.parse::<i32>().ok()?) - 4 * part.len() as i64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_and_random_wider_floats_round_trip() {
        let half = Number::float(16, None).unwrap();
        for bits in 0..=0xffff {
            assert_eq!(half.parse(&half.show(bits)), Some(bits), "{}", half.show(bits));
        }
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            for (number, bits) in [(Number::F32, u64::from(rng.u32(..))), (Number::F64, rng.u64(..) >> rng.u32(..16))] {
                assert_eq!(number.parse(&number.show(bits)), Some(bits), "{}", number.show(bits));
            }
        }
    }

    #[test]
    fn literals_must_fit() {
        let short = Number::int(16, true).unwrap();
        assert_eq!(short.parse("-32768"), Some(-32768i64 as u64));
        assert_eq!(short.parse("0xffff"), Some(u64::MAX));
        assert_eq!(short.parse("32768"), None);
        assert_eq!(Number::U32.parse("-1"), None);
        assert_eq!(Number::F32.parse("0x1p+128"), Some(f32::INFINITY.to_bits().into()));
        assert_eq!(Number::F32.parse("1e39"), None);
        assert_eq!(Number::float(16, None).unwrap().parse("0.333333"), Some(0x3555));
    }
}
