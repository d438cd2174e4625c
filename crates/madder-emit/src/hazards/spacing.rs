//! Counts the wait states that [`madder_isa::gaps`] asks for.
//!
//! The state is the few instructions that are recent enough to matter. Bit masks of the rows that each of two
//! instructions could take part in leave few pairs to look at.

use madder_isa::gaps::{self, Gap, Kind, Link, Pair};
use madder_isa::{Inst, RegSet};
use madder_target::{Target, Wave};

use crate::code::{Op, Unit};

/// The most wait states that an ordinary write of VGPRs can need.
const MOST_AFTER_VGPR_WRITE: u8 = 3;

/// What one bit of a [`Kind`] takes part in.
#[derive(Clone, Copy, Default)]
struct Roles {
    first: u64,
    second: u64,
    most: u8,
}

pub(super) struct Rules {
    rows: Vec<&'static Gap>,
    roles: [Roles; 32],
    /// The rows of each [`Link`].
    linked: [u64; 3],
    target: Target,
    wave: Wave,
}

#[inline]
fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        bit
    })
}

impl Rules {
    pub(super) fn new(target: Target, wave: Wave) -> Self {
        let (rows, mut roles, mut linked) = (gaps::of(target).collect::<Vec<_>>(), [Roles::default(); _], [0; _]);
        for (index, row) in rows.iter().enumerate() {
            linked[row.link as usize] |= 1 << index;
            bits(row.second.bits().into()).for_each(|bit| roles[bit].second |= 1 << index);
            for bit in bits(row.first.bits().into()) {
                roles[bit] =
                    Roles { first: roles[bit].first | 1 << index, most: roles[bit].most.max(row.most), ..roles[bit] };
            }
        }
        Self { rows, roles, linked, target, wave }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    #[inline]
    fn roles(&self, kind: Kind) -> Roles {
        bits(kind.bits().into()).map(|bit| self.roles[bit]).fold(Roles::default(), |a, b| Roles {
            first: a.first | b.first,
            second: a.second | b.second,
            most: a.most.max(b.most),
        })
    }
}

#[derive(Clone, Copy)]
struct Recent {
    reads: RegSet,
    writes: RegSet,
    /// The rows that it could be the first of.
    rows: u64,
    inst: u32,
    between: Kind,
    /// The wait states since, and the most that it can need.
    age: u8,
    most: u8,
}

#[derive(Default)]
pub(super) struct Past(Vec<Recent>);

impl Past {
    pub(super) fn copy_from(&mut self, other: &Self) {
        self.0.clone_from(&other.0);
    }

    pub(super) fn merge(&mut self, other: &Self) -> bool {
        let mut grew = false;
        for recent in &other.0 {
            match self.0.iter_mut().find(|known| (known.inst, known.between) == (recent.inst, recent.between)) {
                Some(known) if known.age <= recent.age => continue,
                Some(known) => known.age = recent.age,
                None => self.0.push(*recent),
            }
            grew = true;
        }
        grew
    }

    /// Adds the wait states that an operation needs to its prefix, and moves past it.
    #[inline]
    pub(super) fn visit(&mut self, op: &mut Op, insts: &[Inst], rules: &Rules) {
        // Waits are not counted, because they may still move or vanish.
        if op.unit == Unit::Wait {
            return;
        }
        let (second, Rules { target, wave, linked, .. }) = (&insts[op.inst as usize], rules);
        let kind = Kind::of(second);
        let roles = rules.roles(kind);
        for recent in self.0.iter().filter(|recent| recent.rows & roles.second != 0) {
            let rows_if = |link: Link, holds: bool| linked[link as usize] * u64::from(holds);
            let possible = rows_if(Link::Result, recent.writes.meets(op.reads | op.writes))
                | rows_if(Link::Source, recent.reads.meets(op.writes))
                | rows_if(Link::None, true);
            let pair = Pair {
                first: &insts[recent.inst as usize],
                second,
                between: recent.between,
                target: *target,
                wave: *wave,
            };
            for row in bits(recent.rows & roles.second & possible) {
                op.prefix.nops = op.prefix.nops.max((rules.rows[row].states)(&pair).saturating_sub(recent.age));
            }
        }
        if op.unit == Unit::Opaque {
            // Other code could be anything, and comes one instruction later.
            let left = self.0.iter().map(|recent| recent.most.saturating_sub(recent.age + 1));
            op.prefix.nops = left.fold(op.prefix.nops, u8::max);
        }
        self.0.retain_mut(|recent| {
            (recent.age, recent.between) = (recent.age + op.prefix.nops + 1, recent.between | kind);
            recent.age < recent.most
        });
        let lingers = kind.contains(Kind::MFMA) || op.writes.meets(RegSet::SCALARS);
        let most = if lingers { roles.most } else { roles.most.min(MOST_AFTER_VGPR_WRITE) };
        if most > 0 {
            let (reads, writes) = (op.reads, op.writes);
            self.0.push(Recent {
                reads,
                writes,
                rows: roles.first,
                inst: op.inst,
                between: Kind::empty(),
                age: 0,
                most,
            });
        }
    }
}
