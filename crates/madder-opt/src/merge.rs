//! Merges neighbouring loads, and neighbouring stores, into wide ones.
//!
//! Needs addresses as [`split_address`](crate::split_address) leaves them. Leaves the constant of each access in
//! its base, where an instruction's offset field can take it.
//!
//! Accesses that differ only in their constant gather in a group while nothing that may alias them, and no
//! control flow, comes between. A merged load stands where its first part stood, and a store where its last did.
//! Cost: one walk that looks at a bounded number of open groups, and a replay.

use madder_ir::{Access, Builder, Effect, Function, Op, Space, Type, Value, Values, WrapFlags};

use crate::{Replay, Source};

/// What the machine's memory instructions can do.
#[derive(Clone, Copy, Debug)]
pub struct MemoryRules {
    /// By [`Space`].
    pub spaces: [SpaceRules; 4],
    /// A global access can subtract anything below this power of two from its address.
    pub negative_reach: u32,
    /// How many arguments are SGPRs. Constants that all lanes share are read eight dwords at a time.
    pub scalar_arguments: u32,
    /// Whether an access may move past another that cannot touch the same bytes.
    pub reorders: bool,
}

/// The accesses that one address space takes.
#[derive(Clone, Copy, Debug)]
pub struct SpaceRules {
    /// The most bytes in one access.
    pub widest: u32,
    pub has_three_dwords: bool,
    /// An access need not be aligned to its size or to a dword.
    pub unaligned: bool,
}

impl SpaceRules {
    /// Whether one access can move this type, from an address that is a multiple of `alignment`.
    pub fn allows(self, ty: Type, alignment: u32) -> bool {
        ty.bytes() <= self.widest
            && (ty != Type::B96 || self.has_three_dwords)
            && (self.unaligned || ty.bytes().min(4) <= alignment)
    }
}

/// The largest power of two, up to a dword, that an access's address is known to be a multiple of.
pub fn alignment(function: &Function, access: Access, [base, offset]: [Value; 2]) -> u32 {
    1 << function.facts(base).union(function.facts(offset)).trailing_zeros().max(access.align_log2.into()).min(2)
}

const MAX_OPEN_GROUPS: usize = 32;
const MAX_GROUP_SIZE: usize = 256;
const MAX_BYTES: u32 = 16;
/// Enough to follow a buffer's address back through its descriptor and the spill table.
const UNIFORM_DEPTH: u32 = 12;
/// What may be added to a valid offset without its wrapping.
const OFFSET_SLACK: u64 = 1 << 16;
const UNMERGED: u32 = u32::MAX;

/// An access's address without its constants, and the constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Address {
    roots: [Value; 2],
    /// The constant that the base adds, if the offset adds another; the two do not wrap alike.
    fixed: u64,
    start: i64,
    end: i64,
}

impl Address {
    fn of(function: &Function, access: Value) -> Address {
        let split = |value: Value| match function.constant(value) {
            Some(bits) => (Value::NONE, bits),
            None => function.split_sum(value),
        };
        let [base, offset, _] = function[access].args;
        let ((base_root, in_base), (offset_root, in_offset)) = (split(base), split(offset));
        let (fixed, start) = match offset_root {
            Value::NONE => (0, function[base].ty.signed(in_base.wrapping_add(in_offset))),
            _ => (in_base, Type::B32.signed(in_offset)),
        };
        let end = start.saturating_add(function.accessed_type(access).bytes().into());
        Address { roots: [base_root, offset_root], fixed, start, end }
    }

    fn is_comparable(&self, other: &Address) -> bool {
        (self.roots, self.fixed) == (other.roots, other.fixed)
    }
}

/// Whether a load, store or atomic may touch a byte that a load or store touches.
pub fn may_alias(function: &Function, any: Value, plain: Value) -> bool {
    let (first, second) = (function[any].access(), function[plain].access());
    if !first.space.overlaps(second.space) || first.invariant || second.invariant {
        return false;
    }
    if function[any].op == Op::CompareExchange {
        return true;
    }
    let (a, b) = (Address::of(function, any), Address::of(function, plain));
    !a.is_comparable(&b) || a.start < b.end && b.start < a.end
}

#[derive(Debug, Default)]
struct Group {
    members: Vec<(Address, Value)>,
}

/// Accesses that become one.
#[derive(Debug)]
struct Run {
    /// In order of address.
    members: std::ops::Range<usize>,
    ty: Type,
    /// The member whose place the merged access takes.
    leader: Value,
    loaded: Value,
}

/// Keeps its memory from one function to the next.
#[derive(Debug, Default)]
pub struct Merger {
    open: Vec<Group>,
    spare: Vec<Group>,
    members: Vec<(Address, Value)>,
    runs: Vec<Run>,
    run_of: Vec<u32>,
    /// For an access, whether its offset would also be valid without its constant.
    has_valid_root: Vec<bool>,
    replay: Replay,
}

