//! Replaces what the machine or the HSA ABI has no instruction for, and converts cheap branches to selections.
//!
//! Leaves no division, generic cast, slot or shared variable; no built-in but those that arrive in registers; and
//! every address as `split_address` leaves it. Cost: one replay.

mod chain;
mod float;
mod integer;
mod memory;
mod reduce;
mod shuffle;

use madder_ir::{
    ArgumentKind, Builder, Builtin, Facts, Fence, Function, Kernel, Layout, Module, Op, Reduction, Space, Type, Value,
};
use madder_object::{AddressSpace, Arg, ArgKind, HiddenArg, Inputs, KernelInfo, Signature};
use madder_opt::{Divider, MemoryRules, Replay, Source, multiply_high};
use madder_target::{Feature, Target, Wave};

pub(crate) use self::integer::dot_opcode;
use crate::lanes::has_general_shuffle;

/// The kernel being lowered, and what it is lowered for.
pub(crate) struct Context<'a> {
    pub b: &'a mut Builder,
    pub target: Target,
    pub options: &'a crate::Options,
    pub rules: MemoryRules,
    /// Gathers the arguments and the memory that the kernel uses.
    pub info: &'a mut KernelInfo,
    pub needs: &'a mut Needs,
    /// Whether a generic address can be private. If it cannot, scratch may never be set up.
    pub has_slots: bool,
}

/// Gives each variable that is used a place in shared or private memory.
#[derive(Debug, Default)]
struct Frame {
    offsets: Vec<Option<u32>>,
    size: u32,
    least_align: u32,
}

impl Frame {
    fn clear(&mut self, variables: usize, first_byte: u32) {
        self.offsets.clear();
        self.offsets.resize(variables, None);
        self.size = first_byte;
    }

    fn place(&mut self, variable: u32, layouts: &[Layout]) -> u32 {
        let offset = self.offsets[variable as usize].unwrap_or_else(|| self.reserve(layouts[variable as usize]));
        *self.offsets[variable as usize].insert(offset)
    }

