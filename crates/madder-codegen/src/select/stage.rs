//! What only the hardware stages of a pipeline do: parameters, exports, messages and structured buffers.

use std::collections::VecDeque;

use madder_ir::{Builtin, Export, IntCond, Op, Parameter, ParameterPart, Scope, Value};
use madder_isa::Opcode::*;
use madder_isa::{Dpp16, Extra, Flags, Reg};
use madder_target::Feature;

use super::Selector;
use super::calls::Passed;
use super::compare::{AND, MOV, XOR};
use super::emit::{EXEC, Loc};
use crate::mir::{File, Kind};
use crate::paths::Path;
use crate::{Lanes, Launch};

/// How many parameters are loaded together, to share one wait.
const PARAMETERS_IN_FLIGHT: usize = 8;

#[derive(Debug, Default)]
pub(super) struct Stage {
    /// The lanes that were launched.
    pub covered: Loc,
    /// What M0 was last given.
    in_m0: Loc,
    /// The channels that are yet to be read, last first, and the loads that have begun for the next of them.
    channels: Vec<u16>,
    loads: VecDeque<Loc>,
}

impl Selector<'_> {
    pub(super) fn enter_stage(&mut self, order: &[Value], launch: Launch, mut received: Passed) {
        for &value in order.iter().filter(|&&value| self.function[value].op == Op::Arg) {
            let register = Reg(self.function[value].number() as u16);
            let known = received.iter().find(|&&(_, other)| other == register).map(|&(loc, _)| loc);
            self.state.values[value.index()].loc = known.unwrap_or_else(|| {
                let loc = self.new_loc(if register.is_vgpr() { File::Vector } else { File::Scalar }, 1);
                received.push((loc, register));
                loc
            });
        }
        self.transfer(Kind::Receive, &received);
        let parameters = order.iter().rev().map(|&value| &self.function[value]).filter(|inst| inst.op == Op::Parameter);
        let channels = parameters.map(|inst| Parameter::from_attr(inst.attr).channel.into()).collect();
        self.state.stage = Stage { covered: Loc::Const(u64::MAX), in_m0: Loc::None, channels, loads: VecDeque::new() };
        match launch.lanes {
            Lanes::AsLaunched => {}
            Lanes::All => drop(self.op_to(self.for_wave(MOV), EXEC, [Loc::Const(u64::MAX)])),
            Lanes::WholeQuads => {
                self.state.stage.covered = self.op(self.for_wave(MOV), [EXEC]);
                self.op_to(self.for_wave([S_WQM_B32, S_WQM_B64]), EXEC, [EXEC]);
            }
        }
    }

    pub(super) fn code_address_high(&mut self) -> Loc {
        let address = self.op(S_GETPC_B64, [Loc::None]);
        let high = self.part(address, 1);
        if self.target.has(Feature::GetPcZeroExtends) { self.op(S_SEXT_I32_I16, [high]) } else { high }
    }

    /// A 32-bit pointer with the code's high half, in a pair of its own. Shared halves would be copied at every use.
    pub(super) fn as_table_address(&mut self, low: Value, high: Value) -> Option<Loc> {
        let is_widened =
            self.function[high].op == Op::Builtin && self.function[high].attr == Builtin::CodeAddressHigh as u16;
        (is_widened && !self.is_vector(self.loc(low))).then(|| {
            let (high, low) = (self.code_address_high(), self.op(S_MOV_B32, [self.loc(low)]));
            self.join(&[low, high])
        })
    }

    /// A comparison of `IsCovered` with zero, as the mask that it is made from.
    #[inline]
    pub(super) fn as_coverage_test(&mut self, comparison: Value) -> Option<Loc> {
        let (tested, bits) = self.function.with_constant(comparison, Op::ICmp)?;
        let is_test = bits == 0
            && self.function[tested].op == Op::Builtin
            && self.function[tested].attr == Builtin::IsCovered as u16;
        match IntCond::from_bits_retain(self.function[comparison].attr) {
            IntCond::NE if is_test => Some(self.state.stage.covered),
            IntCond::EQ if is_test => {
                Some(self.op(self.for_wave(XOR), [self.state.stage.covered, Loc::Const(u64::MAX)]))
            }
            _ => None,
        }
    }

    pub(super) fn select_stage_operation(&mut self, value: Value) -> Loc {
        let (inst, operands) = (&self.function[value], self.function.operands(value));
        match inst.op {
            Op::Parameter => {
                return self
                    .read_parameter(Parameter::from_attr(inst.attr), inst.args.map(|operand| self.loc(operand)));
            }
            Op::BufferLoad | Op::BufferStore => return self.access_structure(value),
            Op::Export => self.export(Export::from_bits_retain(inst.attr), operands),
            Op::KeepLanes => {
                self.op_to(self.for_wave(AND), EXEC, [EXEC, self.loc(operands[0])]);
                self.end_stretch();
            }
            _ => {
                self.set_m0(self.loc(operands[0]));
                self.op_immediate(S_SENDMSG, inst.attr.into());
            }
        }
        Loc::None
    }

    fn set_m0(&mut self, loc: Loc) {
        self.state.stage.in_m0 = loc;
        self.op_to(S_MOV_B32, Loc::Fixed(Reg::M0), [loc]);
    }

    fn read_parameter(&mut self, Parameter { channel, part }: Parameter, [primitives, i, j]: [Loc; 3]) -> Loc {
        if self.state.stage.in_m0 != primitives {
            self.set_m0(primitives);
        }
        let vertex = (part as u8).checked_sub(ParameterPart::First as u8);
        if self.has(LDS_PARAM_LOAD) {
            // The first three lanes of each quad get the three values.
            let values = self.next_parameter();
            let Some(vertex) = vertex else {
                let along_i = self.op(V_INTERP_P10_F32, [values, i, values]);
                return self.op(V_INTERP_P2_F32, [values, j, along_i]);
            };
            let result = self.op(V_MOV_B32, [values]);
            self.last().extra = Extra::Dpp16(Dpp16::new(Dpp16::quad_perm([vertex; 4])));
            return result;
        }
        let mut result = match vertex {
            Some(vertex) => self.op(V_INTERP_MOV_F32, [Loc::None, ((u32::from(vertex) + 2) % 3).into()]),
            None => self.op(V_INTERP_P1_F32, [Loc::None, i]),
        };
        self.last().imm = channel.into();
        if vertex.is_none() {
            let along_i = std::mem::replace(&mut result, self.op(V_INTERP_P2_F32_GFX6, [Loc::None, j]));
            self.last().imm = channel.into();
            self.add_hidden_source(Kind::Updates, along_i);
        }
        result
    }

    fn next_parameter(&mut self) -> Loc {
        if self.state.stage.loads.is_empty() {
            let mut last = None;
            for _ in 0..PARAMETERS_IN_FLIGHT {
                let Some(channel) = self.state.stage.channels.pop() else { break };
                let (_, values) = last.filter(|&(earlier, _)| earlier == channel).unwrap_or_else(|| {
                    let values = self.op(LDS_PARAM_LOAD, [Loc::None]);
                    self.last().imm = channel.into();
                    (channel, values)
                });
                last = Some((channel, values));
                self.state.stage.loads.push_back(values);
            }
        }
        self.state.stage.loads.pop_front().expect("every parameter has been listed")
    }

    fn export(&mut self, export: Export, operands: &[Value]) {
        let [x, y, z, w] = [0, 1, 2, 3].map(|channel| match self.function[operands[channel]].op {
            Op::Undef => Loc::None,
            _ => self.loc(operands[channel]),
        });
        // From GFX11 on the format alone says what is compressed, and EXEC is always the mask.
        let has_flags = !self.has(LDS_PARAM_LOAD);
        let is_compressed = has_flags && export.contains(Export::COMPRESSED);
        let [x, y] = [x, y].map(|loc| if loc == Loc::None { loc } else { self.in_vgprs(loc, 1) });
        self.op(EXP, if is_compressed { [x, x, y, y] } else { [x, y, z, w] });
        let machine = self.last();
        machine.imm = (export & Export::TARGET).bits().into();
        machine.flags.set(Flags::DONE, export.contains(Export::DONE));
        machine.flags.set(Flags::COMPRESSED, is_compressed);
        machine.flags.set(Flags::VALID_MASK, has_flags && export.contains(Export::VALID_MASK));
    }

    fn access_structure(&mut self, value: Value) -> Loc {
        let (inst, operands) = (&self.function[value], self.function.operands(value));
        let [descriptor, index, offset, uniform_offset] = [0, 1, 2, 3].map(|position| self.loc(operands[position]));
        let (is_raw, range) = (self.function[operands[1]].op == Op::Undef, self.target.limits().buffer_offset);
        let (address, flags, constant) = match offset {
            _ if is_raw => (self.in_vgprs(offset, 1), Flags::OFFEN, 0),
            Loc::Const(bits) if range.contains(bits as i64) => (self.in_vgprs(index, 1), Flags::IDXEN, bits as i32),
            _ => (self.join(&[index, offset]), Flags::IDXEN | Flags::OFFEN, 0),
        };
        let (opcode, data) = match operands.get(4) {
            Some(&stored) => (Path::Buffer.store(self.function[stored].ty, false), self.loc(stored)),
            None => (Path::Buffer.load(inst.ty, false), Loc::None),
        };
        let uniform_offset = if uniform_offset == Loc::Const(0) { Loc::None } else { self.in_sgprs(uniform_offset, 1) };
        let result = self.op(opcode, [address, descriptor, data, uniform_offset]);
        self.last().imm = constant;
        self.last().flags = flags | self.cache_flags(opcode.info().memory, Scope::from_attr(inst.attr));
        result
    }
}
