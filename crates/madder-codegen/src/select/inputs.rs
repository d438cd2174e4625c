//! What a kernel starts with: ids in registers, and its arguments, which a few wide loads fetch at the entry.

use madder_ir::{Builtin, Op, Value};
use madder_isa::{Opcode, Reg};
use madder_object::{Inputs as Enabled, Place};
use madder_target::Feature;
use smallvec::SmallVec;

use super::Selector;
use super::calls::Passed;
use super::emit::Loc;
use crate::lower::Needs;
use crate::mir::{File, Kind, RETURN_ADDRESS};

/// Arguments past this many dwords are loaded where they are used, to spare SGPRs.
const MAX_PRELOADED_DWORDS: usize = 56;

#[derive(Debug, Default)]
pub(super) struct Inputs {
    /// The kernel-argument address, the three group ids, the local ids and the return address.
    registers: [Option<Loc>; 6],
    parameters: Vec<Loc>,
    is_used: Vec<bool>,
    arguments: Vec<Loc>,
}

/// Where the workgroup's ids are if the hardware has registers for them.
const GROUP_ID_X: Reg = Reg::TTMP0.offset(9);
const GROUP_IDS_Y_Z: Reg = Reg::TTMP0.offset(7);

const ARGUMENT_ADDRESS: usize = 0;
const GROUP_IDS: usize = 1;
const LOCAL_IDS: usize = 4;
const RETURN: usize = 5;

