//! NonSemantic.ClspvReflection, in which clspv describes its kernels' arguments.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::op;

use crate::error::{Result, ensure, fail};
use crate::extended::OPERANDS;
use crate::module::Module;
use crate::stages::COMPUTE;
use crate::traits::*;

pub const PREFIX: &str = "NonSemantic.ClspvReflection.";

const KERNEL: u32 = 1;
const ARGUMENT_INFO: u32 = 2;

/// An instruction's first version, and a letter for each operand: a `f`unction, `k`ernel, `a`rgument's information,
/// `s`tring or `n`umber. Any later operands are numbers.
fn form(number: u32) -> Option<(u32, &'static str)> {
    Some(match number {
        KERNEL => (1, "fsnns"),
        ARGUMENT_INFO => (1, "ss"),
        3 | 4 | 7..=11 => (1, "knnna"),
        5 | 6 => (1, "knnnnna"),
        12..=20 | 23 => (1, ""),
        21 | 22 => (1, "nns"),
        24 => (1, "k"),
        25 => (2, ""),
        26 => (3, "knnna"),
        27 => (3, "knnnnna"),
        28 => (3, "nns"),
        29 => (3, ""),
        30..=33 => (3, "k"),
        34 | 35 => (4, "knnna"),
        36 | 37 => (5, "nns"),
        38 => (5, "ns"),
        39 | 40 => (5, ""),
        41 => (5, "k"),
        _ => return None,
    })
}

impl Module<'_> {
    pub fn check_reflection(&self, inst: Inst, version: u32) -> Result {
        let Some((first, letters)) = form(inst.word(4)) else { return Ok(()) };
        ensure!(first <= version, "the instruction needs version {first} of its set");
        self.type_named(inst.word(1)).expect(VOID)?;
        if inst.word(4) == KERNEL && version < 5 && inst.from(OPERANDS).len() > 2 {
            fail!("before version 5, a Kernel has two operands");
        }
        for (&id, letter) in inst.from(OPERANDS).iter().zip(letters.chars().chain(std::iter::repeat('n'))) {
            let (def, other) = (self.def(id), self.inst(id));
            let is_of_set = |number| def.is(op::ExtInst) && [other.word(3), other.word(4)] == [inst.word(3), number];
            let (fits, what) = match letter {
                'f' => (def.is(op::Function) && def.mark == COMPUTE, "a GLCompute entry point"),
                'k' => (is_of_set(KERNEL), "a Kernel of the same set"),
                'a' => (is_of_set(ARGUMENT_INFO), "an ArgumentInfo of the same set"),
                's' => (def.is(op::String), "an OpString"),
                _ => (def.is(op::Constant) && self.ty(id).is(U32), "a 32-bit unsigned OpConstant"),
            };
            ensure!(fits, "%{id} must be {what}");
        }
        Ok(())
    }
}
