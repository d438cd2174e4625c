//! Task shaders, which run as compute and hand their work to mesh shaders through two of the driver's rings.

use madder_codegen::Lanes;
use madder_ir::{
    Builder, Builtin, Fence, IntCond, Label, Op, Scope, StageEvent, TASK_PAYLOAD_BYTES, Type, Value, Var, slot,
};
use madder_object::pal::{HardwareStage, UserData};

use crate::compute::Workgroup;
use crate::records::synchronise;
use crate::stitch::{Body, Interface, Slot};
use crate::survey::Survey;
use crate::user_data::{Ring, UserSgprs};
use crate::{Assembly, Result};

/// Three counts of mesh workgroups, and a byte that says when they are there.
const LAUNCH_BYTES: u32 = 16;
const READY_BYTE: u64 = 12;

/// What the driver must give a task or mesh shader.
pub(crate) fn user_data(survey: &Survey, uses_rings: bool) -> Vec<UserData> {
    let mut held = vec![UserData::MeshDimensions, UserData::Unused, UserData::Unused];
    held.extend(uses_rings.then_some(UserData::MeshRingIndex));
    held.extend(survey.reads(slot::DRAW_INDEX).then_some(UserData::DrawIndex));
    held
}

/// How many entries a ring has, which is a power of two, and the offset that an entry's number wraps round to.
fn place_in_ring(b: &mut Builder, descriptor: Value, entry: Value, entry_bytes: u32) -> (Value, Value) {
    let bytes = b.extract(Type::B32, descriptor, 64);
    let entries = b.binary_imm(Op::LShr, bytes, entry_bytes.ilog2().into());
    let last = b.binary_imm(Op::ISub, entries, 1);
    let wrapped = b.and(entry, last);
    (entries, b.binary_imm(Op::IMul, wrapped, entry_bytes.into()))
}

/// The address of an entry's payload.
pub(crate) fn payload(b: &mut Builder, user: &UserSgprs, entry: Value) -> Value {
    let descriptor = user.ring(b, Ring::TaskPayloads);
    let (_, offset) = place_in_ring(b, descriptor, entry, TASK_PAYLOAD_BYTES);
    let [low, high] = [(Type::B32, 0), (Type::B16, 32)].map(|(ty, start)| b.extract(ty, descriptor, start));
    let high = b.convert(Op::SExt, Type::B32, high);
    let (base, offset) = (b.pair(low, high), b.resize(Type::B64, offset, false));
    b.iadd(base, offset)
}

struct Task<'a> {
    workgroup: Workgroup<'a>,
    entry: Value,
    counts: [Var; 3],
    end: Label,
}

impl Interface for Task<'_> {
    fn input(&mut self, b: &mut Builder, slot: Slot, _vertex: Value) -> Value {
        if slot.reach.first == slot::DRAW_INDEX {
            self.workgroup.user.read(b, UserData::DrawIndex)
        } else {
            b.undef(Type::B32)
        }
    }

    fn event(&mut self, b: &mut Builder, _emit: StageEvent, operands: &[Value]) {
        self.counts.iter().zip(operands).for_each(|(&count, &value)| b.set(count, value));
        b.exit(self.end, &[]);
    }

    fn builtin(&mut self, b: &mut Builder, builtin: Builtin) -> Value {
        if builtin == Builtin::TaskPayload {
            payload(b, self.workgroup.user, self.entry)
        } else {
            self.workgroup.builtin(b, builtin)
        }
    }

    fn variables(&self) -> Vec<Var> {
        self.counts.to_vec()
    }
}

fn launch_meshes(b: &mut Builder, user: &UserSgprs, entry: Value, [x, y, z]: [Value; 3]) {
    let descriptor = user.ring(b, Ring::TaskLaunches);
    let (entries, offset) = place_in_ring(b, descriptor, entry, LAUNCH_BYTES);
    // The command processor looks only at x to see whether there is anything to launch.
    let (fewer, zero) = (b.binary(Op::UMin, y, z), b.u32(0));
    let is_empty = b.icmp_imm(IntCond::EQ, fewer, 0);
    let counts = [b.select(is_empty, zero, x), y, z];
    // The byte changes with each round of the ring.
    let round = b.and(entry, entries);
    let ready = b.binary_imm(Op::UMin, round, 1);
    for (byte, value) in [(0, b.vector(&counts)), (READY_BYTE, b.extract(Type::B8, ready, 0))] {
        let operands = [descriptor, b.undef(Type::B32), b.binary_imm(Op::IAdd, offset, byte), zero, value];
        b.fence(Fence::RELEASE | Fence::GLOBAL | Fence::DEVICE | Fence::SYSTEM);
        b.emit(Op::BufferStore, Type::Void, Scope::System as u16, &operands);
    }
}

impl Assembly<'_> {
    pub(crate) fn task(&mut self, body: &Body) -> Result<()> {
        let user = UserSgprs::plan(
            HardwareStage::Cs,
            &user_data(&body.survey, true),
            &[body],
            self.description,
            self.options,
        )?;
        let mut workgroup = Workgroup::new(&user, self.options);
        let (b, following) = (self.begin(body.kernel, body.kernel.workgroup_size), workgroup.id_sgprs);
        let (zero, first_entry) = (b.u32(0), user.read(b, UserData::MeshRingIndex));
        let flat = (0..3).rfold(zero, |outer, dimension| {
            let [id, count] =
                [Builtin::GroupIdX, Builtin::GroupCountX].map(|builtin| workgroup.builtin(b, builtin.along(dimension)));
            let scaled = b.binary(Op::IMul, outer, count);
            b.iadd(scaled, id)
        });
        let (entry, counts) = (b.iadd(first_entry, flat), [(); 3].map(|()| b.new_var(Type::B32)));
        counts.iter().for_each(|&count| b.set(count, zero));
        let mut task = Task { workgroup, entry, counts, end: b.begin_block() };
        body.stitch(b, &user, &mut task)?;
        b.end_block(&[]);

        synchronise(b, Fence::GLOBAL | Fence::DEVICE);
        let place = (0..3).fold(zero, |ids, dimension| {
            let id = b.builtin(Builtin::LocalIdX.along(dimension));
            b.or(ids, id)
        });
        let is_first = b.icmp_imm(IntCond::EQ, place, 0);
        b.if_then(is_first, |b| launch_meshes(b, &user, entry, counts.map(|count| b.get(count))));
        self.finish(&[body], user.launch(following, 0, Lanes::AsLaunched), user)
    }
}
