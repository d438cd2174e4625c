//! The mnemonics, and the modifiers that follow them.

use std::sync::LazyLock;

use foldhash::HashMap;
use madder_ir::{AtomicOp, Fence, FloatCond, Type};

use crate::arithmetic::{COMPUTATIONS, Computation};
use crate::error::{Result, quoted};
use crate::operand::Cursor;

#[derive(Clone, Copy)]
pub enum Kind {
    Compute(&'static Computation),
    Memory(Area, Transfer),
    Flow(Flow, Test),
    Declare(Declaration),
    Fence,
    /// With its operands.
    Ignored,
    Section(Section),
    MacroCall,
}

/// The kinds of memory, each with its own numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Area {
    Uav,
    Srv,
    Global,
    Constants,
    Lds,
    Array,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    /// Up to four words, as the mask says. LDS instructions take a structure's index and offset as two operands.
    LoadVector,
    StoreVector,
    /// One number, extended with its sign if the flag is set.
    Load(Type, bool),
    Store(Type),
    /// Gives the old value if the flag is set.
    Atomic(Update, bool),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    Plain(AtomicOp),
    CompareExchange,
    /// Subtracts memory from the operand.
    ReverseSubtract,
    /// Counts round between zero and the operand.
    Increment,
    Decrement,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    If,
    Else,
    EndIf,
    Loop,
    EndLoop,
    Break,
    Continue,
    Switch,
    Case,
    Default,
    EndSwitch,
    Call,
    Return,
}

/// When a jump is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Test {
    Always,
    Zero,
    NonZero,
    FloatNonZero,
    /// By `_relop`.
    Relation,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Declaration {
    Literal,
    WorkgroupSize,
    Raw(Area),
    Structured(Area),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Function,
    Macro,
    /// Of the main program, a function or a macro.
    Close,
    End,
}

/// What a division, a root or a logarithm of zero gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtZero {
    Largest,
    Zero,
    Infinity,
}

#[derive(Clone, Copy, Default)]
pub struct Modifiers {
    pub id: Option<u32>,
    pub at_zero: Option<AtZero>,
    pub relation: Option<FloatCond>,
    pub is_ieee: bool,
    pub saturates: bool,
    /// The power of two that the result is multiplied by.
    pub scale: i8,
    pub is_uncached: bool,
    pub size: Option<Type>,
    pub is_private: bool,
    pub length: u32,
    pub waits: bool,
    pub fence: Option<Fence>,
    /// A macro's numbers of results and of operands.
    pub counts: [u32; 2],
}

impl Test {
    pub fn operands(self) -> usize {
        match self {
            Test::Always => 0,
            Test::Relation => 2,
            _ => 1,
        }
    }
}

impl Kind {
    /// How many destinations and sources it takes; none if that varies.
    pub fn arity(self) -> Option<(usize, usize)> {
        Some(match self {
            Kind::Compute(computation) => (1, computation.operands.len()),
            Kind::Memory(area, Transfer::LoadVector) => (1, 1 + usize::from(area == Area::Lds)),
            Kind::Memory(area, Transfer::StoreVector) => (1, 2 + usize::from(area == Area::Lds)),
            Kind::Memory(_, Transfer::Load(..)) => (1, 1),
            Kind::Memory(_, Transfer::Store(_)) => (0, 2),
            Kind::Memory(_, Transfer::Atomic(update, gives)) => {
                (gives.into(), 2 + usize::from(update == Update::CompareExchange))
            }
            Kind::Flow(flow, test) => {
                (0, test.operands() + usize::from(matches!(flow, Flow::Switch | Flow::Case | Flow::Call)))
            }
            Kind::Declare(Declaration::Literal) => (0, 5),
            Kind::Declare(Declaration::Raw(Area::Uav | Area::Srv)) => (0, 0),
            Kind::Declare(Declaration::Structured(Area::Lds)) => (0, 2),
            Kind::Declare(Declaration::Raw(_) | Declaration::Structured(_)) | Kind::Section(Section::Function) => {
                (0, 1)
            }
            Kind::Fence | Kind::Section(_) => (0, 0),
            Kind::Declare(Declaration::WorkgroupSize) | Kind::Ignored | Kind::MacroCall => return None,
        })
    }
}

