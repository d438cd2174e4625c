//! The rules for entry points and execution modes, and which stages reach each function.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{
    Kind, built_in, capability as cap, decoration as dec, execution_mode as mode, fast_math, op,
};

use crate::annotations::{check_fast_math, takes_ids};
use crate::error::{Result, among, ensure, fail, refuse};
use crate::module::Module;
use crate::options::Client;
use crate::stages::*;
use crate::traits::{CONSTANT, FLOAT, I32, SCALAR, VOID};

const INTERLOCKS: &[u32] = &[
    mode::PixelInterlockOrderedEXT,
    mode::PixelInterlockUnorderedEXT,
    mode::SampleInterlockOrderedEXT,
    mode::SampleInterlockUnorderedEXT,
    mode::ShadingRateInterlockOrderedEXT,
    mode::ShadingRateInterlockUnorderedEXT,
];

/// Sets of modes of which some stages have at most one, and whether they need one.
#[rustfmt::skip]
const CHOICES: &[(Stages, bool, &[u32])] = &[
    (FRAGMENT, true, &[mode::OriginUpperLeft, mode::OriginLowerLeft]),
    (FRAGMENT, false, &[mode::DepthGreater, mode::DepthLess, mode::DepthUnchanged]),
    (FRAGMENT, false, INTERLOCKS),
    (FRAGMENT, false, &[mode::StencilRefUnchangedFrontAMD, mode::StencilRefLessFrontAMD, mode::StencilRefGreaterFrontAMD]),
    (FRAGMENT, false, &[mode::StencilRefUnchangedBackAMD, mode::StencilRefLessBackAMD, mode::StencilRefGreaterBackAMD]),
    (TESSELLATION, false, &[mode::SpacingEqual, mode::SpacingFractionalEven, mode::SpacingFractionalOdd]),
    (TESSELLATION, false, &[mode::Triangles, mode::Quads, mode::Isolines]),
    (TESSELLATION, false, &[mode::VertexOrderCw, mode::VertexOrderCcw]),
    (GEOMETRY, true, &[
        mode::InputPoints, mode::InputLines, mode::InputLinesAdjacency, mode::Triangles, mode::InputTrianglesAdjacency,
    ]),
    (GEOMETRY, true, &[mode::OutputPoints, mode::OutputLineStrip, mode::OutputTriangleStrip]),
    (MESH, true, &[mode::OutputPoints, mode::OutputLinesEXT, mode::OutputTrianglesEXT]),
    (MESH, true, &[mode::OutputVertices]),
    (MESH, true, &[mode::OutputPrimitivesEXT]),
    (ALL, false, &[mode::FPFastMathDefault, mode::ContractionOff]),
    (ALL, false, &[mode::FPFastMathDefault, mode::SignedZeroInfNanPreserve]),
];

fn stages_of_mode(value: u32) -> Stages {
    match value {
        mode::Invocations | mode::InputPoints..=mode::InputLinesAdjacency | mode::InputTrianglesAdjacency => GEOMETRY,
        mode::OutputLineStrip | mode::OutputTriangleStrip => GEOMETRY,
        mode::OutputPoints => GEOMETRY | MESHES,
        mode::SpacingEqual..=mode::VertexOrderCcw | mode::PointMode | mode::Quads | mode::Isolines => TESSELLATION,
        mode::Triangles => GEOMETRY | TESSELLATION,
        mode::OutputVertices => GEOMETRY | TESSELLATION | MESHES,
        mode::OutputLinesEXT | mode::OutputTrianglesEXT | mode::OutputPrimitivesEXT => MESHES,
        mode::QuadDerivativesKHR => FRAGMENT | COMPUTE,
        mode::PixelCenterInteger..=mode::EarlyFragmentTests | mode::DepthReplacing..=mode::DepthUnchanged => FRAGMENT,
        mode::NonCoherentColorAttachmentReadEXT..=mode::NonCoherentStencilAttachmentReadEXT => FRAGMENT,
        mode::StencilRefUnchangedFrontAMD..=mode::StencilRefLessBackAMD | mode::StencilRefReplacingEXT => FRAGMENT,
        mode::PostDepthCoverage | mode::EarlyAndLateFragmentTestsAMD | mode::RequireFullQuadsKHR => FRAGMENT,
        mode::PixelInterlockOrderedEXT..=mode::ShadingRateInterlockUnorderedEXT => FRAGMENT,
        mode::LocalSizeHint | mode::LocalSizeHintId | mode::VecTypeHint | mode::ContractionOff => KERNEL,
        mode::LocalSize | mode::LocalSizeId => KERNEL | WORKGROUPS,
        _ => ALL,
    }
}

