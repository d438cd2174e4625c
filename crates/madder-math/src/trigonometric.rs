//! The trigonometric functions and their inverses.

use std::f64::consts::{FRAC_1_PI, PI, TAU};

use crate::coefficients::{ASIN, ATAN, COS, RELAXED_ACOS, RELAXED_ATAN, SIN, TAN};
use crate::divide::{plain_sqrt, quotient, quotient_of_any};
use crate::expression::{Bool, Float};
use crate::quadrant::{self, Angle};
use crate::series::{self, horner};

/// The unit of an angle.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Radians,
    HalfTurns,
}

impl Unit {
    fn half_turn(self) -> f64 {
        if self == Unit::Radians { PI } else { 1.0 }
    }

    fn of_radians(self, angle: Float) -> Float {
        if self == Unit::Radians { angle } else { angle * FRAC_1_PI }
    }

    fn reduce(self, x: Float) -> Angle {
        if self == Unit::Radians { quadrant::of_radians(x) } else { quadrant::of_half_turns(x) }
    }
}

/// Builds only those of the sine and the cosine that are used.
pub struct Circle<'c> {
    x: Float<'c>,
    unit: Unit,
    /// None where the hardware's approximations will do.
    angle: Option<Angle<'c>>,
}

impl<'c> Circle<'c> {
    pub fn new(x: Float<'c>, unit: Unit) -> Self {
        Circle { x, unit, angle: (!x.is_relaxed()).then(|| unit.reduce(x)) }
    }

    pub fn sin(&self) -> Float<'c> {
        self.angle.map_or_else(|| self.turns().sin_turns(), |angle| self.sine_of(angle, 0).flip_sign(self.x.top()))
    }

    pub fn cos(&self) -> Float<'c> {
        self.angle.map_or_else(|| self.turns().cos_turns(), |angle| self.sine_of(angle, 1))
    }

    pub fn tan(&self) -> Float<'c> {
        let Some(Angle { quarters, rest }) = self.angle else {
            return self.sin() * self.cos().native_recip();
        };
        let (is_odd, tangent) = ((quarters & 1).ne(0), TAN.odd(rest));
        let mut result = tangent.unless(is_odd, quotient(rest.constant(-1.0), tangent));
        if self.unit == Unit::HalfTurns {
            let exact = rest.constant(0.0).unless(is_odd, f64::INFINITY).flip_sign(quarters << 30);
            result = result.unless(rest.eq(0.0), exact);
        }
        result.flip_sign(self.x.top())
    }

    fn turns(&self) -> Float<'c> {
        self.x.loose() * if self.unit == Unit::Radians { TAU.recip() } else { 0.5 }
    }

    /// The sine of the angle, some quarter turns on.
    fn sine_of(&self, Angle { quarters, rest }: Angle<'c>, further: i64) -> Float<'c> {
        let (quarters, square) = (quarters + further, rest * rest);
        let sine =
            SIN.odd(rest).unless((quarters & 1).ne(0), COS.at(square).fma(square, 1.0)).flip_sign(quarters << 30);
        // Whole quarter turns have exact zeros, which the sum makes positive.
        if self.unit == Unit::HalfTurns { sine + 0.0 } else { sine }
    }
}

/// Whether `|x|` is over a half; if so half of `acos(|x|)`, and otherwise `asin(|x|)`.
fn arc(x: Float) -> (Bool, Float) {
    let (a, is_large) = (x.abs(), x.abs().gt(0.5));
    let square = (a * a).unless(is_large, a.fma(-0.5, 0.5));
    let sine = a.unless(is_large, plain_sqrt(square));
    (is_large, (square * ASIN.at(square)).fma(sine, sine))
}

pub fn asin(x: Float, unit: Unit) -> Float {
    let (is_large, angle) = arc(x);
    unit.of_radians(angle).unless(is_large, angle.fma(-2.0 * unit.half_turn() / PI, unit.half_turn() / 2.0)).copysign(x)
}

pub fn acos(x: Float, unit: Unit) -> Float {
    let reflected = |angle| Float::unless(angle, x.lt(0.0), -angle + unit.half_turn());
    if x.is_relaxed() {
        return reflected(unit.of_radians((-x.abs() + 1.0).native_sqrt() * horner(RELAXED_ACOS, x.abs())));
    }
    let (is_large, angle) = arc(x);
    let angle = unit.of_radians(angle);
    (-angle.copysign(x) + unit.half_turn() / 2.0).unless(is_large, reflected(angle * 2.0))
}

/// The arc tangent of a ratio of at most one, or of its reciprocal if it `is_inverted`.
fn atan_of_ratio<'c>(ratio: Float<'c>, is_inverted: Bool<'c>, unit: Unit) -> Float<'c> {
    let angle = unit.of_radians(if ratio.is_relaxed() { series::odd(RELAXED_ATAN, ratio) } else { ATAN.odd(ratio) });
    angle.unless(is_inverted, -angle + unit.half_turn() / 2.0)
}

pub fn atan(x: Float, unit: Unit) -> Float {
    let (a, is_large) = (x.abs(), x.abs().gt(1.0));
    let inverse = if x.is_double() { a.constant(1.0).exactly_over(a) } else { a.native_recip() };
    atan_of_ratio(a.unless(is_large, inverse), is_large, unit).copysign(x)
}

pub fn atan2<'c>(y: Float<'c>, x: Float<'c>, unit: Unit) -> Float<'c> {
    let is_steep = y.abs().gt(x.abs());
    let (less, greater) = (y.unless(is_steep, x).abs(), x.unless(is_steep, y).abs());
    let ratio = if x.is_relaxed() { less * greater.native_recip() } else { quotient_of_any(less, greater) };
    // Two zeros, or two infinities, have no quotient.
    let ratio = ratio.unless(less.eq(greater), less.constant(1.0).unless(less.eq(0.0), 0.0));
    let angle = atan_of_ratio(ratio, is_steep, unit);
    angle.unless(x.has_sign_bit(), -angle + unit.half_turn()).copysign(y)
}
