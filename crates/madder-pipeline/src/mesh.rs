//! The primitive shader that runs a mesh shader. Its outputs gather in LDS, and then each thread exports a vertex and
//! a primitive.

use madder_codegen::Lanes;
use madder_ir::{Builder, Builtin, Fence, IntCond, LoopHint, Op, StageEvent, Type, Value, Var, slot};
use madder_object::pal::{HardwareStage, MeshState, PrimitiveShader, UserData, VertexState};

use crate::exports::Exports;
use crate::ngg::{self, MAX_THREADS};
use crate::records::{Packing, Records, Shared, synchronise};
use crate::stitch::{Body, Interface, Slot};
use crate::task;
use crate::user_data::{UserSgprs, field, sgpr, vgpr};
use crate::varyings::Varyings;
use crate::{Assembly, Options, Result, ensure, unsupported};

/// On GFX10.3 every lane has the workgroup's number in this VGPR.
const FLAT_ID_VGPR: u32 = 5;
/// From GFX11 on the workgroup's ids are halves of SGPRs.
const ID_FIELDS: [(u32, u32); 3] = [(4, 0), (4, 16), (5, 16)];
/// Where the group's words are: the counts of vertices and primitives, and whether the shader has ended.
const COUNTS: [u32; 2] = [0, 4];
const HAS_ENDED: u32 = 8;

pub(crate) fn belongs_to_primitive(slot: u32) -> bool {
    (slot::SECONDARY..slot::POSITION).contains(&slot) || slot >= slot::LAYER
}

struct Mesh<'a> {
    options: &'a Options,
    user: &'a UserSgprs<'a>,
    size: [u32; 3],
    thread: Value,
    /// Of the vertices and of the primitives, as the counts are.
    records: [Records; 2],
    counts: [Var; 2],
    /// Waves that only export must pass the shader's barriers too; see [`follow_barriers`].
    doubles_barriers: bool,
}

/// One coordinate of the `index`th point of a box, counted along x first.
fn coordinate(b: &mut Builder, index: Value, sizes: [Value; 3], dimension: usize) -> Value {
    let outer = sizes[..dimension].iter().fold(index, |rest, &size| b.binary(Op::UDiv, rest, size));
    if dimension < 2 { b.binary(Op::URem, outer, sizes[dimension]) } else { outer }
}

impl Interface for Mesh<'_> {
    fn input(&mut self, b: &mut Builder, slot: Slot, _vertex: Value) -> Value {
        if slot.reach.first == slot::DRAW_INDEX { self.user.read(b, UserData::DrawIndex) } else { b.undef(Type::B32) }
    }

    fn output(&mut self, b: &mut Builder, slot: Slot, vertex: Value, value: Value) {
        self.records[usize::from(belongs_to_primitive(slot.reach.first))].store(b, vertex, slot, value);
    }

    fn read_output(&mut self, b: &mut Builder, slot: Slot, vertex: Value) -> Value {
        self.records[usize::from(belongs_to_primitive(slot.reach.first))].load(b, vertex, slot)
    }

    fn event(&mut self, b: &mut Builder, _set_counts: StageEvent, operands: &[Value]) {
        self.counts.iter().zip(operands).for_each(|(&count, &value)| b.set(count, value));
    }

    fn builtin(&mut self, b: &mut Builder, builtin: Builtin) -> Value {
        match builtin.split_dimension() {
            (Builtin::LocalIdX, dimension) => {
                let sizes = self.size.map(|size| b.u32(size));
                coordinate(b, self.thread, sizes, dimension)
            }
            (Builtin::GroupIdX, dimension) if self.options.target.generation() >= 11 => {
                let packed = sgpr(b, ID_FIELDS[dimension].0);
                field(b, packed, ID_FIELDS[dimension].1, 16)
            }
            (Builtin::GroupIdX, dimension) => {
                let (given, counts) =
                    (vgpr(b, FLAT_ID_VGPR), [0, 1, 2].map(|dimension| self.user.workgroup_count(b, dimension)));
                let flat = b.unary(Op::ReadFirstLane, given);
                coordinate(b, flat, counts, dimension)
            }
            (Builtin::GroupCountX, dimension) => self.user.workgroup_count(b, dimension),
            (Builtin::TaskPayload, _) => {
                let entry = self.user.read(b, UserData::MeshRingIndex);
                task::payload(b, self.user, entry)
            }
            _ => b.builtin(builtin),
        }
    }

    fn barrier(&mut self, b: &mut Builder) {
        (0..=u32::from(self.doubles_barriers)).for_each(|_| b.barrier());
    }

    fn variables(&self) -> Vec<Var> {
        self.counts.to_vec()
    }
}