    fn reserve(&mut self, Layout { size, align }: Layout) -> u32 {
        // More alignment than was asked for lets accesses merge.
        let align = align.max(1 << (size | 16).trailing_zeros()).max(self.least_align);
        let offset = self.size.checked_next_multiple_of(align).unwrap_or(u32::MAX);
        self.size = offset.saturating_add(size);
        offset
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
    fn note(&mut self, builtin: Builtin, dimension: usize) {
        match builtin {
            Builtin::KernelArgAddr => self.sgprs |= Inputs::KERNARG_PTR,
            Builtin::GroupIdX => self.sgprs |= Inputs::WORKGROUP_ID[dimension],
            Builtin::LocalIdX => self.local_ids = self.local_ids.max(dimension as u8 + 1),
            _ => {}
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Lowerer {
    replay: Replay,
    divider: Divider,
    shared: Frame,
    private: Frame,
    /// The LDS that shuffles may take, and where it is once they have.
    spare_lds: u32,
    shuffle_room: Option<u32>,
}

impl Lowerer {
    pub(crate) fn begin_kernel(&mut self, module: &Module, kernel: &Kernel, info: &mut KernelInfo, lds_limit: u32) {
        let declared = module.shared.iter().map(|layout| layout.size.saturating_add(layout.align.max(16)));
        let is_open_ended =
            kernel.arguments.iter().any(|argument| matches!(argument.kind, ArgumentKind::DynamicShared { .. }));
        self.spare_lds = if is_open_ended { 0 } else { declared.fold(lds_limit, u32::saturating_sub) };
        self.shuffle_room = None;
        info.signature = signature(kernel);
        self.shared.clear(module.shared.len(), 0);
    }

    /// Replays a function into `lowered`. Its slots go from `first_byte` on in scratch; returns where they end.
    pub(crate) fn lower(
        &mut self,
        mut context: Context,
        source: Source,
        module: &Module,
        first_byte: u32,
        lowered: &mut Function,
    ) -> u32 {
        let (function, target, wave) = (source.function, context.target, context.info.wave);
        self.replay.begin(function);
        self.divider.forget();
        self.private.clear(function.slots.len(), first_byte);
        self.private.least_align = context.options.tuning.stack_alignment;
        let is_one_wave = context.b.workgroup_size.is_some_and(|size| size.iter().product::<u32>() <= wave.lanes());
        for value in source.needed() {
            context.b.at(function.position(value));
            let (inst, b) = (function[value], &mut *context.b);
            if inst.op == Op::FAdd
                && let Some(sum) = chain::fuse_first_product(b, &mut self.replay, source, value)
            {
                self.replay.set(value, sum);
                continue;
            }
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
                Op::KernelArg => context.kernel_arg(inst.ty, inst.number()),
                Op::Builtin => context.builtin(Builtin::from_attr(inst.attr)),
                Op::Load | Op::Store | Op::Atomic | Op::CompareExchange => {
                    let operands = operands(b);
                    context.access(inst, operands)
                }
                Op::UDiv | Op::SDiv | Op::URem | Op::SRem => {
                    let operands = operands(b);
                    self.divider.divide(b, inst.op, [operands[0], operands[1]])
                }
                Op::UMulHi | Op::SMulHi => {
                    let operands = operands(b);
                    multiply_high(b, inst.op, operands[0], operands[1])
                }
                Op::ToGeneric | Op::FromGeneric | Op::InSpace => {
                    let address = operands(b)[0];
                    context.cast(inst.op, Space::from_attr(inst.attr), address)
                }
                Op::Ballot if inst.ty == Type::B64 && wave == Wave::W32 => {
                    let condition = operands(b)[0];
                    let low = b.convert(Op::Ballot, Type::B32, condition);
                    b.convert(Op::ZExt, Type::B64, low)
                }
                Op::Shuffle if self.spare_lds > 0 && !has_general_shuffle(target, wave) => {
                    let [moved, index, _] = self.replay.inst(b, function, value).args;
                    match context.shuffle_room(moved, index).filter(|room| room.size + 16 <= self.spare_lds) {
                        Some(room) => {
                            let first_byte = *self.shuffle_room.get_or_insert_with(|| self.shared.reserve(room));
                            context.shuffle_in_lds(moved, index, first_byte)
                        }
                        None => context.b.binary(Op::Shuffle, moved, index),
                    }
                }
                Op::Reduce => {
                    let operand = operands(b)[0];
                    reduce::reduce(b, Reduction::from_attr(inst.attr), operand, target, wave)
                }
                _ if integer::is_missing(&inst, target) => {
                    let operands = operands(b);
                    integer::substitute(b, &inst, &operands)
                }
                op if op.is_float() && float::may_need_help(target) => {
                    let operands = operands(b);
                    float::lower(b, &inst, &operands, target)
                }
                op => {
                    if matches!(op, Op::End | Op::Repeat) {
                        self.divider.forget();
                    }
                    self.replay.copy(b, source, value);
                    continue;
                }
            };
            self.replay.set(value, lowered);
        }
        let results = self.replay.results(context.b, function);
        context.b.finish(&results, lowered);
        context.info.lds_bytes = self.shared.size;
        context.info.scratch_bytes = context.info.scratch_bytes.max(self.private.size);
        self.private.size
    }
}

fn signature(kernel: &Kernel) -> Signature {
    let args = kernel.arguments.iter().map(|argument| {
        let size = argument.layout.size;
        let arg = match argument.kind {
            ArgumentKind::Value => Arg::by_value(size),
            ArgumentKind::Buffer { constant: true, .. } | ArgumentKind::Descriptors { .. } => {
                Arg::buffer(AddressSpace::Constant)
            }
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

impl Context<'_> {
    /// Reads an argument as whole dwords.
    fn kernel_arg(&mut self, ty: Type, offset: u32) -> Value {
        self.needs.sgprs |= Inputs::KERNARG_PTR;
        let whole = self.b.kernel_arg(ty.max(Type::B32), offset & !3);
        self.b.extract(ty, whole, 8 * (offset & 3))
    }

    fn builtin(&mut self, builtin: Builtin) -> Value {
        /// Without flat addressing only our own code tells the spaces apart, so any high half that no buffer has will do.
        const INVENTED_APERTURES: [u32; 2] = [0x1_0000, 0x2_0000];
        let (family, dimension) = builtin.split_dimension();
        let in_registers = self.b.builtin(builtin);
        let hidden = match family {
            _ if self.b.function()[in_registers].op.is_constant() => return in_registers,
            Builtin::GroupSizeX => HiddenArg::GROUP_SIZE[dimension],
            Builtin::GroupCountX => HiddenArg::BLOCK_COUNT[dimension],
            Builtin::RemainderX => HiddenArg::REMAINDER[dimension],
            Builtin::GlobalOffsetX => HiddenArg::GLOBAL_OFFSET[dimension],
            Builtin::GridDimensions => HiddenArg::GridDims,
            Builtin::PrintfBuffer => HiddenArg::PrintfBuffer,
            Builtin::SharedAperture | Builtin::PrivateAperture if !self.target.has(Feature::FlatAddressing) => {
                return self.b.u32(INVENTED_APERTURES[usize::from(family == Builtin::PrivateAperture)]);
            }
            Builtin::SharedAperture if !self.target.has(Feature::ApertureRegisters) => HiddenArg::SharedBase,
            Builtin::PrivateAperture if !self.target.has(Feature::ApertureRegisters) => HiddenArg::PrivateBase,
            Builtin::LaneId => {
                self.b.assume(in_registers, Facts::bounded((self.info.wave.lanes() - 1).into(), 0));
                return in_registers;
            }
            _ => {
                self.needs.note(family, dimension);
                return in_registers;
            }
        };
        let ty = Type::with_bits(8 * hidden.size()).expect("hidden arguments are scalars");
        let offset = self.info.signature.use_hidden(hidden);
        let bits = self.kernel_arg(ty, offset);
        self.b.resize(builtin.ty(), bits, false)
    }
}
