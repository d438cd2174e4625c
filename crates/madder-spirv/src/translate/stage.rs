//! What only graphics stages have: their modes, derivatives, and ways of ending.

use madder_ir::{
    Builder, Builtin, DepthBound, Domain, FloatFlags, IntCond, Op, Shader, Spacing, Stage, StageEvent, Type, Value,
    Values, slot,
};

use super::Cx;
use super::values::Want;
use crate::binary::Inst;
use crate::error::{Result, ensure, unsupported};
use crate::grammar::{Kind, execution_mode, execution_model, op};

pub fn stage_of(model: u32) -> Option<Stage> {
    Some(match model {
        execution_model::Kernel | execution_model::GLCompute => Stage::Compute,
        execution_model::Vertex => Stage::Vertex,
        execution_model::TessellationControl => Stage::TessControl,
        execution_model::TessellationEvaluation => Stage::TessEvaluation,
        execution_model::Geometry => Stage::Geometry,
        execution_model::TaskEXT => Stage::Task,
        execution_model::MeshEXT => Stage::Mesh,
        execution_model::Fragment => Stage::Fragment,
        _ => return None,
    })
}

pub fn apply_stage_mode(inst: Inst, shader: &mut Shader) -> Result<()> {
    match inst.word(2) {
        execution_mode::EarlyFragmentTests => shader.early_fragment_tests = true,
        execution_mode::RequireFullQuadsKHR => shader.full_quads = true,
        execution_mode::DepthGreater => shader.depth_bound = DepthBound::Greater,
        execution_mode::DepthLess => shader.depth_bound = DepthBound::Less,
        execution_mode::DepthUnchanged => shader.depth_bound = DepthBound::Unchanged,
        execution_mode::Invocations => shader.invocations = inst.word(3),
        execution_mode::OutputVertices => shader.vertices = inst.word(3),
        execution_mode::OutputPrimitivesEXT => shader.primitives = inst.word(3),
        execution_mode::InputPoints => shader.input_corners = 1,
        execution_mode::InputLines => shader.input_corners = 2,
        execution_mode::InputLinesAdjacency => shader.input_corners = 4,
        execution_mode::InputTrianglesAdjacency => shader.input_corners = 6,
        execution_mode::OutputPoints => shader.output_corners = 1,
        execution_mode::OutputLineStrip | execution_mode::OutputLinesEXT => shader.output_corners = 2,
        execution_mode::Isolines => shader.domain = Some(Domain::Isolines),
        execution_mode::Triangles => shader.domain = Some(Domain::Triangles),
        execution_mode::Quads => shader.domain = Some(Domain::Quads),
        execution_mode::SpacingEqual => shader.spacing = Some(Spacing::Equal),
        execution_mode::SpacingFractionalEven => shader.spacing = Some(Spacing::FractionalEven),
        execution_mode::SpacingFractionalOdd => shader.spacing = Some(Spacing::FractionalOdd),
        execution_mode::VertexOrderCw => shader.clockwise = Some(true),
        execution_mode::VertexOrderCcw => shader.clockwise = Some(false),
        execution_mode::PointMode => shader.point_mode = true,
        mode @ (execution_mode::PixelCenterInteger
        | execution_mode::OriginLowerLeft
        | execution_mode::Xfb
        | execution_mode::PostDepthCoverage
        | execution_mode::PixelInterlockOrderedEXT..=execution_mode::ShadingRateInterlockUnorderedEXT) => {
            return Err(unsupported!("the execution mode {}", Kind::ExecutionMode.show(mode)));
        }
        _ => {}
    }
    Ok(())
}

/// How much a float changes from one pixel to the next along an axis: between this lane and its neighbour if `fine`,
/// and otherwise at the quad's first lane.
pub fn derivative(b: &mut Builder, value: Value, axis: u64, fine: bool) -> Value {
    let (lane, step) = (b.builtin(Builtin::LaneId), 1 << axis);
    let near = b.binary_imm(Op::And, lane, if fine { !step } else { !3 });
    let far = b.binary_imm(Op::Or, near, step);
    let [near, far] = [near, far].map(|lane| b.binary(Op::Shuffle, value, lane));
    b.fsub(FloatFlags::empty(), far, near)
}

