//! The last stage of the compiler: from instructions on physical registers to machine code that is safe to run.
//!
//! The caller lists instructions, labels and branches as if every result were ready at once. It adds `s_waitcnt` and
//! `s_waitcnt_vscnt` only to order memory, as in a fence; those that have nothing to wait for are dropped. These two
//! and `s_barrier` have their GFX11 meaning on every target. Before GFX9, M0 does not survive an access to LDS.
//!
//! ```
//! use madder_emit::{Emitter, Options};
//! use madder_isa::{Inst, Opcode, Reg};
//! use madder_target::{Target, Wave};
//!
//! let mut emitter = Emitter::default();
//! emitter.push(Inst::new(Opcode::DS_LOAD_B32, &[Reg::v(1)], &[Reg::v(0).into()]));
//! emitter.push(Inst::new(Opcode::DS_STORE_B32, &[], &[Reg::v(0).into(), Reg::v(1).into()]).with_imm(4));
//! emitter.push(Inst::immediate(Opcode::S_ENDPGM, 0));
//! let output = emitter.finish(Target::GFX1100, Wave::W32, &Options::default())?;
//! assert_eq!(output.code.len(), 6, "an s_waitcnt comes before the store");
//! # Ok::<(), madder_emit::EmitError>(())
//! ```

mod assemble;
mod branches;
mod code;
mod hazards;
mod hints;
mod schedule;
mod waits;
mod walk;

use madder_isa::{EncodeError, Inst, Opcode, Operand, Reg};
use madder_object::{Fixup, FixupKind, Function, Inputs, Place};
use madder_target::{Feature, Target, Wave};

use assemble::{AddressPart, Assembler};
use branches::Outline;
use code::Code;

/// A place in the code. The caller numbers them, densely from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

/// Where `s_delay_alu` is used. It lets other waves issue while this one waits for a result, and is never needed
/// for correctness.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delays {
    /// Nowhere: the smallest code.
    Never,
    /// For long stalls in loops, where most of the time goes.
    InLoops,
    /// For long stalls anywhere.
    Everywhere,
}

/// How to finish one function.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether waves start here. Otherwise the caller's stores may be outstanding on entry. Loads never are: a call
    /// (`s_swappc_b64`) and a return (`s_setpc_b64`) wait for them, and settle all hazards.
    pub is_kernel: bool,
    /// Whether to reorder instructions within a short window and pair them as VOPD.
    pub schedule: bool,
    /// Where to use `s_delay_alu`.
    pub delays: Delays,
    /// Whether to free the VGPRs while the last stores drain. It pays when VGPRs limit occupancy.
    pub release_vgprs: bool,
    /// The first of an aligned pair of SGPRs that the code never uses, for branches beyond 128 KiB. They preserve SCC.
    pub long_branch_sgprs: Option<Reg>,
}

impl Default for Options {
    fn default() -> Self {
        Self { is_kernel: true, schedule: true, delays: Delays::InLoops, release_vgprs: false, long_branch_sgprs: None }
    }
}

/// A finished function, ready for a [`madder_object::Function`].
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// The machine code.
    pub code: Vec<u32>,
    /// The words that [`Emitter::address_of`] left for the linker.
    pub fixups: Vec<Fixup>,
    /// What [`Emitter::at`] was given, each after the first word that it applies to.
    pub positions: Vec<(u32, u32)>,
    /// Whether [`Options::long_branch_sgprs`] was used, and must be counted among the SGPRs.
    pub used_long_branch_sgprs: bool,
    /// The fewest VGPRs that the kernel must declare because of `Feature::ShiftCountBug`.
    pub min_vgprs: u32,
}

/// Why a function cannot be finished.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EmitError {
    /// An instruction breaks the rules of its encoding.
    #[error("cannot encode `{text}`: {cause}")]
    Encode {
        /// The instruction.
        text: String,
        /// The rule.
        cause: EncodeError,
    },
    /// A branch names a label that was never placed.
    #[error("label {} is used but never placed", .0.0)]
    MissingLabel(Label),
    /// A branch is too long, and [`Options::long_branch_sgprs`] is `None`.
    #[error("a branch reaches beyond 128 KiB, and no SGPR pair is free for it")]
    NoLongBranchSgprs,
}

/// Puts the code before a kernel that loads its preloaded arguments where the firmware does not.
pub fn add_preload_prologue(function: &mut Function, target: Target) -> Result<(), EmitError> {
    let Some(info) = function.kernel.as_ref().filter(|info| info.preloaded_words > 0) else { return Ok(()) };
    let pointer = Reg::s(info.first_sgpr(target, Inputs::KERNARG_PTR) as u16);
    let mut code =
        assemble::preload_prologue(pointer, Reg::s(info.first_preloaded_sgpr() as u16), info.preloaded_words, target)?;
    for fixup in &mut function.fixups {
        fixup.word += code.len() as u32;
        fixup.origin += code.len() as u32;
    }
    function.positions.iter_mut().for_each(|(word, _)| *word += code.len() as u32);
    code.append(&mut function.code);
    function.code = code;
    Ok(())
}