/// What waves do that run none of the shader. The others make two barriers of each, and the word that says they have
/// ended is read only between the two.
fn follow_barriers(b: &mut Builder, words: Shared) {
    let done = b.begin_block();
    b.begin_loop(LoopHint::DontUnroll, &[], &[]);
    synchronise(b, Fence::SHARED);
    let has_ended = read_word(b, words, HAS_ENDED);
    synchronise(b, Fence::SHARED);
    let has_ended = b.icmp_imm(IntCond::NE, has_ended, 0);
    b.exit_if(has_ended, done, &[]);
    b.end_loop(&[]);
    b.end_block(&[]);
}

fn read_word(b: &mut Builder, words: Shared, offset: u32) -> Value {
    let offset = b.u32(offset);
    let word = words.load(b, offset);
    b.unary(Op::ReadFirstLane, word)
}

fn write_word(b: &mut Builder, words: Shared, offset: u32, value: Value) {
    let offset = b.u32(offset);
    words.store(b, offset, value);
}

impl Mesh<'_> {
    /// Runs the shader in the workgroup's own threads, and waits until the whole group can see what it made.
    fn run(&mut self, b: &mut Builder, body: &Body, words: Shared) -> Result<()> {
        let (invocations, [zero, one]) = (self.size.iter().product::<u32>(), [0, 1].map(|number| b.u32(number)));
        let (is_first, is_invocation) =
            (b.icmp_imm(IntCond::EQ, self.thread, 0), b.icmp_imm(IntCond::ULT, self.thread, invocations.into()));
        if self.doubles_barriers {
            b.if_then(is_first, |b| write_word(b, words, HAS_ENDED, zero));
            let wave = ngg::wave_in_group(b);
            let only_exports = b.icmp_imm(IntCond::UGE, wave, invocations.div_ceil(self.options.wave.lanes()).into());
            b.if_then(only_exports, |b| follow_barriers(b, words));
        }
        ngg::only_if(b, is_invocation, |b| -> Result<()> {
            self.counts.iter().for_each(|&count| b.set(count, zero));
            body.stitch(b, self.user, self)?;
            b.if_then(is_first, |b| {
                COUNTS
                    .into_iter()
                    .zip(self.counts)
                    .for_each(|(offset, count)| write_word(b, words, offset, b.get(count)));
                if self.doubles_barriers {
                    write_word(b, words, HAS_ENDED, one);
                }
            });
            if self.doubles_barriers {
                (0..2).for_each(|_| synchronise(b, Fence::SHARED));
            }
            Ok(())
        })?;
        synchronise(b, Fence::SHARED | if body.survey.writes_memory { Fence::GLOBAL } else { Fence::empty() });
        Ok(())
    }
}