const UPDATES: [(&str, Update); 17] = {
    use AtomicOp::*;
    use Update::*;
    [
        ("add", Plain(IAdd)),
        ("sub", Plain(ISub)),
        ("min", Plain(SMin)),
        ("max", Plain(SMax)),
        ("umin", Plain(UMin)),
        ("umax", Plain(UMax)),
        ("and", Plain(And)),
        ("or", Plain(Or)),
        ("xor", Plain(Xor)),
        ("xchg", Plain(Exchange)),
        ("cmp", CompareExchange),
        ("cmp_xchg", CompareExchange),
        ("rsub", ReverseSubtract),
        ("inc", Increment),
        ("uinc", Increment),
        ("dec", Decrement),
        ("udec", Decrement),
    ]
};

#[rustfmt::skip]
const OTHERS: &[(&str, Kind)] = {
    use {Area::*, Declaration::*, Flow::*, Test::*, Transfer::*};
    use Kind::{Declare, Flow as Go, Memory};
    &[
        ("if_logicalz", Go(If, Zero)), ("if_logicalnz", Go(If, NonZero)), ("ifnz", Go(If, FloatNonZero)),
        ("ifc", Go(If, Relation)), ("else", Go(Else, Always)), ("endif", Go(EndIf, Always)),
        ("whileloop", Go(Loop, Always)), ("endloop", Go(EndLoop, Always)),
        ("break", Go(Break, Always)), ("break_logicalz", Go(Break, Zero)), ("break_logicalnz", Go(Break, NonZero)),
        ("breakc", Go(Break, Relation)), ("continue", Go(Continue, Always)), ("continuec", Go(Continue, Relation)),
        ("continue_logicalz", Go(Continue, Zero)), ("continue_logicalnz", Go(Continue, NonZero)),
        ("switch", Go(Switch, Always)), ("case", Go(Case, Always)), ("default", Go(Default, Always)),
        ("endswitch", Go(EndSwitch, Always)),
        ("call", Go(Call, Always)), ("call_logicalz", Go(Call, Zero)), ("call_logicalnz", Go(Call, NonZero)),
        ("ret", Go(Return, Always)), ("ret_dyn", Go(Return, Always)),
        ("ret_logicalz", Go(Return, Zero)), ("ret_logicalnz", Go(Return, NonZero)),
        ("func", Kind::Section(Section::Function)), ("mdef", Kind::Section(Section::Macro)),
        ("endmain", Kind::Section(Section::Close)), ("endfunc", Kind::Section(Section::Close)),
        ("mend", Kind::Section(Section::Close)), ("end", Kind::Section(Section::End)),
        ("mcall", Kind::MacroCall), ("fence", Kind::Fence),
        ("dcl_literal", Declare(Literal)), ("dcl_num_thread_per_group", Declare(WorkgroupSize)),
        ("dcl_cb", Declare(Raw(Constants))), ("dcl_indexed_temp_array", Declare(Raw(Array))),
        ("dcl_raw_uav", Declare(Raw(Uav))), ("dcl_arena_uav", Declare(Raw(Uav))), ("dcl_typeless_uav", Declare(Raw(Uav))),
        ("dcl_struct_uav", Declare(Structured(Uav))), ("dcl_raw_srv", Declare(Raw(Srv))),
        ("dcl_struct_srv", Declare(Structured(Srv))), ("dcl_lds", Declare(Raw(Lds))),
        ("dcl_struct_lds", Declare(Structured(Lds))),
        ("dcl_max_thread_per_group", Kind::Ignored), ("dcl_global_flags", Kind::Ignored), ("nop", Kind::Ignored),
        ("dbg_line", Kind::Ignored), ("dbg_string", Kind::Ignored), ("dbg_temploc", Kind::Ignored),
        ("uav_raw_load", Memory(Uav, LoadVector)), ("uav_raw_store", Memory(Uav, StoreVector)),
        ("uav_struct_load", Memory(Uav, LoadVector)), ("uav_struct_store", Memory(Uav, StoreVector)),
        ("srv_raw_load", Memory(Srv, LoadVector)), ("srv_struct_load", Memory(Srv, LoadVector)),
        ("uav_arena_load", Memory(Uav, Load(Type::B32, false))), ("uav_arena_store", Memory(Uav, Store(Type::B32))),
        ("uav_byte_load", Memory(Uav, Load(Type::B8, true))), ("uav_ubyte_load", Memory(Uav, Load(Type::B8, false))),
        ("uav_short_load", Memory(Uav, Load(Type::B16, true))), ("uav_ushort_load", Memory(Uav, Load(Type::B16, false))),
        ("uav_byte_store", Memory(Uav, Store(Type::B8))), ("uav_short_store", Memory(Uav, Store(Type::B16))),
        ("lds_load_vec", Memory(Lds, LoadVector)), ("lds_store_vec", Memory(Lds, StoreVector)),
        ("lds_load", Memory(Lds, Load(Type::B32, false))), ("lds_store", Memory(Lds, Store(Type::B32))),
        ("lds_load_byte", Memory(Lds, Load(Type::B8, true))), ("lds_load_ubyte", Memory(Lds, Load(Type::B8, false))),
        ("lds_load_short", Memory(Lds, Load(Type::B16, true))), ("lds_load_ushort", Memory(Lds, Load(Type::B16, false))),
        ("lds_store_byte", Memory(Lds, Store(Type::B8))), ("lds_store_short", Memory(Lds, Store(Type::B16))),
    ]
};

