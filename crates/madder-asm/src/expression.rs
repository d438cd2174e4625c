//! Symbols, and expressions with the operators and the precedence of LLVM's assembler.

use std::collections::HashMap;

use madder_object::{Directives, PatchKind, Section, Spot};
use madder_target::{Feature, Target};

use crate::Fallible;

/// How deeply brackets and symbols may nest.
const MAX_DEPTH: u32 = 64;
/// The symbols that count the registers which instructions have used.
pub(crate) const NEXT_FREE: [&str; 2] = [".amdgcn.next_free_sgpr", ".amdgcn.next_free_vgpr"];

/// The operators, each before any that it starts with, and how tightly they bind.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1), ("&&", 2), ("<<", 6), (">>", 6), ("==", 3), ("!=", 3), ("<=", 3), (">=", 3), ("<", 3), (">", 3),
    ("+", 4), ("-", 4), ("|", 5), ("^", 5), ("&", 5), ("*", 6), ("/", 6), ("%", 6),
];

/// A number, or a place in a section.
#[derive(Clone, Copy, Default)]
pub(crate) struct Value {
    pub section: Option<Section>,
    pub offset: i64,
    /// Set by `@rel32@lo` and the like: the value is half of the place's distance from where it is used.
    pub half: Option<PatchKind>,
    /// Set by `@gotpcrel32`: the place is that of a pointer to this.
    pub pointee: Option<Spot>,
}

impl Value {
    fn of(offset: i64) -> Self {
        Self { offset, ..Self::default() }
    }

    fn at(spot: Option<Spot>) -> Self {
        spot.map_or(Self::of(0), |spot| Self { section: Some(spot.section), ..Self::of(spot.offset as i64) })
    }

    pub(crate) fn number(self) -> Fallible<i64> {
        if self.section.is_none() { Ok(self.offset) } else { Err("expected a number, not an address".into()) }
    }

    pub(crate) fn spot(self) -> Fallible<Spot> {
        Ok(Spot::new(self.section.ok_or("expected a label, not a number")?, self.offset as u64))
    }

    fn apply(self, operator: &str, other: Self) -> Fallible<Self> {
        let (a, b) = match operator {
            "+" if self.section.is_none() => {
                return Ok(Self { offset: self.offset.wrapping_add(other.offset), ..other });
            }
            "+" => return Ok(Self { offset: self.offset.wrapping_add(other.number()?), ..self }),
            "-" if self.section == other.section => return Ok(Self::of(self.offset.wrapping_sub(other.offset))),
            "-" => return Ok(Self { offset: self.offset.wrapping_sub(other.number()?), ..self }),
            _ => (self.number()?, other.number()?),
        };
        let truth = |holds: bool| -i64::from(holds);
        Ok(Self::of(match operator {
            "||" => (a != 0 || b != 0).into(),
            "&&" => (a != 0 && b != 0).into(),
            "<<" => a.wrapping_shl(b as u32),
            ">>" => (a as u64).wrapping_shr(b as u32) as i64,
            "==" => truth(a == b),
            "!=" => truth(a != b),
            "<=" => truth(a <= b),
            ">=" => truth(a >= b),
            "<" => truth(a < b),
            ">" => truth(a > b),
            "|" => a | b,
            "^" => a ^ b,
            "&" => a & b,
            "*" => a.wrapping_mul(b),
            "/" => a.checked_div(b).ok_or("division by zero")?,
            _ => a.checked_rem(b).ok_or("division by zero")?,
        }))
    }
}

/// The name or the quoted name at the start of `text`, and the rest.
pub(crate) fn split_name(text: &str) -> Option<(&str, &str)> {
    if let Some(quoted) = text.strip_prefix('"') {
        return quoted.split_once('"');
    }
    let length = text.find(|c: char| !c.is_ascii_alphanumeric() && !"_.$".contains(c)).unwrap_or(text.len());
    (length > 0).then(|| text.split_at(length))
}