impl Assembly<'_> {
    pub(crate) fn mesh(&mut self, body: &Body, varyings: &Varyings) -> Result<()> {
        let (options, survey, shader) = (self.options, &body.survey, body.shader());
        let (size, most) = (
            body.kernel.workgroup_size.unwrap_or([1; 3]),
            [shader.vertices, shader.primitives].map(|count| count.max(1)),
        );
        let (invocations, lanes) = (size.iter().product::<u32>(), options.wave.lanes());
        let threads = invocations.max(most[0]).max(most[1]);
        ensure!(
            threads <= MAX_THREADS,
            unsupported!("mesh shaders with more than {MAX_THREADS} invocations, vertices or primitives")
        );
        let user = UserSgprs::plan(
            HardwareStage::Gs,
            &task::user_data(survey, survey.has_payload),
            &[body],
            self.description,
            options,
        )?;
        let exports = Exports::plan(options.target, body, varyings, &user)?;
        let packings = [Packing::per_vertex, Packing::per_primitive].map(|packing| packing(survey.output_locations));
        let (records, words) =
            ([0, 1].map(|kind| Records::new(self.module, packings[kind], most[kind])), Shared::new(self.module, 12));

        let b = self.begin(body.kernel, Some([threads, 1, 1]));
        let (thread, zero) = (ngg::thread_in_group(b, options), b.u32(0));
        if survey.writes(slot::CULL_PRIMITIVE) {
            let (has_primitive, flag) =
                (b.icmp_imm(IntCond::ULT, thread, most[1].into()), Slot::fixed(b, slot::CULL_PRIMITIVE));
            b.if_then(has_primitive, |b| records[1].store(b, thread, flag, zero));
            synchronise(b, Fence::SHARED);
        }
        let doubles_barriers = survey.has_barriers && threads.div_ceil(lanes) > invocations.div_ceil(lanes);
        Mesh {
            options,
            user: &user,
            size,
            thread,
            records,
            counts: [(); 2].map(|()| b.new_var(Type::B32)),
            doubles_barriers,
        }
        .run(b, body, words)?;

        // Vertices without primitives, or the reverse, would hang the hardware.
        let asked = COUNTS.map(|offset| read_word(b, words, offset));
        let fewer = b.binary(Op::UMin, asked[0], asked[1]);
        let is_empty = b.icmp_imm(IntCond::EQ, fewer, 0);
        let counts = [0, 1].map(|kind| {
            let bounded = b.binary_imm(Op::UMin, asked[kind], most[kind].into());
            b.select(is_empty, zero, bounded)
        });
        ngg::allocate(b, options, counts[0], counts[1]);
        let [has_vertex, has_primitive] = counts.map(|count| b.icmp(IntCond::ULT, thread, count));
        let of_primitive = |b: &mut Builder, slot| {
            if survey.writes(slot) { records[1].written(b, survey, thread, slot) } else { zero }
        };
        let mut primitive = |b: &mut Builder, slot| {
            if slot != slot::PRIMITIVE_INDICES {
                return of_primitive(b, slot);
            }
            let indices: Vec<Value> = (0..shader.output_corners).map(|corner| of_primitive(b, slot + corner)).collect();
            let flag = of_primitive(b, slot::CULL_PRIMITIVE);
            let is_culled = b.icmp_imm(IntCond::NE, flag, 0);
            ngg::pack_primitive(b, options, &indices, is_culled)
        };
        exports.around_vertices(b, thread, has_primitive, &mut primitive, |b| {
            b.if_then(has_vertex, |b| {
                exports.vertex(b, thread, &mut |b, slot| records[0].written(b, survey, thread, slot))
            });
            Ok(())
        })?;

        let [writes_layer, writes_viewport] = [slot::LAYER, slot::VIEWPORT].map(|slot| survey.writes(slot));
        let mesh = Some(MeshState {
            workgroup_size: size,
            threads,
            output_vertices: most[0],
            output_primitives: most[1],
            writes_layer,
            writes_viewport,
        });
        let primitive_shader = Some(PrimitiveShader {
            passes_through: false,
            allocates: true,
            vertices: 1,
            primitives: 1,
            corners: shader.output_corners,
            geometry: None,
            mesh,
        });
        self.pipeline.vertices = Some(VertexState { primitive_shader, ..exports.state() });
        let vgprs = if options.target.generation() >= 11 { 1 } else { FLAT_ID_VGPR + 1 };
        self.finish(&[body], user.launch(0, vgprs, Lanes::All), user)
    }
}
