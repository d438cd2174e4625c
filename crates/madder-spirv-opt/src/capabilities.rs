//! Drops the capabilities that a finished module does not need, and the extensions that only brought those.
//!
//! The validator knows what needs a capability, so each is taken out in turn and stays out if the module is still
//! valid. Cost: one validation for each of the few that a module declares.

use std::collections::BTreeSet;

use madder_spirv::binary::{HEADER_WORDS, Inst, instructions};
use madder_spirv::grammar::{Kind, capability as cap, op};
use madder_validate::{Options, validate};

use crate::Error;
use crate::module::among;

/// Whether validation fails wherever a capability is needed. Others are promises that no rule can check, or share
/// their instructions with a capability of another meaning.
fn is_checked(capability: u32) -> bool {
    among!(capability, cap: Int8 Int16 Int64 Float16 Float64 Int64Atomics Linkage Groups Vector16)
        || among!(capability, cap: ImageQuery ImageGatherExtended MinLod SparseResidency)
        || among!(capability, cap: DerivativeControl InterpolationFunction DrawParameters DemoteToHelperInvocation)
        || among!(capability, cap: GroupNonUniform GroupNonUniformVote GroupNonUniformBallot GroupNonUniformQuad)
        || among!(capability, cap: GroupNonUniformShuffle GroupNonUniformShuffleRelative ShaderClockKHR RayQueryKHR)
}

/// The width of the types that a capability lets be stored. It is dropped only if there are none.
fn stored_width(capability: u32) -> Option<u32> {
    match capability {
        cap::StorageBuffer8BitAccess..=cap::StoragePushConstant8 => Some(8),
        cap::StorageBuffer16BitAccess..=cap::StorageInputOutput16 => Some(16),
        _ => None,
    }
}

fn extensions_of(capability: u32) -> impl Iterator<Item = &'static str> {
    Kind::Capability.entry(capability).into_iter().flat_map(|entry| entry.extensions())
}

/// Takes out the instructions of an opcode that pass a test, if the module stays valid.
fn try_without(words: &mut Vec<u32>, rules: &Options, opcode: u32, goes: impl Fn(Inst) -> bool) -> bool {
    let kept = instructions(words).flatten().filter(|&(_, inst)| inst.opcode() != opcode || !goes(inst));
    let rest: Vec<u32> = words[..HEADER_WORDS].iter().chain(kept.flat_map(|(_, inst)| inst.words())).copied().collect();
    let is_valid = validate(&rest, rules).is_ok();
    if is_valid {
        *words = rest;
    }
    is_valid
}

pub fn trim(words: &mut Vec<u32>, rules: &Options) -> Result<(), Error> {
    validate(words, rules).map_err(Error::InvalidOutput)?;
    let (mut declared, mut widths) = (BTreeSet::new(), BTreeSet::new());
    for (_, inst) in instructions(words).flatten() {
        declared.extend((inst.opcode() == op::Capability).then(|| inst.word(1)));
        widths.extend(among!(inst.opcode(), op: TypeInt TypeFloat).then(|| inst.word(2)));
    }
    let mut extensions = BTreeSet::new();
    declared.retain(|&capability| {
        let may_go = stored_width(capability).map_or(is_checked(capability), |width| !widths.contains(&width));
        let goes = may_go && try_without(words, rules, op::Capability, |inst| inst.word(1) == capability);
        extensions.extend(extensions_of(capability).filter(|_| goes));
        !goes
    });
    for name in
        extensions.into_iter().filter(|&name| !declared.iter().copied().flat_map(extensions_of).any(|it| it == name))
    {
        try_without(words, rules, op::Extension, |inst| inst.string(1) == name);
    }
    Ok(())
}