impl Merger {
    /// Replays a function into `merged`.
    pub fn merge(&mut self, builder: &mut Builder, source: Source, rules: MemoryRules, merged: &mut Function) {
        let function = source.function;
        self.plan(source, rules);
        self.replay.begin(function);
        for value in source.needed() {
            builder.at(function.position(value));
            match function[value].op {
                op if op.accesses_memory() => self.copy_access(builder, function, value, rules),
                // Addresses are split by now, and promises about overflow would only keep equal sums apart.
                op @ (Op::IAdd | Op::ISub | Op::IMul | Op::Shl) => {
                    let [a, b] =
                        [0, 1].map(|position| self.replay.get(builder, function, function[value].args[position]));
                    self.replay.set(value, builder.binary(op, a, b));
                }
                _ => self.replay.copy(builder, source, value),
            }
        }
        let results = self.replay.results(builder, function);
        builder.finish(&results, merged);
    }

    fn plan(&mut self, source: Source, rules: MemoryRules) {
        let function = source.function;
        self.members.clear();
        self.runs.clear();
        self.has_valid_root.clear();
        self.has_valid_root.resize(function.insts.len(), false);
        self.run_of.clear();
        self.run_of.resize(function.insts.len(), UNMERGED);
        for value in source.needed().filter(|&value| !function[value].op.is_pure()) {
            let inst = &function[value];
            if !matches!(inst.op, Op::Load | Op::Store) || !inst.access().is_plain() {
                self.close_where(function, rules, |_| !matches!(inst.op.effect(), Effect::Convergent));
                continue;
            }
            let address = Address::of(function, value);
            let kind = |value: Value| (function[value].op, Access { align_log2: 0, ..function[value].access() });
            let accepts =
                |group: &Group| group.members[0].0.is_comparable(&address) && kind(group.members[0].1) == kind(value);
            self.close_where(function, rules, |group| {
                let (first_address, first) = group.members[0];
                let conflicts = match function[first].op {
                    // Later members would move up past this store, so it must miss them all.
                    Op::Load => {
                        inst.op == Op::Store
                            && function[first].access().space.overlaps(inst.access().space)
                            && !function[first].access().invariant
                    }
                    _ if first_address.is_comparable(&address) => {
                        group.members.iter().any(|&(_, store)| may_alias(function, value, store))
                    }
                    _ => may_alias(function, value, first),
                };
                conflicts || !rules.reorders && !accepts(group) || group.members.len() == MAX_GROUP_SIZE
            });
            let position = self.open.iter().position(accepts).unwrap_or_else(|| {
                if self.open.len() == MAX_OPEN_GROUPS {
                    self.close(function, rules, 0);
                }
                self.open.push(self.spare.pop().unwrap_or_default());
                self.open.len() - 1
            });
            self.open[position].members.push((address, value));
        }
        self.close_where(function, rules, |_| true);
    }

    fn close_where(&mut self, function: &Function, rules: MemoryRules, must_close: impl Fn(&Group) -> bool) {
        for position in (0..self.open.len()).rev() {
            if must_close(&self.open[position]) {
                self.close(function, rules, position);
            }
        }
    }

    /// Cuts a group into runs, each as long as it can be.
    fn close(&mut self, function: &Function, rules: MemoryRules, position: usize) {
        let mut group = self.open.remove(position);
        group.members.sort_unstable_by_key(|&(address, value)| (address.start, std::cmp::Reverse(address.end), value));
        if group.members.iter().any(|&(_, access)| shows_valid_root(function, access)) {
            group.members.iter().for_each(|(_, access)| self.has_valid_root[access.index()] = true);
        }
        let mut rest = &group.members[..];
        while !rest.is_empty() {
            let (count, ty) = longest_run(function, rules, rest);
            let (run, after) = rest.split_at(count);
            if count > 1 {
                let values = run.iter().map(|&(_, value)| value);
                values.clone().for_each(|value| self.run_of[value.index()] = self.runs.len() as u32);
                let leader = if function[run[0].1].op == Op::Load { values.min() } else { values.max() };
                let members = self.members.len()..self.members.len() + count;
                self.runs.push(Run { members, ty, leader: leader.expect("a run has members"), loaded: Value::NONE });
                self.members.extend_from_slice(run);
            }
            rest = after;
        }
        group.members.clear();
        self.spare.push(group);
    }

    fn copy_access(&mut self, builder: &mut Builder, function: &Function, value: Value, rules: MemoryRules) {
        let inst = function[value];
        let mut operands = self.replay.operands(builder, function, value);
        let has_valid_root = self.has_valid_root[value.index()];
        let Some(run) = self.runs.get_mut(self.run_of[value.index()] as usize) else {
            move_constant_to_base(builder, &mut operands, has_valid_root, rules);
            return self.replay.set(value, builder.emit(inst.op, inst.ty, inst.attr, &operands));
        };
        let members = &self.members[run.members.clone()];
        let (lowest, lowest_value) = members[0];
        let from_start = Address::of(function, value).start - lowest.start;
        if value == run.leader {
            let moving = usize::from(lowest.roots[1] != Value::NONE);
            operands[moving] = builder.binary_imm(Op::IAdd, operands[moving], -from_start as u64);
            move_constant_to_base(builder, &mut operands, has_valid_root, rules);
            let access = function[lowest_value].access();
            if inst.op == Op::Load {
                run.loaded = builder.load(run.ty, access, operands[0], operands[1]);
            } else {
                let parts = members
                    .iter()
                    .map(|&(_, store)| self.replay.get(builder, function, function[store].args[2]))
                    .collect();
                let joined = join(builder, parts, run.ty);
                builder.store(access, operands[0], operands[1], joined);
            }
        }
        if inst.op == Op::Load {
            self.replay.set(value, builder.extract(inst.ty, run.loaded, 8 * from_start as u32));
        }
    }
}

