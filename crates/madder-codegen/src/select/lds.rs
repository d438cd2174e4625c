//! Loads and stores of whole dwords in LDS.
//!
//! A wide access is cut into naturally aligned pieces. Two pieces of one size from one address register then
//! share an instruction, whether or not they are neighbours.

use madder_ir::{Op, Type, Value};
use madder_isa::Opcode::*;
use madder_target::{Feature, OffsetRange};
use smallvec::SmallVec;

use super::Selector;
use super::address::Address;
use super::emit::Loc;
use crate::mir::Kind;
use crate::paths::Path;

/// How many recent accesses wait for a partner.
const MAX_UNPAIRED: usize = 8;
/// The offsets of a pair are counts of elements, or of 64 elements, up to this.
const MAX_INDEX: i32 = 255;

/// A recent access that could still move down to a partner.
#[derive(Clone, Copy, Debug)]
pub(super) struct Unpaired {
    piece: Piece,
    position: usize,
}

#[derive(Clone, Copy, Debug)]
struct Piece {
    is_load: bool,
    ty: Type,
    base: Loc,
    offset: i32,
    /// The result of a load, or what a store writes.
    data: Loc,
}

impl Selector<'_> {
    pub(super) fn select_shared_dwords(&mut self, value: Value, address: Address) -> Loc {
        let inst = &self.function[value];
        let (is_load, len) = (inst.op == Op::Load, self.function.accessed_type(value).dwords() as usize);
        let align_log2 = self.function.facts(inst.args[0]).trailing_zeros().max(inst.access().align_log2.into());
        // Less than a dword's alignment is slow whatever the size.
        let widest = match align_log2 {
            0 | 1 if self.target.has(Feature::LdsMisalignedBug) => 1,
            2 => 1,
            3 => 2,
            _ if self.has(DS_LOAD_B128) => 4,
            _ => 2,
        };
        let base = self.in_vgprs(address.vector, 1);
        let mut loaded = SmallVec::<Loc, 4>::new();
        for start in (0..len).step_by(widest) {
            let piece_len = widest.min(len - start);
            let ty = Type::with_bits(32 * piece_len as u32).expect("a piece has at most four dwords");
            let data = if is_load {
                self.new_loc(crate::mir::File::Vector, piece_len)
            } else {
                self.slice(self.loc(inst.args[2]), start, piece_len)
            };
            let (base, offset) = self.within_reach(
                base,
                Type::B32,
                i64::from(address.offset) + 4 * start as i64,
                self.target.limits().lds_offset,
            );
            self.access_piece(
                Piece { is_load, ty, base, offset, data },
                inst.access().is_plain() && align_log2 >= 2 && align_log2 >= ty.bytes().ilog2(),
            );
            self.state.last_piece = self.code.insts.len() - 1;
            if !inst.access().is_plain() {
                self.last_machine_inst().kind = Kind::Effect;
            }
            loaded.extend((0..piece_len).map(|index| self.part(data, index)));
        }
        if is_load { self.join(&loaded) } else { Loc::None }
    }

    fn access_piece(&mut self, piece: Piece, may_pair: bool) {
        let size = piece.ty.bytes() as i32;
        let may_pair = may_pair && piece.ty <= Type::B64 && piece.offset % size == 0;
        // A load cannot move past a reader of its result, so it waits only while nothing but loads follow.
        let follows_a_piece = self.state.last_piece + 1 == self.code.insts.len();
        self.state.unpaired.retain(|Unpaired { piece: earlier, .. }| match (earlier.is_load, piece.is_load) {
            (true, true) => follows_a_piece && !feeds(earlier.data, piece.base),
            (false, false) => {
                earlier.base == piece.base
                    && (earlier.offset + earlier.ty.bytes() as i32 <= piece.offset
                        || piece.offset + size <= earlier.offset)
            }
            _ => false,
        });
        let partner = (0..self.state.unpaired.len())
            .rev()
            .filter(|_| may_pair && self.tuning.merged_bytes > 4)
            .find_map(|index| {
                let earlier = self.state.unpaired[index].piece;
                let layout = pair_layout(earlier.offset, piece.offset, size)
                    .filter(|_| (earlier.ty, earlier.base) == (piece.ty, piece.base))?;
                Some((index, layout))
            });
        if let Some((index, layout)) = partner {
            let earlier = self.state.unpaired.remove(index);
            self.code.insts[earlier.position].kind = Kind::Removed;
            return self.access_pair([earlier.piece, piece], layout);
        }
        if piece.is_load {
            self.op_to(Path::Lds.load(piece.ty, false), piece.data, [piece.base]);
        } else {
            self.op(Path::Lds.store(piece.ty, false), [piece.base, piece.data]);
        }
        self.last().imm = piece.offset;
        if may_pair {
            if self.state.unpaired.len() == MAX_UNPAIRED {
                self.state.unpaired.remove(0);
            }
            self.state.unpaired.push(Unpaired { piece, position: self.code.insts.len() - 1 });
        }
    }

    fn access_pair(&mut self, [first, second]: [Piece; 2], (moved_by, unit): (i32, i32)) {
        let (base, _) = self.within_reach(first.base, Type::B32, moved_by.into(), OffsetRange { min: 0, max: 0 });
        let is_strided = unit != first.ty.bytes() as i32;
        let [load, store] = match (first.ty, is_strided) {
            (Type::B32, false) => [DS_LOAD_2ADDR_B32, DS_STORE_2ADDR_B32],
            (Type::B32, true) => [DS_LOAD_2ADDR_STRIDE64_B32, DS_STORE_2ADDR_STRIDE64_B32],
            (_, false) => [DS_LOAD_2ADDR_B64, DS_STORE_2ADDR_B64],
            (_, true) => [DS_LOAD_2ADDR_STRIDE64_B64, DS_STORE_2ADDR_STRIDE64_B64],
        };
        if first.is_load {
            let dwords = [first, second]
                .into_iter()
                .flat_map(|piece| (0..piece.ty.dwords() as usize).map(move |index| (piece.data, index)));
            let parts: SmallVec<Loc, 4> = dwords.map(|(data, index)| self.part(data, index)).collect();
            let results = self.join(&parts);
            self.op_to(load, results, [base]);
        } else {
            self.op(store, [base, first.data, second.data]);
        }
        self.last().imm = ((first.offset - moved_by) / unit) | ((second.offset - moved_by) / unit) << 8;
    }
}

/// What to add to the address register, and the unit of the two offsets, if one instruction can reach both.
fn pair_layout(first: i32, second: i32, size: i32) -> Option<(i32, i32)> {
    let (low, high) = (first.min(second), first.max(second));
    let window = (MAX_INDEX + 1) * size;
    // Round steps first, which other pairs can share.
    let layouts = [(0, size), (0, 64 * size), (low & -window, size), (low % (64 * size), 64 * size)];
    layouts.into_iter().find(|&(moved_by, unit)| {
        (low - moved_by) % unit == 0 && (high - moved_by) % unit == 0 && (high - moved_by) / unit <= MAX_INDEX
    })
}

/// Whether an address is one of a load's results.
fn feeds(results: Loc, address: Loc) -> bool {
    matches!((results, address), (Loc::Regs(first, len), Loc::Regs(reg, _)) if (0..len.into()).any(|index| first.offset(index) == reg))
}
