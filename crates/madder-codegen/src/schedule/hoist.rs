//! Moves loop-invariant work in front of its loop, while the loop has registers to spare.
//!
//! Cost: one walk.

use madder_ir::{Op, Value};

use super::Subject;
use super::pressure::Pressure;

/// How many SGPRs hoisted values may hold throughout a nest of loops.
const SGPRS: i32 = 32;

#[derive(Debug)]
struct OpenLoop {
    position: u32,
    /// The scalar and the vector registers that are left for hoisted values.
    room: [i32; 2],
}

#[derive(Debug, Default)]
pub(super) struct Hoister {
    loops: Vec<OpenLoop>,
    /// By value, how many loops are around its place.
    depths: Vec<u32>,
}

impl Hoister {
    pub(super) fn plan(
        &mut self,
        subject: Subject,
        order: &mut [Value],
        pressure: &Pressure,
        ceiling: i32,
        moves: &mut Vec<(u32, Value)>,
    ) {
        let function = subject.source.function;
        self.depths.clear();
        self.depths.resize(function.insts.len(), 0);
        for (position, slot) in (0..).zip(order) {
            let (value, op) = (*slot, function[*slot].op);
            match op {
                Op::Loop => {
                    let spare = |position: u32| ceiling - pressure.at[position as usize];
                    let room = match self.loops.last() {
                        Some(outer) => [outer.room[0], outer.room[1] + spare(position) - spare(outer.position)],
                        None => [SGPRS, spare(position)],
                    };
                    self.loops.push(OpenLoop { position, room });
                }
                Op::Repeat => drop(self.loops.pop()),
                _ => {}
            }
            self.depths[value.index()] = self.loops.len() as u32;
            if matches!(op, Op::Loop | Op::End | Op::Call) {
                function.outputs(value).for_each(|output| self.depths[output.index()] = self.loops.len() as u32);
            } else if op.is_pure()
                && let Some(place) = self.try_hoist(subject, value)
            {
                moves.push((place, std::mem::replace(slot, Value::NONE)));
            }
        }
    }

    fn try_hoist(&mut self, subject: Subject, value: Value) -> Option<u32> {
        let operands = self.loops.first().map(|_| subject.source.function.operands(value))?;
        let least_depth = operands.iter().map(|operand| self.depths[operand.index()]).max().unwrap_or(0) as usize;
        let registers = |value: Value| if subject.is_alias(value) { 0 } else { subject.dwords(value) };
        let mut growth = [0; 2];
        growth[subject.file(value)] += registers(value);
        for &operand in operands.iter().filter(|&&operand| subject.source.uses.of(operand) == 1 && registers(value) > 0)
        {
            growth[subject.file(operand)] -= registers(operand);
        }
        let has_room = |open: &OpenLoop| (0..2).all(|file| growth[file] <= open.room[file].max(0));
        // Either out of all the loops that it can leave, or out of the innermost.
        let depth = [least_depth, least_depth.max(self.loops.len() - 1)].into_iter().find(|&depth| {
            depth < self.loops.len() && has_room(&self.loops[depth]) && has_room(&self.loops[self.loops.len() - 1])
        })?;
        let innermost = self.loops.len() - 1;
        for index in [depth, innermost].into_iter().skip(usize::from(depth == innermost)) {
            (0..2).for_each(|file| self.loops[index].room[file] -= growth[file]);
        }
        self.depths[value.index()] = depth as u32;
        Some(self.loops[depth].position)
    }
}
