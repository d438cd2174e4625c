//! Random expressions that have no side effects, and one right value on every implementation.
//!
//! Signed arithmetic cannot overflow, no divisor is 0 or -1, floats use only operations that are exact or correctly
//! rounded, and neither the bits of a NaN nor the sign of a minimum's zero can be seen.

use super::program::{Generator, INPUT_WORDS, OWN_WORDS, TABLE_LENGTH};
use super::types::{Class, Type, UINT};

const ROUNDINGS: [&str; 5] = ["", "_rte", "_rtz", "_rtp", "_rtn"];

impl Generator {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn scalar_type(&mut self) -> Type {
        match self.rng.u8(..6) {
            0 => Type { class: Class::Float, bits: self.pick(&[32, 32, 64]), lanes: 1 },
            _ => self.integer_type(),
        }
    }

    pub fn integer_type(&mut self) -> Type {
        Type {
            class: self.pick(&[Class::Signed, Class::Unsigned]),
            bits: self.pick(&[8, 16, 32, 32, 32, 64]),
            lanes: 1,
        }
    }

    pub fn any_type(&mut self) -> Type {
        self.scalar_type().with_lanes(self.pick(&[1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 4, 4, 8]))
    }

    /// An index below `length`.
    pub fn index(&mut self, length: u32, depth: u32) -> String {
        match self.rng.u8(..4) {
            0 => self.rng.u32(..length).to_string(),
            _ => format!("{} % {length}", self.expression(UINT, depth)),
        }
    }

    pub fn condition(&mut self, depth: u32) -> String {
        let (ty, below) = (self.any_type(), depth.saturating_sub(1));
        match self.rng.u8(..9) {
            0 if depth > 0 => {
                format!("({} {} {})", self.condition(below), self.pick(&["&&", "||"]), self.condition(below))
            }
            1 if depth > 0 => format!("!{}", self.condition(below)),
            2..5 => {
                format!("(({} >> {} & {}) != 0)", self.expression(UINT, below), self.rng.u8(..5), self.pick(&[1, 1, 3]))
            }
            _ if ty.lanes > 1 => format!("{}{}", self.pick(&["any", "all"]), self.comparison(ty, below)),
            _ => self.comparison(ty, below),
        }
    }

    fn comparison(&mut self, ty: Type, depth: u32) -> String {
        let a = self.expression(ty, depth);
        match self.rng.u8(..5) {
            0 if ty.is_float() => format!("({}({a}))", self.pick(&["isnan", "isinf", "isfinite", "isnormal"])),
            _ => format!("({a} {} {})", self.pick(&["<", "<=", ">", ">=", "==", "!="]), self.expression(ty, depth)),
        }
    }

    /// A primary or cast expression of exactly this type.
    pub fn expression(&mut self, ty: Type, depth: u32) -> String {
        if depth == 0 || self.rng.u8(..8) == 0 {
            return self.leaf(ty);
        }
        let depth = depth - 1;
        let text = match self.rng.u8(..16) {
            0 => format!("{} ? {} : {}", self.condition(depth), self.expression(ty, depth), self.expression(ty, depth)),
            1 | 2 => {
                let from = self.scalar_type().with_lanes(ty.lanes);
                let value = self.expression(from, depth);
                self.converted(&value, from, ty)
            }
            3 => self.rearranged(ty, depth),
            4 if !self.is_uniform => self.load(ty, depth),
            5 if !ty.is_float() => self.reinterpreted(ty, depth),
            _ if ty.is_float() => self.float_operation(ty, depth),
            6..10 => self.integer_function(ty, depth),
            _ => self.integer_operation(ty, depth),
        };
        format!("({ty})({text})")
    }

    fn leaf(&mut self, ty: Type) -> String {
        if self.rng.u8(..6) == 0 {
            return self.literal(ty);
        }
        let visible: Vec<_> =
            self.scope.variables.iter().filter(|variable| variable.is_uniform || !self.is_uniform).collect();
        let exact: Vec<_> = visible.iter().copied().filter(|variable| variable.ty == ty).collect();
        let choices = if exact.is_empty() || self.rng.u8(..4) == 0 { visible } else { exact };
        let variable = choices[self.rng.usize(..choices.len())].clone();
        let value = self.swizzled(&variable.name, variable.ty, ty.lanes);
        if variable.ty.scalar() == ty.scalar() {
            value
        } else {
            self.converted(&value, variable.ty.with_lanes(ty.lanes), ty)
        }
    }

    fn swizzled(&mut self, value: &str, ty: Type, lanes: u32) -> String {
        match ty.lanes {
            same if same == lanes && (same == 1 || self.rng.bool()) => value.into(),
            1 => format!("({})({value})", ty.with_lanes(lanes)),
            _ => format!("({value}).s{}", (0..lanes).map(|_| self.rng.u32(..ty.lanes).to_string()).collect::<String>()),
        }
    }

