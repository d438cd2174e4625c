//! Decides whether two sets of results agree.
//!
//! Compilers may round differently, and a kernel may magnify that without limit. So the launch is run twice more with
//! all arithmetic rounded up and down, and a number may be off by a few times as much as that moves it.

use madder_float::Format;

use super::emulate::Results;
use super::inputs::Launch;
use super::parameter::{Field, Number, Parameter};

const NOISE_FACTOR: f64 = 4.0;
/// A number tells nothing if it may be off by more than this part of its size.
const LOOSEST: f64 = 0.1;

/// What the language allows.
#[derive(Clone, Copy)]
pub struct Rules {
    /// Functions may be coarse, and infinities and NaNs need not be kept.
    pub is_relaxed: bool,
}

impl Rules {
    /// The relative error that approximate functions may add.
    fn slack(self, format: Format) -> f64 {
        match format {
            Format::F64 => 2f64.powi(-44),
            Format::F32 => 2f64.powi(if self.is_relaxed { -13 } else { -18 }),
            _ => 2f64.powi(1 - format.fraction_bits() as i32),
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Agreement {
    Identical,
    Close,
    /// No number is out of its tolerance, but most tolerances are too wide to mean much.
    Vague,
    Differs(String),
}

/// The fields that are not the same in two states of a parameter.
pub fn differing<'a>(parameter: &'a Parameter, a: &'a [u8], b: &'a [u8]) -> impl Iterator<Item = Field> + 'a {
    let fields = if parameter.is_memory() && a != b { &parameter.block.fields[..] } else { &[] };
    let may_differ = move |chunk: &&[Field]| {
        let last = chunk[chunk.len() - 1];
        let range = chunk[0].offset as usize..last.offset as usize + last.number.size();
        a.get(range.clone()).is_none_or(|bytes| *bytes != b[range])
    };
    fields.chunks(256).filter(may_differ).flatten().copied().filter(move |field| field.read(a) != field.read(b))
}

pub struct Evidence<'a> {
    pub parameters: &'a [Parameter],
    pub launch: &'a Launch,
    pub expected: &'a Results,
    pub found: &'a Results,
}

/// One parameter's states.
struct States<'a> {
    before: &'a [u8],
    expected: &'a [u8],
    found: &'a [u8],
    /// What the emulator gave as it is, and with other rounding.
    steady: &'a [u8],
    shaken: Vec<&'a [u8]>,
    /// The median size of the floats that were written. Sums that cancel keep an error in proportion to it.
    typical: f64,
    rules: Rules,
}

impl Evidence<'_> {
    /// `steady` is the one of the two results that `shake` repeats with other rounding.
    pub fn weigh(&self, rules: Rules, steady: &Results, shake: impl FnOnce() -> Vec<Results>) -> Agreement {
        if self.expected == self.found {
            return Agreement::Identical;
        }
        let (shaken, mut written, mut vague) = (shake(), 0, 0);
        for (index, parameter) in self.parameters.iter().enumerate() {
            let (before, expected, found) = (&self.launch.contents[index], &self.expected[index], &self.found[index]);
            let float = |field: Field| Some(float_format(field.number)?.to_f64(field.read(expected)).abs());
            let mut sizes: Vec<_> =
                differing(parameter, before, expected).filter_map(float).filter(|x| x.is_normal()).collect();
            sizes.sort_by(f64::total_cmp);
            let typical = sizes.get(sizes.len() / 2).copied().unwrap_or(0.0);
            let shaken = shaken.iter().map(|results| &results[index][..]).collect();
            let states = States { before, expected, found, steady: &steady[index], shaken, typical, rules };
            written += differing(parameter, before, expected).count();
            let mut wrong = Vec::new();
            for field in differing(parameter, expected, found) {
                match states.looseness(field) {
                    Some(looseness) => vague += usize::from(looseness > LOOSEST),
                    None => wrong.push(field),
                }
            }
            // Where results are chaotic, other rounding leaves a few of them in place by chance.
            let chaotic = differing(parameter, before, expected).filter(|&field| states.is_chaotic(field));
            if !wrong.is_empty() && wrong.len() <= chaotic.count() {
                return Agreement::Vague;
            }
            if let Some(&first) = wrong.first() {
                let show = |bytes: &[u8]| match (first.read(bytes), float_format(first.number)) {
                    (bits, Some(format)) => format!("{bits:#x} ({:e})", format.to_f64(bits) as f32),
                    (bits, None) => format!("{bits:#x}"),
                };
                let (offset, count) = (first.offset, wrong.len());
                return Agreement::Differs(format!(
                    "argument {index} has {} at offset {offset}, not {}; it was {}; {count} of {written} numbers differ",
                    show(found),
                    show(expected),
                    show(before),
                ));
            }
        }
        if 2 * vague > written { Agreement::Vague } else { Agreement::Close }
    }
}

fn float_format(number: Number) -> Option<Format> {
    match number {
        Number::Float(format) => Some(format),
        Number::Unknown => Some(Format::F32),
        _ => None,
    }
}