/// Splits at the commas that are in neither brackets nor quotes.
pub(crate) fn arguments(text: &str) -> Vec<&str> {
    let (mut depth, mut in_string, mut is_escaped) = (0, false, false);
    let is_separator = move |c: char| {
        in_string ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        depth += i32::from(!in_string) * (i32::from("([".contains(c)) - i32::from(")]".contains(c)));
        c == ',' && depth == 0 && !in_string
    };
    text.split_terminator(is_separator).map(str::trim).collect()
}

fn integer(word: &str) -> Option<i64> {
    let radixes = [("0x", 16), ("0X", 16), ("0b", 2), ("0", 8)];
    let prefixed = radixes
        .into_iter()
        .find_map(|(prefix, radix)| Some((word.strip_prefix(prefix).filter(|_| word != "0")?, radix)));
    let (digits, radix) = prefixed.unwrap_or((word, 10));
    u64::from_str_radix(digits, radix).ok().map(|value| value as i64)
}

#[derive(Clone)]
enum Symbol {
    Label(Value),
    Known(Value),
    /// An expression that names something which was not yet defined.
    Later(String),
}

pub(crate) struct Symbols {
    all: HashMap<String, Symbol>,
    target: Target,
}

impl Symbols {
    pub(crate) fn new(target: Target) -> Self {
        let given =
            NEXT_FREE.map(|name| (name, 0)).into_iter().chain([(".amdgcn.gfx_generation_number", target.generation())]);
        Self { all: given.map(|(name, value)| (name.into(), Symbol::Known(Value::of(value.into())))).collect(), target }
    }

    /// Returns what the name stood for before.
    fn define(&mut self, name: &str, symbol: Symbol) -> Fallible<Option<Symbol>> {
        if name.contains('\0') {
            Err("the name holds a zero byte".into())
        } else {
            Ok(self.all.insert(name.into(), symbol))
        }
    }

    pub(crate) fn define_label(&mut self, name: &str, spot: Option<Spot>) -> Fallible {
        match self.define(name, Symbol::Label(Value::at(spot)))? {
            _ if name.starts_with(|c: char| c.is_ascii_digit()) => {
                Err("numbered labels are not supported; give it a name".into())
            }
            Some(_) => Err(format!("`{name}` is defined twice")),
            None => Ok(()),
        }
    }

    pub(crate) fn assign(&mut self, name: &str, text: &str, here: Option<Spot>) -> Fallible {
        let symbol = self.evaluate(text, here).map_or_else(|_| Symbol::Later(text.into()), Symbol::Known);
        match self.define(name, symbol)? {
            Some(Symbol::Label(_)) => Err(format!("`{name}` is defined twice")),
            _ => Ok(()),
        }
    }

    pub(crate) fn raise(&mut self, name: &str, least: i64) {
        if let Some(Symbol::Known(value)) = self.all.get_mut(name) {
            value.offset = value.offset.max(least);
        }
    }

    /// The labels, in no order.
    pub(crate) fn labels(&self) -> impl Iterator<Item = (&str, Spot)> {
        self.all.iter().filter_map(|(name, symbol)| {
            if let Symbol::Label(value) = symbol { Some((&**name, value.spot().ok()?)) } else { None }
        })
    }

    /// The value of all of `text`. `here` is what `.` stands for.
    pub(crate) fn evaluate(&mut self, text: &str, here: Option<Spot>) -> Fallible<Value> {
        Parser { symbols: self, rest: text, here, depth: 0 }.whole()
    }

    /// The value of the expression at the start of `text`, and the rest.
    pub(crate) fn evaluate_start<'a>(&mut self, text: &'a str) -> Fallible<(Value, &'a str)> {
        let mut parser = Parser { symbols: self, rest: text, here: None, depth: 0 };
        Ok((parser.binary(0)?, parser.rest))
    }
}

struct Parser<'a, 's> {
    symbols: &'s mut Symbols,
    rest: &'a str,
    here: Option<Spot>,
    depth: u32,
}