/// The starts of mnemonics that exist and are not translated.
const REFUSED: [(&[&str], &str); 4] = [
    (
        &["il_ps", "il_vs", "il_gs", "il_hs", "il_ds", "dcl_input", "dcl_output", "discard", "dsx", "dsy", "emit"],
        "graphics IL",
    ),
    (
        &["dcl_resource", "dcl_uav", "dcl_typed", "sample", "load", "fetch4", "resinfo", "uav_load", "uav_store"],
        "typed resources and images",
    ),
    (
        &["gds", "dcl_gds", "dcl_gws", "append_buf", "dcl_semaphore", "init_semaphore", "semaphore"],
        "the global data share",
    ),
    (
        &["dcl_shared_temp", "dcl_lds_size", "dcl_lds_sharing", "lds_read_vec", "lds_write_vec"],
        "R700's shared registers and LDS",
    ),
];

/// No mnemonic has more words.
const MAX_WORDS: usize = 5;

static KINDS: LazyLock<HashMap<String, Kind>> = LazyLock::new(|| {
    let computations = COMPUTATIONS.iter().map(|computation| (computation.name, Kind::Compute(computation)));
    let mut kinds: HashMap<_, _> =
        computations.chain(OTHERS.iter().copied()).map(|(name, kind)| (name.into(), kind)).collect();
    for (area, prefix) in [(Area::Uav, "uav"), (Area::Lds, "lds")] {
        for (name, update) in UPDATES {
            kinds.insert(format!("{prefix}_{name}"), Kind::Memory(area, Transfer::Atomic(update, false)));
            kinds.insert(format!("{prefix}_read_{name}"), Kind::Memory(area, Transfer::Atomic(update, true)));
        }
    }
    kinds
});

