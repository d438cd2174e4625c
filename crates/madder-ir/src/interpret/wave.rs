//! One wave: its call stack, its values and its control flow.

use super::memory::{self, JUNK, allocate, aperture, space_of};
use super::{Workgroup, lanes_of, subgroup};
use crate::{Builtin, Effect, Function, Inst, Op, Space, Type, Value, eval};

/// 64 bits of a value in each lane. Wide types take several rows.
pub(super) type Row = [u64; 64];

const MAX_CALL_DEPTH: usize = 256;

pub(super) enum Stop {
    Barrier,
    End,
}

/// One call of a function.
struct Frame<'a> {
    function: &'a Function,
    /// The instruction that is running.
    current: Value,
    active: u64,
    /// The open blocks, each with the lanes that wait at its end.
    blocks: Vec<(Value, u64)>,
    /// Where each value's rows start; one more entry ends the last.
    first_row: Vec<usize>,
    rows: Vec<Row>,
    arguments: Vec<Vec<Row>>,
    slot_addresses: Vec<u32>,
    /// Where the frame's private memory ends.
    stack_end: u32,
}

pub(super) struct Wave<'a> {
    local_ids: Vec<[u32; 3]>,
    frames: Vec<Frame<'a>>,
    /// Each lane's private memory.
    private: Vec<Vec<u8>>,
}

impl<'a> Frame<'a> {
    fn new(function: &'a Function, active: u64, arguments: Vec<Vec<Row>>, mut stack_end: u32) -> Result<Self, String> {
        let slot_addresses =
            function.slots.iter().map(|&slot| allocate(&mut stack_end, slot)).collect::<Result<_, _>>()?;
        let (mut first_row, mut rows) = (vec![0], Vec::new());
        for inst in &function.insts {
            let bits = inst.constant().unwrap_or(u64::from_le_bytes([JUNK; 8]) & inst.ty.mask());
            rows.extend(std::iter::repeat_n([bits; 64], inst.ty.bits().div_ceil(64) as usize));
            first_row.push(rows.len());
        }
        Ok(Self {
            function,
            current: Value(0),
            active,
            blocks: Vec::new(),
            first_row,
            rows,
            arguments,
            slot_addresses,
            stack_end,
        })
    }

    fn rows(&self, value: Value) -> &[Row] {
        &self.rows[self.first_row[value.index()]..self.first_row[value.index() + 1]]
    }

    /// The rows of values, copied so that they can be assigned all at once.
    fn collect(&self, values: &[Value]) -> Vec<Vec<Row>> {
        values.iter().map(|&value| self.rows(value).to_vec()).collect()
    }

    fn assign(&mut self, to: impl Iterator<Item = Value>, values: &[Vec<Row>], lanes: u64) {
        for (to, value) in to.zip(values) {
            let rows = &mut self.rows[self.first_row[to.index()]..self.first_row[to.index() + 1]];
            rows.iter_mut().zip(value).for_each(|(to, from)| lanes_of(lanes).for_each(|lane| to[lane] = from[lane]));
        }
    }

    /// Hands what the current instruction carries to the outputs of `receiver`, in some lanes.
    fn carry(&mut self, receiver: Value, lanes: u64) {
        let values = self.collect(self.function.carried(self.current));
        self.assign(self.function.outputs(receiver), &values, lanes);
    }

    /// Sets the current instruction's scalar result in each active lane.
    fn set(&mut self, result: impl Fn(&Self, usize) -> u64) {
        let row = self.first_row[self.current.index()];
        for lane in lanes_of(self.active) {
            self.rows[row][lane] = result(self, lane);
        }
    }

    fn scalar(&self, value: Value, lane: usize) -> u64 {
        self.rows[self.first_row[value.index()]][lane]
    }

    fn bytes(&self, value: Value, lane: usize) -> Vec<u8> {
        let all = self.rows(value).iter().flat_map(|row| row[lane].to_le_bytes());
        all.take(self.function[value].ty.bytes().max(1) as usize).collect()
    }

    fn set_bytes(&mut self, lane: usize, bytes: &[u8]) {
        let rows = &mut self.rows[self.first_row[self.current.index()]..];
        rows.iter_mut().zip(bytes.chunks(8)).for_each(|(row, bytes)| row[lane] = number(bytes));
    }

