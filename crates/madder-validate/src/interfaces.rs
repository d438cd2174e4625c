//! An entry point's interface: that it lists the variables that it uses, and that their locations do not collide.

use hashbrown::HashSet;
use madder_spirv::binary::Inst;
use madder_spirv::grammar::{Kind, capability as cap, decoration as dec, storage_class as sc};

use crate::error::{Result, among, ensure, fail, refuse};
use crate::module::{Module, Ty, class};
use crate::stages::*;
use crate::traits::*;

/// Locations past this are not compared.
const MAX_LOCATIONS: u64 = 4096;

/// What an entry point's variables have taken so far.
#[derive(Default)]
struct Taken {
    /// Each component, by the space of locations that it is in.
    components: HashSet<([u32; 3], u64)>,
    /// Built-ins, and the storage classes or blocks of which there may be only one.
    singles: HashSet<(u32, Option<u32>)>,
}

impl Module<'_> {
    pub fn check_interfaces(&self) -> Result {
        let mut visited_by = vec![0; self.functions.len()];
        for &offset in &self.entries {
            self.check_interface(self.inst_at(offset), offset, &mut visited_by).map_err(|fault| fault.at(offset))?;
        }
        Ok(())
    }

    fn check_interface(&self, entry: Inst, mark: u32, visited_by: &mut [u32]) -> Result {
        let (stage, ids) = (stage_of(entry.word(1)), entry.from(entry.after_string(3)));
        let belongs = |id: u32| self.minor_version >= 4 || among!(self.ty(id).storage, sc: Input Output);
        let (mut listed, mut taken) = (HashSet::with_capacity(ids.len()), Taken::default());
        for &id in ids {
            let is_global = self.def(id).class & class::GLOBAL_VARIABLE != 0;
            ensure!(
                is_global && belongs(id),
                "%{id} must be a global variable, and before SPIR-V 1.4 an Input or an Output"
            );
            if listed.insert(id) {
                self.check_listed(id, stage, &mut taken).map_err(|fault| fault.at(self.def(id).offset))?;
                if self.is_vulkan() && stage == MESH && self.ty(id).storage == sc::Output {
                    self.check_mesh_output(id, entry.word(2))?;
                }
            } else {
                ensure!(self.minor_version < 4, "%{id} is listed twice");
            }
        }
        self.check_shared_blocks(ids)?;
        let (mut pending, mut push_constants) = (Vec::from_iter(self.function_index(entry.word(2))), None);
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut visited_by[index], mark) == mark {
                continue;
            }
            for &id in &self.uses[self.functions[index].uses.clone()] {
                ensure!(!belongs(id) || listed.contains(&id), "the entry point uses %{id}, and does not list it");
                if self.ty(id).storage == sc::PushConstant && self.is_vulkan() && !self.has(cap::PushConstantBanksNV) {
                    ensure!(
                        *push_constants.get_or_insert(id) == id,
                        "in Vulkan, an entry point uses one push constant block"
                    );
                }
            }
            pending.extend(self.callees(index));
        }
        Ok(())
    }

    fn check_shared_blocks(&self, ids: &[u32]) -> Result {
        let shared = || ids.iter().copied().filter(|&id| self.ty(id).storage == sc::Workgroup);
        let blocks = shared().filter(|&id| self.is_decorated(self.data_type(id).id, dec::Block)).count();
        let is_untyped = |id: u32| self.ty(id).is(UNTYPED) && !self.is_block(self.data_type(id));
        refuse!(self.is_shader() && shared().any(is_untyped), "an untyped Workgroup variable must hold a Block");
        if blocks > 0 {
            ensure!(
                self.has(cap::WorkgroupMemoryExplicitLayoutKHR),
                "a Workgroup block needs WorkgroupMemoryExplicitLayoutKHR"
            );
            let all_alias =
                blocks == shared().count() && (blocks == 1 || shared().all(|id| self.is_decorated(id, dec::Aliased)));
            ensure!(
                all_alias || self.has(cap::UntypedPointersKHR),
                "with one Workgroup block, all must be Aliased blocks"
            );
        }
        Ok(())
    }

    fn check_listed(&self, id: u32, stage: Stages, taken: &mut Taken) -> Result {
        let (storage, data, has) = (self.ty(id).storage, self.data_type(id), |kind| self.is_decorated(id, kind));
        let is_single = storage == sc::TaskPayloadWorkgroupEXT
            || self.is_vulkan() && among!(storage, sc: IncomingRayPayloadKHR HitAttributeKHR IncomingCallableDataKHR)
            || self.is_vulkan() && storage == sc::PushConstant && !self.has(cap::PushConstantBanksNV);
        if is_single || self.has_builtin_members(data) {
            refuse!(!is_single && !self.is_block(data), "a structure of built-ins must be a Block");
            ensure!(
                taken.singles.insert((storage, None)),
                "the entry point has two such {} variables",
                Kind::StorageClass.show(storage)
            );
        }
        if !self.is_vulkan() || !among!(storage, sc: Input Output) {
            return Ok(());
        }
        let is_input = storage == sc::Input;
        refuse!(
            has(dec::PerPrimitiveEXT) && stage == if is_input { MESH } else { FRAGMENT },
            "nothing is per primitive here"
        );
        let is_interpolated = [dec::Flat, dec::NoPerspective, dec::Sample, dec::Centroid].into_iter().any(has);
        refuse!(is_interpolated && stage == if is_input { VERTEX } else { FRAGMENT }, "nothing is interpolated here");
        let must_be_flat = stage == FRAGMENT && is_input && (data.is(INTS) || data.is(FLOAT | SCALAR | W64));
        ensure!(!must_be_flat || has(dec::Flat), "in Vulkan, a fragment's integer or double input must be Flat");
        let mut is_builtin = false;
        for builtin in self.builtins_of(id) {
            ensure!(
                taken.singles.insert((storage, Some(builtin))),
                "the entry point has {} twice",
                Kind::BuiltIn.show(builtin)
            );
            refuse!(has(dec::Location) || has(dec::Component), "a built-in has no location");
            is_builtin = true;
        }
        if is_builtin || stage & (VERTEX | TESSELLATION | GEOMETRY | FRAGMENT) == 0 {
            return Ok(());
        }
        refuse!(has(dec::Index) && stage != FRAGMENT, "only a fragment's output has an Index");
        refuse!(
            has(dec::PerVertexKHR) && (stage != FRAGMENT || !data.is(ARRAYS)),
            "PerVertexKHR is for a fragment's arrays"
        );
        let is_arrayed = !has(dec::Patch)
            && (stage == CONTROL || is_input && (stage & (EVALUATION | GEOMETRY) != 0 || has(dec::PerVertexKHR)));
        let data = if is_arrayed { self.without_array(data) } else { data };
        let number = |kind| self.decoration(id, kind).unwrap_or(0);
        let space =
            [if has(dec::Patch) { u32::MAX - storage } else { storage }, number(dec::Index), number(dec::Stream)];
        let member_location = |member| self.member_decoration(data.id, member, dec::Location);
        if let Some(location) = self.decoration(id, dec::Location) {
            refuse!(
                (0..self.members(data).len() as u32).any(|member| member_location(member).is_some()),
                "its members have locations too"
            );
            return self.take(data, [location, number(dec::Component)], space, taken);
        }
        ensure!(self.is_decorated(data.id, dec::Block), "in Vulkan, the variable needs a Location");
        for (member, &ty) in (0..).zip(self.members(data)) {
            let Some(location) = member_location(member) else {
                fail!("member {member} of %{} needs a Location", data.id)
            };
            let component = self.member_decoration(data.id, member, dec::Component).unwrap_or(0);
            self.take(self.type_named(ty), [location, component], space, taken)?;
        }
        Ok(())
    }

    /// Takes the components of a type from a location on.
    fn take(&self, ty: &Ty, [location, component]: [u32; 2], space: [u32; 3], taken: &mut Taken) -> Result {
        let (mut location, mut pending) = (u64::from(location), vec![(ty, 1)]);
        for _ in 0..4 * MAX_LOCATIONS {
            let Some((ty, count)) = pending.pop().filter(|_| location < MAX_LOCATIONS) else { break };
            pending.extend((count > 1).then(|| (ty, count - 1)));
            if ty.is(ARRAY | MATRIX) {
                pending.push((self.element(ty), ty.count.max(1)));
            } else if ty.is(STRUCT) {
                pending.extend(
                    self.members(ty).iter().rev().take(MAX_LOCATIONS as usize).map(|&id| (self.type_named(id), 1)),
                );
            } else {
                ty.expect(NUMBERS)?;
                let size = u64::from(ty.count.min(4)) * if ty.width == 64 { 2 } else { 1 };
                for at in (0..size).map(|at| 4 * location + u64::from(component) + at) {
                    ensure!(
                        taken.components.insert((space, at)),
                        "component {} of location {} is taken twice",
                        at % 4,
                        at / 4
                    );
                }
                location += size.div_ceil(4);
            }
        }
        Ok(())
    }
}
