//! The opcode enum and its tables, which `build.rs` expands from `opcodes.txt`.

use std::collections::HashMap;
use std::sync::OnceLock;

use madder_target::{Feature, InstructionSet, Target};

use crate::layout::{Layout, layouts};
use crate::shape::Shape;
use crate::{Accepts, Class, Encoding, Format, Latency, Memory, OpInfo, OperandInfo, OperandList, OperandType, Props};

include!(concat!(env!("OUT_DIR"), "/opcodes.rs"));

const SETS: usize = InstructionSet::Gfx12 as usize + 1;

/// A mnemonic, which reads as a `str`: its start and its length in `MNEMONIC_TEXT`.
#[derive(Clone, Copy, Debug)]
pub struct Name(u16, u8);

impl Name {
    /// Its text.
    #[inline]
    pub const fn as_str(self) -> &'static str {
        MNEMONIC_TEXT.split_at(self.0 as usize).1.split_at(self.1 as usize).0
    }
}

impl std::ops::Deref for Name {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

/// An opcode's number in one encoding.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Code(pub Encoding, pub u16);

/// One opcode in one instruction set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Codes {
    /// The encoding that takes every form of the instruction.
    pub full: Option<Code>,
    /// VOP1, VOP2, VOPC or VINTRP.
    pub short: Option<Code>,
    pub dual_x: Option<u8>,
    pub dual_y: Option<u8>,
    pub accepts: Accepts,
    /// Whether two sources trade places in bytes and text; see [`Opcode::swapped_sources`].
    swapped: bool,
    /// Which of `MNEMONICS` it has, where that is not its name.
    mnemonic: u16,
}

impl Codes {
    const NONE: Self = Self {
        full: None,
        short: None,
        dual_x: None,
        dual_y: None,
        accepts: Accepts::empty(),
        swapped: false,
        mnemonic: 0,
    };

    #[inline]
    pub(crate) fn number(&self, encoding: Encoding) -> Option<u16> {
        match encoding {
            Encoding::DualX => self.dual_x.map(u16::from),
            Encoding::DualY => self.dual_y.map(u16::from),
            _ => if encoding.bytes() == 4 && self.short.is_some() { self.short } else { self.full }
                .and_then(|Code(has, number)| (has == encoding).then_some(number)),
        }
    }
}

/// For each instruction set, the layout of each encoding.
static LAYOUTS: [[Option<&Layout>; Encoding::COUNT]; SETS] = {
    let (mut all, mut index) = ([[None; _]; _], 0);
    while index < SETS {
        let mut rest = layouts(INSTRUCTION_SETS[index]);
        while let [layout, others @ ..] = rest {
            all[INSTRUCTION_SETS[index] as usize][layout.encoding as usize] = Some(*layout);
            rest = others;
        }
        index += 1;
    }
    all
};

impl Encoding {
    #[inline]
    pub(crate) fn layout(self, target: Target) -> Option<&'static Layout> {
        LAYOUTS[target.instruction_set() as usize][self as usize]
    }

    /// The opcode with this number. Only decoding needs this, so its table is made on first use.
    pub(crate) fn opcode(self, number: u32, target: Target) -> Option<Opcode> {
        static BY_NUMBER: [OnceLock<Vec<Vec<Option<Opcode>>>>; SETS] = [const { OnceLock::new() }; _];
        let by_number = BY_NUMBER[target.instruction_set() as usize].get_or_init(|| {
            let mut by_number = vec![Vec::new(); Self::COUNT];
            for &opcode in Opcode::ALL {
                let Codes { full, short, dual_x, dual_y, .. } = *opcode.codes(target);
                let dual = |encoding, number: Option<u8>| Some(Code(encoding, number?.into()));
                for Code(encoding, number) in
                    [full, short, dual(Self::DualX, dual_x), dual(Self::DualY, dual_y)].into_iter().flatten()
                {
                    let (opcodes, number) = (&mut by_number[encoding as usize], usize::from(number));
                    opcodes.resize(opcodes.len().max(number + 1), None);
                    opcodes[number] = Some(opcode);
                }
            }
            by_number
        });
        *by_number[self as usize].get(number as usize)?
    }
}

impl Opcode {
    /// The opcode's row in the table.
    #[inline]
    pub const fn info(self) -> &'static OpInfo {
        &INFO[self as usize]
    }

    /// The name, such as `v_add_f32`, which is the same on every target.
    pub fn name(self) -> &'static str {
        self.info().name.as_str()
    }

    /// The opcode with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        INFO.binary_search_by(|info| info.name.as_str().cmp(name)).ok().map(|index| Self::ALL[index])
    }

    /// What assembly text for `target` calls the opcode.
    pub fn mnemonic(self, target: Target) -> &'static str {
        self.mnemonic_in(self.codes(target))
    }

    fn mnemonic_in(self, codes: &Codes) -> &'static str {
        if codes.mnemonic == 0 { self.name() } else { MNEMONICS[usize::from(codes.mnemonic)].as_str() }
    }

    /// The opcode that has this mnemonic on `target`, or else one of its opcodes that has it on another.
    pub fn from_mnemonic(mnemonic: &str, target: Target) -> Option<Self> {
        static BY_MNEMONIC: OnceLock<HashMap<&str, Vec<Opcode>>> = OnceLock::new();
        let by_mnemonic = BY_MNEMONIC.get_or_init(|| {
            let mut by_mnemonic: HashMap<_, Vec<_>> = HashMap::new();
            // The meaning that a mnemonic had last comes first.
            for column in COLUMNS.iter().rev() {
                for (&opcode, &index) in Self::ALL.iter().zip(column).filter(|(_, index)| **index != 0) {
                    let known = by_mnemonic.entry(opcode.mnemonic_in(&CODES[usize::from(index)])).or_default();
                    if !known.contains(&opcode) {
                        known.push(opcode);
                    }
                }
            }
            by_mnemonic
        });
        let candidates = by_mnemonic.get(mnemonic)?.iter().copied().filter(|opcode| opcode.exists_on(target));
        candidates.min_by_key(|opcode| opcode.mnemonic(target) != mnemonic)
    }

    /// Whether the target has this opcode.
    #[inline]
    pub fn exists_on(self, target: Target) -> bool {
        self.row(target) != 0
    }

    /// Whether the opcode takes all of these on `target`.
    #[inline]
    pub fn accepts(self, modifiers: Accepts, target: Target) -> bool {
        self.codes(target).accepts.contains(modifiers)
    }

    /// The results on `target`. They are those of [`Opcode::info`], except that from GFX10 on `v_cmpx` has none.
    #[inline]
    pub fn defs(self, target: Target) -> &'static [OperandInfo] {
        let info = self.info();
        let is_cmpx = info.has(Props::WRITES_EXEC) && info.format == Format::Valu;
        if is_cmpx && !target.has(Feature::CmpxWritesMask) { &[] } else { &info.defs }
    }

    /// The two sources that `target` has in the other order: the data of `ds_cmpstore` before GFX11, and the operands
    /// of 64-bit shifts before GFX8.
    #[inline]
    pub(crate) fn swapped_sources(self, target: Target) -> Option<(usize, usize)> {
        self.codes(target).swapped.then(|| if self.info().format == Format::Ds { (1, 2) } else { (0, 1) })
    }

    #[inline]
    fn row(self, target: Target) -> u16 {
        COLUMNS[target.instruction_set() as usize][self as usize]
    }

    #[inline]
    pub(crate) fn codes(self, target: Target) -> &'static Codes {
        &CODES[usize::from(self.row(target))]
    }
}

impl std::fmt::Display for Opcode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

impl std::fmt::Debug for Opcode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}