    fn leave(&mut self, inst: &Inst) {
        let takes =
            |lane: &usize| inst.op == Op::Exit || self.scalar(self.function.operands(self.current)[0], *lane) != 0;
        let leaving = lanes_of(self.active).filter(takes).map(|lane| 1 << lane).sum();
        self.carry(self.function.end_of(inst.target()), leaving);
        self.blocks
            .iter_mut()
            .rfind(|(block, _)| *block == inst.target())
            .into_iter()
            .for_each(|open| open.1 |= leaving);
        self.active &= !leaving;
        if self.active == 0 {
            while self.blocks.pop_if(|(_, waiting)| *waiting == 0).is_some() {}
            let &(block, _) = self.blocks.last().expect("the lanes that just left wait somewhere");
            self.current = Value(self.function.end_of(block).0 - 1);
        }
    }

    /// The operations that only move bytes, for values wider than a row.
    fn rearrange(&mut self, inst: &Inst) {
        let operands = self.function.operands(self.current);
        for lane in lanes_of(self.active) {
            let bytes = match inst.op {
                Op::Select => self.bytes(operands[2 - self.scalar(operands[0], lane) as usize], lane),
                Op::Extract => {
                    self.bytes(operands[0], lane)[usize::from(inst.attr) / 8..][..inst.ty.bytes() as usize].into()
                }
                _ => operands.iter().flat_map(|&operand| self.bytes(operand, lane)).collect(),
            };
            self.set_bytes(lane, &bytes);
        }
    }
}

impl<'a> Wave<'a> {
    pub fn new(local_ids: &[[u32; 3]]) -> Self {
        Self { local_ids: local_ids.into(), frames: Vec::new(), private: vec![Vec::new(); local_ids.len()] }
    }

    /// The function and the instruction that the wave is at.
    pub fn place(&self) -> (String, Value) {
        self.frames.last().map_or((String::new(), Value(0)), |frame| (frame.function.name.clone(), frame.current))
    }

    pub fn run(&mut self, workgroup: &mut Workgroup<'a, '_>) -> Result<Stop, String> {
        let all_lanes = u64::MAX >> (64 - self.local_ids.len());
        if self.frames.is_empty() {
            self.call(workgroup, workgroup.kernel.function, all_lanes, Vec::new())?;
        }
        while let Some(frame) = self.frames.last_mut() {
            let (function, inst) = (frame.function, &frame.function[frame.current]);
            workgroup.steps += 1;
            if workgroup.steps > workgroup.launch.step_limit {
                return Err("the launch has not ended within its step limit".into());
            }
            match inst.op {
                Op::Call => {
                    let (active, arguments) = (frame.active, frame.collect(function.operands(frame.current)));
                    self.call(workgroup, inst.target().0, active, arguments)?;
                    continue;
                }
                Op::Return => {
                    let results = frame.collect(function.operands(frame.current));
                    self.frames.pop();
                    let Some(caller) = self.frames.last_mut() else { break };
                    caller.assign(caller.function.outputs(caller.current), &results, caller.active);
                }
                Op::Barrier if frame.active != all_lanes => return Err("a barrier in divergent control flow".into()),
                Op::Barrier => {
                    frame.current.0 += 1;
                    return Ok(Stop::Barrier);
                }
                _ => self.step(workgroup)?,
            }
            self.frames.last_mut().into_iter().for_each(|frame| frame.current.0 += 1);
        }
        Ok(Stop::End)
    }

    fn call(
        &mut self,
        workgroup: &Workgroup<'a, '_>,
        callee: u32,
        active: u64,
        arguments: Vec<Vec<Row>>,
    ) -> Result<(), String> {
        let function = workgroup.module.functions.get(callee as usize).ok_or("the callee does not exist")?;
        if self.frames.len() == MAX_CALL_DEPTH {
            return Err("calls are nested too deeply".into());
        }
        let stack_start = self.frames.last().map_or(0, |caller| caller.stack_end);
        let frame = Frame::new(function, active, arguments, stack_start)?;
        for private in &mut self.private {
            private.truncate(stack_start as usize);
            private.resize(frame.stack_end as usize, JUNK);
        }
        self.frames.push(frame);
        Ok(())
    }

