//! Finds the VGPRs that an edge copies and that can have one slot, so that the edge moves nothing.
//!
//! Cost: two walks.

use super::liveness::Liveness;
use crate::mir::{Code, File, Incoming, Kind, VReg};

/// Where a register gets its value.
#[derive(Clone, Copy)]
enum Origin {
    /// Elsewhere, or it has given up its own slot already.
    Settled,
    Instruction(usize),
    /// The head of the loop whose last edge is here.
    Loop(usize),
}

/// Calls `share(kept, moved)` for each register that may move into the slot of another. That says whether it has.
pub(super) fn share_slots(code: &Code, liveness: &Liveness, mut share: impl FnMut(VReg, VReg) -> bool) {
    let mut places = vec![0; code.joins.len()];
    // For each join, how many edges it has and where the last is.
    let mut edges = vec![(0, 0); code.joins.len()];
    for (position, machine) in code.insts.iter().enumerate() {
        match machine.kind {
            Kind::Join(join) => places[join as usize] = position,
            Kind::Edge { join, .. } => edges[join as usize] = (edges[join as usize].0 + 1, position),
            _ => {}
        }
    }
    let mut origins = vec![Origin::Settled; code.reg_count()];
    let mut stretch_start = 0;
    for (position, machine) in code.insts.iter().enumerate() {
        match machine.kind {
            Kind::Removed => continue,
            Kind::Join(join) if code.joins[join as usize].is_loop => {
                let origin = Origin::Loop(edges[join as usize].1);
                code.phis_of(join).iter().flatten().for_each(|phi| origins[phi.index()] = origin);
            }
            Kind::Join(_) | Kind::Branch { .. } => {}
            Kind::Edge { join, incoming, .. } => {
                let (place, is_only_edge) = (places[join as usize], edges[join as usize].0 == 1);
                for moved in code.phis_of(join).iter().zip(&code.incoming[code.incoming_range(join, incoming)]) {
                    let (&Some(phi), &Incoming::Reg(reg)) = moved else { continue };
                    let last_live = |reg: VReg| liveness.last_live[reg.index()] as usize;
                    match origins[reg.index()] {
                        _ if (phi.file(), reg.file()) != (File::Vector, File::Vector) => {}
                        // The value can be stored for the join at once, if a loop has done with the one before.
                        Origin::Instruction(made)
                            if made >= stretch_start
                                && last_live(reg) <= position
                                && (place > position || last_live(phi) <= made)
                                && share(phi, reg) =>
                        {
                            origins[reg.index()] = Origin::Settled
                        }
                        // What leaves a loop stays where it was, as the lanes that go on write only their own.
                        Origin::Loop(end) if is_only_edge && place > end => _ = share(reg, phi),
                        _ => {}
                    }
                }
            }
            _ => {
                code.regs[machine.defs()].iter().for_each(|reg| origins[reg.index()] = Origin::Instruction(position));
                continue;
            }
        }
        stretch_start = position + 1;
    }
}
