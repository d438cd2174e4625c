//! The decoded functions of a code object, with their control flow and calls.

use std::collections::{BTreeMap, BTreeSet};

use madder_isa::{DecodeError, Decoded, Inst, Opcode, Operand, Props, Reg};
use madder_object::{CodeObject, Symbol};
use madder_target::{Target, Wave};

/// An instruction at its address.
pub(crate) struct Line {
    pub address: u64,
    pub decoded: Decoded,
    /// Where a branch, or a jump or call through a computed address, is known to go.
    pub destination: Option<u64>,
}

impl Line {
    pub(crate) fn inst(&self) -> &Inst {
        &self.decoded.inst
    }

    /// The instruction as text, with a label for where it branches to.
    pub(crate) fn text(&self, target: Target, wave: Wave) -> String {
        with_label(self.decoded.display(target, wave).to_string(), self.decoded.branch_target(self.address))
    }

    pub(crate) fn falls_through(&self) -> bool {
        !self.inst().info().has(Props::NO_FALLTHROUGH)
    }
}

/// The text of a branch, with the label of an address in place of its offset.
pub(crate) fn with_label(text: String, destination: Option<u64>) -> String {
    match destination.zip(text.rsplit_once(' ')) {
        Some((label, (branch, _))) => format!("{branch} .L{label:x}"),
        None => text,
    }
}

/// Decodes one instruction after another. After an error it goes on at the next dword.
pub(crate) fn decode_all(
    mut code: &[u8],
    mut address: u64,
    target: Target,
) -> impl Iterator<Item = (u64, &[u8], Result<Decoded, DecodeError>)> {
    std::iter::from_fn(move || {
        let decoded = (!code.is_empty()).then(|| madder_isa::decode(code, target))?;
        let bytes = code.split_off(..decoded.map_or(code.len().min(4), |decoded| decoded.size))?;
        let start = address;
        address = address.wrapping_add(bytes.len() as u64);
        Some((start, bytes, decoded))
    })
}

/// Follows `s_getpc_b64` through additions and moves, in the order of the code, to learn where jumps and calls go.
#[derive(Default)]
struct Addresses {
    /// What the scalar registers that are derived from the program counter hold.
    values: BTreeMap<Reg, u32>,
    /// Of the last addition, if that was to a known value.
    carry: Option<bool>,
}

impl Addresses {
    fn pair(&self, source: Operand) -> Option<u64> {
        let low = source.reg()?;
        Some(u64::from(*self.values.get(&low)?) | u64::from(*self.values.get(&low.offset(1))?) << 32)
    }

    /// Moves past an instruction that ends at `next`, and gives the address that it completes, if any.
    fn step(&mut self, inst: &Inst, next: u64, wave: Wave) -> Option<u64> {
        let first = inst.sources[0].reg().and_then(|reg| self.values.get(&reg).copied());
        let addend = inst.sources[1].value(madder_isa::OperandType::B32);
        let result = match inst.opcode {
            Opcode::S_GETPC_B64 => {
                // A long branch adds SCC in to keep it, and then clears that bit.
                self.carry = Some(false);
                Some(next)
            }
            Opcode::S_MOV_B64 => self.pair(inst.sources[0]),
            Opcode::S_MOV_B32 | Opcode::S_SEXT_I32_I16 => first.map(u64::from),
            Opcode::S_BITSET0_B32 => {
                inst.defs[0].and_then(|reg| self.values.get(&reg)).map(|&value| u64::from(value & !1))
            }
            Opcode::S_ADD_U32 | Opcode::S_ADDC_U32 => {
                let carry = if inst.opcode == Opcode::S_ADDC_U32 { self.carry } else { Some(false) };
                let sum = first
                    .zip(addend)
                    .zip(carry)
                    .map(|((first, addend), carry)| u64::from(first) + addend + u64::from(carry));
                self.carry = sum.map(|sum| sum >> 32 != 0);
                sum
            }
            _ => None,
        };
        if !self.values.is_empty() {
            inst.for_each_write(wave, |range| self.values.retain(|reg, _| !range.codes().contains(&reg.0.into())));
        }
        let (result, range) = (result?, inst.def_range(0, wave)?);
        self.values
            .extend((0..range.len.into()).map(|half| (range.first.offset(half), (result >> (32 * half)) as u32)));
        (inst.opcode == Opcode::S_ADDC_U32).then(|| self.pair(Reg(range.first.0 & !1).into()))?
    }
}

/// One decoded function.
pub(crate) struct Function<'a> {
    pub symbol: &'a Symbol,
    pub wave: Wave,
    /// The instructions, without the padding at the end.
    pub lines: Vec<Line>,
    /// The dwords that are no instruction.
    pub errors: Vec<(u64, DecodeError)>,
    /// Every address that the code computes from the program counter.
    pub computed: BTreeSet<u64>,
    /// For each line, the branches that lead to it.
    branches_to: Vec<Vec<usize>>,
}

