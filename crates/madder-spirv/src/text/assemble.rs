//! Text to words.

use hashbrown::{HashMap, HashSet};

use super::{Context, Number};
use crate::binary::{Inst, MAGIC, MAX_ID_BOUND};
use crate::error::{Place, Result, ensure, invalid, unsupported};
use crate::grammar::{Category, Kind, Pattern};

/// Whether the text starts, after comments, as SPIR-V assembly does.
pub fn is_assembly(text: &str) -> bool {
    let mut tokens = Tokens::new(text);
    match tokens.next() {
        Some(id) if id.starts_with('%') => tokens.next() == Some("="),
        Some(word) => word.strip_prefix("Op").is_some_and(|name| Kind::Opcode.named(name).is_some()),
        None => false,
    }
}

/// Assembles a module. Ids written as numbers keep them; the version is that of a `; Version:` comment, or 1.6.
pub fn assemble(text: &str) -> Result<Vec<u32>> {
    assemble_for(text, 6)
}

/// As [`assemble`], with another version for text that names none.
pub fn assemble_for(text: &str, minor_version: u8) -> Result<Vec<u32>> {
    let comments = text.lines().map_while(|line| line.trim_start_matches('\u{feff}').strip_prefix(';'));
    let minor = comments.filter_map(|line| line.trim().strip_prefix("Version: 1.")?.parse::<u8>().ok()).next();
    let mut assembler = Assembler {
        tokens: Tokens::new(text),
        current: text,
        words: vec![MAGIC, 1 << 16 | u32::from(minor.unwrap_or(minor_version)) << 8, 0, 0, 0],
        names: HashMap::new(),
        numbered: Tokens::new(text).filter_map(|token| numeric_id(token.strip_prefix('%')?)).collect(),
        last_id: 0,
        context: Context::default(),
        pattern: Pattern::default(),
    };
    while assembler.tokens.clone().next().is_some() {
        assembler.instruction().map_err(|error| error.at(|| position(text, assembler.current)))?;
    }
    assembler.words[3] = assembler.numbered.iter().fold(assembler.last_id, |a, &b| a.max(b)) + 1;
    Ok(assembler.words)
}

fn numeric_id(name: &str) -> Option<u32> {
    name.parse().ok().filter(|&id| id < MAX_ID_BOUND && name.starts_with(|c| matches!(c, '1'..='9')))
}

/// Where `token`, a slice of `text`, starts.
fn position(text: &str, token: &str) -> Place {
    let before = text[..token.as_ptr() as usize - text.as_ptr() as usize].trim_start_matches('\u{feff}');
    let line = before.rsplit('\n').next().unwrap_or_default();
    Place::Text { line: before.matches('\n').count() + 1, column: line.chars().count() + 1 }
}

/// Words and quoted strings, without comments.
#[derive(Clone)]
struct Tokens<'a>(&'a str);

impl<'a> Tokens<'a> {
    fn new(text: &'a str) -> Self {
        Tokens(text.trim_start_matches('\u{feff}'))
    }

    /// Whether the text ends here, or the next instruction starts.
    fn at_boundary(&self) -> bool {
        let mut ahead = self.clone();
        ahead.next().is_none_or(|token| match token.as_bytes() {
            [b'O', b'p', next, ..] => next.is_ascii_uppercase(),
            [b'%', ..] => ahead.next() == Some("="),
            _ => false,
        })
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        self.0 = self.0.trim_ascii_start();
        while self.0.starts_with(';') {
            self.0 = self.0[self.0.find('\n').unwrap_or(self.0.len())..].trim_ascii_start();
        }
        let (mut quoted, mut escaped) = (false, false);
        let ends = |byte: u8| {
            let literal = std::mem::take(&mut escaped);
            escaped = byte == b'\\' && !literal;
            quoted ^= byte == b'"' && !literal;
            !quoted && !literal && (byte == b';' || byte.is_ascii_whitespace())
        };
        let (token, rest) = self.0.split_at(self.0.bytes().position(ends).unwrap_or(self.0.len()));
        self.0 = rest;
        (!token.is_empty()).then_some(token)
    }
}

struct Assembler<'a> {
    tokens: Tokens<'a>,
    /// The last token taken, at which errors point.
    current: &'a str,
    words: Vec<u32>,
    names: HashMap<&'a str, u32>,
    numbered: HashSet<u32>,
    last_id: u32,
    context: Context,
    pattern: Pattern,
}

/// A token cut short enough to quote in a message, with what cannot be seen made visible.
fn excerpt(token: &str) -> String {
    let start = token[..token.floor_char_boundary(40)].lines().next().unwrap_or_default();
    start.split('"').map(|part| part.escape_debug().to_string()).collect::<Vec<_>>().join("\"")
}

