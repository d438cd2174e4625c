//! Entry points: which are wanted, what their modes ask, and the arguments that the host passes.

use hashbrown::HashSet;
use madder_ir::{Argument, ArgumentKind, FloatFlags, FloatMode, Kernel, Layout, Shader, Stage};

use super::ids::Def;
use super::stage::{apply_stage_mode, stage_of};
use super::types::{Class, descriptor_kind, is_buffer};
use super::{Cx, NONE};
use crate::binary::{Inst, instructions};
use crate::error::{Error, ErrorKind, Result, ensure, invalid, unsupported};
use crate::grammar::{Kind, decoration, execution_mode, execution_model, op, parameter_attribute, storage_class};

const MAX_WORKGROUP: u64 = 1024;
const MAX_ARGUMENT_BYTES: u32 = 1 << 16;
const ADDRESS: Layout = Layout { size: 8, align: 8 };
const DWORD: Layout = Layout { size: 4, align: 4 };

/// What the entry points that reach a function agree on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Environment {
    pub stage: Stage,
    pub workgroup_size: Option<[u32; 3]>,
    pub float_mode: FloatMode,
    /// What undecorated float operations allow.
    pub flags: FloatFlags,
    /// Whether math may be as loose as Vulkan's, and ignore denormals.
    pub relaxed: bool,
}

impl Default for Environment {
    fn default() -> Self {
        Environment {
            stage: Stage::Compute,
            workgroup_size: None,
            float_mode: FloatMode::default(),
            flags: FloatFlags::empty(),
            relaxed: false,
        }
    }
}

impl Environment {
    pub fn meet(self, other: Environment) -> Environment {
        Environment {
            stage: self.stage.max(other.stage),
            workgroup_size: self.workgroup_size.filter(|&size| other.workgroup_size == Some(size)),
            float_mode: if self.float_mode == other.float_mode { self.float_mode } else { FloatMode::default() },
            flags: self.flags & other.flags,
            relaxed: self.relaxed && other.relaxed,
        }
    }
}

/// A wanted entry point; the module's kernel of the same index belongs to it.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub function: u32,
    /// Where its `OpEntryPoint` is.
    pub offset: usize,
    pub environment: Environment,
}

/// How many descriptors a binding has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Descriptors {
    One,
    Sized(u32),
    Unsized,
}

#[derive(Clone, Copy, Debug)]
pub struct Binding {
    /// The first variable that has it.
    variable: u32,
    /// The type of one descriptor.
    element: u32,
    /// What the host passes for one: an image, a sampler, both, or for any other class a buffer.
    pub class: Class,
    pub descriptors: Descriptors,
    pub read_only: bool,
    restrict: bool,
    /// Whether its buffers have lengths.
    pub measured: bool,
    /// Offsets among the arguments of its first address and its first length; the latter may be `NONE`.
    pub offset: u32,
    pub length_offset: u32,
}

/// Appends an argument, and returns its offset.
fn add_argument(arguments: &mut Vec<Argument>, name: String, kind: ArgumentKind, layout: Layout) -> Result<u32> {
    let offset = arguments.last().map_or(0, |last| last.offset + last.layout.size).next_multiple_of(layout.align);
    if offset.saturating_add(layout.size) > MAX_ARGUMENT_BYTES {
        return Err(unsupported!("more than {MAX_ARGUMENT_BYTES} bytes of kernel arguments"));
    }
    arguments.push(Argument { name, kind, offset, layout });
    Ok(offset)
}

