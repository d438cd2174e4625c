//! Moves each source of an instruction to where its opcode and the target allow.

use madder_ir::Op;
use madder_isa::{Class, Format, Inst, Operand, OperandType, Props, Reg};
use madder_target::Feature;
use smallvec::SmallVec;

use super::Selector;
use super::emit::{Arg, Loc};
use crate::mir::File;

/// The scalar values that an instruction already reads.
struct ScalarReads {
    room: usize,
    literal: Option<Operand>,
    seen: SmallVec<Loc, 4>,
}

impl ScalarReads {
    fn admit(&mut self, loc: Loc) -> bool {
        let is_new = !self.seen.contains(&loc);
        if is_new && self.seen.len() < self.room {
            self.seen.push(loc);
            return true;
        }
        !is_new
    }
}

impl Selector<'_> {
    /// Writes the sources into `inst`, apart from the virtual registers, which it returns.
    #[inline]
    pub(super) fn place_sources(&mut self, inst: &mut Inst, sources: &[Arg]) -> [Loc; 4] {
        let format = inst.info().format;
        if !format.is_vector_alu() || self.target.has(Feature::True16) {
            return self.place_within_limits(inst, sources, format.is_scalar_alu() || format.is_vector_alu());
        }
        // Whether a literal or a high half can be read depends on the other operands, so the encoder is asked.
        let bare = *inst;
        let mut sources = SmallVec::<Arg, 3>::from(sources);
        let mut takes_literal = true;
        loop {
            let placed = self.place_within_limits(inst, &sources, takes_literal);
            let reads_high_half = inst.opsel != 0 && format == Format::Valu;
            if !reads_high_half && inst.literal().is_none() || self.is_encodable(*inst, placed) {
                return placed;
            }
            if inst.literal().is_some() {
                takes_literal = false;
            } else {
                for source in sources.iter_mut().filter(|source| source.high) {
                    (source.loc, source.high) = (self.shift(Op::LShr, source.loc, 16.into()), false);
                }
                takes_literal = true;
            }
            *inst = bare;
        }
    }

    /// Whether some encoding takes these operands. A literal may count on masks being in VCC, as `finish` mends the rest.
    fn is_encodable(&mut self, mut inst: Inst, placed: [Loc; 4]) -> bool {
        let mask = if inst.opsel == 0 { Reg::VCC } else { Reg::s(2) };
        for (def, operand) in inst.defs.iter_mut().zip(inst.opcode.defs(self.target)) {
            *def = Some(if operand.class == Class::Vgpr { Reg::v(8) } else { mask });
        }
        for ((source, operand), loc) in inst.sources.iter_mut().zip(inst.opcode.info().sources.iter()).zip(placed) {
            match operand.ty {
                _ if loc.len() == 0 => {}
                OperandType::Mask => *source = mask.into(),
                _ => *source = if self.is_vector(loc) { Reg::v(0) } else { Reg::s(0) }.into(),
            }
        }
        self.state.trial.clear();
        madder_isa::encode(&inst, self.target, self.wave, &mut self.state.trial).is_ok()
    }

    /// Writes constants, fixed registers and modifiers into `inst`, and returns the virtual registers.
    fn place_within_limits(&mut self, inst: &mut Inst, sources: &[Arg], takes_literal: bool) -> [Loc; 4] {
        let info = inst.info();
        let room = match info.format {
            Format::Valu | Format::Vop3p if info.has(Props::ONE_SCALAR) => 1,
            Format::Valu | Format::Vop3p => {
                self.target.limits().constant_bus as usize - usize::from(info.has(Props::READS_VCC))
            }
            _ => usize::MAX,
        };
        let mut reads = ScalarReads { room, literal: None, seen: SmallVec::new() };
        let mut placed = [Loc::None; 4];
        // Backwards, as a mask comes last and has nowhere else to go.
        for (position, source) in sources.iter().enumerate().rev() {
            let Some(&operand) = info.sources.get(position).filter(|_| source.loc != Loc::None) else { continue };
            inst.neg |= u8::from(source.neg) << position;
            inst.abs |= u8::from(source.abs) << position;
            inst.opsel |= u8::from(source.high) << position;
            let takes_vgprs = operand.ty != OperandType::Mask && !matches!(operand.class, Class::Sgpr | Class::Scalar);
            if takes_vgprs && matches!(source.loc, Loc::Regs(first, _) if first.file() == File::Vector) {
                placed[position] = source.loc;
                continue;
            }
            let has_scalar_base = sources.get(1).is_some_and(|base| base.loc != Loc::None);
            let len = match operand.ty {
                OperandType::Address | OperandType::Texel if source.loc.len() > 0 => source.loc.len(),
                OperandType::Address if info.format == Format::Scratch || has_scalar_base => 1,
                OperandType::Address => 2,
                ty => ty.dwords(self.wave).into(),
            };
            debug_assert!(
                [0, len].contains(&source.loc.len()),
                "source {position} of {:?} has {len} dwords, unlike {source:?}",
                inst.opcode
            );
            let class = if operand.ty == OperandType::Mask { Class::Sgpr } else { operand.class };
            let ty = if len == 1 && operand.ty == OperandType::Mask { OperandType::B32 } else { operand.ty };
            let constant = match source.loc {
                Loc::Const(bits) if !matches!(class, Class::Vgpr | Class::Sgpr) => {
                    match Operand::constant_on(bits, ty, self.target) {
                        inline @ Some(Operand::Inline(_)) => inline,
                        // Whether a 64-bit operand extends a literal's sign differs between opcodes.
                        Some(Operand::Literal(literal)) if len == 2 && ty != OperandType::F64 && literal >> 31 != 0 => {
                            None
                        }
                        literal => literal.filter(|&literal| {
                            let fits = takes_literal
                                && class != Class::VgprOrInline
                                && reads.literal.is_none_or(|other| other == literal);
                            let admitted = fits && reads.admit(Loc::Const(0));
                            reads.literal = if admitted { Some(literal) } else { reads.literal };
                            admitted
                        }),
                    }
                }
                _ => None,
            };
            if let Some(constant) = constant {
                inst.sources[position] = constant;
            } else {
                // Only whole registers are sure to be shared by two sources that name the same value.
                let key =
                    if matches!(source.loc, Loc::Regs(_, 1)) { source.loc } else { Loc::Parts(position as u32, 0) };
                let is_scalar = match class {
                    Class::Sgpr | Class::Scalar => {
                        reads.seen.push(key);
                        true
                    }
                    Class::Any => !self.is_vector(source.loc) && reads.admit(key),
                    _ => false,
                };
                placed[position] =
                    if is_scalar { self.in_shared_sgprs(source.loc, len) } else { self.in_vgprs(source.loc, len) };
                if let Loc::Fixed(reg) = placed[position] {
                    inst.sources[position] = reg.into();
                }
            }
        }
        placed
    }
}
