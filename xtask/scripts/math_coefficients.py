#!/usr/bin/env python3
"""Derives madder-math's polynomials and constants. Needs mpmath.

    python3 xtask/scripts/math_coefficients.py | rustfmt > crates/madder-math/src/coefficients.rs

Each polynomial is the one of least degree whose weighted error meets its target, found with Remez's exchange on a
grid. The weight turns an error of the polynomial into the relative error of the function that uses it.
"""

import struct
from collections.abc import Callable, Iterable
from typing import TypeAlias

from mpmath import (  # type: ignore[import-not-found, import-untyped, unused-ignore]
    acos,
    asin,
    atan,
    atanh,
    cos,
    erf,
    erfc,
    exp,
    expm1,
    fabs,
    gamma,
    log,
    loggamma,
    lu_solve,
    matrix,
    mp,
    mpf,
    pi,
    polyval,
    rgamma,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
)

Real: TypeAlias = mpf
Function: TypeAlias = Callable[[Real], Real]
Rounding: TypeAlias = Callable[[Real], float]
# A function, the weight of its error, and the ends of its interval.
Problem: TypeAlias = tuple[Function, Function, Real, Real]

mp.dps = 70
GRID = 400
LN2 = log(2)


def to_single(number: Real) -> float:
    return float(struct.unpack("f", struct.pack("f", float(number)))[0])


def minimax(points: list[tuple[Real, Real, Real]], terms: int) -> tuple[list[Real], Real]:
    """The coefficients, lowest first, and the greatest weighted error over (x, value, weight) points."""
    chosen = [round((GRID - 1) * (i + 0.5) / (terms + 1)) for i in range(terms + 1)]
    for _ in range(30):
        rows = [[points[at][0] ** k for k in range(terms)] + [(-1) ** i / points[at][2]] for i, at in enumerate(chosen)]
        *coefficients, level = lu_solve(matrix(rows), matrix([points[at][1] for at in chosen]))
        errors = [(polyval(coefficients[::-1], x) - value) * weight for x, value, weight in points]
        worst = max(map(fabs, errors))
        if worst < 1.05 * fabs(level):
            break
        chosen = []
        for at, error in enumerate(errors):
            if not chosen or (error > 0) != (errors[chosen[-1]] > 0):
                chosen.append(at)
            elif fabs(error) > fabs(errors[chosen[-1]]):
                chosen[-1] = at
        while len(chosen) > terms + 1:
            chosen.pop(0 if fabs(errors[chosen[0]]) < fabs(errors[chosen[-1]]) else -1)
    return coefficients, worst


def fit(function: Function, weight: Function, low: Real, high: Real, bits: int) -> list[Real]:
    nodes = [low + (high - low) * (1 - cos(pi * (i + mpf(0.5)) / GRID)) / 2 for i in range(GRID)]
    points = [(x, function(x), fabs(weight(x))) for x in nodes]
    terms = 2
    while True:
        coefficients, error = minimax(points, terms)
        if error < mpf(2) ** -bits:
            return coefficients
        terms += 1


def listed(numbers: Iterable[Real], rounded: Rounding) -> str:
    return "[" + ", ".join(repr(rounded(number)).replace("e-0", "e-") for number in numbers) + "]"


def polynomial(name: str, meaning: str, single: Problem, double: Problem | None = None, slack: int = 0) -> None:
    """The error may be 2^slack times a rounding's."""
    singles, doubles = fit(*single, 24 - slack), fit(*(double or single), 53 - slack)
    print(f"/// {meaning}\npub const {name}: Polynomial =")
    print(f"Polynomial {{ single: &{listed(singles, to_single)}, double: &{listed(doubles, float)} }};\n")


def relaxed(name: str, meaning: str, problem: Problem, bits: int) -> None:
    coefficients = listed(fit(*problem, bits), to_single)
    print(f"/// {meaning}\npub const {name}: &[f64] = &{coefficients};\n")


def constant(name: str, meaning: str, number: Real) -> None:
    def parts(rounded: Rounding) -> str:
        found: list[float] = []
        for _ in range(3):
            found.append(rounded(number - sum(map(mpf, found))))
        return listed(found, float)

    print(f"/// {meaning}\npub const {name}: Parts = Parts {{ single: {parts(to_single)}, double: {parts(float)} }};\n")