/// Reads the longest mnemonic that a line starts with, and its modifiers.
pub fn read(cursor: &mut Cursor) -> Result<(Kind, Modifiers)> {
    let (place, line) = (cursor.place(), cursor.rest);
    let word = cursor.span(|c| c.is_ascii_alphanumeric() || c == '_');
    if let Some((_, what)) = REFUSED.iter().find(|(starts, _)| starts.iter().any(|start| word.starts_with(start))) {
        return Err(place.unsupported(format!("{what} ({})", quoted(word))));
    }
    let unknown = || {
        let name = quoted(word).replace('`', "");
        let name = name.split("_id").next().unwrap_or_default();
        let nearest = KINDS.keys().min_by_key(|known| (strsim::damerau_levenshtein(known, name), *known));
        let shown = quoted(line.split_whitespace().next().unwrap_or_default());
        place.error(format!(
            "{shown} is not an instruction that madder knows; the nearest is `{}`",
            nearest.map_or("", |name| name)
        ))
    };
    let ends = word.match_indices('_').map(|(end, _)| end).take(MAX_WORDS).chain([word.len()]);
    let (end, &kind) = ends.filter_map(|end| Some((end, KINDS.get(&word[..end])?))).last().ok_or_else(unknown)?;
    cursor.rest = &line[end..];
    let mut modifiers = Modifiers::default();
    while cursor.take('_') || modifiers.id.is_none() && cursor.rest.starts_with('(') {
        let name = cursor.span(|c| c.is_ascii_alphanumeric());
        let argument = if cursor.take('(') {
            let inside = cursor.span(|c| c != ')').trim();
            cursor.take(')').then_some(inside)
        } else {
            None
        };
        modifiers.add(kind, name, argument).ok_or_else(unknown)?;
    }
    let needs_id = match kind {
        Kind::Declare(Declaration::Raw(area) | Declaration::Structured(area)) => {
            !matches!(area, Area::Constants | Area::Array)
        }
        _ => matches!(kind, Kind::Memory(..) | Kind::MacroCall | Kind::Section(Section::Macro)),
    };
    place.ensure(!needs_id || modifiers.id.is_some(), "its id is missing")?;
    place.ensure(
        !matches!(kind, Kind::Flow(_, Test::Relation)) || modifiers.relation.is_some(),
        "its `_relop` is missing",
    )?;
    Ok((kind, modifiers))
}

impl Modifiers {
    /// None if this kind of instruction has no such modifier.
    fn add(&mut self, kind: Kind, name: &str, argument: Option<&str>) -> Option<()> {
        let number = argument.and_then(|text| text.parse().ok());
        let gives_floats = matches!(kind, Kind::Compute(computation) if computation.gives_floats());
        let mut order = |more| self.fence = Some(self.fence.unwrap_or(Fence::empty()) | more);
        match (kind, name, argument) {
            (Kind::Memory(..) | Kind::Declare(_), "id" | "resource", _)
            | (Kind::MacroCall | Kind::Section(_), "", _) => self.id = Some(number?),
            (Kind::Section(_), "out" | "in", _) => self.counts[usize::from(name == "in")] = number?,
            (Kind::Flow(_, Test::Relation), "relop", Some(relation)) => {
                self.relation = FloatCond::from_name(&relation.to_uppercase()).filter(|_| relation.len() == 2);
                self.relation?;
            }
            (Kind::Compute(_), "zeroop", Some("fltmax")) => self.at_zero = Some(AtZero::Largest),
            (Kind::Compute(_), "zeroop", Some("zero")) => self.at_zero = Some(AtZero::Zero),
            (Kind::Compute(_), "zeroop", Some("infinity" | "inf_else_max")) => self.at_zero = Some(AtZero::Infinity),
            (Kind::Compute(_), "ieee", None) => self.is_ieee = true,
            (Kind::Compute(_), "prec" | "precmask", _) => {}
            (_, "sat", None) if gives_floats => self.saturates = true,
            (_, "x2" | "x4" | "x8" | "d2" | "d4" | "d8", None) if gives_floats => {
                self.scale = name[1..].parse::<u8>().ok()?.ilog2() as i8 * if name.starts_with('d') { -1 } else { 1 };
            }
            (Kind::Memory(..), "cached" | "aligned" | "arena", None) => {}
            (Kind::Memory(..), "uncached", None) => self.is_uncached = true,
            (Kind::Memory(_, Transfer::Load(..) | Transfer::Store(_)), "size", Some(size)) => {
                let sizes = [("byte", Type::B8), ("short", Type::B16), ("dword", Type::B32)];
                self.size = Some(sizes.into_iter().find(|&(known, _)| known == size)?.1);
            }
            (Kind::Declare(_), "stride", _) => {}
            (Kind::Declare(_), "length", _) => self.length = number?,
            (Kind::Declare(_), "access", Some(access)) => self.is_private = access == "private",
            (Kind::Fence, "threads", None) => self.waits = true,
            (Kind::Fence, "lds", None) => order(Fence::SHARED),
            (Kind::Fence, "memory" | "mem", None) => order(Fence::GLOBAL),
            (Kind::Fence, "read" | "write" | "only" | "sr" | "gds", None) => {}
            _ => return None,
        }
        Some(())
    }
}
