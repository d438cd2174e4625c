//! Changes to SPIR-V that keep its instructions whole, and often keep it valid.

use fastrand::Rng;
use madder_spirv::binary::{self, HEADER_WORDS, Header};
use madder_spirv::grammar::{Kind, Shape, op};

/// The header's word for the generator, which no reader cares about, so it chooses the options.
pub const CHOICE_WORD: usize = 2;
const BOUND_WORD: usize = 3;
#[rustfmt::skip]
const EDGES: [u32; 18] = [
    0, 1, 2, 3, 4, 8, 16, 31, 32, 64, 255, 1024, 0xffff, 1 << 20, 0x7f80_0000, i32::MAX as u32, 1 << 31, u32::MAX,
];

/// A module as separate instructions.
#[derive(Clone)]
pub struct Module {
    header: Vec<u32>,
    insts: Vec<Vec<u32>>,
}

fn opcode(inst: &[u32]) -> u32 {
    inst[0] & 0xffff
}

fn result_word(inst: &[u32]) -> usize {
    Shape::of(opcode(inst)).result_word.into()
}

fn result(inst: &[u32]) -> Option<u32> {
    inst.get(result_word(inst)).copied().filter(|_| result_word(inst) > 0)
}

/// Results of one class can stand in for each other: values of a type, labels, types and so on.
fn class(inst: &[u32]) -> (usize, u32) {
    match (result_word(inst), opcode(inst)) {
        (2, op::Function) => (0, inst[1]),
        (2, _) => (2, inst[1]),
        (_, op::TypeVoid..=op::TypePointer) => (1, op::TypeVoid),
        (_, other) => (1, other),
    }
}

impl Module {
    pub fn read(bytes: &[u8]) -> Option<Module> {
        let mut words = Vec::new();
        binary::read_words(bytes, &mut words).and_then(|()| Header::read(&words)).ok()?;
        let insts = binary::instructions(&words).map(|item| Some(item.ok()?.1.words().to_vec()));
        let insts = insts.collect::<Option<Vec<_>>>().filter(|insts| !insts.is_empty())?;
        Some(Module { header: words[..HEADER_WORDS].to_vec(), insts })
    }

    pub fn words(&self) -> Vec<u32> {
        [self.header.clone(), self.insts.concat()].concat()
    }

    /// Whether a scope or memory semantics is computed, as only a kernel's may be.
    pub fn computes_scopes(&self) -> bool {
        let is_constant = |id: u32| self.insts.iter().any(|inst| opcode(inst) == op::Constant && inst[2] == id);
        self.insts.iter().any(|inst| {
            let operands = Kind::Opcode.entry(opcode(inst)).map_or(&[][..], |entry| entry.operands());
            let mut operands = operands.iter().zip(&inst[1..]);
            operands.any(|(operand, &id)| {
                matches!(operand.kind, Kind::IdScope | Kind::IdMemorySemantics) && !is_constant(id)
            })
        })
    }

    /// Writes it over libFuzzer's buffer, if it fits, and gives its size.
    pub fn write(&self, buffer: &mut [u8]) -> Option<usize> {
        let bytes = binary::to_bytes(&self.words());
        buffer.get_mut(..bytes.len())?.copy_from_slice(&bytes);
        Some(bytes.len())
    }

    /// Makes one change, or none.
    pub fn mutate(&mut self, rng: &mut Rng) -> Option<()> {
        // Most changes go to the functions, where most of the compiler's work lies.
        let code = self.insts.iter().position(|inst| opcode(inst) == op::Function).filter(|_| rng.bool());
        let at = rng.usize(code.unwrap_or(0)..self.insts.len());
        let (inst, near) = (&self.insts[at], (at + rng.usize(..16)).saturating_sub(8).min(self.insts.len() - 1));
        let word = rng.choice(1..inst.len())?;
        match rng.u8(..16) {
            0 => self.header[CHOICE_WORD] = rng.u32(..),
            1 if self.insts.len() > 1 => drop(self.insts.remove(at)),
            2 => self.insts.swap(at, near),
            3 | 4 => {
                let (mut copy, place) = (inst.clone(), result_word(inst));
                if place > 0 {
                    copy[place] = self.header[BOUND_WORD];
                    self.header[BOUND_WORD] += 1;
                }
                self.insts.insert(if rng.bool() { at + 1 } else { rng.usize(at..self.insts.len()) }, copy);
            }
            5..=7 => {
                let own = Kind::Opcode.entry(opcode(inst))?;
                let alike = Kind::Opcode.entries().iter().filter(|entry| entry.operands() == own.operands());
                let other = rng.choice(alike.collect::<Vec<_>>())?.value();
                self.insts[at][0] ^= own.value() ^ other;
            }
            8 => self.insts[at][word] = rng.choice(EDGES)?,
            9 => self.insts[at][word] = inst[word].wrapping_add_signed(rng.i32(-8..=8)),
            10 => {
                let constants = self.insts.iter_mut().filter(|inst| opcode(inst) == op::Constant);
                *rng.choice(constants.collect::<Vec<_>>())?.last_mut()? = rng.choice(EDGES)?;
            }
            _ => {
                let old = self.insts.iter().find(|other| result(other) == Some(inst[word]))?;
                let end = if opcode(old) == op::Label { self.insts.len() } else { at };
                let alike = self.insts[..end].iter().filter(|other| class(other) == class(old));
                self.insts[at][word] = rng.choice(alike.filter_map(|other| result(other)).collect::<Vec<_>>())?;
            }
        }
        Some(())
    }
}