impl Module<'_> {
    pub fn has_mode(&self, function: u32, mode: u32) -> bool {
        self.modes.contains_key(&[function, mode])
    }

    /// The index of the function that an id names.
    pub fn function_index(&self, id: u32) -> Option<usize> {
        Some(self.def(id)).filter(|def| def.is(op::Function)).map(|def| def.index as usize)
    }

    /// The functions that one calls.
    pub fn callees(&self, index: usize) -> impl Iterator<Item = usize> {
        self.calls[self.functions[index].calls.clone()].iter().filter_map(|&id| self.function_index(id))
    }

    fn stages_of_entry(&self, entry: Inst) -> Stages {
        let (stage, has) = (stage_of(entry.word(1)), |mode| self.has_mode(entry.word(2), mode));
        let has_groups = has(mode::DerivativeGroupQuadsKHR) || has(mode::DerivativeGroupLinearKHR);
        let marks = [
            (stage != FRAGMENT && !has_groups, LACKS_DERIVATIVES),
            (!INTERLOCKS.iter().copied().any(has), LACKS_INTERLOCK),
            (!has(mode::DepthReplacing), LACKS_DEPTH_REPLACING),
            (has(mode::MaximallyReconvergesKHR), RECONVERGES),
            (has(mode::FPFastMathDefault), HAS_FAST_MATH_DEFAULT),
        ];
        marks.iter().filter(|mark| mark.0).fold(stage, |stages, mark| stages | mark.1)
    }

    /// Hands each entry point's stage down its calls. A function is visited again only when it gains a bit.
    pub fn find_stages(&mut self) -> Result {
        let has_entries =
            !self.entries.is_empty() || self.has_any(&[cap::Linkage, cap::GraphARM, cap::SpecConditionalINTEL]);
        ensure!(has_entries, "the module needs an entry point, or the capability Linkage");
        let (mut pending, mut names) = (Vec::new(), hashbrown::HashSet::new());
        for entry in self.entries.iter().map(|&offset| self.inst_at(offset)) {
            let Some(index) = self.function_index(entry.word(2)) else { fail!("%{} is not a function", entry.word(2)) };
            ensure!(names.insert((entry.word(1), entry.string(3))), "two entry points have one model and one name");
            pending.push((index, self.stages_of_entry(entry)));
        }
        for &(index, stages) in &pending {
            let id = self.functions[index].id;
            self.def_mut(id).mark |= stages & ALL;
        }
        if let Some(id) = self.calls.iter().find(|&&id| self.def(id).mark != 0) {
            fail!("the entry point %{id} cannot be called");
        }
        while let Some((index, stages)) = pending.pop() {
            if stages & !self.functions[index].stages != 0 {
                self.functions[index].stages |= stages;
                pending.extend(self.callees(index).map(|callee| (callee, stages)));
            }
        }
        if self.is_vulkan() { self.refuse_recursion() } else { Ok(()) }
    }

    /// Removes functions that nothing calls until only cycles are left.
    fn refuse_recursion(&self) -> Result {
        let reached = || (0..self.functions.len()).filter(|&index| self.functions[index].stages != 0);
        let mut callers = vec![0u32; self.functions.len()];
        reached().flat_map(|index| self.callees(index)).for_each(|callee| callers[callee] += 1);
        let mut free: Vec<usize> = reached().filter(|&index| callers[index] == 0).collect();
        while let Some(index) = free.pop() {
            for callee in self.callees(index) {
                callers[callee] -= 1;
                free.extend((callers[callee] == 0).then_some(callee));
            }
        }
        ensure!(callers.iter().all(|&count| count == 0), "in Vulkan, an entry point cannot reach recursion");
        Ok(())
    }

    pub fn check_entry_point(&self, inst: Inst) -> Result {
        let (stage, id) = (stage_of(inst.word(1)), inst.word(2));
        self.ty(id).expect(VOID)?;
        ensure!(stage == KERNEL || self.inst(self.inst(id).word(4)).words().len() <= 3, "a shader has no parameters");
        refuse!(self.is_decorated(id, dec::LinkageAttributes), "an entry point cannot have linkage");
        for &(_, is_needed, modes) in CHOICES.iter().filter(|choice| choice.0 & stage != 0) {
            let count = modes.iter().filter(|&&mode| self.has_mode(id, mode)).count();
            if count > 1 || is_needed && count == 0 {
                let names: Vec<_> = modes.iter().map(|&mode| Kind::ExecutionMode.show(mode)).collect();
                fail!(
                    "the entry point takes {} one of {}",
                    if is_needed { "exactly" } else { "at most" },
                    names.join(", ")
                );
            }
        }
        let has_size =
            [mode::LocalSize, mode::LocalSizeId, mode::TileShadingRateQCOM].iter().any(|&mode| self.has_mode(id, mode));
        if self.is_vulkan() && stage & WORKGROUPS != 0 && !has_size {
            ensure!(self.has_size_constant(), "in Vulkan, the entry point needs a workgroup size");
        }
        Ok(())
    }

    fn has_size_constant(&self) -> bool {
        self.decorations.iter().any(|found| (found.kind, found.value) == (dec::BuiltIn, built_in::WorkgroupSize))
    }

    pub fn check_mode(&mut self, inst: Inst) -> Result {
        let (id, value, name) = (inst.word(1), inst.word(2), || Kind::ExecutionMode.show(inst.word(2)));
        let stages = if self.def(id).is(op::Function) { self.def(id).mark } else { 0 };
        ensure!(stages != 0 || self.has(cap::SpecConditionalINTEL), "%{id} is not an entry point");
        let others = stages & !stages_of_mode(value);
        ensure!(others == 0, "{} is not for the {} execution model", name(), stage_name(others));
        let has_ids = takes_ids(Kind::ExecutionMode, value);
        ensure!(
            has_ids == (inst.opcode() == op::ExecutionModeId),
            "OpExecutionModeId is for modes with ids, and only those"
        );
        let is_by_width = matches!(value, mode::DenormPreserve..=mode::RoundingModeRTZ | mode::FPFastMathDefault)
            || (mode::RoundingModeRTPINTEL..=mode::FloatingPointModeIEEEINTEL).contains(&value);
        let key = [id, value, if is_by_width { inst.word(3) } else { 0 }];
        ensure!(self.applied_modes.insert(key), "the entry point has {} twice", name());
        let is_foreign = among!(value, mode: OriginLowerLeft PixelCenterInteger);
        refuse!(is_foreign && self.is_vulkan(), "Vulkan has no {}", name());
        match value {
            mode::FPFastMathDefault => {
                self.type_named(inst.word(3)).expect(FLOAT | SCALAR)?;
                self.expect(inst.word(4), I32)?;
                let mask = self.known(inst.word(4)).map_or(u32::MAX, |mask| mask as u32);
                ensure!(
                    mask >> 19 == 0 && mask & fast_math::Fast == 0,
                    "the default must be a fixed mode without Fast"
                );
                check_fast_math(mask)?;
            }
            mode::OutputVertices | mode::OutputPrimitivesEXT => {
                refuse!(self.is_vulkan() && stages & MESH != 0 && inst.word(3) == 0, "in Vulkan, the count is positive")
            }
            _ if has_ids && value < 4096 => {
                inst.from(3).iter().try_for_each(|&id| self.expect(id, CONSTANT).map(drop))?
            }
            _ => {}
        }
        if among!(value, mode: LocalSize LocalSizeId) { self.check_local_size(inst) } else { Ok(()) }
    }

    fn check_local_size(&self, inst: Inst) -> Result {
        let has_ids = inst.word(2) == mode::LocalSizeId;
        let is_old = matches!(self.options.environment.client, Client::Vulkan { minor: ..3 });
        refuse!(
            has_ids && is_old && !self.options.allow_localsizeid,
            "LocalSizeId needs Vulkan 1.3, or --allow-localsizeid"
        );
        let size =
            [3, 4, 5].map(|word| if has_ids { self.known(inst.word(word)) } else { Some(inst.word(word).into()) });
        let [Some(x), Some(y), Some(z)] = size else { return Ok(()) };
        let has = |mode| self.has_mode(inst.word(1), mode);
        let is_valid = x.min(y).min(z) > 0
            && !(has(mode::DerivativeGroupQuadsKHR) && (x | y) & 1 != 0)
            && !(has(mode::DerivativeGroupLinearKHR) && x.wrapping_mul(y).wrapping_mul(z) % 4 != 0);
        ensure!(is_valid || self.has_size_constant(), "the workgroup is empty, or does not fit its derivative groups");
        Ok(())
    }
}
