//! Operands: their form, and reading them from text.

use foldhash::HashMap;

use crate::error::{Place, Result, quoted};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Thread {
    Local,
    Global,
    Group,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    /// `r`, and a macro's `in` and `out`, numbered densely.
    Temporary(u32),
    /// `l`, numbered likewise.
    Literal(u32),
    Constants(u32),
    Array(u32),
    /// `g`.
    Global,
    /// `mem`, which only lends its mask to a store.
    Memory,
    Id {
        thread: Thread,
        is_flat: bool,
    },
    Number(u32),
}

/// One character after the point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selector {
    Component(u8),
    Zero,
    One,
    Keep,
}

bitflags::bitflags! {
    /// What is done to a source, in this order. Negation comes before the last.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Changes: u8 {
        const INVERT = 1;
        const BIAS = 2;
        const DOUBLE = 4;
        const SIGN = 8;
        const ABS = 16;
        const SATURATE = 32;
    }
}

#[derive(Clone, Debug)]
pub struct Operand {
    pub place: Place,
    pub register: Register,
    /// The two terms of what stands in brackets.
    pub index: Option<u32>,
    pub relative: Option<Box<Operand>>,
    /// What a source takes for each position, or what a destination's components get.
    pub selectors: [Selector; 4],
    pub changes: Changes,
    pub negated: [bool; 4],
}

/// Gives registers their dense numbers. Each macro has registers of its own.
#[derive(Default)]
pub struct Names {
    pub scope: Option<u32>,
    pub temporaries: HashMap<(Option<u32>, char, u32), u32>,
    pub literals: HashMap<(Option<u32>, u32), u32>,
}

impl Names {
    /// `kind` is the first letter of `r`, `in` or `out`.
    pub fn temporary(&mut self, kind: char, number: u32) -> u32 {
        let next = self.temporaries.len() as u32;
        *self.temporaries.entry((self.scope, kind, number)).or_insert(next)
    }

    fn literal(&mut self, number: u32) -> u32 {
        let next = self.literals.len() as u32;
        *self.literals.entry((self.scope, number)).or_insert(next)
    }
}