impl Cx<'_> {
    /// Gives a shader's bindings, push constants and buffer lengths their arguments, in that order.
    pub(super) fn lay_out_bindings(&mut self) -> Result<()> {
        if self.globals.physical {
            return Ok(());
        }
        self.collect_bindings()?;
        let mut arguments = std::mem::take(&mut self.globals.arguments);
        for index in 0..self.globals.bindings.len() {
            self.globals.bindings[index].offset = self.add_addresses(self.globals.bindings[index], &mut arguments)?;
        }
        let pushed = self.globals.variables.iter().filter(|variable| variable.storage == storage_class::PushConstant);
        if let Some(largest) = pushed.max_by_key(|variable| self.types[variable.pointee].layout.size) {
            let name = self.name_of(largest.id).unwrap_or_else(|| "push_constants".into());
            let layout = Layout { size: self.usable(largest.pointee)?.layout.size, align: 8 };
            self.globals.push_offset = add_argument(&mut arguments, name, ArgumentKind::Value, layout)?;
        }
        for index in 0..self.globals.bindings.len() {
            let binding = self.globals.bindings[index];
            if !binding.measured || binding.descriptors == Descriptors::Unsized || self.globals.has_tables {
                continue;
            }
            for name in self.element_names(&binding) {
                let offset = add_argument(&mut arguments, name + ".length", ArgumentKind::Value, DWORD)?;
                let first = &mut self.globals.bindings[index].length_offset;
                *first = offset.min(*first);
            }
        }
        self.globals.arguments = arguments;
        Ok(())
    }

    fn collect_bindings(&mut self) -> Result<()> {
        let number = |id, kind| self.ids.decoration(id, kind);
        let mut bound = Vec::new();
        for (index, variable) in self.globals.variables.iter().enumerate() {
            if is_buffer(variable.storage) || variable.storage == storage_class::UniformConstant {
                let binding = number(variable.id, decoration::Binding);
                let binding = binding.ok_or_else(|| invalid!("{} has no Binding", self.describe(variable.id)))?;
                bound.push((number(variable.id, decoration::DescriptorSet).unwrap_or(0), binding, index));
            }
        }
        bound.sort_unstable();
        let measured = self.measured_variables();
        for sharing in bound.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let mut binding = self.binding_of(sharing[0].2, measured.as_ref());
            for &(set, number, index) in sharing {
                let other = self.binding_of(index, measured.as_ref());
                binding.descriptors = match (binding.descriptors, other.descriptors) {
                    (Descriptors::Sized(a), Descriptors::Sized(b)) => Descriptors::Sized(a.max(b)),
                    (a, b) if a == b => a,
                    _ => return Err(unsupported!("arrays of different kinds at set {set}, binding {number}")),
                };
                binding.class = match (binding.class, other.class) {
                    (Class::SampledImage, _) | (_, Class::SampledImage) => Class::SampledImage,
                    (Class::Image, Class::Sampler) | (Class::Sampler, Class::Image) => Class::SampledImage,
                    (a, b) if a == b => a,
                    _ => Class::Struct,
                };
                binding.read_only &= other.read_only;
                binding.restrict &= other.restrict;
                binding.measured |= other.measured;
                self.globals.variables[index].home = self.globals.bindings.len() as u32;
            }
            self.globals.bindings.push(binding);
        }
        Ok(())
    }

    /// The variables under an `OpArrayLength`, or `None` if every buffer needs a length.
    fn measured_variables(&self) -> Option<HashSet<u32>> {
        let is_global = |id: &u32| matches!(self.ids.get(*id).def, Def::Global(_));
        if self.options.robust {
            return None;
        }
        if self.globals.measured.iter().all(is_global) {
            return Some(self.globals.measured.iter().copied().collect());
        }
        let mut origins = hashbrown::HashMap::new();
        for (_, inst) in instructions(self.words).flatten() {
            if matches!(inst.opcode(), op::AccessChain | op::InBoundsAccessChain | op::CopyObject) {
                origins.insert(inst.word(2), origins.get(&inst.word(3)).copied().unwrap_or(inst.word(3)));
            }
        }
        self.globals.measured.iter().map(|id| Some(*origins.get(id).unwrap_or(id)).filter(is_global)).collect()
    }

    fn binding_of(&self, index: usize, measured: Option<&HashSet<u32>>) -> Binding {
        let variable = self.globals.variables[index];
        let outer = &self.types[variable.pointee];
        let (descriptors, element) = match outer.class {
            Class::Array => (Descriptors::Sized(outer.count), outer.element),
            Class::RuntimeArray => (Descriptors::Unsized, outer.element),
            _ => (Descriptors::One, variable.pointee),
        };
        let (block, has) = (&self.types[element], |kind| self.ids.has(variable.id, kind));
        let members = self.types.members(block);
        let is_uniform = variable.storage == storage_class::Uniform && !self.ids.has(block.id, decoration::BufferBlock);
        let is_shared = has(decoration::Aliased) || has(decoration::Coherent) || has(decoration::Volatile);
        let restricted = self.ids.decorations(block.id).filter(|found| found.kind == decoration::Restrict).count();
        let unwritten = has(decoration::NonWritable) || members.iter().all(|member| member.read_only);
        Binding {
            variable: variable.id,
            element,
            class: block.class,
            descriptors,
            read_only: is_uniform || unwritten && !is_shared,
            restrict: has(decoration::Restrict) || restricted >= members.len().max(1),
            measured: is_buffer(variable.storage) && measured.is_none_or(|ids| ids.contains(&variable.id)),
            offset: 0,
            length_offset: NONE,
        }
    }

    fn element_names(&self, binding: &Binding) -> impl Iterator<Item = String> + use<> {
        let number = |kind| self.ids.decoration(binding.variable, kind).unwrap_or(0);
        let name = self.name_of(binding.variable).or_else(|| self.name_of(self.types[binding.element].id));
        let mut name = name.unwrap_or_else(|| {
            format!("set{}_binding{}", number(decoration::DescriptorSet), number(decoration::Binding))
        });
        let count = if let Descriptors::Sized(count) = binding.descriptors { Some(count) } else { None };
        (0..count.unwrap_or(1))
            .map(move |index| if count.is_some() { format!("{name}[{index}]") } else { std::mem::take(&mut name) })
    }

    /// Returns the offset of the first.
    fn add_addresses(&self, binding: Binding, arguments: &mut Vec<Argument>) -> Result<u32> {
        if self.globals.has_tables {
            let [set, number] = [decoration::DescriptorSet, decoration::Binding]
                .map(|kind| self.ids.decoration(binding.variable, kind).unwrap_or(0));
            let count = match binding.descriptors {
                Descriptors::One => 1,
                Descriptors::Sized(count) => count,
                Descriptors::Unsized => 0,
            };
            let kind = ArgumentKind::Descriptors { set, binding: number, kind: descriptor_kind(binding.class), count };
            return add_argument(arguments, self.name_of(binding.variable).unwrap_or_default(), kind, ADDRESS);
        }
        let (first, table) = (arguments.len(), binding.descriptors == Descriptors::Unsized);
        let buffer =
            ArgumentKind::Buffer { constant: binding.read_only || table, restrict: binding.restrict && !table };
        for name in self.element_names(&binding) {
            match binding.class {
                _ if table => add_argument(arguments, name, buffer, ADDRESS),
                Class::Image => add_argument(arguments, name, ArgumentKind::Image, ADDRESS),
                Class::Sampler => add_argument(arguments, name, ArgumentKind::Sampler, ADDRESS),
                Class::SampledImage => {
                    add_argument(arguments, name.clone(), ArgumentKind::Image, ADDRESS)?;
                    add_argument(arguments, name + ".sampler", ArgumentKind::Sampler, ADDRESS)
                }
                _ => add_argument(arguments, name, buffer, ADDRESS),
            }?;
        }
        Ok(arguments.get(first).map_or(0, |argument| argument.offset))
    }

    /// Adds the argument for a kernel's parameter, and returns its offset.
    pub(super) fn add_parameter(&mut self, kernel: usize, id: u32) -> Result<u32> {
        let ty = *self.usable(self.ids.get(id).ty)?;
        let has = |attribute| self.ids.has_attribute(id, attribute);
        let restrict = has(parameter_attribute::NoAlias) || self.ids.has(id, decoration::Restrict);
        let asked = self.asked_alignment(id);
        let (kind, layout) = match (ty.class, ty.count) {
            (Class::Pointer, storage_class::Function) if ty.is_untyped => {
                return Err(unsupported!("an argument that is passed by value through an untyped pointer"));
            }
            (Class::Pointer, storage_class::Workgroup) if ty.is_untyped => {
                (ArgumentKind::DynamicShared { pointee_align: asked.unwrap_or(16) }, DWORD)
            }
            (Class::Pointer, storage_class::Function) => {
                let Layout { size, align } = self.usable(ty.element)?.layout;
                (ArgumentKind::Value, Layout { size, align: align.max(asked.unwrap_or(1).min(MAX_ARGUMENT_BYTES)) })
            }
            (Class::Pointer, storage_class::Workgroup) => {
                let pointee_align = self.types[ty.element].layout.align.max(asked.unwrap_or(1));
                (ArgumentKind::DynamicShared { pointee_align }, DWORD)
            }
            (Class::Pointer, storage) => {
                (ArgumentKind::Buffer { constant: storage == storage_class::UniformConstant, restrict }, ADDRESS)
            }
            (Class::Image, _) => (ArgumentKind::Image, ADDRESS),
            (Class::Sampler, _) => (ArgumentKind::Sampler, ADDRESS),
            _ => (ArgumentKind::Value, ty.layout),
        };
        let name = self.name_of(id);
        let arguments = &mut self.module.kernels[kernel].arguments;
        add_argument(arguments, name.unwrap_or_else(|| format!("arg{}", arguments.len())), kind, layout)
    }

    /// Starts a kernel for each wanted entry point.
    pub(super) fn choose_entries(&mut self) -> Result<()> {
        self.globals.modes.sort_unstable();
        let (mut names, wanted) = (Vec::new(), &self.options.entries);
        for index in 0..self.globals.entry_offsets.len() {
            let offset = self.globals.entry_offsets[index] as usize;
            let inst = Inst::at(self.words, offset)?;
            let name = inst.string(3);
            if wanted.is_empty() || wanted.contains(&name) {
                self.add_entry(inst, offset, name.clone()).map_err(|error| self.placed(error, offset))?;
            }
            names.push(name);
        }
        if names.is_empty() {
            return Err(unsupported!("a module with no entry point"));
        }
        if let Some(missing) = wanted.iter().find(|name| !names.contains(name)) {
            let cause = format_args!("no entry point is named `{missing}`; the module has {}", names.join(", "));
            return Err(Error::new(ErrorKind::Options, cause));
        }
        let mut chosen: Vec<_> = self.module.kernels.iter().map(|kernel| (&kernel.name, kernel.stage())).collect();
        chosen.sort_unstable();
        match chosen.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(invalid!("two entry points are named `{}`", pair[0].0)),
            None => Ok(()),
        }
    }

    fn add_entry(&mut self, inst: Inst, offset: usize, name: String) -> Result<()> {
        let is_kernel = inst.word(1) == execution_model::Kernel;
        let stage = stage_of(inst.word(1));
        let stage = stage.ok_or_else(|| unsupported!("{} entry points", Kind::ExecutionModel.show(inst.word(1))))?;
        let mut shader = (stage != Stage::Compute).then(|| Shader::new(stage));
        if is_kernel && self.globals.has_tables {
            return Err(unsupported!("OpenCL kernels in a PAL code object; use the HSA ABI"));
        }
        ensure!(is_kernel == self.globals.physical, "the addressing model does not fit the execution model");
        ensure!(!name.is_empty(), "the entry point has no name");
        let shader_flags = FloatFlags::NO_SIGNED_ZERO | FloatFlags::REASSOCIATE | FloatFlags::ZERO_ABSORBS;
        let mut environment = Environment {
            stage,
            workgroup_size: None,
            float_mode: FloatMode { flush_f32: self.options.flush_denormals, flush_f16_f64: false },
            flags: FloatFlags::CONTRACT | if is_kernel { FloatFlags::empty() } else { shader_flags },
            relaxed: !is_kernel,
        };
        let mut keeps_f16_f64 = false;
        let first = self.globals.modes.partition_point(|&(function, _)| function < inst.word(2));
        for &(_, offset) in self.globals.modes[first..].iter().take_while(|(function, _)| *function == inst.word(2)) {
            let mode = Inst::at(self.words, offset as usize)?;
            self.apply_mode(mode, &mut environment).map_err(|error| self.placed(error, offset as usize))?;
            if let Some(shader) = &mut shader {
                apply_stage_mode(mode, shader).map_err(|error| self.placed(error, offset as usize))?;
            }
            keeps_f16_f64 |= mode.word(2) == execution_mode::DenormPreserve && mode.word(3) != 32;
        }
        if keeps_f16_f64 && environment.float_mode.flush_f16_f64 {
            return Err(unsupported!("different denormal modes for 16 and 64 bits; the hardware has one for both"));
        }
        if stage != Stage::Compute && self.has_invariant_output() {
            environment.flags = FloatFlags::empty();
        }
        environment.flags |= self.options.float_flags;
        environment.relaxed |= self.options.relaxed_math;
        let has_workgroups = stage <= Stage::Mesh;
        if self.globals.workgroup_size != 0 && has_workgroups {
            let span = self.constant_bits(self.globals.workgroup_size)?;
            let &[x, y, z] = &self.globals.bits[span.range()] else {
                return Err(invalid!("WorkgroupSize is not three numbers"));
            };
            environment.workgroup_size = Some([x, y, z].map(|(_, bits)| bits as u32));
        }
        ensure!(
            is_kernel || !has_workgroups || environment.workgroup_size.is_some(),
            "the shader has no workgroup size"
        );
        if let Some(size @ [x, y, z]) = environment.workgroup_size
            && !(1..=MAX_WORKGROUP).contains(&size.iter().fold(1, |total: u64, &n| total.saturating_mul(n.into())))
        {
            return Err(unsupported!("a workgroup of {x} x {y} x {z}; it must have 1 to {MAX_WORKGROUP} invocations"));
        }
        self.spend(self.globals.arguments.len())?;
        self.module.kernels.push(Kernel {
            name,
            function: self.globals.entries.len() as u32,
            arguments: self.globals.arguments.clone(),
            workgroup_size: environment.workgroup_size,
            uniform_workgroups: self.globals.uniform_workgroups,
            float_mode: environment.float_mode,
            shader,
        });
        self.globals.entries.push(Entry { function: self.function_index(inst.word(2))?, offset, environment });
        Ok(())
    }

    /// Another shader must get the very same value from the same expression, however else it uses its terms.
    fn has_invariant_output(&self) -> bool {
        let is_invariant = |id| self.ids.decorations(id).any(|found| found.kind == decoration::Invariant);
        self.globals.variables.iter().filter(|variable| variable.storage == storage_class::Output).any(|variable| {
            let outer = &self.types[variable.pointee];
            let block = if outer.class == Class::Array { &self.types[outer.element] } else { outer };
            is_invariant(variable.id) || is_invariant(block.id)
        })
    }

    fn apply_mode(&self, inst: Inst, environment: &mut Environment) -> Result<()> {
        let operand = inst.word(3);
        match inst.word(2) {
            execution_mode::LocalSize => environment.workgroup_size = Some([3, 4, 5].map(|word| inst.word(word))),
            execution_mode::LocalSizeId => {
                let size = |word| self.constant_int(inst.word(word)).map(|size| size.try_into().unwrap_or(u32::MAX));
                environment.workgroup_size = Some([size(3)?, size(4)?, size(5)?]);
            }
            execution_mode::ContractionOff => environment.flags -= FloatFlags::CONTRACT,
            execution_mode::SignedZeroInfNanPreserve => environment.flags &= FloatFlags::CONTRACT,
            execution_mode::FPFastMathDefault => {
                environment.flags &= super::arithmetic::fast_math_flags(self.constant_int(inst.word(4))? as u32)
            }
            execution_mode::DenormPreserve if operand == 32 => {
                (environment.float_mode.flush_f32, environment.relaxed) = (false, false)
            }
            execution_mode::DenormFlushToZero if operand == 32 => environment.float_mode.flush_f32 = true,
            execution_mode::DenormFlushToZero => environment.float_mode.flush_f16_f64 = true,
            execution_mode::SubgroupSize if operand != self.options.wave_size => {
                return Err(unsupported!("a subgroup size of {operand} with waves of {}", self.options.wave_size));
            }
            mode @ (execution_mode::RoundingModeRTZ
            | execution_mode::RoundingModeRTPINTEL
            | execution_mode::RoundingModeRTNINTEL
            | execution_mode::Shader64BitIndexingEXT
            | execution_mode::Initializer
            | execution_mode::Finalizer
            | execution_mode::DerivativeGroupQuadsKHR) => {
                return Err(unsupported!("the execution mode {}", Kind::ExecutionMode.show(mode)));
            }
            _ => {}
        }
        Ok(())
    }
}
