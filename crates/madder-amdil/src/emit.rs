//! Builds one kernel's IR.

use foldhash::HashMap;
use madder_ir::{Builder, FloatFlags, FloatMode, Function, Kernel, Module, Value, Var};

use crate::Options;
use crate::control::Frame;
use crate::error::Result;
use crate::expand::Step;
use crate::interface::Interface;
use crate::mnemonic::{Declaration, Kind};
use crate::operand::Register;
use crate::origins::{self, Plan};
use crate::parse::Instruction;

/// As on the hardware that IL was made for.
pub const FLOAT_MODE: FloatMode = FloatMode { flush_f32: true, flush_f16_f64: false };

/// One walk over a kernel's steps.
pub struct Cx<'a> {
    pub b: &'a mut Builder,
    pub steps: &'a [Step<'a>],
    /// The step being translated.
    pub at: usize,
    pub interface: &'a Interface<'a>,
    pub flags: FloatFlags,
    /// By register and component.
    pub variables: HashMap<(u32, u8), Var>,
    pub literals: HashMap<u32, [u32; 4]>,
    pub frames: Vec<Frame>,
    /// None in the walk that finds it.
    pub plan: Option<&'a Plan>,
    /// The steps that access a Catalyst UAV, with their addresses.
    pub accesses: Vec<(usize, Value)>,
    /// The slot of the work-item's area for printf.
    pub printf_slot: u32,
}

pub fn kernel(
    b: &mut Builder,
    name: &str,
    steps: &[Step],
    interface: Interface,
    options: &Options,
    module: &mut Module,
) -> Result<()> {
    (b.float_mode, b.workgroup_size) = (FLOAT_MODE, interface.workgroup_size);
    let mut plan = Plan::default();
    if !interface.pointers.is_empty() {
        let accesses = walk(b, steps, &interface, options, None)?;
        plan = origins::plan(b.function(), &accesses, interface.pointers.len());
    }
    walk(b, steps, &interface, options, Some(&plan))?;
    let mut function = Function::default();
    b.finish(&[], &mut function);
    function.name = name.into();
    module.kernels.push(Kernel {
        shader: None,
        name: name.into(),
        function: module.functions.len() as u32,
        arguments: interface.arguments,
        workgroup_size: interface.workgroup_size,
        uniform_workgroups: true,
        float_mode: FLOAT_MODE,
    });
    module.functions.push(function);
    Ok(())
}

fn walk(
    b: &mut Builder,
    steps: &[Step],
    interface: &Interface,
    options: &Options,
    plan: Option<&Plan>,
) -> Result<Vec<(usize, Value)>> {
    b.reset();
    interface.slots.iter().for_each(|&layout| _ = b.new_slot(layout));
    let (variables, literals, frames, accesses) = Default::default();
    let mut cx = Cx {
        b,
        steps,
        at: 0,
        interface,
        flags: options.float_flags,
        variables,
        literals,
        frames,
        plan,
        accesses,
        printf_slot: 0,
    };
    // A literal may be used before its declaration, and declared again.
    for step in steps.iter().rev() {
        if let Step::Do(instruction @ Instruction { kind: Kind::Declare(Declaration::Literal), .. }) = step {
            cx.declare_literal(instruction)?;
        }
    }
    cx.begin_printf();
    for (at, &step) in steps.iter().enumerate() {
        cx.at = at;
        match step {
            Step::Enter(body, call) => cx.enter(body, call)?,
            Step::Leave(body, call) => cx.leave(body, call)?,
            Step::Do(instruction) => cx.instruction(instruction)?,
        }
    }
    cx.end_printf();
    Ok(cx.accesses)
}

impl Cx<'_> {
    fn declare_literal(&mut self, instruction: &Instruction) -> Result<()> {
        let Register::Literal(literal) = instruction.sources[0].register else {
            return Err(instruction.sources[0].place.error("expected a literal's name, such as `l0`"));
        };
        self.literals.insert(
            literal,
            [instruction.number(1)?, instruction.number(2)?, instruction.number(3)?, instruction.number(4)?],
        );
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<()> {
        match instruction.kind {
            Kind::Compute(computation) => self.compute(computation, instruction),
            Kind::Memory(area, transfer) => self.transfer(area, transfer, instruction),
            Kind::Flow(flow, test) => self.flow(flow, test, instruction),
            Kind::Declare(Declaration::Literal) => self.declare_literal(instruction),
            Kind::Fence => {
                self.fence(instruction.modifiers);
                Ok(())
            }
            Kind::Declare(_) | Kind::Ignored | Kind::Section(_) | Kind::MacroCall => Ok(()),
        }
    }
}
