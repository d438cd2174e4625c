//! Which shaders make a pipeline, and which hardware stages run them.

use madder_ir::{Kernel, Stage, slot};
use madder_target::{Feature, Target};

use crate::exports::is_gfx10_1;
use crate::stitch::Body;
use crate::tessellation::Patches;
use crate::varyings::Varyings;
use crate::{Assembly, Description, Error, Result, STAGES, Topology, ensure, mesh, mismatch, unsupported};

pub(crate) fn name(stage: Stage) -> &'static str {
    ["compute", "task", "mesh", "vertex", "tessellation control", "tessellation evaluation", "geometry", "fragment"]
        [stage as usize]
}

fn may_follow(earlier: Stage, later: Stage) -> bool {
    use Stage::*;
    match later {
        Mesh => earlier == Task,
        TessControl => earlier == Vertex,
        TessEvaluation => earlier == TessControl,
        Geometry => matches!(earlier, Vertex | TessEvaluation),
        Fragment => matches!(earlier, Mesh | Vertex | TessEvaluation | Geometry),
        Compute | Task | Vertex => false,
    }
}

/// Checks that the shaders, in order, are a pipeline or a run of its stages, and settles the state that follows from them.
pub(crate) fn check(description: &mut Description, kernels: &[&Kernel], target: Target) -> Result<()> {
    if let Some([earlier, later]) =
        kernels.array_windows().find(|[earlier, later]| !may_follow(earlier.stage(), later.stage()))
    {
        let [earlier, later] = [earlier, later]
            .map(|kernel| format!("the {} shader `{}`", name(kernel.stage()), kernel.name.escape_debug()));
        return Err(Error::Stages(format!("{later} cannot follow {earlier}")));
    }
    let shaders = || kernels.iter().filter_map(|kernel| kernel.shader.as_ref());
    if shaders().next().is_none() {
        return Ok(());
    }
    ensure!(!target.has(Feature::Mfma), unsupported!("graphics on {target}, which has no rasteriser"));
    // NGG is all that GFX11 has, and is the faster from GFX10.3 on.
    let (generation, is_recent) = (target.generation(), target.generation() >= 10 && !is_gfx10_1(target));
    let ngg = *description.ngg.get_or_insert(is_recent);
    ensure!(generation == 10 || ngg == is_recent, mismatch!("{target} needs `ngg = {is_recent}`"));
    if let Some(shader) = shaders().find(|shader| !matches!(shader.stage, Stage::Vertex | Stage::Fragment)) {
        ensure!(is_recent, unsupported!("{} shaders on {target}; they need GFX10.3 or later", name(shader.stage)));
        ensure!(ngg, mismatch!("{} shaders need `ngg = true`", name(shader.stage)));
    }
    let needed = shaders().find_map(|shader| match shader.stage {
        Stage::TessControl | Stage::TessEvaluation => Some(Topology::Patches),
        Stage::Geometry => Topology::ALL.into_iter().find(|topology| topology.vertices() == Some(shader.input_corners)),
        _ => None,
    });
    let topology = *description.topology.get_or_insert(needed.unwrap_or(Topology::Triangles));
    ensure!(
        needed.map_or(topology != Topology::Patches, |needed| needed == topology),
        mismatch!("the shaders cannot draw its topology")
    );
    description.samples.get_or_insert(1);
    if let Some(control) =
        shaders().find(|shader| shader.stage == Stage::TessControl && (1..=32).contains(&shader.vertices))
    {
        description.control_points.get_or_insert(control.vertices);
    }
    Ok(())
}

impl Assembly<'_> {
    pub(crate) fn build(&mut self, bodies: &mut [Option<Body>; STAGES]) -> Result<()> {
        let mut is_id_per_primitive = false;
        if let [.., vertex, _, evaluation, None, Some(fragment)] = bodies
            && fragment.survey.reads(slot::PRIMITIVE_ID)
        {
            is_id_per_primitive = evaluation.is_none() && vertex.is_some() && self.description.ngg == Some(true);
            ensure!(
                !(is_id_per_primitive && is_gfx10_1(self.options.target)),
                unsupported!("PrimitiveId in a fragment shader with NGG on GFX10.1")
            );
            evaluation
                .as_mut()
                .or(vertex.as_mut())
                .into_iter()
                .for_each(|last| last.survey.add_output(slot::PRIMITIVE_ID));
        }
        let [compute, task, mesh, vertex, control, evaluation, geometry, fragment] =
            bodies.each_ref().map(Option::as_ref);
        let is_per_primitive = |slot| {
            mesh.is_some() && mesh::belongs_to_primitive(slot) || is_id_per_primitive && slot == slot::PRIMITIVE_ID
        };
        let vertices = evaluation.or(vertex.filter(|_| control.is_none()));
        let [producer, consumer] = [mesh.or(geometry).or(vertices), fragment].map(|body| body.map(|body| &body.survey));
        let varyings = Varyings::link(producer, consumer, is_per_primitive)?;

        let patches =
            control.or(evaluation).map(|_| Patches::plan(control, evaluation, self.description)).transpose()?;
        self.pipeline.patches = patches.map(|patches| patches.state);
        compute.map_or(Ok(()), |compute| self.compute(compute))?;
        task.map_or(Ok(()), |task| self.task(task))?;
        mesh.map_or(Ok(()), |mesh| self.mesh(mesh, &varyings))?;
        control.zip(patches).map_or(Ok(()), |(control, patches)| self.hull(vertex, control, patches))?;
        match (vertices, geometry) {
            (_, Some(geometry)) => self.geometry(vertices, patches, geometry, &varyings)?,
            (Some(vertices), None) => self.vertex(vertices, patches, &varyings)?,
            (None, None) => {}
        }
        fragment.map_or(Ok(()), |fragment| self.fragment(fragment, &varyings))
    }
}
