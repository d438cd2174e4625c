//! The passes over types, constants and global variables.

use hashbrown::{HashMap, HashSet};
use madder_spirv::grammar::{
    Kind, built_in, capability, decoration, execution_mode as mode, op, storage_class as class,
};
use madder_spirv::text::parse_number;
use madder_validate::graph::NONE;

use crate::effects::is_chain;
use crate::module::{Function, Id, Module, Set, Words, among};
use crate::types::Scalar;
use crate::{Error, Options, Passes};

/// The most nodes in the tree of a type whose variables are split into their members.
const MAX_SPLIT_NODES: u32 = 128;

impl Module {
    pub fn find_traits(&mut self) {
        (self.traits.integer_widths, self.traits.float_widths) = (32 | 64, 32 | 64);
        for index in 0..self.preamble.len() {
            let id = self.preamble[index];
            match (self[id].op, self.literal(id, 0), self.literal(id, 1)) {
                (op::Capability, capability::Int8, _) => self.traits.integer_widths |= 8,
                (op::Capability, capability::Int16, _) => self.traits.integer_widths |= 16,
                (op::Capability, capability::Float16, _) => self.traits.float_widths |= 16,
                (op::Capability, capability::Addresses, _) => self.traits.has_addresses = true,
                (op::Capability, declared, _) => self.traits.is_shader |= implies_shader(declared),
                (op::ExecutionMode, _, mode::DenormPreserve..=mode::RoundingModeRTZ) => {
                    self.traits.has_float_controls = true
                }
                (op::ExecutionMode, _, mode::RoundingModeRTPINTEL | mode::RoundingModeRTNINTEL) => {
                    self.traits.has_float_controls = true
                }
                _ => {}
            }
        }
        let mut volatile = Vec::new();
        for id in (1..self.insts.len() as Id).filter(|&id| self.insts[id as usize].decorations != 0) {
            for &note in &self.notes[self[id].decorations as usize] {
                match (self[note].op, self.args_from(note, 1)) {
                    (op::Decorate, [decoration::Volatile]) => volatile.push(self.class_of(id)),
                    (op::MemberDecorate, [_, decoration::Volatile]) => {
                        volatile.extend([
                            class::Uniform,
                            class::StorageBuffer,
                            class::PhysicalStorageBuffer,
                            class::Workgroup,
                        ]);
                    }
                    (op::Decorate, [decoration::BuiltIn, built_in::HelperInvocation | built_in::RayTmaxKHR]) => {
                        self.traits.has_changing_inputs = true;
                    }
                    _ => {}
                }
            }
        }
        volatile.sort_unstable();
        volatile.dedup();
        self.traits.volatile_classes = volatile;
    }

    /// Sets, freezes, computes and unifies constants, and notes what the passes need of types and variables.
    pub fn prepare_globals(&mut self, options: &Options) -> Result<(), Error> {
        let defaults: HashMap<u32, &str> =
            options.spec_defaults.iter().map(|(id, text)| (*id, text.as_str())).collect();
        for id in std::mem::take(&mut self.globals) {
            self.map_ids(id, |_, arg| arg);
            if let Some(text) =
                self.decoration(id, decoration::SpecId).and_then(|note| defaults.get(&self.literal(note, 2)))
            {
                self.set_default(id, text)?;
            }
            match self[id].op {
                op::SpecConstantTrue..=op::SpecConstant if options.passes.contains(Passes::FREEZE) => self.freeze(id),
                op::SpecConstantComposite | op::SpecConstantOp if options.passes.contains(Passes::FOLD_SPEC) => {
                    self.compute_spec(id)
                }
                op::TypeArray | op::TypeStruct => self[id].nodes = self.count_nodes(id).unwrap_or(0) as u8,
                op::Variable => self[id].is_read_only = self.is_never_written(id),
                _ => {}
            }
            let is_type = among!(self[id].op, op: TypeVoid TypeBool TypeInt TypeVector TypePointer TypeFunction);
            let is_value = self.is_constant(id) || self[id].op == op::Undef;
            let first = if (is_type || is_value) && self[id].decorations == 0 { self.share(id) } else { id };
            if first != id && is_value && options.passes.contains(Passes::UNIFY) {
                self.replace(id, first);
            } else {
                self.globals.push(id);
            }
        }
        Ok(())
    }

