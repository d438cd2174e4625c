//! Replaces what the machine or the HSA ABI has no instruction for, and converts cheap branches to selections.
//!
//! Leaves no division, generic cast, slot or shared variable; no built-in but those
//! that arrive in registers; and every address as `split_address` leaves it. Cost: one replay.

use madder_ir::{
    Access, ArgumentKind, AtomicOp, Builder, Builtin, Facts, Fence, Function, Inst, IntCond, Kernel, Layout, LoopHint,
    Module, Op, Reduction, ScanKind, Space, Type, Value,
};
use madder_object::{AddressSpace, Arg, ArgKind, HiddenArg, Inputs, KernelInfo, Signature};
use madder_opt::{Replay, Source, divide, multiply_high, split_address};
use madder_target::Wave;

/// Gives each variable that is used a place in shared or private memory.
#[derive(Debug, Default)]
struct Frame {
    offsets: Vec<Option<u32>>,
    size: u32,
}

impl Frame {
    fn clear(&mut self, variables: usize, first_byte: u32) {
        self.offsets.clear();
        self.offsets.resize(variables, None);
        self.size = first_byte;
    }

    fn place(&mut self, variable: u32, layouts: &[Layout]) -> u32 {
        *self.offsets[variable as usize].get_or_insert_with(|| {
            let Layout { size, align } = layouts[variable as usize];
            // More alignment than was asked for lets accesses merge.
            let align = align.max(1 << (size | 16).trailing_zeros());
            let offset = self.size.checked_next_multiple_of(align).unwrap_or(u32::MAX);
            self.size = offset.saturating_add(size);
            offset
        })
    }
}

/// The registers that a launch must fill for some code.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Needs {
    pub sgprs: Inputs,
    /// How many dimensions of the work-item's id.
    pub local_ids: u8,
}