    pub fn literal(&mut self, ty: Type) -> String {
        let mut one = || match (ty.class, self.rng.u8(..6)) {
            (Class::Float, 0..3) => {
                self.pick(&["0.0f", "-0.0f", "1.0f", "-1.0f", "0.5f", "2.0f", "-4.0f", "1e30f"]).into()
            }
            (Class::Float, _) => format!("{:e}f", (self.rng.f32() - 0.4) * 100.0),
            (_, 0..3) => self.rng.i8(-3..34).to_string(),
            (_, 3) => format!("{:#x}UL", (1u64 << self.rng.u32(..ty.bits)) - u64::from(self.rng.bool())),
            _ => format!("{:#x}UL", self.rng.u64(..) >> (63 - self.rng.u32(..ty.bits))),
        };
        let lanes: Vec<_> = (0..ty.lanes).map(|_| format!("({}){}", ty.scalar(), one())).collect();
        if ty.lanes == 1 { lanes.concat() } else { format!("({ty})({})", lanes.join(", ")) }
    }

    fn converted(&mut self, value: &str, from: Type, to: Type) -> String {
        match (from.is_float(), to.is_float()) {
            (true, false) => {
                // `fmax` also replaces a NaN.
                let most = (1u64 << (to.bits - 1)) - (1 << to.bits.saturating_sub(20));
                let (least, saturation) = match to.class {
                    _ if to.bits < 32 && self.rng.bool() => (-(4 * most as i64), "_sat"),
                    Class::Signed => (-(most as i64), ""),
                    _ => (0, ""),
                };
                let most = if saturation.is_empty() { most } else { 4 * most };
                let rounding = self.pick(&ROUNDINGS);
                format!(
                    "convert_{to}{saturation}{rounding}(fmin(fmax({value}, ({from})({least}.0f)), ({from})({most}.0f)))"
                )
            }
            (false, false) if self.rng.u8(..4) == 0 => format!("convert_{to}_sat({value})"),
            _ if to.lanes == 1 => format!("({to})({value})"),
            _ => format!("convert_{to}({value})"),
        }
    }

    /// Moves numbers between lanes.
    fn rearranged(&mut self, ty: Type, depth: u32) -> String {
        let (other, mask) = (ty.with_lanes(self.pick(&[2, 4, 8])), ty.with_class(Class::Unsigned));
        match (self.rng.u8(..4), ty.lanes) {
            (0, 2 | 4) => format!("shuffle({}, {})", self.expression(other, depth), self.expression(mask, depth)),
            (1, 2..) => {
                let [first, rest] = [1, if ty.lanes == 8 { 4 } else { ty.lanes - 1 }].map(|lanes| ty.with_lanes(lanes));
                let first = if ty.lanes == 8 { rest } else { first };
                format!("({ty})({}, {})", self.expression(first, depth), self.expression(rest, depth))
            }
            (2, _) => {
                let [a, b] = [(); 2].map(|()| self.expression(ty, depth));
                format!("select({a}, {b}, {})", self.expression(mask, depth))
            }
            _ => {
                let value = self.expression(other, depth);
                self.swizzled(&value, other, ty.lanes)
            }
        }
    }

    /// The bits of a float, with those of any NaN as zero.
    pub fn float_bits(value: &str, ty: Type) -> String {
        let bits = ty.with_class(Class::Unsigned);
        format!("as_{bits}({value} == {value} ? {value} : ({ty})(0))")
    }

    fn reinterpreted(&mut self, ty: Type, depth: u32) -> String {
        let from = self.scalar_type();
        let lanes = ty.bits * ty.lanes / from.bits;
        let from = if ty.lanes != 3 && (1..=8).contains(&lanes) { from.with_lanes(lanes) } else { ty };
        let mut value = self.expression(from, if from.is_float() { depth.min(1) } else { depth });
        if from.lanes == 1 {
            // llvm-spirv crashes on a constant that becomes a vector.
            value = format!("({from})({value} {} ({from})u1)", if from.is_float() { "+" } else { "^" });
        }
        format!("as_{ty}({})", if from.is_float() { Self::float_bits(&value, from) } else { value })
    }

    fn load(&mut self, ty: Type, depth: u32) -> String {
        let (from, value) = match self.rng.u8(..8) {
            0..2 => {
                let from = self.integer_type().with_lanes(ty.lanes);
                let pointer = format!("(global const {} *)in", from.scalar());
                let index = self.index(INPUT_WORDS * 32 / from.bits / ty.lanes, depth);
                (
                    from,
                    if ty.lanes > 1 {
                        format!("vload{}({index}, {pointer})", ty.lanes)
                    } else {
                        format!("({pointer})[{index}]")
                    },
                )
            }
            2 => (Type { bits: 16, ..UINT }, format!("table[{}]", self.index(TABLE_LENGTH, depth))),
            _ => self.element(depth),
        };
        let value = self.swizzled(&value, from, ty.lanes);
        self.converted(&value, from.with_lanes(ty.lanes), ty)
    }