    /// Keeps one of each capability, extension, instruction set and type. Reading has done so for decorations.
    pub fn drop_duplicates(&mut self) {
        let announces = |&&id: &&Id| self[id].op == op::TypeForwardPointer;
        let announced: HashSet<Id> = self.globals.iter().filter(announces).map(|&id| self.arg(id, 0)).collect();
        let mut firsts = HashMap::new();
        let mut is_first = |m: &mut Module, id: Id| {
            m.map_ids(id, |_, arg| arg);
            let is_type = (op::TypeVoid..=op::TypePipe).contains(&m[id].op) && !announced.contains(&id);
            if is_type || among!(m[id].op, op: Capability Extension ExtInstImport) {
                let first = *firsts.entry((m[id].op, m[id].decorations, m.args(id).to_vec())).or_insert(id);
                m.replace(id, first);
            }
            m[id].forward == 0
        };
        self.preamble = std::mem::take(&mut self.preamble).into_iter().filter(|&id| is_first(self, id)).collect();
        self.globals = std::mem::take(&mut self.globals).into_iter().filter(|&id| is_first(self, id)).collect();
        for id in 1..self.insts.len() as Id {
            self[id].ty = self.resolve(self[id].ty);
            self.map_ids(id, |_, arg| arg);
            if self[id].op == op::CopyLogical && self.resolve(self[self.arg(id, 0)].ty) == self[id].ty {
                self[id].op = op::CopyObject;
            }
        }
    }

    fn set_default(&mut self, id: Id, text: &str) -> Result<(), Error> {
        let ty = self[id].ty;
        let (opcode, words) = match (self[id].op, text) {
            (op::SpecConstant, _) => (op::SpecConstant, parse_number(self[ty].op, self.args(ty), text)),
            (op::SpecConstantTrue | op::SpecConstantFalse, "true" | "1") => (op::SpecConstantTrue, Some(Vec::new())),
            (op::SpecConstantTrue | op::SpecConstantFalse, "false" | "0") => (op::SpecConstantFalse, Some(Vec::new())),
            _ => (op::Nop, None),
        };
        let words =
            words.ok_or_else(|| Error::Refused(format!("`{text}` is not of its specialisation constant's type")))?;
        self.rewrite(id, opcode, &[], &words);
        Ok(())
    }

    fn freeze(&mut self, id: Id) {
        self[id].op -= op::SpecConstantTrue - op::ConstantTrue;
        self.undecorate(id, decoration::SpecId);
    }

    /// Makes a constant of an expression whose operands all are.
    fn compute_spec(&mut self, id: Id) {
        let ids: Words = self.ids(id).collect();
        if !ids.iter().all(|&arg| self.is_constant(arg)) {
            return;
        }
        if self[id].op == op::SpecConstantComposite {
            self[id].op = op::ConstantComposite;
            return;
        }
        let literals = Words::from(self.args_from(id, 1 + ids.len()));
        let expression = self.add(self.literal(id, 0), self[id].ty, &ids, &literals);
        let value = self.fold(expression);
        if self.is_constant(value) {
            self[id].op = self[value].op;
            let range = self[value].range();
            self[id].set_range(range);
        }
    }

    fn count_nodes(&self, ty: Id) -> Option<u32> {
        let length = self.length(ty).filter(|length| (1..MAX_SPLIT_NODES).contains(length))?;
        let mut parts = (0..length).map(|index| self.part_type(ty, index));
        let nodes = parts.try_fold(1, |sum, part| (part < ty).then(|| sum + self.nodes(part)))?;
        (nodes <= MAX_SPLIT_NODES).then_some(nodes)
    }

    /// The nodes in the tree of a type: 1 unless it can be split.
    pub fn nodes(&self, ty: Id) -> u32 {
        self[ty].nodes.max(1).into()
    }

    fn is_never_written(&self, variable: Id) -> bool {
        let ty = self.pointee(variable);
        let block = if among!(self[ty].op, op: TypeArray TypeRuntimeArray) { self.arg(ty, 0) } else { ty };
        match self.class_of(variable) {
            class::UniformConstant | class::PushConstant => true,
            class::Input => !self.traits.has_changing_inputs,
            class::Uniform => self.is_decorated(block, decoration::Block),
            _ => false,
        }
    }