/// Collects one function at a time, and keeps its memory for the next.
#[derive(Default)]
pub struct Emitter {
    outline: Outline,
    code: Code,
    scheduler: schedule::Scheduler,
    walk: walk::Walk,
    hints: hints::Hints,
    assembler: Assembler,
    output: Output,
}

impl Emitter {
    /// Forgets the function so far.
    pub fn clear(&mut self) {
        self.outline.clear();
        self.code.insts.clear();
        self.assembler.addresses.clear();
        self.assembler.positions.clear();
    }

    /// Gives the instructions from here on a source position.
    pub fn at(&mut self, position: u32) {
        self.assembler.positions.push((self.code.insts.len() as u32, position));
    }

    /// Appends an instruction that is not a branch to a label.
    #[inline]
    pub fn push(&mut self, inst: Inst) {
        self.code.insts.push(inst);
        self.outline.append(inst.opcode);
    }

    /// Places a label at the next instruction.
    pub fn label(&mut self, label: Label) {
        self.outline.label(label);
    }

    /// Appends `s_branch` or an `s_cbranch_*`.
    pub fn branch(&mut self, opcode: Opcode, target: Label) {
        self.outline.branch(opcode, target, false);
    }

    /// Appends an `s_cbranch_execz` that only saves time: the code before `target` would do no harm with no lane
    /// active, as far as its ALU instructions go. It is dropped if that code is short.
    pub fn skip_if_no_lanes(&mut self, target: Label) {
        self.outline.branch(Opcode::S_CBRANCH_EXECZ, target, true);
    }

    /// Appends instructions that put the address of `place` into an aligned pair of SGPRs. They overwrite SCC.
    pub fn address_of(&mut self, pair: Reg, place: Place) {
        let add = |opcode, half: Reg| Inst::new(opcode, &[half], &[half.into(), Operand::Literal(0)]);
        let origin = self.assembler.addresses.len();
        for (inst, part) in [
            (Inst::new(Opcode::S_GETPC_B64, &[pair], &[]), None),
            (add(Opcode::S_ADD_U32, pair), Some(FixupKind::Low)),
            (add(Opcode::S_ADDC_U32, pair.offset(1)), Some(FixupKind::High)),
        ] {
            let inst_index = self.code.insts.len() as u32;
            self.assembler.addresses.push(AddressPart { inst: inst_index, half: part, origin, place, end: 0 });
            // A set encoding keeps the literal where it is.
            let encoding = part.map(|_| madder_isa::Encoding::Sop2);
            self.push(Inst { encoding, ..inst });
            if part.is_none() {
                // A wait for nothing has no code, and keeps a place for `extend_addresses`.
                self.push(Inst::immediate(Opcode::S_WAITCNT, 0xffff));
            }
        }
    }

    /// Sign-extends the results of the `s_getpc_b64` of each address.
    fn extend_addresses(&mut self) {
        for part in self.assembler.addresses.iter().filter(|part| part.half.is_none()) {
            if let [Inst { defs: [Some(pair), _], .. }, next, ..] = &mut self.code.insts[part.inst as usize..] {
                *next = Inst::new(Opcode::S_SEXT_I32_I16, &[pair.offset(1)], &[pair.offset(1).into()]);
            }
        }
    }

    /// Turns what was appended into machine code, and clears it.
    pub fn finish(&mut self, target: Target, wave: Wave, options: &Options) -> Result<&Output, EmitError> {
        let result = self.run(target, wave, options);
        self.clear();
        result.map(|()| &self.output)
    }

    fn run(&mut self, target: Target, wave: Wave, options: &Options) -> Result<(), EmitError> {
        if target.has(Feature::GetPcZeroExtends) {
            self.extend_addresses();
        }
        let code = &mut self.code;
        // Branches are added after the last instruction, and have the position of what comes before them.
        self.assembler.positions.extend(self.assembler.positions.first().map(|_| (code.insts.len() as u32, 0)));
        self.outline.simplify(&code.insts)?;
        code.build(&self.outline, target, wave);
        if options.schedule {
            self.scheduler.run(code, target);
        }
        self.output.min_vgprs = hazards::min_vgprs(&code.insts, target);
        self.walk.run(code, target, wave, options);
        self.hints.run(code, target, options.delays);
        self.assembler.run(code, target, wave, options, &mut self.output)
    }
}
