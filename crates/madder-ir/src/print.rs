//! The text form.
//!
//! A line is `%name = type operation[attribute] fields`, where the name and type are left out if there is no
//! result and the attribute if it is zero. Operands are `%name`; blocks and loops are `^name`.

use std::fmt::{self, Display, Formatter};

use crate::{Function, Module, Op, Type, Value};

impl Display for Value {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "%{}", self.0)
    }
}

impl Function {
    fn write_inst(&self, out: &mut Formatter, value: Value) -> fmt::Result {
        let inst = &self[value];
        if matches!(inst.op, Op::Block | Op::Loop) {
            write!(out, "^{} = ", value.0)?;
        } else if inst.ty != Type::Void {
            write!(out, "{value} = {} ", inst.ty.name())?;
        }
        out.write_str(inst.op.name())?;
        if inst.attr != 0 {
            write!(out, "[{:#x}]", inst.attr)?;
        }
        match inst.op {
            Op::Const => write!(out, " {:#x}", inst.constant().unwrap_or_default())?,
            Op::Arg | Op::KernelArg | Op::SlotAddr | Op::SharedAddr => write!(out, " {}", inst.number())?,
            Op::Exit | Op::ExitIf => write!(out, " ^{}", inst.target().0)?,
            Op::Call => write!(out, " {}", inst.target().0)?,
            _ => {}
        }
        self.operands(value).iter().try_for_each(|operand| write!(out, " {operand}"))?;
        match inst.op {
            Op::Builtin => writeln!(out, " ; {:?}", crate::Builtin::from_attr(inst.attr)),
            op if op.accesses_memory() => writeln!(out, " ; {:?}", inst.access().space),
            _ => writeln!(out),
        }
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        /// Deeper regions are not indented further, so that the text stays linear in size.
        const MAX_INDENT: usize = 32;
        writeln!(out, "function {:?}", self.name)?;
        for slot in &self.slots {
            writeln!(out, "  slot {} {}", slot.size, slot.align)?;
        }
        let mut depth = 1;
        // An `undef` may follow its use, which the text does not allow.
        let undefs = self.values().filter(|&value| self[value].op == Op::Undef);
        for value in undefs.chain(self.values().filter(|&value| !matches!(self[value].op, Op::Nop | Op::Undef))) {
            depth -= usize::from(matches!(self[value].op, Op::End | Op::Repeat));
            write!(out, "{:1$}", "", 2 * depth.min(MAX_INDENT))?;
            self.write_inst(out, value)?;
            depth += usize::from(matches!(self[value].op, Op::Block | Op::Loop));
        }
        Ok(())
    }
}

impl Display for Module {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for variable in &self.shared {
            writeln!(out, "shared {} {}", variable.size, variable.align)?;
        }
        for (name, data) in [("constant_data", &self.constant_data), ("writable_data", &self.writable_data)] {
            for line in data.chunks(32) {
                write!(out, "{name} ")?;
                line.iter().try_for_each(|byte| write!(out, "{byte:02x}"))?;
                writeln!(out)?;
            }
        }
        for crate::DataPointer { offset, to_writable, target } in &self.data_pointers {
            writeln!(out, "data_pointer {offset} {}{target}", if *to_writable { "writable " } else { "" })?;
        }
        self.printf_formats.iter().try_for_each(|format| writeln!(out, "printf_format {format:?}"))?;
        for kernel in &self.kernels {
            writeln!(out, "kernel {:?} {}", kernel.name, kernel.function)?;
            if let Some([x, y, z]) = kernel.workgroup_size {
                writeln!(out, "  workgroup_size {x} {y} {z}")?;
            }
            if kernel.uniform_workgroups {
                writeln!(out, "  uniform_workgroups")?;
            }
            for (flush, flushes) in
                [("flush_f32", kernel.float_mode.flush_f32), ("flush_f16_f64", kernel.float_mode.flush_f16_f64)]
            {
                if flushes {
                    writeln!(out, "  {flush}")?;
                }
            }
            for argument in &kernel.arguments {
                let crate::Argument { name, kind, offset, layout } = argument;
                write!(out, "  argument {name:?} {offset} {} {} ", layout.size, layout.align)?;
                writeln!(out, "{kind}")?;
            }
        }
        self.functions.iter().try_for_each(|function| write!(out, "{function}"))
    }
}

impl Display for crate::ArgumentKind {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match *self {
            Self::Value => out.write_str("value"),
            Self::Buffer { constant, restrict } => {
                write!(
                    out,
                    "buffer{}{}",
                    if constant { " constant" } else { "" },
                    if restrict { " restrict" } else { "" }
                )
            }
            Self::DynamicShared { pointee_align } => write!(out, "dynamic_shared {pointee_align}"),
            Self::Descriptors { set, binding, kind, count } => {
                write!(out, "descriptors {set} {binding} {} {count}", kind as u32)
            }
            Self::Image => out.write_str("image"),
            Self::Sampler => out.write_str("sampler"),
        }
    }
}
