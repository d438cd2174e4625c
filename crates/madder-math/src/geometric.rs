//! Functions of vectors and matrices.

use madder_ir::Type;

use crate::Precision;
use crate::common::sign;
use crate::convert::resize_float;
use crate::divide::{divide, plain_sqrt, rsqrt, sqrt};
use crate::expression::{Float, Floats, Int, class};

pub fn dot<'c>(a: &[Float<'c>], b: &[Float<'c>]) -> Float<'c> {
    a.iter().zip(b).skip(1).fold(a[0].loose() * b[0], |sum, (a, &b)| sum + a.loose() * b)
}

/// `a * b - c * d`.
fn product_difference<'c>(a: Float<'c>, b: Float<'c>, c: Float<'c>, d: Float<'c>) -> Float<'c> {
    a.loose() * b - c.loose() * d
}

pub fn cross<'c>(a: &[Float<'c>], b: &[Float<'c>]) -> Floats<'c> {
    let components = [(1, 2), (2, 0), (0, 1)].map(|(i, j)| product_difference(a[i], b[j], a[j], b[i]));
    components.into_iter().chain([a[0].constant(0.0)]).take(a.len()).collect()
}

fn sum_of_squares<'c>(vector: &[Float<'c>]) -> Float<'c> {
    vector[1..].iter().fold(vector[0] * vector[0], |sum, &x| x.fma(x, sum))
}

fn largest_magnitude<'c>(vector: &[Float<'c>]) -> Float<'c> {
    vector[1..].iter().fold(vector[0].abs(), |largest, x| largest.max(x.abs()))
}

/// The vector over the power of two that brings its largest component near one, and that power.
fn scaled<'c>(vector: &[Float<'c>]) -> (Floats<'c>, Int<'c>) {
    let exponent = largest_magnitude(vector).exponent();
    (vector.iter().map(|x| x.ldexp(-exponent)).collect(), exponent)
}

fn widened<'c>(vector: &[Float<'c>]) -> Floats<'c> {
    vector.iter().map(|x| x.widened()).collect()
}

pub fn length<'c>(vector: &[Float<'c>]) -> Float<'c> {
    match (vector, vector[0].ty) {
        ([only], _) => only.abs(),
        _ if vector[0].precision() != Precision::Full => sqrt(dot(vector, vector)),
        (_, Type::B16) => sum_of_squares(&widened(vector)).native_sqrt().to(Type::B16),
        _ => {
            let (vector, exponent) = scaled(vector);
            let sum = sum_of_squares(&vector);
            plain_sqrt(sum).ldexp(exponent)
        }
    }
}

pub fn hypot<'c>(x: Float<'c>, y: Float<'c>) -> Float<'c> {
    length(&[x, y]).unless_special(largest_magnitude(&[x, y]).eq(f64::INFINITY), f64::INFINITY)
}

pub fn distance<'c>(a: &[Float<'c>], b: &[Float<'c>]) -> Float<'c> {
    length(&a.iter().zip(b).map(|(a, &b)| a.loose() - b).collect::<Floats>())
}

pub fn normalize<'c>(vector: &[Float<'c>]) -> Floats<'c> {
    let ty = vector[0].ty;
    if vector[0].is_relaxed() {
        let scale = rsqrt(dot(vector, vector));
        return vector.iter().map(|x| x.loose() * scale).collect();
    }
    if let [only] = *vector {
        return Floats::from([sign(only).unless_special(only.is(class::NAN), only)]);
    }
    let mut vector = widened(vector);
    if vector[0].precision() == Precision::Full {
        // Beside an infinity, which counts as one, every finite component counts as zero.
        let has_infinity = largest_magnitude(&vector).eq(f64::INFINITY);
        let weight = vector[0].constant(1.0).unless_special(has_infinity, 0.0);
        vector = scaled(&vector).0;
        for x in &mut vector {
            *x = (*x * weight).unless_special(x.is(class::INFINITE), x.constant(1.0).copysign(*x));
        }
    }
    let sum = sum_of_squares(&vector);
    let scale = if ty == Type::B64 { rsqrt(sum) } else { sum.native_rsqrt() }.unless(sum.eq(0.0), 1.0);
    vector.iter().map(|&x| (x * scale).to(ty)).collect()
}

pub fn face_forward<'c>(normal: &[Float<'c>], incident: &[Float<'c>], reference: &[Float<'c>]) -> Floats<'c> {
    let faces = dot(reference, incident).lt(0.0);
    normal.iter().map(|&x| (-x).unless(faces, x)).collect()
}

pub fn reflect<'c>(incident: &[Float<'c>], normal: &[Float<'c>]) -> Floats<'c> {
    let scale = dot(normal, incident) * -2.0;
    incident.iter().zip(normal).map(|(&incident, &normal)| scale * normal + incident).collect()
}

pub fn refract<'c>(incident: &[Float<'c>], normal: &[Float<'c>], eta: Float<'c>) -> Floats<'c> {
    let (cosine, eta) = (dot(normal, incident), resize_float(eta, normal[0].ty).loose());
    let k = -(eta * eta * (-(cosine * cosine) + 1.0)) + 1.0;
    let scale = eta * cosine + sqrt(k);
    incident.iter().zip(normal).map(|(&i, &n)| product_difference(eta, i, scale, n).unless(k.lt(0.0), 0.0)).collect()
}

/// The determinant of the rows and columns in two masks, by expansion along the first column. The builder's value
/// numbering shares the smaller minors.
fn minor<'c>(matrix: &[Float<'c>], rows: u32, columns: u32) -> Float<'c> {
    let size = matrix.len().isqrt();
    let (column, other_columns) = (&matrix[size * columns.trailing_zeros() as usize..], columns & (columns - 1));
    if other_columns == 0 {
        return column[rows.trailing_zeros() as usize];
    }
    let terms = (0..size).filter(|row| rows >> row & 1 == 1).enumerate().map(|(position, row)| {
        let term = column[row].loose() * minor(matrix, rows & !(1 << row), other_columns);
        if position % 2 == 0 { term } else { -term }
    });
    terms.reduce(|sum, term| sum + term).expect("there are as many rows as columns")
}

pub fn determinant<'c>(matrix: &[Float<'c>]) -> Float<'c> {
    let all = (1 << matrix.len().isqrt()) - 1;
    minor(matrix, all, all)
}

pub fn inverse<'c>(matrix: &[Float<'c>]) -> Floats<'c> {
    let size = matrix.len().isqrt();
    let (all, scale) = ((1 << size) - 1, divide(matrix[0].constant(1.0), determinant(matrix)));
    let element = |index: usize| {
        let (column, row) = (index / size, index % size);
        let cofactor = minor(matrix, all & !(1 << column), all & !(1 << row)).loose();
        cofactor * if (row + column) % 2 == 0 { scale } else { -scale }
    };
    (0..matrix.len()).map(element).collect()
}
