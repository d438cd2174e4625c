//! The cache policy of a memory instruction as text.

use madder_target::{Feature, Target};

use crate::{Flags, Format, Inst, Memory};

const SCOPES: [(Flags, &str); 4] = [
    (Flags::empty(), "scope:SCOPE_CU"),
    (Flags::SCOPE_ENGINE, "scope:SCOPE_SE"),
    (Flags::SCOPE_DEVICE, "scope:SCOPE_DEV"),
    (Flags::SCOPE_SYSTEM, "scope:SCOPE_SYS"),
];
const HINT: Flags = Flags::GLC.union(Flags::SLC).union(Flags::DLC);

/// The names of the bits before GFX12.
fn bit_names(inst: &Inst, target: Target) -> &'static [(Flags, &'static str)] {
    match target.has(Feature::ScopeBits) && inst.info().format != Format::Smem {
        true => &[(Flags::GLC, "sc0"), (Flags::SLC, "nt"), (Flags::SC1, "sc1")],
        false => &[(Flags::GLC, "glc"), (Flags::SLC, "slc"), (Flags::DLC, "dlc"), (Flags::SC1, "scc")],
    }
}

/// The name of a temporal hint of GFX12. Some have none, or none in this scope.
fn hint_name(inst: &Inst, flags: Flags) -> Option<String> {
    let (kind, names) = match inst.info().memory {
        Memory::Atomic => ("ATOMIC", ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "", "CASCADE_NT", ""]),
        Memory::Store => ("STORE", ["RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"]),
        _ => ("LOAD", ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", ""]),
    };
    match names[((flags & HINT).bits() / Flags::GLC.bits()) as usize] {
        "" => None,
        "WB" | "LU" if flags.contains(Flags::SCOPE_SYSTEM) => Some(format!("th:TH_{kind}_BYPASS")),
        name => Some(format!("th:TH_{kind}_{name}")),
    }
}

/// The words for the instruction's cache policy, if LLVM's syntax has any.
pub(super) fn print(inst: &Inst, target: Target) -> Option<Vec<String>> {
    if !target.has(Feature::SplitCounters) {
        let set = bit_names(inst, target).iter().filter(|row| inst.flags.contains(row.0));
        return Some(set.map(|row| row.1.into()).collect());
    }
    let hint = if inst.flags.intersects(HINT) { Some(hint_name(inst, inst.flags)?) } else { None };
    let scope = SCOPES[1..].iter().find(|row| row.0 == inst.flags & Flags::SCOPE_SYSTEM);
    Some(hint.into_iter().chain(scope.map(|row| row.1.into())).collect())
}

/// The flags that one word of a cache policy stands for.
pub(super) fn parse(word: &str, inst: &Inst, target: Target) -> Option<Flags> {
    let names = if target.has(Feature::SplitCounters) { &SCOPES } else { bit_names(inst, target) };
    names.iter().find(|row| row.1 == word).map(|row| row.0).or_else(|| {
        let hints = (0..8).map(|hint| Flags::from_bits_retain(hint * Flags::GLC.bits()));
        let is_named = |flags| hint_name(inst, flags).as_deref() == Some(word);
        let may_be_hint = target.has(Feature::SplitCounters) && word.starts_with("th:");
        hints.filter(|_| may_be_hint).find(|&hint| is_named(hint) || is_named(hint | Flags::SCOPE_SYSTEM))
    })
}
