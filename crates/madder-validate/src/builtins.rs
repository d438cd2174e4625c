//! Vulkan's rules for built-in variables: their types, and the stages that read and write them.

use madder_spirv::grammar::{
    Kind, built_in as b, capability as cap, decoration as dec, execution_mode as mode, storage_class as sc,
};

use crate::error::{Result, among, ensure, fail, refuse};
use crate::module::{Decoration, Module, WHOLE};
use crate::stages::*;
use crate::traits::*;

/// The stages that take vertices, and those that make them.
const TAKERS: Stages = TESSELLATION | GEOMETRY;
const MAKERS: Stages = VERTEX | TAKERS | MESHES;

/// A built-in's type, and the stages in which it is an input and an output.
#[rustfmt::skip]
fn rule(builtin: u32) -> Option<(Want, Stages, Stages)> {
    const SINGLES: Want = ARRAY | FLOAT | W32 | N1;
    const WORDS: Want = ARRAY | INT | W32;
    Some(match builtin {
        b::Position => (FVEC | N4, TAKERS, MAKERS),
        b::PointSize => (F32, TAKERS, MAKERS),
        b::ClipDistance | b::CullDistance => (SINGLES, TAKERS | FRAGMENT, MAKERS),
        b::VertexIndex | b::InstanceIndex | b::BaseVertex | b::BaseInstance => (I32, VERTEX, 0),
        b::DrawIndex => (I32, VERTEX | WORKGROUPS & !COMPUTE, 0),
        b::VertexId => (ANY, 0, 0),
        b::PrimitiveId => (I32, TAKERS | FRAGMENT | HITS | MESHES, GEOMETRY | MESHES),
        b::InvocationId => (I32, CONTROL | GEOMETRY, 0),
        b::Layer | b::ViewportIndex => (I32, FRAGMENT, MAKERS & !CONTROL),
        b::TessLevelOuter | b::TessLevelInner => (SINGLES, EVALUATION, CONTROL),
        b::TessCoord => (FVEC | N3, EVALUATION, 0),
        b::PatchVertices => (I32, TESSELLATION, 0),
        b::FragCoord => (FVEC | N4, FRAGMENT, 0),
        b::PointCoord | b::SamplePosition => (FVEC | N2, FRAGMENT, 0),
        b::BaryCoordKHR | b::BaryCoordNoPerspKHR => (FVEC | N3, FRAGMENT, 0),
        b::FrontFacing | b::HelperInvocation | b::FullyCoveredEXT => (BOOLEAN, FRAGMENT, 0),
        b::SampleId | b::FragInvocationCountEXT | b::ShadingRateKHR => (I32, FRAGMENT, 0),
        b::FragSizeEXT => (IVEC | N2, FRAGMENT, 0),
        b::SampleMask => (WORDS | N1, FRAGMENT, FRAGMENT),
        b::FragDepth => (F32, 0, FRAGMENT),
        b::FragStencilRefEXT => (INTEGER, 0, FRAGMENT),
        b::PrimitiveShadingRateKHR => (I32, 0, VERTEX | GEOMETRY | MESHES),
        b::NumWorkgroups..=b::GlobalInvocationId => (IVEC | N3, WORKGROUPS, 0),
        b::LocalInvocationIndex | b::NumSubgroups | b::SubgroupId => (I32, WORKGROUPS, 0),
        b::SubgroupSize | b::SubgroupLocalInvocationId | b::DeviceIndex => (I32, ALL, 0),
        b::CoreIDARM..=b::WarpMaxIDARM | b::WarpsPerSMNV..=b::SMIDNV => (I32, ALL, 0),
        b::SubgroupEqMask..=b::SubgroupLtMask => (IVEC | N4, ALL, 0),
        b::ViewIndex => (I32, ALL & !COMPUTE, 0),
        b::PrimitivePointIndicesEXT => (WORDS | N1, 0, MESH),
        b::PrimitiveLineIndicesEXT => (WORDS | N2, 0, MESH),
        b::PrimitiveTriangleIndicesEXT => (WORDS | N3, 0, MESH),
        b::CullPrimitiveEXT => (BOOLEAN, 0, MESH),
        b::LaunchIdKHR | b::LaunchSizeKHR => (IVEC | N3, RAYS, 0),
        b::WorldRayOriginKHR | b::WorldRayDirectionKHR => (FVEC | N3, HITS | MISS, 0),
        b::ObjectRayOriginKHR | b::ObjectRayDirectionKHR => (FVEC | N3, HITS, 0),
        b::RayTminKHR | b::RayTmaxKHR => (F32, HITS | MISS, 0),
        b::IncomingRayFlagsKHR | b::CullMaskKHR => (I32, HITS | MISS, 0),
        b::InstanceId | b::InstanceCustomIndexKHR | b::RayGeometryIndexKHR => (I32, HITS, 0),
        b::ObjectToWorldKHR | b::WorldToObjectKHR => (MATRIX | W32 | N3, HITS, 0),
        b::HitTNV => (F32, ANY_HIT | CLOSEST_HIT, 0),
        b::HitKindKHR => (I32, ANY_HIT | CLOSEST_HIT, 0),
        b::HitTriangleVertexPositionsKHR => (ARRAY | FLOAT | W32 | N3, ANY_HIT | CLOSEST_HIT, 0),
        _ => return None,
    })
}