impl Needs {
    /// Notes what an argument or a built-in was lowered to.
    fn note(&mut self, inst: &Inst) {
        match (inst.op == Op::Builtin).then(|| Builtin::from_attr(inst.attr).split_dimension()) {
            _ if inst.op.is_constant() => {}
            None | Some((Builtin::KernelArgAddr, _)) => self.sgprs |= Inputs::KERNARG_PTR,
            Some((Builtin::GroupIdX, dimension)) => self.sgprs |= Inputs::WORKGROUP_ID[dimension],
            Some((Builtin::LocalIdX, dimension)) => self.local_ids = self.local_ids.max(dimension as u8 + 1),
            Some(_) => {}
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Lowerer {
    /// What the functions since it was last taken need.
    pub needs: Needs,
    replay: Replay,
    shared: Frame,
    private: Frame,
}

impl Lowerer {
    pub(crate) fn begin_kernel(&mut self, module: &Module, kernel: &Kernel, info: &mut KernelInfo) {
        info.signature = signature(kernel);
        self.shared.clear(module.shared.len(), 0);
        self.needs = Needs::default();
    }

    /// Replays a function into `lowered`, and notes in `info` the arguments and memory that it uses. Its slots go
    /// from `first_byte` on in scratch; returns where they end.
    pub(crate) fn lower(
        &mut self,
        b: &mut Builder,
        source: Source,
        module: &Module,
        info: &mut KernelInfo,
        first_byte: u32,
        lowered: &mut Function,
    ) -> u32 {
        let function = source.function;
        self.replay.begin(function);
        self.private.clear(function.slots.len(), first_byte);
        let is_one_wave = b.workgroup_size.is_some_and(|size| size.iter().product::<u32>() <= info.wave.lanes());
        for value in function.values().filter(|&value| source.is_needed(value)) {
            let inst = function[value];
            let is_wide = inst.ty == Type::B64;
            let mut operands = |b: &mut Builder| self.replay.operands(b, function, value);
            let lowered = match inst.op {
                Op::Barrier if is_one_wave => continue,
                Op::Fence
                    if inst.attr & Fence::DEVICE.bits() == 0
                        && (is_one_wave || inst.attr & Fence::WORKGROUP.bits() == 0) =>
                {
                    // A wave's accesses stay in order by themselves, but ours must not move across.
                    b.emit(Op::Fence, Type::Void, 0, &[])
                }
                Op::SharedAddr => b.u32(self.shared.place(inst.number(), &module.shared)),
                Op::SlotAddr => b.u32(self.private.place(inst.number(), &function.slots)),
                Op::KernelArg => kernel_arg(b, inst.ty, inst.number()),
                Op::Builtin => builtin(b, Builtin::from_attr(inst.attr), info),
                Op::Atomic | Op::CompareExchange if inst.access().space == Space::Private => {
                    let operands = operands(b);
                    private_atomic(b, inst, &operands)
                }
                Op::Load | Op::Store | Op::Atomic | Op::CompareExchange => {
                    let mut operands = operands(b);
                    let address = split_address(b, operands[0], operands[1]);
                    operands[..2].copy_from_slice(&address);
                    b.emit(inst.op, inst.ty, inst.attr, &operands)
                }
                Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::UMulHi | Op::SMulHi => {
                    let [x, y] = [0, 1].map(|position| operands(b)[position]);
                    if matches!(inst.op, Op::UMulHi | Op::SMulHi) {
                        multiply_high(b, inst.op, x, y)
                    } else {
                        divide(b, inst.op, x, y)
                    }
                }
                Op::ToGeneric | Op::FromGeneric | Op::InSpace => {
                    let address = operands(b)[0];
                    cast(b, inst.op, Space::from_attr(inst.attr), address)
                }
                Op::Ballot if is_wide && info.wave == Wave::W32 => {
                    let condition = operands(b)[0];
                    let low = b.convert(Op::Ballot, Type::B32, condition);
                    b.convert(Op::ZExt, Type::B64, low)
                }
                Op::Reduce => {
                    let operand = operands(b)[0];
                    reduce(b, Reduction::from_attr(inst.attr), operand, info.wave)
                }
                _ => {
                    self.replay.copy(b, source, value);
                    continue;
                }
            };
            if matches!(inst.op, Op::KernelArg | Op::Builtin) {
                self.needs.note(&b.function()[lowered]);
            }
            self.replay.set(value, lowered);
        }
        let results = self.replay.results(b, function);
        b.finish(&results, lowered);
        info.lds_bytes = self.shared.size;
        info.scratch_bytes = info.scratch_bytes.max(self.private.size);
        self.private.size
    }
}

fn signature(kernel: &Kernel) -> Signature {
    let args = kernel.arguments.iter().map(|argument| {
        let size = argument.layout.size;
        let arg = match argument.kind {
            ArgumentKind::Value => Arg::by_value(size),
            ArgumentKind::Buffer { constant: true, .. } => Arg::buffer(AddressSpace::Constant),
            ArgumentKind::Buffer { .. } => Arg::buffer(AddressSpace::Global),
            ArgumentKind::DynamicShared { pointee_align } => Arg::dynamic_lds(pointee_align),
            ArgumentKind::Image => Arg { kind: ArgKind::Image, ..Arg::buffer(AddressSpace::Constant) },
            ArgumentKind::Sampler => Arg { kind: ArgKind::Sampler, ..Arg::buffer(AddressSpace::Constant) },
        };
        Arg { name: Some(argument.name.clone()).filter(|name| !name.is_empty()), offset: argument.offset, ..arg }
    });
    let align = kernel.arguments.iter().map(|argument| argument.layout.align).fold(4, u32::max);
    Signature { args: args.collect(), size: kernel.argument_bytes().next_multiple_of(4), align }
}

/// Reads an argument as whole dwords.
fn kernel_arg(b: &mut Builder, ty: Type, offset: u32) -> Value {
    let whole = b.kernel_arg(ty.max(Type::B32), offset & !3);
    b.extract(ty, whole, 8 * (offset & 3))
}

fn builtin(b: &mut Builder, builtin: Builtin, info: &mut KernelInfo) -> Value {
    let (family, dimension) = builtin.split_dimension();
    let in_registers = b.builtin(builtin);
    let hidden = match family {
        _ if b.bits(in_registers).is_some() => return in_registers,
        Builtin::GroupSizeX => HiddenArg::GROUP_SIZE[dimension],
        Builtin::GroupCountX => HiddenArg::BLOCK_COUNT[dimension],
        Builtin::RemainderX => HiddenArg::REMAINDER[dimension],
        Builtin::GlobalOffsetX => HiddenArg::GLOBAL_OFFSET[dimension],
        Builtin::GridDimensions => HiddenArg::GridDims,
        Builtin::PrintfBuffer => HiddenArg::PrintfBuffer,
        Builtin::LaneId => {
            b.assume(in_registers, Facts::bounded((info.wave.lanes() - 1).into(), 0));
            return in_registers;
        }
        _ => return in_registers,
    };
    let ty = Type::with_bits(8 * hidden.size()).expect("hidden arguments are scalars");
    let bits = kernel_arg(b, ty, info.signature.use_hidden(hidden));
    b.resize(builtin.ty(), bits, false)
}

fn cast(b: &mut Builder, op: Op, space: Space, address: Value) -> Value {
    let aperture = |b: &mut Builder, space| {
        b.builtin(if space == Space::Shared { Builtin::SharedAperture } else { Builtin::PrivateAperture })
    };
    let is_in = |b: &mut Builder, space| {
        let (high, aperture) = (b.halves(address).1, aperture(b, space));
        b.icmp(IntCond::EQ, high, aperture)
    };
    match (op, space) {
        (Op::InSpace, Space::Generic) => b.bool(true),
        (Op::InSpace, Space::Global) => {
            let (shared, private) = (is_in(b, Space::Shared), is_in(b, Space::Private));
            let either = b.or(shared, private);
            b.not(either)
        }
        (Op::InSpace, _) => is_in(b, space),
        (_, Space::Global | Space::Generic) => address,
        (Op::ToGeneric, _) => {
            let (is_null, aperture) = (b.icmp_imm(IntCond::EQ, address, space.null()), aperture(b, space));
            let (null, generic) = (b.constant(Type::B64, 0), b.pair(address, aperture));
            b.select(is_null, null, generic)
        }
        _ => {
            let (is_null, null, low) =
                (b.icmp_imm(IntCond::EQ, address, 0), b.constant(Type::B32, space.null()), b.halves(address).0);
            b.select(is_null, null, low)
        }
    }
}

/// No other lane can see private memory, so a plain read and write will do.
fn private_atomic(b: &mut Builder, inst: Inst, operands: &[Value]) -> Value {
    let (access, [base, offset]) = (Access::new(Space::Private, 4), split_address(b, operands[0], operands[1]));
    let old = b.load(inst.ty, access, base, offset);
    let new = match (operands.get(3), inst.access().atomic.combiner()) {
        (Some(&expected), _) => {
            let matches = b.icmp(IntCond::EQ, old, expected);
            b.select(matches, operands[2], old)
        }
        (None, Some(combiner)) => b.binary(combiner, old, operands[2]),
        (None, None) => operands[2],
    };
    b.store(access, base, offset, new);
    old
}

/// Leaves only the reductions of 32-bit values and of halves.
fn reduce(b: &mut Builder, mut reduction: Reduction, operand: Value, wave: Wave) -> Value {
    let ty = b.ty(operand);
    let is_float = matches!(reduction.op, AtomicOp::FAdd | AtomicOp::FMul | AtomicOp::FMin | AtomicOp::FMax);
    reduction.cluster_log2 = reduction.cluster_log2.min(wave.lanes().ilog2() as u8);
    if ty == Type::B64 {
        return reduce_lane_by_lane(b, reduction, operand, wave);
    }
    if ty.is_narrow() && !is_float {
        let signed = matches!(reduction.op, AtomicOp::SMin | AtomicOp::SMax);
        let word = b.resize(Type::B32, operand, signed);
        let mut reduced = reduce(b, reduction, word, wave);
        if signed && reduction.kind == ScanKind::Exclusive {
            // The first lane gets the identity, which must be the narrow one.
            let identity = ty.signed(reduction.op.identity(ty)) as u64;
            reduced = b.binary_imm(if reduction.op == AtomicOp::SMin { Op::SMin } else { Op::SMax }, reduced, identity);
        }
        return b.extract(ty, reduced, 0);
    }
    if reduction.kind == ScanKind::Exclusive && reduction.op == AtomicOp::IAdd {
        let inclusive = reduce(b, Reduction { kind: ScanKind::Inclusive, ..reduction }, operand, wave);
        return b.isub(inclusive, operand);
    }
    b.emit(Op::Reduce, ty, reduction.to_attr(), &[operand])
}

/// Visits the active lanes in a loop. Slow, but 64-bit reductions are rare.
fn reduce_lane_by_lane(b: &mut Builder, reduction: Reduction, operand: Value, wave: Wave) -> Value {
    let combiner = reduction.op.combiner().expect("a reduction combines");
    let (identity, zero, own) =
        (b.constant(Type::B64, reduction.op.identity(Type::B64)), b.u32(0), b.builtin(Builtin::LaneId));
    let all = b.bool(true);
    let active = b.convert(Op::Ballot, if wave == Wave::W32 { Type::B32 } else { Type::B64 }, all);
    let done = b.begin_block();
    let params = b.begin_loop(LoopHint::DontUnroll, &[], &[zero, identity]);
    let (lane, sum) = (params[0], params[1]);
    let is_past_the_end = b.icmp_imm(IntCond::EQ, lane, wave.lanes().into());
    b.exit_if(is_past_the_end, done, &[sum]);
    let shifted = b.lshr(active, lane);
    let bit = b.binary_imm(Op::And, shifted, 1);
    let is_active = b.icmp_imm(IntCond::NE, bit, 0);
    let is_wanted = match reduction.kind {
        ScanKind::Inclusive => b.icmp(IntCond::ULE, lane, own),
        ScanKind::Exclusive => b.icmp(IntCond::ULT, lane, own),
        ScanKind::Total if 1 << reduction.cluster_log2 == wave.lanes() => all,
        ScanKind::Total => {
            let distance = b.xor(lane, own);
            b.icmp_imm(IntCond::ULT, distance, 1 << reduction.cluster_log2)
        }
    };
    let (counts, value) = (b.and(is_active, is_wanted), b.binary(Op::ReadLane, operand, lane));
    let combined = b.binary(combiner, sum, value);
    let nexts = [b.binary_imm(Op::IAdd, lane, 1), b.select(counts, combined, sum)];
    b.end_loop(&nexts);
    b.end_block(&[]).first().copied().unwrap_or(identity)
}
