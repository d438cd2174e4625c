//! Moves pure work down to its first user, where that keeps no more registers alive than it frees.
//!
//! Cost: a walk in each direction, and a bounded climb out of regions for each value that moves.

use madder_ir::{Op, Value};

use super::Subject;

/// Work moves only past more instructions than this, so that neighbours can still hide each other's latency.
const LEAST_DISTANCE: u32 = 16;
const MAX_CLIMB: usize = 8;
/// How many SGPRs may live longer to free a VGPR.
const SGPRS_FOR_A_VGPR: i32 = 1;

#[derive(Clone, Copy, Debug)]
struct Region {
    start: u32,
    end: u32,
    parent: u32,
    is_loop: bool,
}

#[derive(Debug, Default)]
pub(super) struct Sinker {
    /// The first is the whole function.
    regions: Vec<Region>,
    /// By position. The start of a region is outside it.
    region_at: Vec<u32>,
    /// By value, the first and the last position that reads it.
    uses: Vec<(u32, u32)>,
}

impl Sinker {
    pub(super) fn plan(&mut self, subject: Subject, order: &mut [Value], moves: &mut Vec<(u32, Value)>) {
        let function = subject.source.function;
        self.find_regions(subject, order);
        self.uses.clear();
        self.uses.resize(function.insts.len(), (u32::MAX, 0));
        for (position, slot) in (0..order.len() as u32).zip(order).rev() {
            let value = *slot;
            let place = function[value].op.is_pure().then(|| self.better_place(subject, value, position)).flatten();
            if let Some(place) = place {
                moves.push((place, std::mem::replace(slot, Value::NONE)));
            }
            for operand in function.operands(value) {
                let (first, last) = &mut self.uses[operand.index()];
                (*first, *last) = (place.unwrap_or(position).min(*first), place.unwrap_or(position).max(*last));
            }
        }
        moves.reverse();
    }

    fn find_regions(&mut self, subject: Subject, order: &[Value]) {
        self.regions.clear();
        self.regions.push(Region { start: 0, end: u32::MAX, parent: 0, is_loop: false });
        self.region_at.clear();
        let mut current = 0;
        for (position, &value) in (0..).zip(order) {
            self.region_at.push(current);
            match subject.source.function[value].op {
                op @ (Op::Block | Op::Loop) => {
                    self.regions.push(Region { start: position, end: 0, parent: current, is_loop: op == Op::Loop });
                    current = self.regions.len() as u32 - 1;
                }
                Op::End | Op::Repeat => {
                    self.regions[current as usize].end = position;
                    current = self.regions[current as usize].parent;
                }
                _ => {}
            }
        }
    }

    fn better_place(&self, subject: Subject, value: Value, position: u32) -> Option<u32> {
        let (first, last) = self.uses[value.index()];
        if first == u32::MAX || first - position <= LEAST_DISTANCE {
            return None;
        }
        // The place must come before every use, and in no loop that the value is not in already.
        let (mut place, mut inner) = (first, self.region_at[first as usize]);
        for _ in 0..MAX_CLIMB {
            if inner == self.region_at[position as usize] {
                return (place - position > LEAST_DISTANCE && self.pays(subject, value, place)).then_some(place);
            }
            let region = self.regions[inner as usize];
            place = if region.is_loop || region.end < last { region.start } else { place };
            inner = region.parent;
        }
        None
    }

    fn pays(&self, subject: Subject, value: Value, place: u32) -> bool {
        let function = subject.source.function;
        let mut growth = [0; 2];
        growth[subject.file(value)] -= subject.dwords(value);
        for &operand in function.operands(value).iter().filter(|operand| self.uses[operand.index()].1 < place) {
            growth[subject.file(operand)] += subject.dwords(operand);
        }
        function[value].op == Op::Extract
            || growth[1] <= 0 && growth[0] <= SGPRS_FOR_A_VGPR * subject.file(value) as i32
    }
}
