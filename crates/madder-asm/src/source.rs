//! The lines of the text without comments, and the macros, repetitions and conditions that make more of them.

use std::collections::HashMap;

use crate::expression::{arguments, split_name};
use crate::{Error, Fallible};

/// How much text macros and repetitions may make, counting 16 bytes more for each line.
const MAX_EXPANDED_BYTES: usize = 1 << 26;

#[derive(Clone)]
pub(crate) struct Line {
    pub number: usize,
    pub text: String,
}

impl Line {
    pub(crate) fn error(&self, message: String) -> Error {
        Error { line: self.number, message }
    }

    fn first_word(&self) -> &str {
        self.text.split_whitespace().next().unwrap_or_default()
    }
}

/// Comments start with `;` or `//`, with `#` at the start of a line, or lie between `/*` and `*/`.
pub(crate) fn lines(text: &str) -> Vec<Line> {
    let mut in_comment = false;
    let strip = |(line, number): (&str, usize)| {
        let (mut text, mut rest, mut in_string) = (String::new(), line, false);
        while let Some(c) = rest.chars().next() {
            let mut taken = c.len_utf8();
            if rest.starts_with(if in_comment { "*/" } else { "/*" }) && !in_string {
                (in_comment, taken) = (!in_comment, 2);
            } else if !in_comment {
                if !in_string && (c == ';' || rest.starts_with("//") || c == '#' && text.trim().is_empty()) {
                    break;
                }
                in_string ^= c == '"';
                taken += rest[taken..].chars().next().filter(|_| in_string && c == '\\').map_or(0, char::len_utf8);
                text += &rest[..taken];
            }
            rest = &rest[taken..];
        }
        Line { number, text }
    };
    text.trim_start_matches('\u{feff}').lines().zip(1..).map(strip).collect()
}

struct Macro {
    /// The names and the default values.
    parameters: Vec<(String, String)>,
    body: Vec<Line>,
}

pub(crate) struct Source {
    /// The lines still to come, the next one last.
    pending: Vec<Line>,
    macros: HashMap<String, Macro>,
    expansions: usize,
    budget: usize,
}

impl Source {
    pub(crate) fn new(mut lines: Vec<Line>) -> Self {
        lines.reverse();
        Self { pending: lines, macros: HashMap::new(), expansions: 0, budget: MAX_EXPANDED_BYTES }
    }

    pub(crate) fn next_line(&mut self) -> Option<Line> {
        self.pending.pop()
    }

    /// Takes the lines up to `close`. A word that starts with `open` begins a block within.
    pub(crate) fn block(&mut self, open: &str, close: &str) -> Fallible<Vec<Line>> {
        let (mut lines, mut depth) = (Vec::new(), 0);
        while let Some(line) = self.next_line() {
            depth += i32::from(line.first_word().starts_with(open)) - i32::from(line.first_word() == close);
            if depth < 0 {
                return Ok(lines);
            }
            lines.push(line);
        }
        Err(format!("`{close}` is missing"))
    }

    fn spend(&mut self, bytes: usize) -> Fallible {
        self.budget = self
            .budget
            .checked_sub(bytes)
            .ok_or_else(|| format!("macros and repetitions make more than {} MiB of text", MAX_EXPANDED_BYTES >> 20))?;
        Ok(())
    }

    fn insert(&mut self, lines: &[Line], count: usize) -> Fallible {
        self.spend(lines.iter().map(|line| line.text.len() + 16).sum::<usize>().max(1).saturating_mul(count))?;
        (0..count).for_each(|_| self.pending.extend(lines.iter().rev().cloned()));
        Ok(())
    }

    /// Carries out a statement that makes or drops lines, and tells whether it was one.
    pub(crate) fn expand(
        &mut self,
        word: &str,
        rest: &str,
        mut number: impl FnMut(&str) -> Fallible<i64>,
    ) -> Fallible<bool> {
        match word {
            ".macro" => {
                let (name, parameters) = split_name(rest).ok_or("the macro needs a name")?;
                let parameters = parameters.split([',', ' ', '\t']).filter(|parameter| !parameter.is_empty());
                let parameters = parameters
                    .map(|parameter| parameter.split_once('=').unwrap_or((parameter.trim_end_matches(":req"), "")));
                let parameters = parameters.map(|(name, default)| (name.into(), default.into())).collect();
                let body = self.block(".macro", ".endm")?;
                self.macros.insert(name.into(), Macro { parameters, body });
            }
            ".rept" => {
                let (count, body) = (number(rest)?, self.block(".rept", ".endr")?);
                self.insert(&body, usize::try_from(count).map_err(|_| "the count is negative")?)?;
            }
            ".if" => {
                let (body, mut depth) = (self.block(".if", ".endif")?, 0);
                let (mut is_taken, mut chosen) = (number(rest)? != 0, Vec::new());
                for line in body {
                    let word = line.first_word();
                    depth += i32::from(word.starts_with(".if")) - i32::from(word == ".endif");
                    match word {
                        ".else" | ".elseif" if depth == 0 && is_taken => break,
                        ".else" if depth == 0 => is_taken = true,
                        ".elseif" if depth == 0 => is_taken = number(&line.text.trim()[word.len()..])? != 0,
                        _ if is_taken => chosen.push(line),
                        _ => {}
                    }
                }
                self.insert(&chosen, 1)?;
            }
            _ if self.macros.contains_key(word) => self.call(word, rest)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn call(&mut self, name: &str, rest: &str) -> Fallible {
        let (Macro { parameters, body }, given) = (&self.macros[name], arguments(rest));
        if given.len() > parameters.len() {
            return Err(format!("`{name}` takes {} arguments", parameters.len()));
        }
        let (mut lines, serial, mut size) = (Vec::new(), self.expansions.to_string(), 0);
        for line in body {
            let mut parts = line.text.split('\\');
            let mut text = parts.next().unwrap_or_default().to_owned();
            for part in parts {
                let length = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len());
                let (value, rest) = match parameters.iter().position(|parameter| parameter.0 == part[..length]) {
                    Some(index) => (given.get(index).copied().unwrap_or(&parameters[index].1), &part[length..]),
                    None if part.starts_with('@') => (&*serial, &part[1..]),
                    None => part.strip_prefix("()").map_or(("\\", part), |rest| ("", rest)),
                };
                size += value.len();
                if size > self.budget {
                    return self.spend(size);
                }
                text.extend([value, rest]);
            }
            lines.push(Line { text, ..*line });
        }
        self.expansions += 1;
        self.insert(&lines, 1)
    }
}
