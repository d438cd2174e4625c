//! What the waves of a merged stage are told of their group, and how a primitive shader hands on its primitives.

use madder_ir::{Builder, Builtin, Export, IntCond, Op, Type, Value};

use crate::Options;
use crate::exports::{export, is_gfx10_1};
use crate::user_data::{field, sgpr, vgpr};

pub(crate) const MAX_THREADS: u32 = 256;
const NULL_PRIMITIVE: u32 = 1 << 31;
const GROUP_INFO_SGPR: u32 = 2;
const WAVE_INFO_SGPR: u32 = 3;
const ALLOCATION_MESSAGE: u16 = 9;

/// The two shaders of a merged stage.
#[derive(Clone, Copy)]
pub(crate) enum Half {
    /// Runs for each vertex that comes in.
    First,
    /// Runs for each primitive, or each control point that goes out.
    Second,
}

/// Runs `work` in the lanes where `condition` holds.
pub(crate) fn only_if<T>(b: &mut Builder, condition: Value, work: impl FnOnce(&mut Builder) -> T) -> T {
    let mut result = None;
    b.if_then(condition, |b| result = Some(work(b)));
    result.expect("a region's body is always built")
}

/// Holds in the lanes that have something to do in one half.
pub(crate) fn has_work(b: &mut Builder, half: Half) -> Value {
    let (info, lane) = (sgpr(b, WAVE_INFO_SGPR), b.builtin(Builtin::LaneId));
    let count = field(b, info, 8 * half as u32, 8);
    b.icmp(IntCond::ULT, lane, count)
}

/// How many vertices or primitives the whole group was given.
pub(crate) fn group_count(b: &mut Builder, half: Half) -> Value {
    let info = sgpr(b, GROUP_INFO_SGPR);
    field(b, info, 12 + 10 * half as u32, 9)
}

pub(crate) fn wave_in_group(b: &mut Builder) -> Value {
    let info = sgpr(b, WAVE_INFO_SGPR);
    field(b, info, 24, 4)
}

pub(crate) fn thread_in_group(b: &mut Builder, options: &Options) -> Value {
    let (wave, lane) = (wave_in_group(b), b.builtin(Builtin::LaneId));
    let first = b.binary_imm(Op::IMul, wave, options.wave.lanes().into());
    b.iadd(first, lane)
}

/// Asks for room for the group's output, which must come before any of it is exported.
pub(crate) fn allocate(b: &mut Builder, options: &Options, vertices: Value, primitives: Value) {
    if is_gfx10_1(options.target) {
        b.barrier();
    }
    let wave = wave_in_group(b);
    let is_first = b.icmp_imm(IntCond::EQ, wave, 0);
    b.if_then(is_first, |b| {
        let high = b.binary_imm(Op::Shl, primitives, 12);
        let request = b.or(high, vertices);
        b.emit(Op::Message, Type::Void, ALLOCATION_MESSAGE, &[request]);
    });
}

pub(crate) fn primitive_id(b: &mut Builder, options: &Options) -> Value {
    vgpr(b, if options.target.generation() >= 12 { 1 } else { 2 })
}

/// A primitive as it is exported, from its vertices' places in the group.
pub(crate) fn pack_primitive(b: &mut Builder, options: &Options, indices: &[Value], is_null: Value) -> Value {
    let bits = if options.target.generation() >= 12 { 9 } else { 10 };
    let packed = indices.iter().rfold(b.u32(0), |later, &index| {
        let shifted = b.binary_imm(Op::Shl, later, bits);
        b.or(shifted, index)
    });
    let null = b.u32(NULL_PRIMITIVE);
    b.select(is_null, null, packed)
}

pub(crate) fn export_primitive(b: &mut Builder, corners: Value, extras: Value) {
    let undefined = b.undef(Type::B32);
    export(b, Export::to(Export::PRIMITIVE) | Export::DONE, [corners, extras, undefined, undefined]);
}
