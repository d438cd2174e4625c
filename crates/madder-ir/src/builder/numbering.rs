//! Finds the visible instruction that equals a new one.
//!
//! An instruction is filed under its newest operand, which has mostly just been made and has no other user, so the
//! search mostly ends at once. Only what does not fit there is hashed.

use hashbrown::HashTable;

use crate::{Inst, Op, Type, Value};

/// The `b32` constants below this need no hashing.
const SMALL_CONSTANTS: usize = 128;

#[derive(Debug)]
pub(super) struct Numbering {
    /// By value, the first instructions whose newest operand it is, and whether its region has closed.
    users: Vec<[Value; 2]>,
    is_hidden: Vec<bool>,
    small_constants: [Value; SMALL_CONSTANTS],
    undefined: [Value; Type::ALL.len()],
    others: HashTable<Value>,
    /// The numbered values of the open regions, oldest first.
    visible: Vec<Value>,
}

impl Default for Numbering {
    fn default() -> Self {
        Numbering {
            users: Vec::new(),
            is_hidden: Vec::new(),
            small_constants: [Value::NONE; _],
            undefined: [Value::NONE; _],
            others: HashTable::new(),
            visible: Vec::new(),
        }
    }
}

impl Numbering {
    pub(super) fn clear(&mut self) {
        self.users.clear();
        self.is_hidden.clear();
        (self.small_constants, self.undefined) = ([Value::NONE; _], [Value::NONE; _]);
        self.others.clear();
        self.visible.clear();
    }

    /// Must be called for every instruction that is appended.
    #[inline]
    pub(super) fn add_value(&mut self) {
        self.users.push([Value::NONE; 2]);
        self.is_hidden.push(false);
    }

    /// The constant or `undef` equal to `inst`. If there is none, `inst` must be appended next.
    #[inline]
    pub(super) fn find_constant(&mut self, insts: &[Inst], inst: Inst) -> Option<Value> {
        let known = match inst.op {
            Op::Undef => &mut self.undefined[inst.ty as usize],
            _ if inst.ty == Type::B32 && inst.args[0].index() < SMALL_CONSTANTS => {
                &mut self.small_constants[inst.args[0].index()]
            }
            _ => hashed(&mut self.others, insts, inst),
        };
        if known.index() < insts.len() {
            return Some(*known);
        }
        *known = Value(insts.len() as u32);
        None
    }

    /// The same for any other instruction, whose `newest` operand may be none.
    #[inline(always)]
    pub(super) fn find(&mut self, insts: &[Inst], inst: Inst, newest: Value) -> Option<Value> {
        let fresh = Value(insts.len() as u32);
        let is_its_place = |user: Value| insts.get(user.index()).is_none_or(|known| *known == inst);
        let known = match self.users.get_mut(newest.index()) {
            Some([first, _]) if is_its_place(*first) => first,
            Some([_, second]) if is_its_place(*second) => second,
            _ => hashed(&mut self.others, insts, inst),
        };
        if self.is_hidden.get(known.index()) == Some(&false) {
            return Some(*known);
        }
        *known = fresh;
        self.visible.push(fresh);
        None
    }

    /// Hides the values numbered since `start`, as their region has closed.
    pub(super) fn close_scope(&mut self, start: Value) {
        while let Some(value) = self.visible.pop_if(|value| *value > start) {
            self.is_hidden[value.index()] = true;
        }
    }
}

/// The table's entry for `inst`, which names the next instruction if it is new.
#[inline(never)]
fn hashed<'a>(table: &'a mut HashTable<Value>, insts: &[Inst], inst: Inst) -> &'a mut Value {
    let entry = table.entry(hash(&inst), |known| insts[known.index()] == inst, |known| hash(&insts[known.index()]));
    entry.or_insert(Value(insts.len() as u32)).into_mut()
}

#[inline]
fn hash(inst: &Inst) -> u64 {
    let head = inst.op as u64 | (inst.ty as u64) << 8 | u64::from(inst.attr) << 16 | u64::from(inst.args[0].0) << 32;
    let tail = u64::from(inst.args[1].0) | u64::from(inst.args[2].0) << 32;
    let product = u128::from(head ^ 0x243f_6a88_85a3_08d3) * u128::from(tail ^ 0x1319_8a2e_0370_7344);
    (product >> 64) as u64 ^ product as u64
}
