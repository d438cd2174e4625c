//! Selects machine instructions.
//!
//! Needs a lowered kernel, its divergence and its schedule. Leaves machine code on virtual registers.
//!
//! Every instruction is selected in order, on the scalar unit if its operands are all scalar. A pattern that
//! absorbs an operand simply reads that operand's sources; what this leaves unused goes with the other dead code.
//! A `bool` is a lane mask whose inactive bits are unspecified. An 8- or 16-bit value has any bits above it.

mod address;
mod calls;
mod coherence;
mod compare;
mod control;
mod divide;
mod emit;
mod float;
mod image;
mod inputs;
mod integer;
mod lds;
mod matrix;
mod memory;
mod packed;
mod parts;
mod reduce;
mod sources;
mod stage;
mod sub_dword;
mod subgroup;
mod substitute;
mod wide;

use madder_ir::{Effect, FloatMode, Function, Op, Type, Value};
use madder_isa::Opcode;
use madder_object::KernelInfo;
use madder_opt::Source;
use madder_target::{Target, Wave};

pub(crate) use self::calls::Linkage;
use self::emit::Loc;
pub(crate) use self::float::scalar_float_opcode;
use crate::divergence::Divergence;
use crate::mir::Code;
use crate::{Modes, Tuning};

#[derive(Clone, Copy, Debug)]
struct Selected {
    loc: Loc,
    /// The stretch of straight code that it was selected in.
    stretch: u32,
    mask: compare::MaskBits,
    /// Its instruction also does the work of one of its operands.
    is_fused: bool,
    /// The position of the last machine instruction made for it.
    position: u32,
    /// For a texel, a bit for each channel that is read.
    channels: u8,
}

/// What the selector keeps from one kernel to the next for its memory alone.
#[derive(Debug, Default)]
pub(crate) struct State {
    values: Vec<Selected>,
    parts: Vec<Loc>,
    copies: Vec<emit::RecentCopy>,
    /// The `bool` that SCC holds, if it is uniform.
    scc: Option<Value>,
    stretch: u32,
    /// The last stretch with a move between lanes that its user could do.
    last_permute: u32,
    inputs: inputs::Inputs,
    control: control::Control,
    stage: stage::Stage,
    unpaired: Vec<lds::Unpaired>,
    /// The position of the last instruction that accessed dwords in LDS.
    last_piece: usize,
    /// What trial encodings are written to.
    trial: Vec<u8>,
}

/// Selects one kernel.
pub(crate) struct Selector<'a> {
    pub source: Source<'a>,
    pub function: &'a Function,
    pub divergence: &'a Divergence,
    pub target: Target,
    pub wave: Wave,
    pub modes: Modes,
    pub tuning: Tuning,
    pub float_mode: FloatMode,
    pub linkage: Linkage<'a>,
    pub info: &'a KernelInfo,
    pub code: &'a mut Code,
    pub state: &'a mut State,
}