impl States<'_> {
    /// The tolerance that a field is within, as a part of its size; none if it is wrong.
    ///
    /// Integers must be exact unless rounding moves their buffer. Then they may hold floats, or packed bytes.
    fn looseness(&self, field: Field) -> Option<f64> {
        let is_inexact = || self.shaken.iter().any(|&shaken| shaken != self.steady);
        let mut others = [Number::Float(Format::F32), Number::Float(Format::F16), Number::Int(1)].into_iter();
        let as_parts = |number: Number| {
            let offsets = (field.offset..field.offset + field.number.size() as u32).step_by(number.size());
            offsets.map(|offset| self.looseness_as(Field { offset, number })).try_fold(0.0, |a, b| Some(b?.max(a)))
        };
        match (self.looseness_as(field), field.number) {
            (None, Number::Int(4) | Number::Unknown) if is_inexact() || field.number == Number::Unknown => {
                others.find_map(as_parts)
            }
            (looseness, _) => looseness,
        }
    }

    /// Whether other rounding changes a float by much of its size.
    fn is_chaotic(&self, field: Field) -> bool {
        // Kernels also write halves through pointers to floats.
        let is_half = field.number.size() == 4 && field.read(self.before) >> 16 == field.read(self.expected) >> 16;
        let as_half = (field.number == Number::Unknown || is_half).then_some(Format::F16);
        float_format(field.number).into_iter().chain(as_half).any(|format| {
            let value = |bytes| format.to_f64(Field { number: Number::Float(format), ..field }.read(bytes));
            self.shaken
                .iter()
                .any(|shaken| (value(shaken) - value(self.steady)).abs() > LOOSEST * value(self.steady).abs())
        })
    }

    fn looseness_as(&self, field: Field) -> Option<f64> {
        let value = |bytes: &[u8]| match field.number {
            Number::Float(format) => format.to_f64(field.read(bytes)),
            _ => field.read(bytes) as f64,
        };
        let (expected, found) = (value(self.expected), value(self.found));
        if field.read(self.expected) == field.read(self.found) || expected.is_nan() && found.is_nan() {
            return Some(0.0);
        }
        let moved = self.shaken.iter().map(|shaken| (value(shaken) - value(self.steady)).abs());
        let noise = NOISE_FACTOR * moved.fold(0.0, f64::max);
        let (size, slack) = match field.number {
            Number::Float(_) if self.rules.is_relaxed && !expected.is_finite() => return Some(f64::INFINITY),
            Number::Float(_) if !expected.is_finite() => return noise.is_infinite().then_some(noise),
            Number::Float(format) => {
                let size = expected.abs().max(if format == Format::F32 { self.typical } else { 0.0 });
                let flushed = if self.rules.is_relaxed { format.fraction_mask() } else { 1 };
                (size, size * self.rules.slack(format) + format.to_f64(flushed))
            }
            Number::Fraction(size) => (256f64.powi(size.into()), 1.0),
            _ if noise == 0.0 => return None,
            _ => (expected, 0.0),
        };
        ((found - expected).abs() <= noise + slack).then_some((noise + slack) / size)
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use madder_emu::Grid;

    use super::super::parameter::{Block, Kind};
    use super::*;

    fn weigh(number: Number, [expected, found, shaken]: [u32; 3]) -> Agreement {
        let [expected, found, shaken] = [expected, found, shaken].map(|word| vec![word.to_le_bytes().to_vec()]);
        let parameters = [Parameter { kind: Kind::Buffer, block: Block::of(number, 4) }];
        let launch = Launch { grid: Grid::linear(1, 1), contents: vec![Rc::new(vec![0; 4])] };
        let evidence = Evidence { parameters: &parameters, launch: &launch, expected: &expected, found: &found };
        evidence.weigh(Rules { is_relaxed: false }, &expected, || vec![shaken])
    }

    #[test]
    fn floats_may_be_off_by_what_rounding_does_to_them() {
        let floats = |numbers: [f32; 3]| weigh(Number::Float(Format::F32), numbers.map(f32::to_bits));
        assert_eq!(floats([1.0, 1.0, 1.0]), Agreement::Identical);
        assert_eq!(floats([1.0, 1.000001, 1.0]), Agreement::Close);
        assert_eq!(floats([1.0, 1.001, 1.001]), Agreement::Close);
        assert_eq!(floats([1.0, 1.5, 2.0]), Agreement::Vague);
        for wrong in [1.0001, -1.0, f32::NAN, f32::INFINITY] {
            assert!(matches!(floats([1.0, wrong, 1.0]), Agreement::Differs(_)), "{wrong}");
        }
    }

    #[test]
    fn integers_that_rounding_leaves_alone_must_be_exact() {
        assert!(matches!(weigh(Number::Int(4), [0x4000_0000, 0x4000_0001, 0x4000_0000]), Agreement::Differs(_)));
        assert_eq!(weigh(Number::Int(4), [200, 201, 199]), Agreement::Close);
    }
}