    /// Any instruction that stays in its frame.
    fn step(&mut self, workgroup: &mut Workgroup) -> Result<(), String> {
        let Some(frame) = self.frames.last_mut() else { return Ok(()) };
        let (function, value, mode) = (frame.function, frame.current, workgroup.kernel.float_mode);
        let (inst, operands) = (&function[value], function.operands(value));
        let first = |frame: &Frame, lane| frame.scalar(operands[0], lane);
        let space = || Space::from_attr(inst.attr);
        match inst.op {
            Op::Nop | Op::Const | Op::Undef | Op::Param | Op::Result | Op::Fence => {}
            Op::Block => frame.blocks.push((value, 0)),
            Op::End => frame.active = frame.blocks.pop().map_or(0, |(_, waiting)| waiting),
            Op::Exit | Op::ExitIf => frame.leave(inst),
            Op::Loop => frame.carry(value, frame.active),
            Op::Repeat => {
                frame.carry(inst.target(), frame.active);
                frame.current = inst.target();
            }
            Op::Arg => {
                let argument =
                    frame.arguments.get(inst.number() as usize).ok_or("the argument was not passed")?.clone();
                frame.assign([value].into_iter(), &[argument], frame.active);
            }
            Op::KernelArg => {
                let address = memory::ARGUMENTS + u64::from(inst.number());
                let bits = number(workgroup.memory.bytes(&mut [], Space::Global, address, inst.ty.bytes(), false)?);
                frame.set(|_, _| bits);
            }
            Op::Builtin => {
                frame.set(|_, lane| workgroup.builtin(Builtin::from_attr(inst.attr), self.local_ids[lane], lane))
            }
            Op::SlotAddr => frame.set(|frame, _| frame.slot_addresses[inst.number() as usize].into()),
            Op::SharedAddr => {
                let address =
                    workgroup.memory.shared_addresses.get(inst.number() as usize).ok_or("no such variable")?;
                frame.set(|_, _| (*address).into());
            }
            Op::DataAddr => {
                frame.set(|_, _| if inst.attr == 0 { memory::CONSTANT_DATA } else { memory::WRITABLE_DATA })
            }
            Op::Clock => frame.set(|_, _| workgroup.steps),
            Op::CountBelowLane => frame.set(|frame, lane| (first(frame, lane) & ((1 << lane) - 1)).count_ones().into()),
            Op::InSpace => frame.set(|frame, lane| (space_of(first(frame, lane)) == space()).into()),
            Op::ToGeneric => frame.set(|frame, lane| match first(frame, lane) {
                address if address == space().null() => 0,
                address => aperture(space()) | address,
            }),
            Op::FromGeneric => frame.set(|frame, lane| match first(frame, lane) {
                0 => space().null(),
                address => address & inst.ty.mask(),
            }),
            op if op.accesses_image() || op == Op::MatrixMulAdd => {
                return Err(format!("`{}` needs the hardware's layouts, so only the emulator runs it", op.name()));
            }
            op if op.accesses_memory() => {
                for lane in lanes_of(frame.active) {
                    access(frame, workgroup, &mut self.private[lane], lane)
                        .map_err(|cause| format!("lane {lane}: {cause}"))?;
                }
            }
            op if op.effect() == Effect::Convergent => frame.set(|frame, lane| {
                let rows = [operands[0], operands[operands.len() - 1]].map(|operand| &frame.rows(operand)[0]);
                subgroup::result(inst, rows, frame.active, lane, mode)
            }),
            op if op == Op::Vector || inst.ty.max(function[operands[0]].ty) > Type::B64 => frame.rearrange(inst),
            _ => frame.set(|frame, lane| {
                let bits = [0, 1, 2].map(|index| operands.get(index).map_or(0, |&operand| frame.scalar(operand, lane)));
                eval(inst, function[operands[0]].ty, bits, mode)
            }),
        }
        Ok(())
    }
}

fn access(frame: &mut Frame, workgroup: &mut Workgroup, private: &mut [u8], lane: usize) -> Result<(), String> {
    let (function, value) = (frame.function, frame.current);
    let (inst, operands, access) = (&function[value], function.operands(value), function[value].access());
    let operand = |index: usize| frame.scalar(operands[index], lane);
    let address = operand(0).wrapping_add(operand(1)) & access.space.address_type().mask();
    if address.trailing_zeros() < access.align_log2.into() {
        return Err(format!("{address:#x} is not aligned as the access says"));
    }
    let ty = function.accessed_type(value);
    let bytes = workgroup.memory.bytes(private, access.space, address, ty.bytes(), inst.op != Op::Load)?;
    let old = bytes.to_vec();
    let new = match (inst.op, access.atomic.combiner()) {
        (Op::Load, _) => None,
        (Op::CompareExchange, _) if number(&old) != operand(3) => None,
        (Op::Atomic, Some(op)) => {
            let combined = eval(&Inst::bare(op, ty, 0), ty, [number(&old), operand(2), 0], workgroup.kernel.float_mode);
            Some(combined.to_le_bytes()[..old.len()].into())
        }
        _ => Some(frame.bytes(operands[2], lane)),
    };
    new.into_iter().for_each(|new: Vec<u8>| bytes.copy_from_slice(&new));
    if inst.op != Op::Store {
        frame.set_bytes(lane, &old);
    }
    Ok(())
}

fn number(little_endian: &[u8]) -> u64 {
    little_endian.iter().rfold(0, |high, &low| high << 8 | u64::from(low))
}