/// What is left of a line, in lower case.
pub struct Cursor<'a> {
    pub rest: &'a str,
    line: u32,
    length: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, line: u32) -> Self {
        Cursor { rest: text.trim_start(), line, length: text.len() }
    }

    pub fn place(&self) -> Place {
        Place { line: self.line, column: (self.length - self.rest.len()) as u32 + 1 }
    }

    /// Takes the character if it comes next.
    pub fn take(&mut self, character: char) -> bool {
        self.rest.strip_prefix(character).map(|rest| self.rest = rest).is_some()
    }

    /// The same, with any spaces around it.
    pub fn punctuation(&mut self, character: char) -> bool {
        self.rest.trim_start().strip_prefix(character).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    pub fn expect(&mut self, character: char) -> Result<()> {
        if self.punctuation(character) { Ok(()) } else { Err(self.place().error(format!("expected `{character}`"))) }
    }

    pub fn span(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()));
        taken
    }

    /// The bits of an integer, or of a float if it has a point.
    fn number(&mut self) -> Result<u32> {
        let (place, text) = (self.place(), self.span(|c| c.is_ascii_alphanumeric() || ".-+".contains(c)));
        let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
        let whole = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u32::from_str_radix(hex, 16));
        let float = || text.trim_end_matches('f').parse::<f32>().ok().filter(|_| text.contains('.'));
        let bits = whole.ok().map(|whole| whole.wrapping_mul(sign as u32)).or_else(|| float().map(f32::to_bits));
        bits.ok_or_else(|| place.error(format!("{} is not a 32-bit number", quoted(text))))
    }

    pub fn operand(&mut self, names: &mut Names, is_destination: bool) -> Result<Operand> {
        let mut operand = self.register(names)?;
        if self.take('[') {
            let mut constant = 0u32;
            loop {
                self.span(char::is_whitespace);
                let place = self.place();
                if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
                    let mut term = Cursor { rest: self.span(|c| !"+]".contains(c)), ..*self };
                    constant = constant.wrapping_add(term.number().map_err(|error| place.error(error.cause))?);
                } else {
                    let relative = self.register(names)?;
                    let relative = Operand { selectors: self.selectors(false)?, ..relative };
                    place.ensure(
                        operand.relative.replace(Box::new(relative)).is_none(),
                        "an index has at most one register",
                    )?;
                }
                if !self.punctuation('+') {
                    break;
                }
            }
            self.expect(']')?;
            operand.index = Some(constant);
        }
        operand.selectors = self.selectors(is_destination)?;
        while !is_destination && self.take('_') {
            self.change(&mut operand)?;
        }
        Ok(operand)
    }

    fn register(&mut self, names: &mut Names) -> Result<Operand> {
        let place = self.place();
        let register = if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            Register::Number(self.number()?)
        } else {
            let (word, digits) = (self.span(|c| c.is_ascii_alphabetic()), self.span(|c| c.is_ascii_digit()));
            let id = |thread| Register::Id { thread, is_flat: word.ends_with("flat") };
            match (word.strip_suffix("flat").unwrap_or(word), digits.parse::<u32>().ok()) {
                ("r", Some(number)) => Register::Temporary(names.temporary('r', number)),
                ("in", Some(number)) if names.scope.is_some() => Register::Temporary(names.temporary('i', number)),
                ("out", Some(number)) if names.scope.is_some() => Register::Temporary(names.temporary('o', number)),
                ("l", Some(number)) => Register::Literal(names.literal(number)),
                ("cb", Some(number)) => Register::Constants(number),
                ("x", Some(number)) => Register::Array(number),
                ("g", None) => Register::Global,
                ("mem", _) => Register::Memory,
                ("vtidingrp", _) => id(Thread::Local),
                ("vabstid", _) => id(Thread::Global),
                ("vthreadgrpid", _) => id(Thread::Group),
                ("vtid", _) => Register::Id { thread: Thread::Local, is_flat: true },
                ("vatid", _) => Register::Id { thread: Thread::Global, is_flat: true },
                ("vtgroupid", _) => Register::Id { thread: Thread::Group, is_flat: true },
                ("", _) => return Err(place.error("expected an operand")),
                _ => {
                    return Err(place.error(format!(
                        "{} is not a register of a compute kernel",
                        quoted(&format!("{word}{digits}"))
                    )));
                }
            }
        };
        let selectors = [0, 1, 2, 3].map(Selector::Component);
        Ok(Operand {
            place,
            register,
            index: None,
            relative: None,
            selectors,
            changes: Changes::empty(),
            negated: [false; 4],
        })
    }

    /// A short swizzle repeats its last character. In a mask a letter names its component, and the rest go by position.
    fn selectors(&mut self, is_destination: bool) -> Result<[Selector; 4]> {
        if !self.take('.') {
            return Ok([0, 1, 2, 3].map(Selector::Component));
        }
        let (place, text) = (self.place(), self.span(|c| c.is_ascii_alphanumeric() || is_destination && c == '_'));
        let bad =
            || place.error(format!("{} is not a {}", quoted(text), if is_destination { "mask" } else { "swizzle" }));
        let (mut selectors, mut next) = ([Selector::Keep; 4], 0);
        for character in text.chars() {
            let selector = match (character, "xyzw".find(character).or("rgba".find(character))) {
                ('0', _) => Selector::Zero,
                ('1', _) => Selector::One,
                ('_', _) => Selector::Keep,
                (_, component) => Selector::Component(component.ok_or_else(bad)? as u8),
            };
            let position = match selector {
                Selector::Component(component) if is_destination => usize::from(component),
                _ => next,
            };
            if !(next..4).contains(&position) {
                return Err(bad());
            }
            selectors[position..if is_destination { position + 1 } else { 4 }].fill(selector);
            next = position + 1;
        }
        if next == 0 { Err(bad()) } else { Ok(selectors) }
    }

    fn change(&mut self, operand: &mut Operand) -> Result<()> {
        let (place, word) = (self.place(), self.span(|c| c.is_ascii_alphanumeric()));
        operand.changes |= match word {
            "neg" => {
                let letters = if self.take('(') {
                    self.span(|c| "xyzw".contains(c))
                } else {
                    return Err(place.error("`_neg` needs its components, as in `_neg(xy)`"));
                };
                operand.negated = ['x', 'y', 'z', 'w'].map(|letter| letters.contains(letter));
                return self.place().ensure(self.take(')'), "expected `)`");
            }
            "invert" => Changes::INVERT,
            "bias" => Changes::BIAS,
            "x2" => Changes::DOUBLE,
            "bx2" => Changes::BIAS | Changes::DOUBLE,
            "sign" => Changes::SIGN,
            "abs" => Changes::ABS,
            "sat" => Changes::SATURATE,
            _ => return Err(place.unsupported(format!("the source modifier {}", quoted(word)))),
        };
        Ok(())
    }
}