/// How many of the sorted accesses the first can merge with, itself included, and the type that covers them.
fn longest_run(function: &Function, rules: MemoryRules, members: &[(Address, Value)]) -> (usize, Type) {
    let (first, value) = members[0];
    let inst = &function[value];
    let (space, alignment) = (inst.access().space, alignment(function, inst.access(), [inst.args[0], inst.args[1]]));
    // Elsewhere a misaligned access is slower than its parts.
    let unaligned = space == Space::Global && rules.spaces[space as usize].unaligned;
    let is_constant = inst.op == Op::Load && space == Space::Global && inst.access().invariant && alignment == 4;
    let is_uniform = |&part: &Value| function.is_plainly_uniform(part, UNIFORM_DEPTH, rules.scalar_arguments);
    let span = members[members.len() - 1].0.end.saturating_sub(first.start);
    let may_widen = is_constant && span > MAX_BYTES.into() && rules.spaces[space as usize].widest == MAX_BYTES;
    let is_scalar = may_widen && inst.args[..2].iter().all(is_uniform);
    let widest = if is_scalar { Type::B256.bytes() } else { rules.spaces[space as usize].widest };
    let rules = SpaceRules { unaligned, widest, ..rules.spaces[space as usize] };
    let (mut best, mut end) = ((1, function.accessed_type(value)), first.end);
    for (position, &(address, _)) in members.iter().enumerate().skip(1) {
        // A load may bridge a small gap: the bytes between two that exist also exist.
        let gap = if inst.op == Op::Load { i64::MIN..=4 } else { 0..=0 };
        let (size, piece) = (address.end.max(end).saturating_sub(first.start), address.end - address.start);
        if size > widest.max(MAX_BYTES).into()
            || !gap.contains(&(address.start - end))
            || piece == 0
            || (address.start - first.start) % piece.min(4) != 0
        {
            break;
        }
        end = end.max(address.end);
        // The scalar unit loads powers of two, and so takes along what lies before a later load.
        let rounded = i64::from((size as u32).next_power_of_two());
        let size = if is_scalar && rounded <= span { rounded } else { size };
        if let Some(ty) = Type::with_bits(8 * size as u32).filter(|&ty| rules.allows(ty, alignment)) {
            best = (position + 1, ty);
        }
    }
    best
}

/// Joins values that lie side by side, each aligned to its size or to a dword.
pub fn join(builder: &mut Builder, parts: Values, ty: Type) -> Value {
    let mut joined = Values::new();
    for mut part in parts {
        while let Some(low) =
            joined.last().copied().filter(|&low| builder.ty(low) == builder.ty(part) && builder.ty(part).is_narrow())
        {
            joined.pop();
            part = builder.pair(low, part);
        }
        let dwords = builder.ty(part).dwords();
        joined.extend(
            (0..dwords).map(|dword| if dwords == 1 { part } else { builder.extract(Type::B32, part, 32 * dword) }),
        );
    }
    if ty.is_narrow() { joined[0] } else { builder.vector(&joined) }
}

/// Whether an access's offset has no constant, or one that is added without wrapping.
fn shows_valid_root(function: &Function, access: Value) -> bool {
    let offset = function[access].args[1];
    function.split_sum(offset).0 == offset || function[offset].attr & WrapFlags::NO_UNSIGNED_WRAP.bits() != 0
}

/// Moves the constant of a 32-bit offset into the 64-bit base.
///
/// The offset's sum may wrap, so its constant cannot simply be added later. But a valid offset stays valid when it
/// grows a little, so the constant is rounded up in the offset, where neighbours share it, and the base steps back.
fn move_constant_to_base(builder: &mut Builder, operands: &mut [Value], has_valid_root: bool, rules: MemoryRules) {
    let (rest, constant) = builder.function().split_sum(operands[1]);
    let signed = Type::B32.signed(constant);
    let kept = match i64::from(rules.negative_reach) {
        _ if builder.function().facts(rest).max + constant <= Type::B32.mask() && signed >= 0 => 0,
        _ if has_valid_root && constant < OFFSET_SLACK => 0,
        0 => signed,
        reach => (signed + reach - 1) & -reach,
    };
    if constant != 0 {
        operands[0] = builder.binary_imm(Op::IAdd, operands[0], (signed - kept) as u64);
        operands[1] = builder.binary_imm(Op::IAdd, rest, kept as u64);
    }
}