impl Selector<'_> {
    /// Emits the entry instruction and the argument loads.
    pub(super) fn select_inputs(&mut self, order: &[Value]) {
        if let Some(launch) = self.linkage.launch {
            let local_ids = if launch.vgprs == 0 { self.info.workitem_id_dimensions } else { 0 };
            let received = self.receive_inputs(self.launch_registers(Needs { local_ids, ..Needs::default() }));
            return self.enter_stage(order, launch, received);
        }
        let is_used = &mut self.state.inputs.is_used;
        is_used.clear();
        is_used.resize(self.info.signature.size as usize / 4, false);
        for inst in order.iter().map(|&value| &self.function[value]).filter(|inst| inst.op == Op::KernelArg) {
            let dwords = is_used.iter_mut().skip(inst.number() as usize / 4).take(inst.ty.dwords() as usize);
            dwords.for_each(|used| *used = true);
        }

        let kernel = Needs { sgprs: self.info.inputs, local_ids: self.info.workitem_id_dimensions };
        let launch =
            self.launch_registers(if self.linkage.parameters.is_some() { self.linkage.passed } else { kernel });
        let mut received =
            self.receive_inputs(launch.into_iter().chain(self.linkage.parameters.map(|_| (RETURN, RETURN_ADDRESS, 2))));
        self.state.inputs.parameters =
            self.expect_values(self.linkage.parameters.unwrap_or_default().iter().copied(), &mut received);
        let preloaded = self.new_loc(File::Scalar, self.info.preloaded_words as usize);
        let sgprs = (self.info.first_preloaded_sgpr() as u16..).map(Reg::s);
        received.extend((0..preloaded.len()).map(|index| self.part(preloaded, index)).zip(sgprs));
        self.transfer(Kind::Receive, &received);
        self.load_arguments(preloaded);
    }

    fn receive_inputs(&mut self, inputs: impl IntoIterator<Item = (usize, Reg, u16)>) -> Passed {
        let mut received = Passed::new();
        for (slot, first, len) in inputs {
            let loc = self.new_loc(if first.is_vgpr() { File::Vector } else { File::Scalar }, len.into());
            received.extend((0..len).map(|index| (self.part(loc, index.into()), first.offset(index))));
            self.state.inputs.registers[slot] = Some(loc);
        }
        received
    }

    /// For each input in `needs`: its slot, the first register that the launch puts it in, and how many it has.
    fn launch_registers(&self, needs: Needs) -> SmallVec<(usize, Reg, u16), 5> {
        let [x, y, z] = Enabled::WORKGROUP_ID;
        let sgprs = [Enabled::KERNARG_PTR, x, y, z].into_iter().enumerate();
        let place = |(slot, input): (usize, Enabled)| {
            (slot, Reg::s(self.info.first_sgpr(self.target, input) as u16), input.sgpr_count() as u16)
        };
        let id_vgprs = if self.target.has(Feature::PackedWorkItemId) { 1 } else { needs.local_ids.into() };
        let local_ids = (needs.local_ids > 0).then_some((LOCAL_IDS, Reg::v(0), id_vgprs));
        let in_sgprs =
            if self.target.has(Feature::ArchitectedSgprs) { needs.sgprs & Enabled::USER } else { needs.sgprs };
        sgprs.filter(|&(_, input)| in_sgprs.contains(input)).map(place).chain(local_ids).collect()
    }

    pub(super) fn inputs_to_pass(&self) -> Passed {
        let dwords = |(slot, first, len): (usize, Reg, u16)| {
            (0..len).map(move |index| (self.part(self.input(slot), index.into()), first.offset(index)))
        };
        self.launch_registers(self.linkage.passed).into_iter().flat_map(dwords).collect()
    }

    pub(super) fn return_address(&self) -> Loc {
        self.input(RETURN)
    }

    fn input(&self, slot: usize) -> Loc {
        self.state.inputs.registers[slot].expect("the entry defines every input that is used")
    }

    fn load_arguments(&mut self, preloaded: Loc) {
        let mut is_used = std::mem::take(&mut self.state.inputs.is_used);
        self.state.inputs.arguments.clear();
        self.state.inputs.arguments.resize(is_used.len(), Loc::None);
        for (index, is_used) in is_used.iter_mut().enumerate().take(preloaded.len()) {
            (self.state.inputs.arguments[index], *is_used) = (self.part(preloaded, index), false);
        }
        let (mut next, mut loaded) = (0, 0);
        while let Some(skipped) =
            is_used[next..].iter().position(|&used| used).filter(|_| loaded < MAX_PRELOADED_DWORDS)
        {
            // Pointers must land in aligned pairs.
            let start = (next + skipped) & !1;
            let used_in = |range: std::ops::Range<usize>| {
                is_used.get(range).map_or(0, |dwords| dwords.iter().filter(|&&used| used).count())
            };
            let pays = |&len: &usize| {
                used_in(start + len / 2..start + len) > len / 16 && used_in(start..start + len) * 3 >= len
            };
            let len = [16, 8, 4, 2].into_iter().find(pays).unwrap_or(1);
            let loc = self.scalar_load(len, self.input(ARGUMENT_ADDRESS), Loc::None, 4 * start as i32);
            for index in 0..len {
                self.state.inputs.arguments[start + index] = self.part(loc, index);
            }
            loaded += used_in(start..start + len);
            next = start + len;
        }
        self.state.inputs.is_used = is_used;
    }

    pub(super) fn select_input(&mut self, value: Value) -> Loc {
        let inst = &self.function[value];
        match inst.op {
            Op::Arg if self.linkage.launch.is_some() => self.loc(value),
            Op::Arg => self.received(inst.ty, self.state.inputs.parameters[inst.number() as usize]),
            Op::KernelArg => {
                let (start, len) = (inst.number() as usize / 4, inst.ty.dwords() as usize);
                let dwords = match self
                    .state
                    .inputs
                    .arguments
                    .get(start..start + len)
                    .filter(|parts| !parts.contains(&Loc::None))
                {
                    Some(parts) => self.join(&SmallVec::<Loc, 2>::from(parts)),
                    None => self.scalar_load(len, self.input(ARGUMENT_ADDRESS), Loc::None, 4 * start as i32),
                };
                // The parts of a misaligned load that lowering has split can start inside a dword.
                match inst.number() % 4 {
                    0 => dwords,
                    byte => self.op(Opcode::S_LSHR_B32, [dwords, (8 * byte).into()]),
                }
            }
            Op::DataAddr => {
                let address = self.new_loc(File::Scalar, 2);
                self.pseudo(
                    Kind::Address(if inst.attr == 0 { Place::Constant(0) } else { Place::Variable(0) }),
                    address,
                    Loc::None,
                );
                self.state.scc = None;
                address
            }
            _ => self.select_builtin(Builtin::from_attr(inst.attr)),
        }
    }

    fn select_builtin(&mut self, builtin: Builtin) -> Loc {
        match builtin.split_dimension() {
            (Builtin::KernelArgAddr, _) => self.input(ARGUMENT_ADDRESS),
            (Builtin::GroupIdX, dimension) if self.target.has(Feature::ArchitectedSgprs) => match dimension {
                0 => self.op(Opcode::S_MOV_B32, [Loc::Fixed(GROUP_ID_X)]),
                1 => self.op(Opcode::S_AND_B32, [Loc::Fixed(GROUP_IDS_Y_Z), 0xffff.into()]),
                _ => self.op(Opcode::S_LSHR_B32, [Loc::Fixed(GROUP_IDS_Y_Z), 16.into()]),
            },
            (Builtin::GroupIdX, dimension) => self.input(GROUP_IDS + dimension),
            (Builtin::LocalIdX, dimension)
                if !self.target.has(Feature::PackedWorkItemId) || self.info.workitem_id_dimensions == 1 =>
            {
                self.part(self.input(LOCAL_IDS), dimension)
            }
            (Builtin::LocalIdX, 0) => self.op(Opcode::V_AND_B32, [0x3ff.into(), self.input(LOCAL_IDS)]),
            (Builtin::LocalIdX, dimension) => {
                self.op(Opcode::V_BFE_U32, [self.input(LOCAL_IDS), (10 * dimension as u32).into(), 10.into()])
            }
            (Builtin::LaneId, _) => self.count_below_lane(Loc::Const(u64::MAX)),
            (Builtin::SharedAperture | Builtin::PrivateAperture, _) => {
                let base = if builtin == Builtin::SharedAperture { Reg::SHARED_BASE } else { Reg::PRIVATE_BASE };
                let address = self.op(Opcode::S_MOV_B64, [Loc::Fixed(base)]);
                self.part(address, 1)
            }
            (Builtin::CodeAddressHigh, _) => self.code_address_high(),
            (Builtin::IsCovered, _) => self.select_by_lane(self.state.stage.covered, 1.into(), 0.into(), 1),
            _ => unreachable!("lowering reads {builtin:?} from the arguments"),
        }
    }
}
