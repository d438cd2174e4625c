//! Estimates the VGPRs in use at each point of an order, taking each value to live from its definition to its last use.
//!
//! Cost: a walk in each direction.

use madder_ir::{Op, Value};

use super::Subject;

#[derive(Debug, Default)]
pub(super) struct Pressure {
    /// By position. At the start of a loop, the most within it.
    pub at: Vec<i32>,
    /// By value.
    positions: Vec<u32>,
    last_uses: Vec<u32>,
    /// The loops around the current position, outermost first, each with its first and last position.
    loops: Vec<(u32, u32)>,
}

impl Pressure {
    /// Returns the peak.
    pub(super) fn estimate(&mut self, subject: Subject, order: &[Value]) -> i32 {
        let function = subject.source.function;
        self.positions.resize(function.insts.len(), 0);
        for (position, &value) in (0..).zip(order) {
            self.positions[value.index()] = position;
            if matches!(function[value].op, Op::Loop | Op::End | Op::Call) {
                function.outputs(value).for_each(|output| self.positions[output.index()] = position);
            }
        }
        self.last_uses.clear();
        self.last_uses.resize(function.insts.len(), 0);
        self.at.clear();
        self.at.resize(order.len(), 0);
        for (position, &value) in (0..order.len() as u32).zip(order).rev() {
            let (inst, mut end) = (&function[value], position);
            match inst.op {
                Op::Repeat => self.loops.push((self.positions[inst.target().index()], position)),
                Op::Loop | Op::End | Op::Call => {
                    self.loops.pop_if(|&mut (start, _)| start == position);
                    function.outputs(value).for_each(|output| self.count(subject, output, position));
                }
                _ if subject.is_alias(value) => end = self.last_uses[value.index()],
                _ => self.count(subject, value, position),
            }
            for &operand in function.operands(value) {
                let defined = self.positions[operand.index()];
                let around = self.loops.get(self.loops.partition_point(|&(start, _)| start <= defined));
                let last_use = &mut self.last_uses[operand.index()];
                *last_use = around.map_or(end, |&(_, loop_end)| loop_end.max(end)).max(*last_use);
            }
        }
        self.accumulate(subject, order)
    }

    /// Notes where a value's registers are taken and given back.
    #[inline]
    fn count(&mut self, subject: Subject, value: Value, position: u32) {
        let last_use = self.last_uses[value.index()];
        if subject.file(value) == 1 && last_use > position {
            self.at[position as usize] += subject.dwords(value);
            self.at[last_use as usize] -= subject.dwords(value);
        }
    }

    fn accumulate(&mut self, subject: Subject, order: &[Value]) -> i32 {
        let (mut live, mut peak) = (0, 0);
        for (position, &value) in order.iter().enumerate() {
            live += self.at[position];
            (self.at[position], peak) = (live, peak.max(live));
            match subject.source.function[value].op {
                Op::Loop => self.loops.push((position as u32, std::mem::replace(&mut peak, live) as u32)),
                Op::Repeat => {
                    let (start, earlier_peak) = self.loops.pop().expect("a `repeat` closes a loop");
                    (self.at[start as usize], peak) = (peak, peak.max(earlier_peak as i32));
                }
                _ => {}
            }
        }
        peak
    }
}