fn is_per_primitive(builtin: u32) -> bool {
    among!(builtin, b: PrimitiveId Layer ViewportIndex PrimitiveShadingRateKHR CullPrimitiveEXT)
}

impl Module<'_> {
    /// The built-in that a variable is, or those of its members.
    pub fn builtins_of(&self, variable: u32) -> impl Iterator<Item = u32> {
        let block = self.without_array(self.data_type(variable));
        let members = (0..block.count).map_while(|member| self.member_decoration(block.id, member, dec::BuiltIn));
        self.decoration(variable, dec::BuiltIn).into_iter().chain(members)
    }

    pub fn check_builtin(&self, found: &Decoration) -> Result {
        let Some((want, inputs, outputs)) = rule(found.value) else { return Ok(()) };
        let (name, mut ty) = (|| Kind::BuiltIn.show(found.value), self.decorated_type(found));
        refuse!(inputs | outputs == 0, "Vulkan has no {}", name());
        let is_arrayed = found.value <= b::CullDistance
            && self.has_any(&[cap::Geometry, cap::Tessellation, cap::MeshShadingEXT, cap::MeshShadingNV])
            || is_per_primitive(found.value) && self.has_any(&[cap::MeshShadingEXT, cap::MeshShadingNV]);
        if found.member == WHOLE && is_arrayed && ty.is(ARRAYS) && self.element(ty).is(want) {
            ty = self.element(ty);
        }
        ty.expect(want)?;
        refuse!(ty.is(ARRAY) && !self.element(ty).is(PLAIN), "{} is not an array of arrays", name());
        let count = match found.value {
            b::TessLevelOuter | b::ObjectToWorldKHR | b::WorldToObjectKHR => 4,
            b::HitTriangleVertexPositionsKHR => 3,
            b::TessLevelInner => 2,
            _ => ty.count,
        };
        ensure!(ty.count == count, "{} has {count} elements or columns", name());
        if self.def(found.target).is_variable() {
            let storage = self.ty(found.target).storage;
            let is_possible = storage == sc::Input && inputs != 0 || storage == sc::Output && outputs != 0;
            ensure!(is_possible, "{} cannot have {} storage", name(), Kind::StorageClass.show(storage));
        }
        let is_of_subgroup = matches!(found.value, b::SubgroupSize..=b::SubgroupLocalInvocationId | b::SubgroupEqMask..=b::SubgroupLtMask);
        refuse!(is_of_subgroup && found.member != WHOLE, "{} cannot be a member", name());
        Ok(())
    }

    /// An output of a mesh shader is an array, as long as the modes say.
    pub fn check_mesh_output(&self, variable: u32, function: u32) -> Result {
        let data = self.data_type(variable);
        data.expect(ARRAYS)?;
        for builtin in self.builtins_of(variable) {
            let topology = match builtin {
                b::PrimitivePointIndicesEXT => mode::OutputPoints,
                b::PrimitiveLineIndicesEXT => mode::OutputLinesEXT,
                b::PrimitiveTriangleIndicesEXT => mode::OutputTrianglesEXT,
                _ if is_per_primitive(builtin) => mode::OutputPrimitivesEXT,
                _ => continue,
            };
            let name = || Kind::BuiltIn.show(builtin);
            ensure!(
                self.has_mode(function, topology),
                "{} needs the mode {}",
                name(),
                Kind::ExecutionMode.show(topology)
            );
            let count =
                self.modes.get(&[function, mode::OutputPrimitivesEXT]).map_or(0, |&at| self.inst_at(at).word(3));
            ensure!(data.count == count || data.count == 0, "{} must have {count} elements", name());
        }
        Ok(())
    }

    pub fn check_builtin_use(&self, variable: u32) -> Result {
        let (storage, stages) = (self.ty(variable).storage, self.function.stages);
        for builtin in self.builtins_of(variable).take(64) {
            let Some((_, inputs, outputs)) = rule(builtin) else { continue };
            let allowed = match storage {
                sc::Input if inputs != 0 => inputs,
                sc::Output if outputs != 0 => outputs,
                _ => fail!("{} cannot have {} storage", Kind::BuiltIn.show(builtin), Kind::StorageClass.show(storage)),
            };
            if stages & ALL & !allowed != 0 {
                self.only_in(
                    allowed,
                    format!("{} as an {}", Kind::BuiltIn.show(builtin), Kind::StorageClass.show(storage)),
                )?;
            }
            let needs: &[u32] = match builtin {
                b::Layer if stages & (VERTEX | EVALUATION) != 0 => {
                    &[cap::ShaderLayer, cap::ShaderViewportIndexLayerEXT]
                }
                b::ViewportIndex if stages & (VERTEX | EVALUATION) != 0 => {
                    &[cap::ShaderViewportIndex, cap::ShaderViewportIndexLayerEXT]
                }
                b::PrimitiveId if stages & FRAGMENT != 0 => {
                    &[cap::Geometry, cap::Tessellation, cap::MeshShadingEXT, cap::MeshShadingNV]
                }
                _ => &[cap::Shader],
            };
            ensure!(
                self.has_any(needs),
                "here {} needs the capability {}",
                Kind::BuiltIn.show(builtin),
                Kind::Capability.show(needs[0])
            );
            refuse!(
                builtin == b::FragDepth && stages & LACKS_DEPTH_REPLACING != 0,
                "FragDepth needs the mode DepthReplacing"
            );
        }
        Ok(())
    }
}
