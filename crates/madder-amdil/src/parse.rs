//! Reads the lines of a program into functions and macros, and checks that their control flow nests.

use foldhash::HashMap;

use crate::error::{Place, Result, quoted};
use crate::mnemonic::{self, Declaration, Flow, Kind, Modifiers, Section};
use crate::operand::{Cursor, Names, Operand, Register};

/// Each level costs the translator one more walk over what it holds.
const MAX_NESTING: usize = 64;
const MAX_MACRO_OPERANDS: u32 = 256;

pub struct Instruction {
    pub place: Place,
    pub kind: Kind,
    pub modifiers: Modifiers,
    pub results: Vec<Operand>,
    pub sources: Vec<Operand>,
}

impl Instruction {
    /// A source that must be a plain number.
    pub fn number(&self, position: usize) -> Result<u32> {
        match self.sources[position].register {
            Register::Number(number) => Ok(number),
            _ => Err(self.sources[position].place.error("expected a number")),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Name {
    Main,
    Function(u32),
    Macro(u32),
}

#[derive(Default)]
pub struct Body {
    pub instructions: Vec<Instruction>,
    /// A macro's `out` and `in` registers.
    pub outputs: Vec<u32>,
    pub inputs: Vec<u32>,
}

#[derive(Default)]
pub struct Program {
    pub bodies: HashMap<Name, Body>,
}

#[derive(Default)]
struct Parser {
    program: Program,
    names: Names,
    current: Option<Name>,
    /// What a macro's definition interrupted.
    outer: Option<Name>,
    /// The constructs that are open, each by its latest instruction.
    open: Vec<(Flow, Place)>,
}

pub fn parse(text: &str) -> Result<Program> {
    let (mut parser, mut lowered) = (Parser::default(), String::new());
    let mut is_debug_data = false;
    for (number, line) in (1..).zip(text.lines()) {
        lowered.replace_range(.., line);
        lowered.make_ascii_lowercase();
        let (code, comment) = lowered.split_once(';').unwrap_or((&lowered, ""));
        is_debug_data = comment.starts_with("debugstart") || is_debug_data && !comment.starts_with("debugend");
        let mut cursor = Cursor::new(code.trim_end_matches(|c: char| c.is_whitespace() || c == '\0'), number);
        if is_debug_data || cursor.rest.is_empty() {
            continue;
        }
        if matches!(cursor.rest, "il_cs" | "il_cs_2_0") {
            parser.begin(Name::Main, cursor.place())?;
        } else {
            let instruction = read_instruction(&mut cursor, &mut parser.names)?;
            parser.add(instruction)?;
        }
    }
    parser.close()?;
    Place::START.ensure(parser.program.bodies.contains_key(&Name::Main), "the program has no `il_cs_2_0` line")?;
    Ok(parser.program)
}

fn read_instruction(cursor: &mut Cursor, names: &mut Names) -> Result<Instruction> {
    let place = cursor.place();
    let (kind, modifiers) = mnemonic::read(cursor)?;
    let mut instruction = Instruction { place, kind, modifiers, results: Vec::new(), sources: Vec::new() };
    let Instruction { results, sources, .. } = &mut instruction;
    let mut list = |cursor: &mut Cursor, destinations: usize| -> Result<()> {
        cursor.span(char::is_whitespace);
        let mut has_more = !cursor.rest.is_empty() && !cursor.rest.starts_with(')');
        while has_more {
            let is_destination = results.len() < destinations;
            if is_destination { &mut *results } else { &mut *sources }.push(cursor.operand(names, is_destination)?);
            has_more = cursor.punctuation(',');
        }
        Ok(())
    };
    match kind {
        Kind::Ignored => cursor.rest = "",
        Kind::MacroCall => {
            for destinations in [usize::MAX, 0] {
                cursor.punctuation(',');
                cursor.expect('(')?;
                list(cursor, destinations)?;
                cursor.expect(')')?;
            }
        }
        _ => list(cursor, kind.arity().map_or(0, |(destinations, _)| destinations))?,
    }
    if !cursor.rest.is_empty() {
        cursor.span(char::is_whitespace);
        return Err(cursor.place().error(format!("unexpected {}", quoted(cursor.rest))));
    }
    let given = results.len() + sources.len();
    match (kind, kind.arity()) {
        (_, Some((destinations, sources))) if given != destinations + sources => {
            Err(place.error(format!("it takes {} operands, not {given}", destinations + sources)))
        }
        (Kind::Declare(Declaration::WorkgroupSize), _) if !(1..=3).contains(&given) => {
            Err(place.error("it takes one to three sizes"))
        }
        _ => Ok(instruction),
    }
}

impl Parser {
    fn begin(&mut self, name: Name, place: Place) -> Result<&mut Body> {
        self.close()?;
        place.ensure(!self.program.bodies.contains_key(&name), "this is defined twice")?;
        self.current = Some(name);
        self.names.scope = if let Name::Macro(id) = name { Some(id) } else { None };
        Ok(self.program.bodies.entry(name).or_default())
    }

    fn close(&mut self) -> Result<()> {
        (self.current, self.names.scope) = (self.outer.take(), None);
        self.open.last().map_or(Ok(()), |(_, place)| Err(place.error("this is never closed")))
    }

    fn add(&mut self, instruction: Instruction) -> Result<()> {
        let Instruction { place, modifiers, .. } = instruction;
        match instruction.kind {
            Kind::Section(Section::Function) => {
                return self.begin(Name::Function(instruction.number(0)?), place).map(drop);
            }
            Kind::Section(Section::Macro) => {
                place.ensure(
                    modifiers.counts.iter().all(|&count| count <= MAX_MACRO_OPERANDS),
                    "the macro has too many operands",
                )?;
                let (name, outer) =
                    (Name::Macro(modifiers.id.unwrap_or(0)), self.current.filter(|_| self.names.scope.is_none()));
                self.begin(name, place)?;
                let [outputs, inputs] = [('o', 0), ('i', 1)].map(|(kind, side)| {
                    (0..modifiers.counts[side]).map(|number| self.names.temporary(kind, number)).collect()
                });
                self.program.bodies.insert(name, Body { instructions: Vec::new(), outputs, inputs });
                self.outer = outer;
                return Ok(());
            }
            Kind::Section(Section::Close | Section::End) => return self.close(),
            Kind::Ignored => return Ok(()),
            Kind::Flow(flow, _) => self.nest(flow, place)?,
            _ => {}
        }
        let body = self.current.and_then(|name| self.program.bodies.get_mut(&name));
        body.ok_or_else(|| place.error("this is outside the program, which starts at `il_cs_2_0`, and its functions"))?
            .instructions
            .push(instruction);
        Ok(())
    }

    fn nest(&mut self, flow: Flow, place: Place) -> Result<()> {
        use Flow::*;
        let is_within = |wanted: &[Flow]| self.open.iter().any(|(flow, _)| wanted.contains(flow));
        let (follows, stays_open): (&[Flow], _) = match flow {
            Call | Return => return Ok(()),
            Continue => return place.ensure(is_within(&[Loop]), "this is not in a loop"),
            Break => return place.ensure(is_within(&[Loop, Switch]), "this is not in a loop or a switch"),
            If | Loop | Switch => {
                self.open.push((flow, place));
                return place.ensure(self.open.len() <= MAX_NESTING, "control flow nests more than 64 deep");
            }
            Else => (&[If], Some(Else)),
            EndIf => (&[If, Else], None),
            EndLoop => (&[Loop], None),
            Case | Default => (&[Switch], Some(Switch)),
            EndSwitch => (&[Switch], None),
        };
        let opening = self.open.pop().filter(|(open, _)| follows.contains(open));
        let (_, start) = opening.ok_or_else(|| place.error("this does not match what is open here"))?;
        self.open.extend(stays_open.map(|flow| (flow, start)));
        Ok(())
    }
}
