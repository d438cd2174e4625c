//! Branches, loops, switches and calls. The parser has checked that they nest.

use madder_ir::{FloatCond, IntCond, Label, LoopHint, Value, Var};

use crate::arithmetic::Class;
use crate::emit::Cx;
use crate::error::Result;
use crate::expand::Step;
use crate::mnemonic::{Flow, Kind, Test};
use crate::operand::{Register, Selector};
use crate::parse::{Body, Instruction};

/// A construct that is open. Each has a block that ends with it.
#[derive(Clone, Copy)]
pub enum Frame {
    Body(Label),
    /// Before its `else`, an `if` has a second block open.
    If {
        end: Label,
        has_else: bool,
    },
    Loop {
        end: Label,
        next: Label,
    },
    /// It also has a block for each label that is still to come.
    Switch(Label),
}

/// How a step changes the number of constructs that are open.
fn nesting(step: &Step) -> i32 {
    match step {
        Step::Do(Instruction { kind: Kind::Flow(Flow::If | Flow::Loop | Flow::Switch, _), .. }) => 1,
        Step::Do(Instruction { kind: Kind::Flow(Flow::EndIf | Flow::EndLoop | Flow::EndSwitch, _), .. }) => -1,
        _ => 0,
    }
}

impl<'a> Cx<'a> {
    /// The steps of the construct that opens here, each with the number of constructs around it inside that one.
    fn inside(&self) -> impl Iterator<Item = (i32, Step<'a>)> + use<'a> {
        self.steps[self.at + 1..].iter().scan(0, |depth, &step| {
            *depth += nesting(&step);
            (*depth >= 0).then_some((*depth, step))
        })
    }

    fn condition(&mut self, test: Test, instruction: &Instruction) -> Result<Value> {
        let class = if matches!(test, Test::Zero | Test::NonZero) { Class::Int } else { Class::Float };
        let mut operands = [self.b.u32(0); 2];
        for (value, source) in operands.iter_mut().zip(&instruction.sources).take(test.operands()) {
            *value = self.read(source, 0, class)?;
        }
        let [x, y] = operands;
        Ok(match test {
            Test::Always => self.b.bool(true),
            Test::Zero => self.b.icmp(IntCond::EQ, x, y),
            Test::NonZero => self.b.icmp(IntCond::NE, x, y),
            Test::FloatNonZero | Test::Relation => {
                self.b.fcmp(instruction.modifiers.relation.unwrap_or(FloatCond::NE), x, y)
            }
        })
    }

    /// Opens a block that is skipped unless `condition` holds.
    fn begin_if(&mut self, condition: Value) -> Label {
        let (fails, label) = (self.b.not(condition), self.b.begin_block());
        self.b.exit_if(fails, label, &[]);
        label
    }

    pub fn enter(&mut self, body: &Body, call: Option<&Instruction>) -> Result<()> {
        let condition = match call {
            Some(call @ Instruction { kind: Kind::Flow(_, test), .. }) => self.condition(*test, call)?,
            Some(call) => {
                let fits = (call.results.len(), call.sources.len()) == (body.outputs.len(), body.inputs.len());
                call.place.ensure(fits, "the macro is defined with other numbers of operands")?;
                for (source, &input) in call.sources.iter().zip(&body.inputs) {
                    for component in 0..4 {
                        let (variable, value) =
                            (self.variable(input, component), self.read(source, component.into(), Class::Float)?);
                        self.b.set(variable, value);
                    }
                }
                self.b.bool(true)
            }
            None => self.b.bool(true),
        };
        let end = self.begin_if(condition);
        self.frames.push(Frame::Body(end));
        Ok(())
    }

    pub fn leave(&mut self, body: &Body, call: Option<&Instruction>) -> Result<()> {
        self.frames.pop();
        self.b.end_block(&[]);
        call.iter().flat_map(|call| &call.results).zip(&body.outputs).try_for_each(|(result, &output)| {
            self.write(result, |cx, component| {
                let variable = cx.variable(output, component as u8);
                Ok(cx.b.get(variable))
            })
        })
    }

    pub fn flow(&mut self, flow: Flow, test: Test, instruction: &Instruction) -> Result<()> {
        let condition = self.condition(test, instruction)?;
        match (flow, self.frames.last_mut()) {
            (Flow::If, _) => {
                let end = self.b.begin_block();
                self.begin_if(condition);
                self.frames.push(Frame::If { end, has_else: false });
            }
            (Flow::Else, Some(Frame::If { end, has_else })) => {
                *has_else = true;
                self.b.exit(*end, &[]);
                self.b.end_block(&[]);
            }
            (Flow::Loop, _) => {
                let (end, written) = (self.b.begin_block(), self.written_inside());
                self.b.begin_loop(LoopHint::None, &written, &[]);
                self.frames.push(Frame::Loop { end, next: self.b.begin_block() });
            }
            (Flow::Switch, _) => self.switch(instruction)?,
            (Flow::Case | Flow::Default, _) => _ = self.b.end_block(&[]),
            (Flow::EndIf | Flow::EndLoop | Flow::EndSwitch, _) => {
                let frame = self.frames.pop();
                if let Some(Frame::If { has_else: false, .. } | Frame::Loop { .. }) = frame {
                    self.b.end_block(&[]);
                }
                if flow == Flow::EndLoop {
                    self.b.end_loop(&[]);
                }
                self.b.end_block(&[]);
            }
            _ => {
                let target = self.frames.iter().rev().find_map(|&frame| match (flow, frame) {
                    (Flow::Return, Frame::Body(label))
                    | (Flow::Break, Frame::Loop { end: label, .. } | Frame::Switch(label))
                    | (Flow::Continue, Frame::Loop { next: label, .. }) => Some(label),
                    _ => None,
                });
                self.b.exit_if(condition, target.expect("the parser has checked that there is one"), &[]);
            }
        }
        Ok(())
    }

    /// The variables that the loop which opens here may set. A macro's own do not outlive its call.
    fn written_inside(&mut self) -> Vec<Var> {
        let mut written = Vec::new();
        for (_, step) in self.inside() {
            let (Step::Do(instruction) | Step::Leave(_, Some(instruction))) = step else { continue };
            for result in &instruction.results {
                if let Register::Temporary(register) = result.register {
                    let components = (0..).zip(result.selectors).filter(|&(_, selector)| selector != Selector::Keep);
                    written.extend(components.map(|(component, _)| self.variable(register, component)));
                }
            }
        }
        written.sort_unstable();
        written.dedup();
        written
    }

    /// The block of the first label is the innermost, so that each label ends one.
    fn switch(&mut self, instruction: &Instruction) -> Result<()> {
        let selector = self.read(&instruction.sources[0], 0, Class::Int)?;
        let value_of = |(depth, step)| match (depth, step) {
            (0, Step::Do(case @ Instruction { kind: Kind::Flow(Flow::Case, _), .. })) => Some(case.number(0).map(Some)),
            (0, Step::Do(Instruction { kind: Kind::Flow(Flow::Default, _), .. })) => Some(Ok(None)),
            _ => None,
        };
        let values = self.inside().filter_map(value_of).collect::<Result<Vec<_>>>()?;
        let end = self.b.begin_block();
        let labels: Vec<_> = values.iter().rev().map(|&value| (value, self.b.begin_block())).collect();
        let mut otherwise = end;
        for &(value, label) in labels.iter().rev() {
            match value {
                Some(value) => {
                    let matches = self.b.icmp_imm(IntCond::EQ, selector, value.into());
                    self.b.exit_if(matches, label, &[]);
                }
                None => otherwise = label,
            }
        }
        self.b.exit(otherwise, &[]);
        self.frames.push(Frame::Switch(end));
        Ok(())
    }
}
