//! Runs a program on the interpreter and as compiled code on the emulator, and compares the buffers.

use std::panic::{AssertUnwindSafe, catch_unwind};

use madder::{Compiler, Emit, Wave};
use madder_emu::{ArgValue, Emulator, Grid};
use madder_ir::{ArgumentKind, Input, Launch, interpret, verify};
use madder_object::CodeObject;

use crate::{Program, Subject};

/// How a subject went wrong.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The step that failed. A reduced program must fail in the same one.
    pub step: &'static str,
    /// What was wrong.
    pub message: String,
    /// The optimised IR and the machine code, if the compiler got that far.
    pub listing: String,
}

fn failure(step: &'static str, message: impl ToString) -> Failure {
    Failure { step, message: message.to_string(), listing: String::new() }
}

/// Compares the code that `subject` describes with the reference, and checks its waits and hazards.
pub fn check(program: &Program, subject: Subject) -> Result<(), Failure> {
    let expected = run_on_interpreter(program, subject.wave)?;
    let attempt = || {
        let object = CodeObject::read(&compile(program, subject, Emit::Object)?).map_err(|e| failure("read", e))?;
        let outcome = check_statically(&object)
            .and_then(|()| run_on_emulator(program, &object).map_err(|error| failure("emulate", error)))
            .and_then(|found| compare(program, &expected, &found));
        outcome.or_else(|error| {
            let ir = String::from_utf8_lossy(&compile(program, subject, Emit::Ir)?).into_owned();
            Err(Failure { listing: ir + &madder_analysis::disassemble(&object), ..error })
        })
    };
    catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(failure("panic", text.unwrap_or_default()))
    })
}

fn compile(program: &Program, subject: Subject, emit: Emit) -> Result<Vec<u8>, Failure> {
    let mut options = subject.options();
    options.emit = emit;
    Compiler::default().compile_ir(&program.module, &options).map_err(|error| failure("compile", error))
}

fn check_statically(object: &CodeObject) -> Result<(), Failure> {
    let findings = madder_analysis::check(object);
    findings.first().map_or(Ok(()), |finding| Err(failure("check", format!("{finding:?}"))))
}

fn is_value(program: &Program, argument: usize) -> bool {
    program.module.kernels[0].arguments[argument].kind == ArgumentKind::Value
}

fn run_on_interpreter(program: &Program, wave: Wave) -> Result<Vec<Vec<u8>>, Failure> {
    let (module, mut contents) = (&program.module, program.arguments.clone());
    module.functions.iter().try_for_each(verify).map_err(|error| failure("reference", error))?;
    let mut inputs: Vec<_> = (contents.iter_mut().enumerate())
        .map(|(index, bytes)| if is_value(program, index) { Input::Value(bytes) } else { Input::Buffer(bytes) })
        .collect();
    let launch = Launch { wave_size: wave.lanes(), ..program.launch };
    interpret(module, &module.kernels[0], &launch, &mut inputs).map_err(|error| failure("reference", error))?;
    Ok(contents)
}

/// The buffers after the launch.
fn run_on_emulator(program: &Program, object: &CodeObject) -> Result<Vec<Vec<u8>>, madder_emu::Error> {
    let (kernel, mut emulator) = (&program.module.kernels[0], Emulator::new(object)?);
    emulator.instruction_limit = program.launch.step_limit;
    let (mut buffers, mut arguments) = (Vec::new(), Vec::new());
    for (index, bytes) in program.arguments.iter().enumerate() {
        arguments.push(if is_value(program, index) {
            ArgValue::Bytes(bytes)
        } else {
            buffers.push(emulator.allocate(kernel.arguments[index].name.as_str(), bytes.clone())?);
            buffers[index].argument()
        });
    }
    let Launch { dimensions, global, local, offset, .. } = program.launch;
    emulator.launch(&kernel.name, &Grid { dimensions: dimensions as u8, global, local, offset }, &arguments)?;
    Ok(buffers.into_iter().map(|buffer| emulator.contents(buffer).to_vec()).collect())
}

fn compare(program: &Program, expected: &[Vec<u8>], found: &[Vec<u8>]) -> Result<(), Failure> {
    for ((argument, expected), found) in program.module.kernels[0].arguments.iter().zip(expected).zip(found) {
        let words = |bytes: &[u8]| bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect::<Vec<_>>();
        let mut pairs = words(expected).into_iter().zip(words(found)).enumerate().filter(|(_, (a, b))| a != b);
        if let Some((index, (expected, found))) = pairs.next() {
            let (name, offset, others) = (&argument.name, 4 * index, pairs.count());
            let message =
                format!("`{name}` has {found:#x} at offset {offset}, not {expected:#x}; {others} more words differ");
            return Err(failure("compare", message));
        }
    }
    Ok(())
}