impl Selector<'_> {
    pub(crate) fn select(mut self, order: &[Value]) {
        self.code.clear();
        self.code.mask_len = self.mask_len();
        self.state.parts.clear();
        self.state.values.clear();
        self.state.values.extend(self.function.insts.iter().map(|inst| {
            let loc = match (inst.op, inst.constant()) {
                (_, Some(1)) if inst.ty == Type::Bool => Loc::Const(u64::MAX),
                (_, Some(bits)) => Loc::Const(bits),
                (Op::Undef, _) => Loc::Const(0),
                _ => Loc::None,
            };
            Selected { loc, stretch: 0, mask: compare::MaskBits::Any, is_fused: false, position: 0, channels: 0 }
        }));
        self.plan_control(order);
        self.end_stretch();
        self.select_inputs(order);
        let mut has_planned_channels = false;
        for &value in order {
            self.code
                .positions
                .extend(self.function.position(value).map(|position| (self.code.regs.len() as u32, position)));
            if self.function[value].op.accesses_image() && !std::mem::replace(&mut has_planned_channels, true) {
                self.plan_channels(order);
            }
            if self.function[value].op.effect() == Effect::Control {
                self.select_control(value);
            } else {
                let loc = self.select_value(value);
                if self.state.last_permute == self.state.stretch {
                    self.absorb_permute(value, loc);
                }
                let selected = &mut self.state.values[value.index()];
                (selected.loc, selected.stretch, selected.position) =
                    (loc, self.state.stretch, self.code.insts.len() as u32 - 1);
            }
        }
        self.code.positions.extend(self.function.position(Value(0)).map(|_| (self.code.regs.len() as u32, 0)));
        if self.code.insts.last().is_none_or(|last| last.inst.opcode != Opcode::S_SETPC_B64) {
            self.op_immediate(Opcode::S_ENDPGM, 0);
        }
    }

    fn select_value(&mut self, value: Value) -> Loc {
        use Op::*;
        let inst = &self.function[value];
        match inst.op {
            Arg | KernelArg | Builtin | DataAddr => self.select_input(value),
            Parameter | Export | KeepLanes | Message | BufferLoad | BufferStore => self.select_stage_operation(value),
            Call => self.select_call(value),
            MatrixMulAdd => self.select_matrix_product(value),
            op if op.accesses_image() => self.select_image(value),
            Copy | ZExt | SExt | AnyExt | Extract | Pair | Vector => self.select_parts(value),
            ICmp | FCmp | FClass => self.select_comparison(value),
            And | Or | Xor if inst.ty == Type::Bool => self.select_logic(value),
            Select => self.select_selection(value),
            Load | Store | Atomic | CompareExchange => self.select_access(value),
            Fence | Barrier | Clock => self.select_synchronization(value),
            Reduce => self.select_reduction(value),
            Ballot | CountBelowLane | ReadFirstLane | ReadLane | Shuffle => self.select_subgroup(value),
            PackedAdd | PackedMul | PackedFma | PackedMin | PackedMax => self.select_packed(value),
            op if op.is_float() => self.select_float(value),
            _ if inst.ty == Type::B64 => self.select_wide(value),
            _ => self.select_integer(value),
        }
    }

    /// Forgets what holds only while control flows straight and the active lanes stay the same.
    fn end_stretch(&mut self) {
        self.state.stretch = self.state.stretch.wrapping_add(1).max(1);
        self.state.copies.clear();
        self.state.unpaired.clear();
        self.state.scc = None;
    }

    #[inline]
    fn has(&self, opcode: Opcode) -> bool {
        opcode.exists_on(self.target)
    }

    /// The first of some opcodes that the target has. If it has none, the emitter says so.
    fn first_available(&self, opcodes: &[Opcode]) -> Opcode {
        opcodes.iter().copied().find(|&opcode| self.has(opcode)).unwrap_or(opcodes[0])
    }

    #[inline]
    fn loc(&self, value: Value) -> Loc {
        self.state.values[value.index()].loc
    }

    /// How many registers a value of this type takes.
    #[inline]
    fn len_of(&self, ty: Type) -> usize {
        if ty == Type::Bool { self.mask_len() } else { ty.dwords() as usize }
    }

    /// Whether an instruction's operands are all in SGPRs or constant.
    #[inline]
    fn has_scalar_operands(&self, value: Value) -> bool {
        !self.function.operands(value).iter().any(|&operand| self.is_vector(self.loc(operand)))
    }

    #[inline]
    fn is_nearby(&self, value: Value) -> bool {
        self.state.values[value.index()].stretch == self.state.stretch
    }

    /// The operands of a value that `op` computed nearby for this one user.
    #[inline]
    fn absorbable(&self, value: Value, op: Op) -> Option<[Value; 3]> {
        self.function.args_of(value, op).filter(|_| self.source.uses.of(value) == 1 && self.is_nearby(value))
    }
}
