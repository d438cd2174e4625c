//! The passes on the IR, for a kernel and for the functions that it really calls.

use madder_ir::{Builder, Function, Kernel, Module, Op, Type, Uses};
use madder_isa::Reg;
use madder_object::KernelInfo;
use madder_opt::{Expander, Merger, Packer, PackingRules, Source, TooLarge};
use madder_target::Feature;

use crate::lower::{Context, Lowerer, Needs};
use crate::paths::memory_rules;
use crate::{Launch, Options};

/// Work, by `Op::cost`, that may be done needlessly to save a branch.
const SPECULATION_BUDGET: u32 = 12;

/// A function that is ready for instruction selection.
#[derive(Debug, Default)]
pub(crate) struct Unit {
    pub function: Function,
    pub uses: Uses,
    /// Its number in the module, and those of the functions that it calls.
    pub number: u32,
    pub callees: Vec<u32>,
}

/// What its callers have decided for a function.
#[derive(Clone, Debug, Default)]
pub(crate) struct Callee {
    /// Its position among the units.
    pub unit: usize,
    pub parameters: Vec<Type>,
    /// Where its slots may start in scratch; none if nothing calls it.
    first_byte: Option<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct Optimizer {
    /// The first `unit_count` are the kernel and then its callees, callers first. The rest keep their memory.
    units: Vec<Unit>,
    unit_count: usize,
    /// By number in the module.
    pub callees: Vec<Callee>,
    /// The launch's registers that some callee needs, and so every call passes on.
    pub passed: Needs,
    /// For a hardware stage, whose arguments are the registers of its launch.
    pub launch: Option<Launch>,
    /// What the units since it was last taken need.
    needs: Needs,
    builder: Builder,
    expander: Expander,
    lowerer: Lowerer,
    merger: Merger,
    packer: Packer,
    lowered: Function,
}

impl Optimizer {
    pub(crate) fn begin_module(&mut self, module: &Module) {
        self.expander.begin_module(module);
        self.callees.resize(module.functions.len(), Callee::default());
    }

    pub(crate) fn units(&self) -> &[Unit] {
        &self.units[..self.unit_count]
    }

    /// Makes the kernel's units, and notes in `info` the arguments, inputs and memory that they use.
    pub(crate) fn optimize(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        options: &Options,
        info: &mut KernelInfo,
    ) -> Result<(), TooLarge> {
        (self.builder.float_mode, self.builder.workgroup_size) = (kernel.float_mode, kernel.workgroup_size);
        let is_compute = self.launch.is_none_or(|launch| launch.vgprs == 0) && kernel.shader.is_none();
        let lds_limit = if is_compute && !info.split_workgroups { options.target.limits().lds_bytes } else { 0 };
        self.lowerer.begin_kernel(module, kernel, info, lds_limit);
        self.expander.limit_promotion(options.tuning.promotion);
        (self.unit_count, self.needs) = (0, Needs::default());
        let functions = self.expander.begin_kernel(module, kernel.function, options.inline);
        functions.iter().for_each(|&number| self.callees[number as usize].first_byte = None);
        let is_alone = is_compute && kernel.workgroup_size == Some([1; 3]) && functions.len() == 1;
        self.expander.promote_shared(if is_alone { &module.shared } else { &[] });
        self.add_unit(module, kernel.function, 0, options, info)?;
        let own = std::mem::take(&mut self.needs);
        for &number in &functions[1..] {
            if let Some(first_byte) = self.callees[number as usize].first_byte {
                self.add_unit(module, number, first_byte, options, info)?;
            }
        }
        self.passed = self.needs;
        info.inputs = own.sgprs | self.passed.sgprs;
        info.workitem_id_dimensions = own.local_ids.max(self.passed.local_ids).max(1);
        self.units[0].function.name.clone_from(&kernel.name);
        Ok(())
    }

    fn add_unit(
        &mut self,
        module: &Module,
        number: u32,
        first_byte: u32,
        options: &Options,
        info: &mut KernelInfo,
    ) -> Result<(), TooLarge> {
        if self.units.len() == self.unit_count {
            self.units.push(Unit::default());
        }
        let (builder, unit) = (&mut self.builder, &mut self.units[self.unit_count]);
        self.callees[number as usize].unit = self.unit_count;
        self.unit_count += 1;

        builder.speculation_budget = 0;
        let expanded = self.expander.expand(builder, module, number, options.unroll)?;
        builder.speculation_budget = if options.tuning.converts_branches { SPECULATION_BUDGET } else { 0 };
        let mut rules = memory_rules(options.target);
        rules.scalar_arguments = if self.launch.is_some() { Reg::v(0).0.into() } else { 0 };
        let function = expanded.function;
        let takes_slot = |value| function[value].op == Op::SlotAddr;
        let has_slots = first_byte > 0 || !function.slots.is_empty() && expanded.needed().any(takes_slot);
        let context =
            Context { has_slots, b: builder, target: options.target, options, rules, info, needs: &mut self.needs };
        let end = self.lowerer.lower(context, expanded, module, first_byte, &mut self.lowered);
        unit.uses.count(&self.lowered);

        let lowered = Source { function: &self.lowered, uses: &unit.uses, constant_data: &module.constant_data };
        rules.spaces.iter_mut().for_each(|space| space.widest = space.widest.min(options.tuning.merged_bytes));
        rules.reorders = options.tuning.analyses_aliases;
        self.merger.merge(builder, lowered, rules, &mut unit.function);
        unit.uses.count(&unit.function);

        let merged = Source { function: &unit.function, uses: &unit.uses, constant_data: &module.constant_data };
        let [halves, singles] = [Feature::Packed16, Feature::PackedF32].map(|feature| options.target.has(feature));
        if options.tuning.packs
            && self.packer.pack(builder, merged, PackingRules { halves, singles }, &mut self.lowered)
        {
            std::mem::swap(&mut unit.function, &mut self.lowered);
            unit.uses.count(&unit.function);
        }
        debug_assert_eq!(madder_ir::verify(&unit.function).map_err(|error| error.to_string()), Ok(()));

        unit.number = number;
        unit.function.name.clone_from(&module.functions[number as usize].name);
        unit.callees.clear();
        let function = &unit.function;
        for call in function.values().filter(|&value| function[value].op == Op::Call) {
            let callee = &mut self.callees[function[call].target().index()];
            callee.first_byte = callee.first_byte.max(Some(end));
            callee.parameters = function.operands(call).iter().map(|&argument| function[argument].ty).collect();
            unit.callees.push(function[call].target().0);
        }
        Ok(())
    }
}