impl Cx<'_> {
    pub(super) fn require_quads(&self) -> Result<()> {
        if self.frame.environment.stage == Stage::Fragment {
            Ok(())
        } else {
            Err(unsupported!("derivatives outside a fragment shader"))
        }
    }

    /// An input at a fixed slot.
    pub(super) fn fragment_input(&mut self, slot: u32) -> Result<Value> {
        ensure!(self.frame.environment.stage == Stage::Fragment, "only a fragment shader can do this");
        let operands = [slot, 0].map(|number| self.b.u32(number));
        Ok(self.b.emit(Op::Input, Type::B32, 0, &operands))
    }

    pub(super) fn fragment_instruction(&mut self, inst: Inst) -> Result<()> {
        if (op::DPdx..=op::FwidthCoarse).contains(&inst.opcode()) {
            return self.differentiate(inst);
        }
        ensure!(self.frame.environment.stage == Stage::Fragment, "only a fragment shader can do this");
        let helper = [slot::HELPER, 0, 1].map(|number| self.b.u32(number));
        match inst.opcode() {
            op::DemoteToHelperInvocation => drop(self.b.emit(Op::Output, Type::Void, 0, &helper)),
            op::IsHelperInvocationEXT => {
                let flag = self.b.emit(Op::ReadOutput, Type::B32, 0, &helper[..2]);
                let is_helper = self.b.icmp_imm(IntCond::NE, flag, 0);
                self.define_values(inst.word(2), &[is_helper])?;
            }
            _ => drop(self.b.emit(Op::Event, Type::Void, StageEvent::Terminate as u16, &[])),
        }
        Ok(())
    }

    /// What geometry, task and mesh shaders do to hand on their work.
    pub(super) fn emitting_instruction(&mut self, inst: Inst) -> Result<()> {
        let (stage, event, count) = match inst.opcode() {
            op::EmitVertex | op::EmitStreamVertex => (Stage::Geometry, StageEvent::EmitVertex, 0),
            op::EndPrimitive | op::EndStreamPrimitive => (Stage::Geometry, StageEvent::EndPrimitive, 0),
            op::SetMeshOutputsEXT => (Stage::Mesh, StageEvent::SetOutputCounts, 2),
            _ => (Stage::Task, StageEvent::EmitTasks, 3),
        };
        ensure!(self.frame.environment.stage == stage, "this stage cannot do this");
        if matches!(inst.opcode(), op::EmitStreamVertex | op::EndStreamPrimitive)
            && self.constant_int(inst.word(1))? != 0
        {
            return Err(unsupported!("vertex streams other than the first"));
        }
        let operands = (1..=count).map(|word| self.dword(inst.word(word))).collect::<Result<Values>>()?;
        self.b.emit(Op::Event, Type::Void, event as u16, &operands);
        Ok(())
    }

    fn differentiate(&mut self, inst: Inst) -> Result<()> {
        self.require_quads()?;
        // The opcodes are x, y and the sum of both, unqualified, then fine, then coarse.
        let (which, fine) = ((inst.opcode() - op::DPdx) % 3, (op::DPdxFine..=op::FwidthFine).contains(&inst.opcode()));
        let (values, b) = (self.list(inst.word(3), Want::Float)?, &mut *self.b);
        let differentiate = |value: Value| match which {
            2 => {
                let sizes = [0, 1].map(|axis| {
                    let slope = derivative(b, value, axis, fine);
                    b.unary(Op::FAbs, slope)
                });
                b.float_op(Op::FAdd, FloatFlags::empty(), &sizes)
            }
            axis => derivative(b, value, axis.into(), fine),
        };
        let results: Values = values.into_iter().map(differentiate).collect();
        self.define_values(inst.word(2), &results)
    }
}