    /// An element of an array or of the work-item's own part of a buffer, and its type.
    pub fn element(&mut self, depth: u32) -> (Type, String) {
        match self.scope.arrays.get(self.rng.usize(..=self.scope.arrays.len())).cloned() {
            Some(array) => (array.ty, array.pattern.replace('#', &self.index(array.length, depth))),
            None if self.rng.bool() => (UINT, format!("own[{}]", self.index(OWN_WORDS, depth))),
            None => (Type { bits: 8, ..UINT }, format!("((global uchar *)own)[{}]", self.index(4 * OWN_WORDS, depth))),
        }
    }

    fn integer_operation(&mut self, ty: Type, depth: u32) -> String {
        let a = self.expression(ty, depth);
        let b = if self.rng.u8(..4) == 0 { self.literal(ty) } else { self.expression(ty, depth) };
        let unsigned =
            Type { class: Class::Unsigned, bits: if ty.lanes == 1 { ty.bits.max(32) } else { ty.bits }, ..ty };
        let wrapping = |sign: &str| match ty.lanes {
            1 => format!("({unsigned}){a} {sign} ({unsigned}){b}"),
            _ => format!("as_{ty}(as_{unsigned}({a}) {sign} as_{unsigned}({b}))"),
        };
        match self.rng.u8(..16) {
            0..6 => wrapping(self.pick(&["+", "+", "-", "*", "<<"])),
            6..9 => format!("{a} {} {b}", self.pick(&["&", "|", "^", "^"])),
            9 | 10 => format!("{a} >> {b}"),
            11 => format!("~{a}"),
            12 => {
                let (set, cleared) = self.pick(&[(1, 2), (2, 1), (4, 1)]);
                format!("{a} {} ({b} & ({ty})(~{cleared}) | ({ty})({set}))", self.pick(&["/", "%"]))
            }
            // The compiler is told that these do not overflow.
            13 if ty.bits >= 32 => {
                let (shift, sign) = (ty.bits / 2 + self.rng.u32(1..8), self.pick(&["+", "-", "*"]));
                format!("({a} >> {shift}) {sign} ({b} >> {shift})")
            }
            14 if ty.lanes > 1 => format!("as_{ty}{}", self.comparison(ty, depth)),
            14 => self.condition(depth),
            _ => format!("{a} & ({ty})({:#x}UL)", u64::MAX >> self.rng.u32(64 - ty.bits..64)),
        }
    }

    fn integer_function(&mut self, ty: Type, depth: u32) -> String {
        let [a, b] = [(); 2].map(|()| self.expression(ty, depth));
        match self.rng.u8(..12) {
            0 => format!("{}({a})", self.pick(&["clz", "popcount"])),
            1 => format!("as_{ty}(abs(({ty})({a} | ({ty})(1))))"),
            2 => format!("{}({a}, {b}, {})", self.pick(&["bitselect", "mad_sat"]), self.expression(ty, depth)),
            3 => format!("clamp({a}, ({ty})({}), ({ty})({}))", self.rng.u8(..20), self.rng.u8(20..128)),
            4 if ty.bits == 32 => format!("mul24({a} >> 17, {b} >> 17)"),
            5 if ty.bits > 8 => {
                let half = Type { bits: ty.bits / 2, ..ty };
                format!(
                    "upsample({}, {})",
                    self.expression(half, depth),
                    self.expression(half.with_class(Class::Unsigned), depth)
                )
            }
            _ => format!(
                "{}({a}, {b})",
                self.pick(&["min", "max", "add_sat", "sub_sat", "hadd", "rhadd", "mul_hi", "rotate"])
            ),
        }
    }

    fn float_operation(&mut self, ty: Type, depth: u32) -> String {
        let [a, b] = [(); 2].map(|()| self.expression(ty, depth));
        let bits = ty.with_class(Class::Unsigned);
        match self.rng.u8(..14) {
            0 => format!("-{a}"),
            1 | 2 => format!("{}({a})", self.pick(&["fabs", "fabs", "floor", "ceil", "trunc", "rint", "sqrt"])),
            3 => format!("{}({a}, {b}) + ({ty})(0)", self.pick(&["fmin", "fmax"])),
            4 => format!("fma({a}, {b}, {})", self.expression(ty, depth)),
            5 => format!("copysign({a}, convert_{ty}({}))", self.expression(ty.with_class(Class::Signed), depth)),
            // Any number below two, denormals included.
            6 => format!("as_{ty}({} & ~(({bits})(1) << {}))", self.expression(bits, depth), ty.bits - 2),
            _ => format!("{a} {} {b}", self.pick(&["+", "+", "-", "*", "*", "/"])),
        }
    }
}
