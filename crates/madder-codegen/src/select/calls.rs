//! Calls and returns.
//!
//! # The convention
//!
//! A kernel has its own copy of each function that it calls, and nothing recurses, so there is no stack pointer: a
//! function's slots and spills lie at fixed places after those of all its callers.
//!
//! - Arguments and results are in consecutive VGPRs after the reserved ones. A `bool` is 0 or 1.
//! - The launch's registers that any callee needs are passed where the launch put them.
//! - The return address is in `s[16:17]`.
//! - A callee may overwrite every register in its active lanes, so a caller spills all that it still needs.
//! - The VGPRs that are written in inactive lanes are reserved in the kernel and all its callees alike.
//! - EXEC is the same on return. No load is in flight at a call or a return.

use madder_ir::{Type, Value};
use madder_isa::Opcode::*;
use madder_isa::Reg;
use madder_object::Place;

use super::Selector;
use super::emit::Loc;
use crate::Launch;
use crate::lower::Needs;
use crate::mir::{File, Kind, RETURN_ADDRESS};
use crate::optimize::Callee;
use crate::registers::Reserved;

/// How the function being selected fits in with the others of its kernel.
#[derive(Clone, Copy)]
pub(crate) struct Linkage<'a> {
    /// None for the kernel.
    pub parameters: Option<&'a [Type]>,
    pub callees: &'a [Callee],
    pub passed: Needs,
    pub reserved: Reserved,
    /// Set for a hardware stage.
    pub launch: Option<Launch>,
    /// The kernel's position in the program, which its callees follow.
    pub first_function: usize,
}

impl Linkage<'_> {
    fn passing_vgprs(&self) -> impl Iterator<Item = Reg> + use<> {
        (self.reserved.end_with_calls.unwrap_or(0) as u16..).map(Reg::v)
    }
}

/// Single dwords, each with the register that it is passed in.
pub(super) type Passed = Vec<(Loc, Reg)>;

impl Selector<'_> {
    pub(super) fn select_call(&mut self, call: Value) -> Loc {
        let mut arguments = self.inputs_to_pass();
        self.pass_values(self.function.operands(call), &mut arguments);
        self.transfer(Kind::Send, &arguments);
        let callee = self.linkage.first_function + self.linkage.callees[self.function[call].target().index()].unit;
        self.pseudo(Kind::Call(Place::Function(callee as u32)), Loc::None, Loc::None);
        self.end_stretch();

        let mut results = Passed::new();
        let locs = self.expect_values(self.function.outputs(call).map(|result| self.function[result].ty), &mut results);
        self.transfer(Kind::Receive, &results);
        for (result, loc) in self.function.outputs(call).zip(locs) {
            self.state.values[result.index()].loc = self.received(self.function[result].ty, loc);
        }
        Loc::None
    }

    pub(super) fn select_return(&mut self, value: Value) {
        let address = self.return_address();
        let mut results = (0..2).map(|half| (self.part(address, half.into()), RETURN_ADDRESS.offset(half))).collect();
        self.pass_values(self.function.operands(value), &mut results);
        self.transfer(Kind::Send, &results);
        self.op(S_SETPC_B64, [Loc::Fixed(RETURN_ADDRESS)]);
    }

    fn pass_values(&mut self, values: &[Value], passed: &mut Passed) {
        let mut vgprs = self.linkage.passing_vgprs();
        for &value in values {
            let (ty, loc) = (self.function[value].ty, self.loc(value));
            let loc = if ty == Type::Bool { self.select_by_lane(loc, 1.into(), 0.into(), 1) } else { loc };
            for (index, vgpr) in (0..ty.dwords() as usize).zip(&mut vgprs) {
                passed.push((self.in_vgprs(self.part(loc, index), 1), vgpr));
            }
        }
    }

    /// New registers for values that arrive in the convention's VGPRs.
    pub(super) fn expect_values(&mut self, types: impl Iterator<Item = Type>, passed: &mut Passed) -> Vec<Loc> {
        let mut vgprs = self.linkage.passing_vgprs();
        let expect = |ty: Type| {
            let loc = self.new_loc(File::Vector, ty.dwords() as usize);
            passed.extend((0..ty.dwords() as usize).map(|index| self.part(loc, index)).zip(&mut vgprs));
            loc
        };
        types.map(expect).collect()
    }

    /// A value of type `ty` from the form that it is passed in.
    pub(super) fn received(&mut self, ty: Type, loc: Loc) -> Loc {
        if ty == Type::Bool { self.op(V_CMP_NE_U32, [0.into(), loc]) } else { loc }
    }

    /// Appends a `Send` or a `Receive`.
    pub(super) fn transfer(&mut self, kind: fn(u32) -> Kind, passed: &[(Loc, Reg)]) {
        let kind = kind(self.code.fixed.len() as u32);
        self.code.fixed.extend(passed.iter().map(|&(_, reg)| reg));
        let locs: Vec<Loc> = passed.iter().map(|&(loc, _)| loc).collect();
        let locs = self.join(&locs);
        let (defs, sources) = if matches!(kind, Kind::Send(_)) { (Loc::None, locs) } else { (locs, Loc::None) };
        self.pseudo(kind, defs, sources);
    }
}