    /// Moves each private variable that only an entry point loads and stores into that function.
    pub fn localise(&mut self, functions: &mut [Function]) {
        // The private variable that each pointer leads into, and the one function that uses each variable.
        let is_private = |&&id: &&Id| self[id].op == op::Variable && self.class_of(id) == class::Private;
        let mut roots: HashMap<Id, Id> = self.globals.iter().filter(is_private).map(|&id| (id, id)).collect();
        if roots.is_empty() {
            return;
        }
        let (mut users, mut chains) = (HashMap::<Id, u32>::new(), Vec::new());
        let mut runs_once: HashMap<Id, bool> = self.entry_points().map(|entry| (self.arg(entry, 1), true)).collect();
        for id in functions.iter().flat_map(Function::insts).filter(|&id| self[id].op == op::FunctionCall) {
            runs_once.remove(&self.arg(id, 0));
        }
        for id in self.globals.iter().chain(&self.trailer).filter(|&&id| self.debug_op(id).is_none()) {
            users.extend(self.ids(*id).filter(|arg| roots.contains_key(arg)).map(|variable| (variable, NONE)));
        }
        for (index, function) in (0..).zip(&*functions) {
            let user = if runs_once.contains_key(&function.id) { index } else { NONE };
            let bodies = function.blocks.iter().flat_map(|block| block.body.iter().chain([&block.end]));
            let rest = function.blocks.iter().flat_map(|block| &block.phis).chain(&function.variables);
            for &id in bodies.chain(rest) {
                for (position, arg) in
                    self.ids(id).enumerate().filter(|&(_, arg)| self[self[arg].ty].op == op::TypePointer)
                {
                    let Some(&root) = roots.get(&arg) else { continue };
                    let is_access = position == 0 && (is_chain(self[id].op) || among!(self[id].op, op: Load Store));
                    let known = users.entry(root).or_insert(user);
                    *known = if is_access && *known == user { user } else { NONE };
                    if is_access && is_chain(self[id].op) {
                        roots.insert(id, root);
                        chains.push(id);
                    }
                }
            }
        }
        for id in std::mem::take(&mut self.globals) {
            let is_free = self.is_plain(id);
            match users.get(&id).and_then(|&user| functions.get_mut(user as usize)).filter(|_| is_free) {
                Some(function) => function.variables.push(id),
                None => self.globals.push(id),
            }
        }
        for &id in functions.iter().flat_map(|function| &function.variables).filter(|&id| roots.contains_key(id)) {
            self[id].ty = self.pointer_type(class::Function, self.pointee(id));
            self.set_arg(id, 0, class::Function);
        }
        chains.into_iter().for_each(|chain| self.inherit_class(chain));
    }

    /// Lets each instruction that computes, loads, samples or compares 32-bit floats do so with less precision.
    pub fn relax_floats(&mut self, functions: &[Function]) {
        for id in functions.iter().flat_map(Function::insts) {
            let ty = match self[id].op {
                op::FOrdEqual..=op::FUnordGreaterThanEqual => self[self.arg(id, 0)].ty,
                op::Load | op::Phi | op::VectorExtractDynamic..=op::ImageRead | op::ConvertSToF..=op::FConvert => {
                    self[id].ty
                }
                op::FNegate..=op::Dot | op::Select | op::DPdx..=op::FwidthCoarse => self[id].ty,
                op::ExtInst if self[id].set == Some(Set::Known(Kind::Glsl)) => self[id].ty,
                _ => continue,
            };
            let column = if self[ty].op == op::TypeMatrix { self.arg(ty, 0) } else { ty };
            let is_single = self.scalar(self.component_type(column)) == Some(Scalar::Float(32));
            if is_single && self.traits.is_shader && !self.is_decorated(id, decoration::RelaxedPrecision) {
                self.decorate(id, &[decoration::RelaxedPrecision]);
            }
        }
    }

    pub fn switch_descriptor_set(&mut self, from: u32, to: u32) {
        for id in 1..self.insts.len() as Id {
            if self[id].op == op::Decorate && self.args_from(id, 1) == [decoration::DescriptorSet, from] {
                self.set_arg(id, 2, to);
            }
        }
    }

    pub fn entry_points(&self) -> impl Iterator<Item = Id> {
        self.preamble.iter().copied().filter(|&id| self[id].op == op::EntryPoint)
    }
}

fn implies_shader(declared: u32) -> bool {
    let implied = Kind::Capability.entry(declared).map_or(&[][..], |entry| entry.capabilities());
    declared == capability::Shader || implied.iter().any(|&other| implies_shader(other.into()))
}