impl Parser<'_, '_> {
    fn takes(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn unexpected(&self) -> String {
        match self.rest.trim() {
            "" => "the expression ends too early".into(),
            rest => format!("unexpected `{rest:.60}`"),
        }
    }

    fn whole(&mut self) -> Fallible<Value> {
        let value = self.binary(0)?;
        if self.rest.trim().is_empty() { Ok(value) } else { Err(self.unexpected()) }
    }

    /// An expression whose operators bind more tightly than `looser`.
    fn binary(&mut self, looser: u8) -> Fallible<Value> {
        let mut value = self.operand()?;
        while let Some((operator, strength)) =
            OPERATORS.into_iter().find(|row| self.rest.trim_start().starts_with(row.0))
            && strength > looser
        {
            self.takes(operator);
            // An operator within another's operand takes stack as a bracket does.
            self.depth += u32::from(looser > 0);
            value = value.apply(operator, self.binary(strength)?)?;
            self.depth -= u32::from(looser > 0);
        }
        Ok(value)
    }

    fn operand(&mut self) -> Fallible<Value> {
        if self.depth >= MAX_DEPTH {
            return Err(format!("the expression nests more than {MAX_DEPTH} deep, or depends on itself"));
        }
        self.depth += 1;
        let value = match ["-", "~", "!", "+", "("].into_iter().find(|token| self.takes(token)) {
            Some("-") => Value::of(self.operand()?.number()?.wrapping_neg()),
            Some("~") => Value::of(!self.operand()?.number()?),
            Some("!") => Value::of((self.operand()?.number()? == 0).into()),
            Some("+") => self.operand()?,
            Some(_) => {
                let inner = self.binary(0)?;
                self.takes(")").then_some(inner).ok_or_else(|| self.unexpected())?
            }
            None => self.word()?,
        };
        self.depth -= 1;
        Ok(value)
    }

    fn word(&mut self) -> Fallible<Value> {
        let (name, rest) = split_name(self.rest.trim_start()).ok_or_else(|| self.unexpected())?;
        self.rest = rest;
        let mut value = match self.symbols.all.get(name).cloned() {
            _ if rest.starts_with('(') => return self.function(name).map(Value::of),
            Some(Symbol::Label(value) | Symbol::Known(value)) => value,
            Some(Symbol::Later(text)) => {
                let value = Parser { symbols: self.symbols, rest: &text, ..*self }.whole()?;
                self.symbols.all.insert(name.into(), Symbol::Known(value));
                value
            }
            None if name == "." => Value::at(self.here),
            None => Value::of(integer(name).ok_or_else(|| format!("`{name}` is not defined"))?),
        };
        if self.takes("@gotpcrel32") {
            value = Value { pointee: Some(value.spot()?), offset: 0, ..value };
        } else if !self.takes("@rel32") {
            return Ok(value);
        }
        let half = [("@lo", PatchKind::Low), ("@hi", PatchKind::High)].into_iter().find(|row| self.takes(row.0));
        Ok(Value { half: Some(half.map_or(PatchKind::Low, |row| row.1)), ..value })
    }

    /// The functions with which LLVM's compiler counts the resources of a kernel and its callees.
    fn function(&mut self, name: &str) -> Fallible<i64> {
        let (mut values, target) = (Vec::new(), self.symbols.target);
        while self.takes(if values.is_empty() { "(" } else { "," }) {
            values.push(self.binary(0)?.number()?);
        }
        let round_up =
            |value: i64, unit: i64| (value as u64).checked_next_multiple_of(unit as u64).map(|value| value as i64);
        let value = match (name, &values[..]) {
            _ if !self.takes(")") => return Err(self.unexpected()),
            ("max", _) => values.iter().copied().max(),
            ("or", _) => values.iter().copied().reduce(|a, b| a | b),
            ("alignto", &[value, unit]) => round_up(value, unit),
            ("totalnumvgprs", &[agprs, vgprs]) if agprs > 0 && target.has(Feature::UnifiedAgprs) => {
                round_up(vgprs, 4).map(|vgprs| vgprs.wrapping_add(agprs))
            }
            ("totalnumvgprs", &[agprs, vgprs]) => Some(vgprs.max(agprs)),
            ("extrasgprs", &[vcc, scratch, xnack]) => {
                Some(Directives::extra_sgprs(target, vcc != 0, scratch != 0, xnack != 0) as i64)
            }
            _ => None,
        };
        value.ok_or_else(|| format!("there is no function `{name}` of these arguments"))
    }
}