def odd(function: Function, limit: Real) -> Problem:
    """The P of function(x) = x + x^3 P(x^2), for x up to the limit."""
    return (
        lambda z: (function(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z * sqrt(z) / function(sqrt(z)),
        0,
        mpf(limit) ** 2,
    )


def relative(function: Function, low: Real, high: Real) -> Problem:
    return function, lambda x: 1 / function(x), mpf(low), mpf(high)


def log2_tail(skipped: int) -> Problem:
    """The P of log2((1 + s) / (1 - s)) = (the first `skipped` terms of its series) + s^(2 skipped + 1) P(s^2)."""

    def function(z: Real) -> Real:
        return (atanh(sqrt(z)) / sqrt(z) - sum(z**k / (2 * k + 1) for k in range(skipped))) * 2 / LN2 / z**skipped

    # The power multiplies this error by up to the greatest exponent.
    return function, lambda z: z**skipped * (32 if skipped == 1 else 256), 0, LOG_LIMIT**2


def erf_tail(limit: Real) -> Problem:
    return lambda t: log(erfc(t + 1)) / LN2, lambda t: erfc(t + 1), 0, mpf(limit) - 1


def scaled_erfc(limit: Real) -> Problem:
    def function(q: Real) -> Real:
        a = 3 * (1 + q) / (1 - q)
        return erfc(a) * exp(a * a) * (1 + 2 * a)

    return relative(function, -1, (limit - 3) / (limit + 3))


def stirling_factor(u: Real) -> Real:
    return gamma(1 / u) * (u * exp(1)) ** (1 / u - mpf(0.5))


def stirling_sum(u: Real) -> Real:
    return loggamma(1 / u) - (1 / u - mpf(0.5)) * (-log(u) - 1)


LOG_LIMIT = mpf("0.1717")
QUARTER_TURN_LIMIT = mpf("0.81")

print("//! Written by `xtask/scripts/math_coefficients.py`. Coefficients are listed from the lowest power.\n")
print("#![allow(clippy::approx_constant)]\n\nuse crate::series::{Parts, Polynomial};\n")
constant("LN_2", "`ln(2)`.", LN2)
constant("LOG10_2", "`log10(2)`.", LN2 / log(10))
constant("LOG2_E", "`log2(e)`.", 1 / LN2)
constant("LOG2_10", "`log2(10)`.", log(10) / LN2)
constant("PI", "Pi.", pi)
constant("LOG2_CUBIC", "The coefficient of `s^3` in `log2((1 + s) / (1 - s))`.", 2 / LN2 / 3)
polynomial(
    "EXPM1",
    "`e^r - 1 = r + r^2 P(r)` for `|r| <= ln(2) / 2`.",
    (lambda r: (expm1(r) - r) / r**2, lambda r: r * r / expm1(r), mpf("-0.3467"), mpf("0.3467")),
    slack=-1,
)
polynomial("SINH", "`sinh(x) = x + x^3 P(x^2)` for `|x| <= 1`.", odd(sinh, 1))
polynomial("TANH", "Likewise for `tanh` and `|x| <= 0.625`.", odd(tanh, "0.625"))
polynomial("ATANH", "Likewise for `atanh` and `|x| <= 3 - sqrt(8)`.", odd(atanh, LOG_LIMIT), slack=-2)
polynomial("SIN", "Likewise for `sin`, to a little over `pi / 4`.", odd(sin, QUARTER_TURN_LIMIT), slack=-1)
polynomial("TAN", "Likewise for `tan`.", odd(tan, QUARTER_TURN_LIMIT), slack=-1)
polynomial("ASIN", "Likewise for `asin` and `|x| <= 0.5`.", odd(asin, "0.5"), slack=-1)
polynomial("ATAN", "Likewise for `atan` and `|x| <= 1`.", odd(atan, 1))
relaxed("RELAXED_ATAN", "The same to 14 bits.", odd(atan, 1), 14)
relaxed(
    "RELAXED_ACOS",
    "`acos(x) = sqrt(1 - x) P(x)` to 14 bits, for `0 <= x <= 1`.",
    relative(lambda x: acos(x) / sqrt(1 - x), 0, 1),
    14,
)
polynomial(
    "COS",
    "`cos(x) = 1 + x^2 P(x^2)`, to a little over `pi / 4`.",
    (lambda z: (cos(sqrt(z)) - 1) / z, lambda z: z / cos(sqrt(z)), 0, QUARTER_TURN_LIMIT**2),
)
polynomial(
    "LOG2_TAIL",
    "The series of `log2((1 + s) / (1 - s))` from `s^3`, or for doubles `s^5`, over that power.",
    log2_tail(1),
    log2_tail(2),
    slack=1,
)
polynomial(
    "ERF",
    "`erf(x) = x + x P(x^2)` for `|x| <= 1`.",
    (lambda z: erf(sqrt(z)) / sqrt(z) - 1, lambda z: sqrt(z) / erf(sqrt(z)), 0, mpf(1)),
    slack=1,
)
polynomial("ERF_TAIL", "`erf(x) = 1 - 2^P(x - 1)` from 1 to 4, or for doubles to 6.", erf_tail(4), erf_tail(6), slack=1)
polynomial(
    "ERFC",
    "`erfc(x) = P((x - 3) / (x + 3)) e^(-x^2) / (1 + 2 x)` from 0 to 10.5, or for doubles to 27.5.",
    scaled_erfc(mpf("10.5")),
    scaled_erfc(mpf("27.5")),
    slack=1,
)
polynomial(
    "RECIPROCAL_GAMMA",
    "`1 / gamma(x) = x (1 + x) P(x)` for `|x| <= 1`.",
    relative(lambda x: rgamma(x + 2), -1, 1),
    slack=1,
)
polynomial(
    "STIRLING_FACTOR",
    "`gamma(x) = (x / e)^(x - 1/2) P(1 / x)` from 1 to 200.",
    relative(stirling_factor, "0.005", 1),
    slack=1,
)
polynomial(
    "LGAMMA",
    "`lgamma(x) = (x - 1) (x - 2) P(x - 2)` from 1 to 3.",
    relative(lambda t: loggamma(t + 2) / (t * (t + 1)), -1, 1),
    slack=1,
)
polynomial(
    "STIRLING_SUM",
    "`lgamma(x) = (x - 1/2) (ln(x) - 1) + P(1 / x)` from 3.",
    (stirling_sum, lambda u: 1 / loggamma(1 / u), 0, mpf(1) / 3),
)

WORDS, PADDING = 38, 24
mp.prec = 32 * WORDS + 64
bits = int(mpf(2) ** (32 * WORDS - PADDING) / (2 * pi))
print(f"/// {PADDING} zeros and then the bits of `1 / (2 pi)` after the point, highest first.")
words = ", ".join(f"{bits >> 32 * at & 0xFFFFFFFF:#010x}" for at in reversed(range(WORDS)))
print(f"pub const TURNS_PER_RADIAN: [u32; {WORDS}] = [{words}];")
