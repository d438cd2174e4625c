//! Writes what is live. Ids of the input keep their numbers, and new ones follow them, unless all are compacted.

use madder_spirv::binary::{HEADER_WORDS, Header, MAGIC};
use madder_spirv::grammar::{Shape, op};

use crate::Error;
use crate::module::{Function, Id, Module, debug};

struct Writer<'a> {
    m: &'a Module,
    words: Vec<u32>,
    numbers: Vec<u32>,
    next: u32,
    compacts: bool,
    /// What has been written and has names or decorations.
    noted: Vec<Id>,
    line: Id,
    scope: Id,
    has_overflowed: bool,
}

pub fn write(m: &Module, functions: &[Function], header: Header, compacts: bool) -> Result<Vec<u32>, Error> {
    let next = if compacts { 1 } else { m.insts.iter().map(|inst| inst.number).max().unwrap_or(0) + 1 };
    let mut words = Vec::with_capacity(m.words.len());
    words.extend([MAGIC, 1 << 16 | u32::from(header.minor_version) << 8, header.generator, 0, 0]);
    let numbers = vec![0; m.insts.len()];
    let mut writer =
        Writer { m, words, numbers, next, compacts, noted: Vec::new(), line: 0, scope: 0, has_overflowed: false };
    m.preamble.iter().for_each(|&id| writer.inst(id));
    let notes_at = writer.words.len();
    m.globals.iter().for_each(|&id| writer.placed(id, false));
    functions.iter().for_each(|function| writer.function(function));
    m.trailer.iter().for_each(|&id| writer.inst(id));

    let (end, noted) = (writer.words.len(), std::mem::take(&mut writer.noted));
    noted.iter().for_each(|&id| writer.notes(id, m[id].names));
    m.processes.iter().for_each(|&id| writer.inst(id));
    noted.iter().for_each(|&id| writer.notes(id, m[id].decorations));
    if writer.has_overflowed {
        return Err(Error::Refused("an instruction would have more than 65535 words".into()));
    }
    writer.words[notes_at..].rotate_left(end - notes_at);
    writer.words[HEADER_WORDS - 2] = writer.next;
    Ok(writer.words)
}

impl Writer<'_> {
    fn fresh(&mut self) -> u32 {
        self.next += 1;
        self.next - 1
    }

    fn number(&mut self, id: Id) -> u32 {
        if self.numbers[id as usize] == 0 {
            let old = self.m[id].number;
            self.numbers[id as usize] = if self.compacts || old == 0 { self.fresh() } else { old };
        }
        self.numbers[id as usize]
    }

    fn encode(&mut self, id: Id, result: impl FnOnce(&mut Self) -> u32) {
        let (m, inst, start) = (self.m, &self.m[id], self.words.len());
        self.words.push(inst.op);
        let result_word = Shape::of(inst.op).result_word;
        if result_word == 2 {
            let ty = self.number(inst.ty);
            self.words.push(ty);
        }
        if result_word != 0 {
            let number = result(self);
            self.words.push(number);
        }
        for at in inst.range() {
            let word = if m.is_id[at] { self.number(m.resolve(m.words[at])) } else { m.words[at] };
            self.words.push(word);
        }
        let count = self.words.len() - start;
        self.has_overflowed |= count > 0xffff;
        self.words[start] |= (count as u32) << 16;
    }

    fn inst(&mut self, id: Id) {
        self.encode(id, |writer| writer.number(id));
        if self.m[id].names | self.m[id].decorations != 0 && Shape::of(self.m[id].op).result_word != 0 {
            self.noted.push(id);
        }
    }

    fn notes(&mut self, target: Id, list: u32) {
        for &note in &self.m.notes[list as usize] {
            // The list may be shared, so its own target is given the number of this one for a moment.
            let (own, number) = (self.m.arg(note, 0) as usize, self.number(target));
            let saved = std::mem::replace(&mut self.numbers[own], number);
            self.encode(note, Self::fresh);
            self.numbers[own] = saved;
        }
    }

    /// Ends the effect of a `DebugLine` or a `DebugScope`.
    fn cancel(&mut self, marker: Id, instruction: u32) {
        let (ty, set) = (self.number(self.m[marker].ty), self.number(self.m.arg(marker, 0)));
        let words = [5 << 16 | op::ExtInst, ty, self.fresh(), set, instruction];
        self.words.extend(words);
    }

    /// Writes an instruction after its source position. Before a block's body, only `OpLine` is allowed.
    fn placed(&mut self, id: Id, is_in_body: bool) {
        let m = self.m;
        if is_in_body && m[id].scope != self.scope {
            match m[id].scope {
                0 => self.cancel(self.scope, debug::NO_SCOPE),
                scope => self.encode(scope, Self::fresh),
            }
            self.scope = m[id].scope;
        }
        let line = if is_in_body || m[m[id].line].op == op::Line { m[id].line } else { 0 };
        if line != self.line && m.args(line) != m.args(self.line) {
            match line {
                0 if m[self.line].op == op::Line => self.words.push(1 << 16 | op::NoLine),
                0 => self.cancel(self.line, debug::NO_LINE),
                _ => self.encode(line, Self::fresh),
            }
            self.line = line;
        }
        self.inst(id);
    }

    fn function(&mut self, function: &Function) {
        self.placed(function.id, false);
        function.parameters.iter().for_each(|&id| self.inst(id));
        for (index, block) in function.blocks.iter().enumerate() {
            self.inst(block.label);
            let variables = if index == 0 { &function.variables[..] } else { &[] };
            variables.iter().chain(&block.phis).for_each(|&id| self.placed(id, false));
            block.body.iter().for_each(|&id| self.placed(id, true));
            if block.merge == 0 {
                self.placed(block.end, true);
            } else {
                self.placed(block.merge, true);
                self.inst(block.end);
            }
            (self.line, self.scope) = (0, 0);
        }
        self.words.push(1 << 16 | op::FunctionEnd);
    }
}
