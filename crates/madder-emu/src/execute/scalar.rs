//! Scalar ALU instructions.

use madder_isa::{Inst, Omod, Operand, Props, Reg};

use super::operand::Source;
use crate::alu::{Lane, Operation, Ty, split_types};
use crate::error::Trap;
use crate::wave::Wave;

/// What SCC says afterwards.
#[derive(Clone, Copy)]
enum Condition {
    Unchanged,
    NonZero,
    /// The exact result does not fit: a carry, a borrow or a signed overflow.
    OutOfRange,
    /// A minimum or maximum strictly preferred its first operand.
    FirstWon,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Exec {
    Unchanged,
    /// EXEC gets the result, and the destination the old EXEC.
    Saved,
    /// Both get the result.
    Written,
}

pub(crate) struct ScalarOp {
    operation: Operation,
    sources: Vec<Source>,
    destination: Reg,
    condition: Condition,
    exec: Exec,
}

impl ScalarOp {
    pub fn prepare(inst: &Inst) -> Option<Self> {
        let name = inst.info().name.trim_start_matches("v_").strip_prefix("s_")?;
        let (stem, ..) = split_types(name)?;
        let types = &name[stem.len()..];
        let destination = inst.defs[0].unwrap_or(Reg::NULL);
        let [a, b, c, _] = inst.sources;
        let (old, scc, exec) = (destination.into(), Reg::SCC.into(), Reg::EXEC.into());
        let immediate =
            Operand::Literal(if types == "_u32" { (inst.imm as u16).into() } else { inst.imm as i16 as u32 });

        // The forms with an immediate or an implicit operand are the plain operations on other operands.
        let (stem, operands, exec) = if let Some(stem) = stem.strip_suffix("_saveexec") {
            (stem.into(), vec![a, exec], Exec::Saved)
        } else if let Some(stem) = stem.strip_suffix("_wrexec") {
            (stem.into(), vec![a, exec], Exec::Written)
        } else if let Some(condition) = stem.strip_prefix("cmpk_") {
            (format!("cmp_{condition}"), vec![a, immediate], Exec::Unchanged)
        } else {
            let (stem, operands) = match stem {
                "movk" => ("mov", vec![immediate]),
                "addk" => ("add", vec![old, immediate]),
                "mulk" => ("mul", vec![old, immediate]),
                "cmovk" => ("cselect", vec![immediate, old, scc]),
                "cmov" => ("cselect", vec![a, old, scc]),
                "cselect" | "addc" | "subb" => (stem, vec![a, b, scc]),
                "bitset0" | "bitset1" => (stem, vec![a, old]),
                "fmac" => (stem, vec![a, b, old]),
                "bfe" => ("bfe_packed", vec![a, b]),
                _ => (stem, [a, b, c][..inst.info().sources.len()].into()),
            };
            (stem.to_owned(), operands, Exec::Unchanged)
        };
        let operation = Operation::find(&(stem.clone() + types))?;
        let condition = match stem.as_str() {
            _ if !inst.info().has(Props::WRITES_SCC) => Condition::Unchanged,
            "min" | "max" => Condition::FirstWon,
            stem if stem.starts_with("sub") || stem.contains("add") => Condition::OutOfRange,
            _ => Condition::NonZero,
        };
        let source = |(index, (operand, ty))| Source::new(operand, ty).with_modifiers(inst, index);
        let sources = operands.into_iter().zip(operation.sources).enumerate().map(source).collect();
        (inst.flags.is_empty() && inst.omod == Omod::None).then_some(Self {
            operation,
            sources,
            destination,
            condition,
            exec,
        })
    }

    pub fn execute(&self, wave: &mut Wave) -> Result<(), Trap> {
        let mut operands = [0; 4];
        for (operand, source) in operands.iter_mut().zip(&self.sources) {
            *operand = source.scalar(wave)?;
        }
        let exact = (self.operation.compute)(&Lane { operation: &self.operation, mode: wave.mode, operands, id: 0 });
        let ty = self.operation.result;
        let (mut result, dwords) = (exact as u64 & ty.mask(), ty.bits().div_ceil(32));
        if let Ty::Float(format) = ty
            && crate::alu::flushes(wave.mode, format).1
        {
            result = format.flush(result);
        }
        wave.scc = match self.condition {
            Condition::Unchanged => wave.scc,
            Condition::NonZero => result != 0,
            Condition::OutOfRange => ty.saturate(exact) != exact,
            Condition::FirstWon => exact != operands[1],
        };
        if self.exec != Exec::Unchanged {
            wave.set_scalar(Reg::EXEC, dwords, result)?;
        }
        wave.set_scalar(self.destination, dwords, if self.exec == Exec::Saved { operands[1] as u64 } else { result })
    }
}
