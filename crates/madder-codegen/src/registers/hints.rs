//! Which virtual registers would like to share a physical one, or to be neighbours.

use std::ops::Range;

use crate::mir::{Code, DEFS, Incoming, Kind, VReg};

/// Registers that edges copy to one another.
#[derive(Clone, Debug, Default)]
pub(super) struct Family {
    /// Where its members have been put.
    pub home: Option<u16>,
    /// The position of the last edge that carries a member.
    pub last_edge: u32,
    /// The first source of several registers that names a member, as positions in [`Code::regs`], and which it is.
    pub tuple: Option<(Range<u32>, u8)>,
}

#[derive(Debug, Default)]
pub(super) struct Hints {
    parents: Vec<u32>,
    families: Vec<Family>,
}

impl Hints {
    pub(super) fn gather(&mut self, code: &Code) {
        self.parents.clear();
        self.parents.extend(0..code.reg_count() as u32);
        self.families.clear();
        self.families.resize(code.reg_count(), Family::default());
        for (position, machine) in code.insts.iter().enumerate() {
            if machine.kind == Kind::Updates {
                let (new, old) = (code.regs[machine.defs().start], code.regs[machine.uses().end - 1]);
                self.parents[new.index()] = self.root(old) as u32;
            }
            let Kind::Edge { join, incoming, .. } = machine.kind else { continue };
            // Two registers of one join can never share a home, so each family goes to one of them at most.
            for &phi in code.phis_of(join).iter().flatten() {
                self.family(phi).last_edge = position as u32;
            }
            for (&phi, &incoming) in code.phis_of(join).iter().zip(&code.incoming[code.incoming_range(join, incoming)])
            {
                if let (Some(phi), Incoming::Reg(reg)) = (phi, incoming)
                    && phi.file() == reg.file()
                    && self.family(reg).last_edge != position as u32
                {
                    let (kept, joined) = (self.root(phi), self.root(reg));
                    self.parents[joined] = kept as u32;
                }
            }
        }
        for machine in code
            .insts
            .iter()
            .filter(|machine| machine.kind != Kind::Removed && machine.lens[DEFS..].iter().any(|&len| len > 1))
        {
            if let Kind::Send(first) = machine.kind {
                for (&reg, fixed) in code.regs[machine.uses()].iter().zip(&code.fixed[first as usize..]) {
                    self.family(reg).home.get_or_insert(fixed.index());
                }
                continue;
            }
            for (_, entries) in machine.operands().filter(|(position, entries)| *position >= DEFS && entries.len() > 1)
            {
                for entry in entries.clone() {
                    let tuple = (entries.start as u32..entries.end as u32, (entry - entries.start) as u8);
                    self.family(code.regs[entry]).tuple.get_or_insert(tuple);
                }
            }
        }
    }

    /// Lets one of the `len` registers of a result join a family, if it has no other wish than to stay with them and
    /// dies by the family's last edge.
    pub(super) fn adopt(&mut self, member: VReg, orphan: VReg, len: usize, last_live: u32) -> bool {
        let (kept, joined) = (self.root(member), self.root(orphan));
        let is_free = matches!(self.families[joined], Family { home: None, last_edge: 0, .. })
            && self.families[joined].tuple.as_ref().is_none_or(|(entries, _)| entries.len() == len);
        let joins = is_free && last_live <= self.families[kept].last_edge;
        if joins {
            self.parents[joined] = kept as u32;
        }
        joins
    }

    #[inline]
    pub(super) fn family(&mut self, reg: VReg) -> &mut Family {
        let root = self.root(reg);
        &mut self.families[root]
    }

    #[inline]
    fn root(&mut self, reg: VReg) -> usize {
        let mut index = reg.index();
        while self.parents[index] as usize != index {
            self.parents[index] = self.parents[self.parents[index] as usize];
            index = self.parents[index] as usize;
        }
        index
    }
}
