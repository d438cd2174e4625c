//! Runs a program as the reference and as each subject, and compares the buffers.

use std::panic::{AssertUnwindSafe, catch_unwind};

use madder_ir::{ArgumentKind, Builder, Function, Input, Launch, Module, Uses, interpret, verify};
use madder_opt::{Expander, MemoryRules, Merger, Replay, Source, UnrollBudget};

use crate::Program;

/// What is compared with the reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// The builder's folding, rules and numbering, on the interpreter.
    Folded,
    /// The target-independent passes too, on the interpreter.
    Optimised,
}

impl Subject {
    /// The subjects that the program of `seed` is given to.
    pub fn all_for(_seed: u64) -> Vec<Self> { vec![Self::Folded, Self::Optimised] }
}

/// How a subject went wrong.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The step that failed. A reduced program must fail in the same one.
    pub step: &'static str,
    /// What was wrong.
    pub message: String,
    /// What the subject made of the program, if it got that far.
    pub listing: String,
}

fn failure(step: &'static str, message: impl ToString) -> Failure {
    Failure { step, message: message.to_string(), listing: String::new() }
}

/// Compares `subject` with the reference.
pub fn check(program: &Program, subject: Subject) -> Result<(), Failure> {
    let expected = run_on_interpreter(program, &program.module).map_err(|error| Failure { step: "reference", ..error })?;
    let attempt = || {
        let module = optimise(&program.module, subject == Subject::Optimised)?;
        let outcome = run_on_interpreter(program, &module).and_then(|found| compare(program, &expected, &found));
        outcome.map_err(|error| Failure { listing: module.to_string(), ..error })
    };
    catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(failure("panic", text.unwrap_or_default()))
    })
}

fn run_on_interpreter(program: &Program, module: &Module) -> Result<Vec<Vec<u8>>, Failure> {
    module.functions.iter().try_for_each(verify).map_err(|error| failure("verify", error))?;
    let (kernel, mut contents) = (&module.kernels[0], program.arguments.clone());
    let mut inputs: Vec<_> = (kernel.arguments.iter().zip(&mut contents))
        .map(|(argument, bytes)| if argument.kind == ArgumentKind::Value { Input::Value(bytes) } else { Input::Buffer(bytes) })
        .collect();
    interpret(module, kernel, &Launch { ..program.launch }, &mut inputs).map_err(|error| failure("interpret", error))?;
    Ok(contents)
}

fn compare(program: &Program, expected: &[Vec<u8>], found: &[Vec<u8>]) -> Result<(), Failure> {
    for ((argument, expected), found) in program.module.kernels[0].arguments.iter().zip(expected).zip(found) {
        let words = |bytes: &[u8]| bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect::<Vec<_>>();
        let mut pairs = words(expected).into_iter().zip(words(found)).enumerate().filter(|(_, (a, b))| a != b);
        if let Some((index, (expected, found))) = pairs.next() {
            let (name, offset, others) = (&argument.name, 4 * index, pairs.count());
            let message = format!("`{name}` has {found:#x} at offset {offset}, not {expected:#x}; {others} more words differ");
            return Err(failure("compare", message));
        }
    }
    Ok(())
}

fn optimise(original: &Module, runs_passes: bool) -> Result<Module, Failure> {
    let (mut module, kernel) = (original.clone(), &original.kernels[0]);
    let mut builder = Builder::default();
    (builder.float_mode, builder.workgroup_size) = (kernel.float_mode, kernel.workgroup_size);
    let budget = if runs_passes { 400 } else { 0 };
    let budget = UnrollBudget { plain: budget, private_array: budget, requested: budget };
    let mut expander = Expander::default();
    expander.begin_module(original);
    let mut function = expander.expand(&mut builder, original, kernel.function, budget).map_err(|error| failure("expand", error))?.function.clone();
    let mut pass = |speculation_budget, run: &dyn Fn(&mut Builder, Source)| {
        let (mut uses, mut next) = (Uses::default(), Function::default());
        uses.count(&function);
        builder.speculation_budget = speculation_budget;
        function.slots.iter().for_each(|&slot| _ = builder.new_slot(slot));
        run(&mut builder, Source { function: &function, uses: &uses, constant_data: &original.constant_data });
        builder.finish(&[], &mut next);
        function = next;
    };
    let replay = |lowers: bool| move |builder: &mut Builder, source: Source| {
        use madder_ir::Op;
        let mut replay = Replay::default();
        replay.begin(source.function);
        let is_copied = |&value: &_| source.is_needed(value) && source.function[value].op != Op::Return;
        for value in source.function.values().filter(is_copied) {
            let inst = source.function[value];
            if lowers && builder.is_reachable() && inst.ty >= madder_ir::Type::B32 && matches!(inst.op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem) {
                let o = replay.operands(builder, source.function, value);
                replay.set(value, madder_opt::divide(builder, inst.op, o[0], o[1]));
            } else if lowers && builder.is_reachable() && matches!(inst.op, Op::Load | Op::Store) {
                let mut o = replay.operands(builder, source.function, value);
                let [a, b] = madder_opt::split_address(builder, o[0], o[1]);
                (o[0], o[1]) = (a, b);
                replay.set(value, builder.emit(inst.op, inst.ty, inst.attr, &o));
            } else {
            replay.copy(builder, source, value);
            }
        }
    };
    pass(0, &replay(false));
    if runs_passes {
        pass(8, &replay(true));
        let rules = MemoryRules { unaligned_global: true, negative_reach: 4096 };
        pass(8, &|builder, source| Merger::default().merge(builder, source, rules));
    }
    module.functions = vec![function];
    module.kernels[0].function = 0;
    Ok(module)
}
