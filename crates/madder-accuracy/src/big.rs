//! Numbers of 192 bits with operators, and the functions that `astro-float` lacks.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use astro_float::{BigFloat, Consts, RoundingMode, WORD_BIT_SIZE};

const BITS: usize = 192;
const ANY: RoundingMode = RoundingMode::None;

thread_local! {
    static CONSTANTS: RefCell<Consts> = RefCell::new(Consts::new().expect("there is memory for constants"));
}

#[derive(Clone, Debug)]
pub struct Big(BigFloat);

impl From<f64> for Big {
    fn from(x: f64) -> Big {
        let (mantissa, exponent) = libm::frexp(x);
        Big(BigFloat::from_f64(mantissa, BITS)).scaled(exponent)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<T: Into<Big>> $trait<T> for Big {
            type Output = Big;

            fn $method(self, other: T) -> Big {
                Big(BigFloat::$method(&self.0, &other.into().0, BITS, ANY))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Big {
    type Output = Big;

    fn neg(self) -> Big {
        Big(self.0.neg())
    }
}

macro_rules! functions {
    ($($name:ident),*) => {$(
        pub fn $name(&self) -> Big {
            CONSTANTS.with_borrow_mut(|constants| Big(self.0.$name(BITS, ANY, constants)))
        }
    )*};
}

impl Big {
    functions!(exp, ln, sin, cos, atan);

    pub fn pi() -> Big {
        CONSTANTS.with_borrow_mut(|constants| Big(constants.pi(BITS, ANY)))
    }

    pub fn sqrt(&self) -> Big {
        Big(self.0.sqrt(BITS, ANY))
    }

    pub fn abs(&self) -> Big {
        Big(self.0.abs())
    }

    /// Times a power of two.
    pub fn scaled(mut self, power: i32) -> Big {
        if let Some(exponent) = self.0.exponent().filter(|_| !self.0.is_zero()) {
            self.0.set_exponent(exponent + power);
        }
        self
    }

    /// Its leading bits.
    pub fn to_f64(&self) -> f64 {
        let Some((words, _, _, exponent, _)) = self.0.as_raw_parts() else { return f64::NAN };
        let top = libm::scalbn(words.last().map_or(0.0, |&word| word as f64), exponent - WORD_BIT_SIZE as i32);
        if self.0.is_negative() { -top } else { top }
    }

    /// `erf(x)` by its series, which suits `|x| < 6`.
    pub fn erf(x: f64) -> Big {
        let square = Big::from(x) * x;
        let sum = (1..160).rfold(Big::from(1.0), |sum, n| sum * square.clone() / (f64::from(n) + 0.5) + 1.0);
        sum * x * (-square).exp() * 2.0 / Big::pi().sqrt()
    }

    /// `erfc(x)`, by its continued fraction from 4 upwards.
    pub fn erfc(x: f64) -> Big {
        if x < 4.0 {
            return -Big::erf(x.max(-6.0)) + 1.0;
        }
        let fraction = (1..100).rfold(Big::from(x), |rest, n| Big::from(f64::from(n) / 2.0) / rest + x);
        (-Big::from(x) * x).exp() / fraction / Big::pi().sqrt()
    }

    /// `lgamma(x)` for a positive `x`, by Stirling's series a hundred further on.
    pub fn lgamma(x: f64) -> Big {
        const SERIES: [(f64, f64); 7] = [
            (1.0, 12.0),
            (-1.0, 360.0),
            (1.0, 1260.0),
            (-1.0, 1680.0),
            (1.0, 1188.0),
            (-691.0, 360360.0),
            (1.0, 156.0),
        ];
        let product = (0..100).fold(Big::from(1.0), |product, n| product * (Big::from(x) + f64::from(n)));
        let z = Big::from(x) + 100.0;
        let series = SERIES
            .iter()
            .rfold(Big::from(0.0), |sum, &(above, below)| sum / z.clone() / z.clone() + Big::from(above) / below);
        (z.clone() - 0.5) * z.ln() - z.clone() + (Big::pi() * 2.0).ln() / 2.0 + series / z - product.ln()
    }
}
