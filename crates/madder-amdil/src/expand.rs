//! Lists a kernel's instructions in order, with the body of each function and macro in the place of its call.

use crate::error::{Place, Result};
use crate::metadata::{Kernel, Metadata};
use crate::mnemonic::{Flow, Kind};
use crate::parse::{Body, Instruction, Name, Program};

/// Also what stops recursion, which IL forbids.
const MAX_CALL_DEPTH: u32 = 32;

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Do(&'a Instruction),
    /// The start of a body, with the instruction that calls it if there is one.
    Enter(&'a Body, Option<&'a Instruction>),
    Leave(&'a Body, Option<&'a Instruction>),
}

/// How many steps a program's kernels may have in all.
pub fn fuel_for(program: &Program) -> usize {
    (1 << 20) + 16 * program.bodies.values().map(|body| body.instructions.len()).sum::<usize>()
}

struct Expansion<'a, 'b> {
    program: &'a Program,
    metadata: &'b Metadata,
    steps: Vec<Step<'a>>,
    fuel: &'b mut usize,
}

/// Catalyst's main program calls one of the kernels, or leaves that to the runtime. Here it always runs to its end
/// without one, and the wanted kernel follows.
pub fn expand<'a>(
    program: &'a Program,
    metadata: &Metadata,
    kernel: Option<&Kernel>,
    fuel: &mut usize,
) -> Result<Vec<Step<'a>>> {
    let mut expansion = Expansion { program, metadata, steps: Vec::new(), fuel };
    expansion.body(Name::Main, None, Place::START, 0)?;
    if let Some(kernel) = kernel {
        expansion.body(Name::Function(kernel.function), None, kernel.place, 1)?;
    }
    Ok(expansion.steps)
}

impl<'a> Expansion<'a, '_> {
    fn body(&mut self, name: Name, call: Option<&'a Instruction>, place: Place, depth: u32) -> Result<()> {
        let body = self.program.bodies.get(&name).ok_or_else(|| place.error("the function or macro is not defined"))?;
        place.ensure(depth <= MAX_CALL_DEPTH, "calls nest more than 32 deep, or are recursive")?;
        let cost = 1 + body.instructions.len() + body.inputs.len() + body.outputs.len();
        *self.fuel = self
            .fuel
            .checked_sub(cost)
            .ok_or_else(|| place.unsupported("calls that expand to millions of instructions"))?;
        self.steps.push(Step::Enter(body, call));
        for instruction in &body.instructions {
            let callee = match instruction.kind {
                Kind::MacroCall => Name::Macro(instruction.modifiers.id.unwrap_or(0)),
                Kind::Flow(Flow::Call, test) => Name::Function(instruction.number(test.operands())?),
                _ => {
                    self.steps.push(Step::Do(instruction));
                    continue;
                }
            };
            if depth > 0 || self.metadata.kernels.iter().all(|kernel| Name::Function(kernel.function) != callee) {
                self.body(callee, Some(instruction), instruction.place, depth + 1)?;
            }
        }
        self.steps.push(Step::Leave(body, call));
        Ok(())
    }
}