impl<'a> Function<'a> {
    fn decode(object: &'a CodeObject, symbol: &'a Symbol, wave: Wave) -> Self {
        let mut function = Self {
            symbol,
            wave,
            lines: Vec::new(),
            errors: Vec::new(),
            computed: BTreeSet::new(),
            branches_to: Vec::new(),
        };
        let mut addresses = Addresses::default();
        for (address, bytes, decoded) in decode_all(object.code(symbol), symbol.address, object.target) {
            let decoded = match decoded {
                Ok(decoded) => decoded,
                Err(error) => {
                    function.errors.push((address, error));
                    continue;
                }
            };
            let inst = &decoded.inst;
            let destination = match inst.opcode {
                Opcode::S_SETPC_B64 | Opcode::S_SWAPPC_B64 => addresses.pair(inst.sources[0]),
                _ => decoded.branch_target(address),
            };
            function.computed.extend(addresses.step(inst, address.wrapping_add(bytes.len() as u64), wave));
            function.computed.extend(destination.filter(|_| inst.opcode == Opcode::S_CALL_B64));
            function.lines.push(Line { address, decoded, destination });
        }
        while function.lines.pop_if(|line| matches!(line.inst().opcode, Opcode::S_CODE_END | Opcode::S_NOP)).is_some() {
        }
        function.branches_to = vec![Vec::new(); function.lines.len()];
        for index in 0..function.lines.len() {
            if let Some(target) = function.branch_target(index) {
                function.branches_to[target].push(index);
            }
        }
        function
    }

    /// The line that line `index` branches or jumps to, if that is in this function.
    pub(crate) fn branch_target(&self, index: usize) -> Option<usize> {
        let line = &self.lines[index];
        let destination =
            line.destination.filter(|_| !matches!(line.inst().opcode, Opcode::S_SWAPPC_B64 | Opcode::S_CALL_B64))?;
        self.lines.binary_search_by_key(&destination, |line| line.address).ok()
    }

    /// Whether line `index` calls or returns to other code.
    pub(crate) fn leaves(&self, index: usize) -> bool {
        match self.lines[index].inst().opcode {
            Opcode::S_SWAPPC_B64 | Opcode::S_CALL_B64 => true,
            opcode => opcode == Opcode::S_SETPC_B64 && self.branch_target(index).is_none(),
        }
    }

    /// The lines that can run just before line `index`.
    pub(crate) fn predecessors(&self, index: usize) -> impl Iterator<Item = usize> {
        let previous = index.checked_sub(1).filter(|&previous| self.lines[previous].falls_through());
        previous.into_iter().chain(self.branches_to[index].iter().copied())
    }

    /// Carries a state along every path from the entry. `step` moves it past a line; it sees each reachable line at
    /// least once, and in the end with everything that can hold there.
    pub(crate) fn propagate<S: Join>(&self, entry: S, mut step: impl FnMut(&mut S, usize)) {
        let mut entries = BTreeMap::from([(0, entry)]);
        let mut pending = BTreeSet::from([0]);
        while let Some(start) = pending.pop_first() {
            let mut state = entries[&start].clone();
            let mut flow_to = |state: &S, line: usize| {
                let is_news = match entries.get_mut(&line) {
                    Some(known) => known.join(state),
                    None => entries.insert(line, state.clone()).is_none(),
                };
                pending.extend(is_news.then_some(line));
            };
            for (index, line) in self.lines.iter().enumerate().skip(start) {
                if index > start && !self.branches_to[index].is_empty() {
                    flow_to(&state, index);
                    break;
                }
                step(&mut state, index);
                self.branch_target(index).into_iter().for_each(|target| flow_to(&state, target));
                if !line.falls_through() {
                    break;
                }
            }
        }
    }
}

/// A set of possibilities.
pub(crate) trait Join: Clone {
    /// Adds those of another path, and tells whether any was new.
    fn join(&mut self, other: &Self) -> bool;
}

/// The wave size of a kernel. Other functions do not declare one, and are taken to have that of the first kernel.
pub(crate) fn wave_at(object: &CodeObject, address: u64) -> Wave {
    let own = object.kernels.binary_search_by_key(&address, |kernel| kernel.entry).unwrap_or(0);
    object.kernels.get(own).map_or(object.target.default_wave(), |kernel| kernel.info.wave)
}

/// Every function of a code object, by address.
pub(crate) struct Functions<'a>(pub BTreeMap<u64, Function<'a>>);

impl<'a> Functions<'a> {
    pub(crate) fn decode(object: &'a CodeObject) -> Self {
        let mut functions = BTreeMap::new();
        for symbol in &object.functions {
            functions
                .entry(symbol.address)
                .or_insert_with(|| Function::decode(object, symbol, wave_at(object, symbol.address)));
        }
        Self(functions)
    }

    /// The function at `entry` and all whose address it takes, directly or not.
    pub(crate) fn reachable_from(&self, entry: u64) -> Vec<&Function<'a>> {
        let (mut found, mut seen, mut pending) = (Vec::new(), BTreeSet::from([entry]), vec![entry]);
        while let Some(address) = pending.pop() {
            if let Some(function) = self.0.get(&address) {
                found.push(function);
                pending.extend(function.computed.iter().filter(|&&callee| seen.insert(callee)));
            }
        }
        found
    }
}