impl<'a> Assembler<'a> {
    fn take(&mut self) -> Result<&'a str> {
        self.current = self.tokens.next().ok_or_else(|| invalid!("the text ends inside an instruction"))?;
        Ok(self.current)
    }

    fn instruction(&mut self) -> Result<()> {
        let (mut result, mut name) = (None, self.take()?);
        if name.starts_with('%') {
            result = Some(name);
            ensure!(self.take()? == "=", "expected `=` after the result id");
            name = self.take()?;
        }
        let entry = name.strip_prefix("Op").and_then(|name| Kind::Opcode.named(name));
        let entry = entry.ok_or_else(|| invalid!("`{}` is not an opcode", excerpt(name)))?;
        let start = self.words.len();
        self.words.push(entry.value());
        self.pattern.start(entry);
        loop {
            if self.pattern.required() == Some(Kind::IdResult) {
                self.pattern.next();
                self.id(result.take().ok_or_else(|| invalid!("{name} needs a result: write `%name = {name}`"))?)?;
            } else if self.tokens.at_boundary() {
                break;
            } else {
                let token = self.take()?;
                let kind = self
                    .pattern
                    .next()
                    .ok_or_else(|| invalid!("{name} takes no more operands, but `{}` follows", excerpt(token)))?;
                self.operand(kind, token, start)?;
            }
        }
        if let Some(kind) = self.pattern.required() {
            return Err(invalid!("{name} lacks an operand of kind {}", kind.name()));
        }
        ensure!(result.is_none(), "{name} has no result");
        let count = self.words.len() - start;
        ensure!(count <= 0xffff, "{name} has {count} words; at most 65535 fit");
        self.words[start] |= (count as u32) << 16;
        self.context.observe(Inst::at(&self.words, start)?);
        Ok(())
    }

    fn operand(&mut self, kind: Kind, token: &'a str, start: usize) -> Result<()> {
        let unknown = |what: &str| invalid!("`{}` is not a known {what}", excerpt(token));
        if let Some(raw) = token.strip_prefix('!') {
            return self.number(Number::U32, raw);
        }
        match (kind.category(), kind) {
            (Category::Id, _) => return self.id(token),
            (Category::BitEnum | Category::ValueEnum, _) => {
                let mut parts = token.split(|c| c == '|' && kind.category() == Category::BitEnum);
                let value = parts.try_fold(0, |mask, part| Some(mask | kind.named(part)?.value()));
                let value = value.ok_or_else(|| unknown(kind.name()))?;
                self.words.push(value);
                self.pattern.saw_enum(kind, value);
            }
            (_, Kind::LiteralString) => return self.string(token),
            (_, Kind::LiteralContextDependentNumber) => {
                let number = self.context.numbers.get(&self.words[start + 1]);
                return self.number(*number.ok_or_else(|| invalid!("the literal's type is not a number"))?, token);
            }
            (_, Kind::LiteralExtInstInteger) => {
                let entry = self.context.imports.get(&self.words[start + 3]).and_then(|set| set.named(token));
                let value = entry.map(|entry| entry.value()).or_else(|| token.parse().ok());
                self.words.push(value.ok_or_else(|| unknown("instruction of this set"))?);
                self.pattern.saw_extended(entry);
            }
            (_, Kind::LiteralSpecConstantOpInteger) => {
                let entry = Kind::Opcode.named(token).ok_or_else(|| unknown("opcode"))?;
                self.words.push(entry.value());
                self.pattern.saw_spec_op(entry);
            }
            (_, Kind::LiteralFloat) => return self.number(Number::F32, token),
            _ => return self.number(Number::U32, token),
        }
        Ok(())
    }

    fn id(&mut self, token: &'a str) -> Result<()> {
        let name = token.strip_prefix('%').filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| invalid!("expected an id, found `{}`", excerpt(token)))?;
        let id = numeric_id(name).unwrap_or_else(|| {
            *self.names.entry(name).or_insert_with(|| {
                self.last_id += 1;
                while self.numbered.contains(&self.last_id) {
                    self.last_id += 1;
                }
                self.last_id
            })
        });
        if id >= MAX_ID_BOUND {
            return Err(unsupported!("more than {MAX_ID_BOUND} ids"));
        }
        self.words.push(id);
        Ok(())
    }

    fn number(&mut self, number: Number, token: &str) -> Result<()> {
        let bits = number.parse(token).ok_or_else(|| invalid!("`{}` is not a number of this type", excerpt(token)))?;
        self.words.extend(&[bits as u32, (bits >> 32) as u32][..number.words()]);
        Ok(())
    }

    fn string(&mut self, token: &str) -> Result<()> {
        let body = token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let body = body.ok_or_else(|| invalid!("expected a quoted string, found `{}`", excerpt(token)))?;
        ensure!(!body.contains('\0'), "a string holds a zero byte");
        let (mut bytes, mut escaped) = (body.replace("\r\n", "\n").into_bytes(), false);
        bytes.retain(|&byte| {
            escaped = byte == b'\\' && !escaped;
            !escaped
        });
        bytes.resize(bytes.len() / 4 * 4 + 4, 0);
        self.words.extend(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
        Ok(())
    }
}
