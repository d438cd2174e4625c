//! Finds code that the hardware would run wrongly.

mod fences;
mod form;
mod hazards;
mod resources;
mod waits;

use std::collections::BTreeMap;
use std::fmt;

use madder_object::CodeObject;
use madder_target::{Feature, Target};

use crate::flow::{Function, Functions};

/// The kind of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// An instruction, a branch or a clause is malformed.
    Form,
    /// A register is used while a memory operation still holds it.
    Wait,
    /// A sequence that triggers this erratum.
    Hazard(Feature),
    /// The code needs more than the kernel declares, or the kernel more than the target has.
    Resource,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Form => f.write_str("malformed code"),
            Self::Wait => f.write_str("missing wait"),
            Self::Hazard(erratum) => write!(f, "{erratum:?}"),
            Self::Resource => f.write_str("undeclared resource"),
        }
    }
}

/// One fault in a code object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The function that it is in.
    pub function: String,
    /// The address, as `madder disasm` prints it.
    pub address: u64,
    /// The instruction there, if the fault is in one.
    pub instruction: Option<String>,
    /// The kind of fault.
    pub rule: Rule,
    /// The cause, and the way out.
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {:#x}: {}: {}", self.function.escape_debug(), self.address, self.rule, self.message)?;
        self.instruction.iter().try_for_each(|text| write!(f, "\n    {text}"))
    }
}

/// Collects findings, one for each place and rule however often a walk passes there.
struct Report {
    target: Target,
    findings: BTreeMap<(u64, String), Finding>,
}

impl Report {
    fn at_address(
        &mut self,
        function: &Function,
        address: u64,
        instruction: Option<String>,
        rule: Rule,
        message: String,
    ) {
        let finding = Finding { function: function.symbol.name.clone(), address, instruction, rule, message };
        self.findings.insert((address, rule.to_string()), finding);
    }

    fn at(&mut self, function: &Function, line: usize, rule: Rule, message: impl Into<String>) {
        let line = &function.lines[line];
        let text = line.decoded.display(self.target, function.wave).to_string();
        self.at_address(function, line.address, Some(text), rule, message.into());
    }
}

/// Every fault in the form, waits, hazards and declared resources of a code object, in order of address.
pub fn check(object: &CodeObject) -> Vec<Finding> {
    let (functions, target) = (Functions::decode(object), object.target);
    let mut report = Report { target, findings: BTreeMap::new() };
    for function in functions.0.values() {
        form::check(function, &mut report);
        waits::check(function, &functions, &mut report);
        fences::check(function, &mut report);
        hazards::check(function, &mut report);
    }
    for kernel in &object.kernels {
        resources::check(kernel, &functions, &mut report);
    }
    report.findings.into_values().collect()
}
