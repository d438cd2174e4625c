//! Instructions to text.

use std::fmt::{self, Display, Formatter};

use madder_target::{Feature, Target, Wave};

use super::{
    CDNA_ROW_SHARE, DIMS, DPP_PATTERNS, EARLY_FLAGS, INLINE_FLOATS, INVERSE_TWO_PI_64, LATE_FLAGS, OMODS, PARAMETERS,
    PARTS, RESTS, Slot, cache, export_target, immediate, named_fields, named_opsel, negates_by_list, offset_unit,
    slots,
};
use crate::operand::{INLINE_HALF, INLINE_INVERSE_TWO_PI as INVERSE_TWO_PI, inline_integer};
use crate::{
    Class, Decoded, Dpp16, Encoding, Extra, Flags, Format, Inst, Memory, Opcode, Operand, OperandInfo, OperandType,
    Props, RegRange, Sdwa,
};

impl Inst {
    /// The instruction as the encoder would write it, in LLVM's syntax.
    pub fn display(&self, target: Target, wave: Wave) -> impl Display + use<> {
        let mut inst = *self;
        inst.select_encoding(target);
        fmt::from_fn(move |f| Printer { inst: &inst, target, wave, f }.print())
    }

    /// Whether LLVM's assembler can express a valid instruction. The hardware has a few forms that it cannot.
    pub fn has_llvm_syntax(&self, target: Target) -> bool {
        let info = self.info();
        let reads_half =
            info.has(Props::MIXED_PRECISION) || info.name.starts_with("v_s_") && info.name.ends_with("f16");
        let source_has_syntax = |(index, (operand, source)): (usize, (&OperandInfo, Operand))| match source {
            _ if self.opcode == Opcode::V_CNDMASK_B16 && self.opsel >> index & 1 != 0 && !source.is_vgpr() => false,
            Operand::Inline(_) if operand.ty == OperandType::F16 && !target.has(Feature::Arithmetic16) => false,
            _ if info.name.starts_with("v_dot4_f32") && self.is_dpp() && !source.is_vgpr() => false,
            Operand::Inline(_)
                if self.opcode == Opcode::V_LDEXP_F16 && self.sdwa().is_some_and(|sdwa| sdwa.sign_extend != 0) =>
            {
                false
            }
            Operand::Literal(bits) if operand.ty.is_16_bit() || reads_half => bits <= 0xffff,
            Operand::Literal(high) if operand.ty == OperandType::F64 && (self.neg | self.abs) >> index & 1 != 0 => {
                let bits = u64::from(high) << 32;
                f64::from_bits(bits).is_normal() && !crate::is_inline_constant(bits, operand.ty)
            }
            Operand::Inline(INVERSE_TWO_PI) => !matches!(operand.ty, OperandType::Matrix(_) | OperandType::Dwords(_)),
            _ => true,
        };
        info.sources.iter().zip(self.sources).enumerate().all(source_has_syntax)
            && (info.memory == Memory::None || self.access_has_llvm_syntax(target))
            && !(self.neg_hi != 0
                && target.generation() == 12
                && info.name.contains("_iu")
                && info.name.contains("mma"))
    }

    fn access_has_llvm_syntax(&self, target: Target) -> bool {
        let (info, has) = (self.info(), |flags| self.flags.contains(flags));
        let is_atomic = info.memory == Memory::Atomic;
        let returns_agpr = is_atomic && self.defs[0].is_some_and(crate::Reg::is_agpr);
        let lacking = [
            has(Flags::LWE) && !has(Flags::TFE),
            info.has(Props::IMAGE_GATHER) && has(Flags::D16 | Flags::TFE),
            // LLVM names eight registers even for a descriptor of four.
            has(Flags::R128) && info.memory != Memory::Bvh,
            has(Flags::A16)
                && matches!(self.opcode, Opcode::IMAGE_BVH8_INTERSECT_RAY | Opcode::IMAGE_BVH_DUAL_INTERSECT_RAY),
            returns_agpr && matches!(self.opcode, Opcode::GLOBAL_ATOMIC_ADD_F32 | Opcode::GLOBAL_ATOMIC_PK_ADD_F16),
            // LLVM drops these bits.
            returns_agpr && has(Flags::SC1) && info.name.ends_with("f64"),
            is_atomic && has(Flags::DLC) && info.format == Format::Mubuf && target.generation() == 10,
            is_atomic && has(Flags::SC1) && !target.has(Feature::ScopeBits),
            is_atomic && has(Flags::GLC | Flags::SLC | Flags::SCOPE_SYSTEM) && !has(Flags::DLC),
        ];
        !lacking.contains(&true) && cache::print(self, target).is_some()
    }
}

impl Decoded {
    /// The instruction in LLVM's syntax.
    pub fn display(&self, target: Target, wave: Wave) -> impl Display + use<> {
        let (x, y) = (self.inst.display(target, wave), self.dual.map(|y| y.display(target, wave)));
        fmt::from_fn(move |f| match &y {
            Some(y) => write!(f, "{x} :: {y}"),
            None => x.fmt(f),
        })
    }
}

struct Printer<'a, 'f> {
    inst: &'a Inst,
    target: Target,
    wave: Wave,
    f: &'a mut Formatter<'f>,
}

fn signed_hex(value: i32) -> String {
    format!("{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs())
}

impl Printer<'_, '_> {
    fn register(&self, range: RegRange, ty: OperandType, half_bit: u8) -> String {
        match ty.is_16_bit() && range.first.is_vgpr() && self.target.has(Feature::True16) {
            true => format!("{range}.{}", if self.inst.opsel & half_bit != 0 { 'h' } else { 'l' }),
            false => range.name(self.target),
        }
    }

    fn constant(&self, index: usize) -> String {
        let (inst, source) = (self.inst, self.inst.sources[index]);
        let OperandInfo { ty, class, .. } = inst.info().sources[index];
        let value = source.value(ty).unwrap_or(0);
        match source {
            _ if class == Class::Count && inst.info().format == Format::Vintrp => PARAMETERS[value as usize % 3].into(),
            Operand::None if inst.info().format == Format::Smem => "null".into(),
            // LLVM would read a float here as a literal with one half filled.
            Operand::Inline(INLINE_HALF..)
                if inst.opcode == Opcode::V_PK_FMAC_F16 && self.target.generation() >= 11 =>
            {
                format!("{value:#x}")
            }
            Operand::Inline(INVERSE_TWO_PI) if ty.dwords(Wave::W32) == 2 && ty != OperandType::F32x2 => {
                INVERSE_TWO_PI_64.into()
            }
            Operand::Inline(code) => inline_integer(code).map(|integer| integer.to_string()).unwrap_or_else(|| {
                INLINE_FLOATS.get(usize::from(code.wrapping_sub(INLINE_HALF))).unwrap_or(&"reserved").to_string()
            }),
            // LLVM takes no modifiers on a double that is written as an integer.
            Operand::Literal(_) if ty == OperandType::F64 && (inst.neg | inst.abs) >> index & 1 != 0 => {
                format!("{:e}", f64::from_bits(value))
            }
            Operand::Literal(bits)
                if class != Class::Literal
                    && [value, bits.into()].iter().any(|&bits| crate::is_inline_constant(bits, ty)) =>
            {
                format!("lit({bits:#x})")
            }
            Operand::Literal(bits) | Operand::Const(bits) => format!("{bits:#x}"),
            Operand::Reg(_) | Operand::None => "off".into(),
        }
    }

    fn source(&self, index: usize) -> String {
        let (inst, info) = (self.inst, self.inst.info());
        let range = inst.source_range(index, self.wave);
        let text = range
            .map_or_else(|| self.constant(index), |range| self.register(range, info.sources[index].ty, 1 << index));
        let has = |bits: u8| !info.is_packed() && bits >> index & 1 != 0;
        match (has(inst.neg), has(inst.abs)) {
            (false, false) if inst.sdwa().is_some_and(|sdwa| has(sdwa.sign_extend)) => format!("sext({text})"),
            (false, false) => text,
            (false, true) => format!("|{text}|"),
            (true, true) => format!("-|{text}|"),
            (true, false) if range.is_some() => format!("-{text}"),
            (true, false) => format!("neg({text})"),
        }
    }

    fn operand(&self, slot: Slot) -> Option<String> {
        let inst = self.inst;
        Some(match slot {
            Slot::Def(index) => {
                self.register(inst.def_range(index, self.wave)?, inst.info().defs[index].ty, Inst::OPSEL_DEF)
            }
            Slot::Source(index) => self.source(index),
            Slot::ImageAddress if inst.image().nsa_len == 0 => self.source(0),
            Slot::ImageAddress => {
                format!("[{}{}]", self.source(0), inst.nsa_ranges().map(|part| format!(", {part}")).collect::<String>())
            }
            Slot::Immediate if (inst.opcode, inst.imm) == (Opcode::S_ENDPGM, 0) => return None,
            Slot::Immediate => immediate::print(inst, self.target),
            Slot::ScalarOffset if inst.sources[1] == Operand::None => signed_hex(inst.imm / offset_unit(self.target)),
            Slot::Number => signed_hex(inst.imm),
            Slot::ScalarOffset if inst.imm == 0 && !inst.flags.contains(Flags::BOTH_OFFSETS) => self.source(1),
            Slot::ScalarOffset => format!("{} offset:{}", self.source(1), signed_hex(inst.imm)),
            Slot::Attribute => format!("attr{}.{}", inst.imm >> 2 & 63, ['x', 'y', 'z', 'w'][inst.imm as usize & 3]),
            Slot::ExportTarget => {
                export_target(inst.imm, self.target).unwrap_or_else(|| format!("reserved{}", inst.imm))
            }
        })
    }

    fn field(&mut self, name: &str, value: i32) -> fmt::Result {
        if value == 0 { Ok(()) } else { write!(self.f, " {name}:{value}") }
    }

    fn list(&mut self, name: &str, values: impl Iterator<Item = u32>) -> fmt::Result {
        write!(self.f, " {name}:[{}]", values.map(|value| value.to_string()).collect::<Vec<_>>().join(","))
    }

    fn flags(&mut self, names: &[(Flags, &str)]) -> fmt::Result {
        // The ray instructions imply these two.
        let implied = if self.inst.info().memory == Memory::Bvh { Flags::UNORM | Flags::R128 } else { Flags::empty() };
        let flags = self.inst.flags - implied;
        names.iter().filter(|(flag, _)| flags.contains(*flag)).try_for_each(|(_, name)| write!(self.f, " {name}"))
    }

    fn mnemonic(&mut self) -> fmt::Result {
        let (inst, codes) = (self.inst, self.inst.opcode.codes(self.target));
        let name = inst.opcode.mnemonic(self.target);
        let suffix = match inst.encoding {
            Some(encoding) if encoding.is_dual() => return write!(self.f, "v_dual{}", &name[1..]),
            Some(_) if inst.sdwa().is_some() => "_sdwa",
            Some(encoding) if inst.is_dpp() => {
                if encoding.is_short_valu() {
                    "_dpp"
                } else {
                    "_e64_dpp"
                }
            }
            Some(encoding)
                if encoding.bytes() == 4
                    && codes.short.and(codes.full).is_some()
                    && !inst.info().sources.is_empty() =>
            {
                "_e32"
            }
            Some(Encoding::Vop3 | Encoding::Vop3Sd | Encoding::Vop3Interp) if codes.short.is_some() => "_e64",
            _ => "",
        };
        write!(self.f, "{name}{suffix}")
    }

    fn half_selects(&mut self) -> fmt::Result {
        let (inst, info) = (self.inst, self.inst.info());
        let count = info.sources.len();
        let bits = |bits: u8| (0..count).map(move |index| u32::from(bits >> index & 1));
        let named = named_opsel(inst.opcode, self.target);
        if let Some((name, values)) = named {
            self.field(name, values.iter().position(|&opsel| opsel == inst.opsel).unwrap_or(0) as i32)?;
        }
        if info.format == Format::Vop3p {
            let (usual_hi, neg_lo) = if info.is_packed() { (7, inst.neg) } else { (0, 0) };
            let lists = [
                ("op_sel", if named.is_some() { 0 } else { inst.opsel }, 0),
                ("op_sel_hi", inst.opsel_hi, usual_hi),
                ("neg_lo", neg_lo, 0),
                ("neg_hi", inst.neg_hi, 0),
            ];
            for (name, value, _) in lists.into_iter().filter(|&(_, value, usual)| !bits(value).eq(bits(usual))) {
                self.list(name, bits(value))?;
            }
        } else if inst.opsel != 0 && info.name.starts_with("v_permlane") {
            self.list("op_sel", bits(inst.opsel).take(2))?;
        } else if inst.opsel != 0 && !self.target.has(Feature::True16) && named.is_none() {
            self.list("op_sel", bits(inst.opsel).chain([u32::from(inst.opsel >> 3)]))?;
        } else if (0..count).any(|index| inst.opsel >> index & 1 != 0 && !inst.sources[index].is_vgpr()) {
            // The halves of VGPRs are already in their names.
            let def = u32::from(inst.opsel >> 3);
            self.list("op_sel", bits(inst.opsel).chain(info.has(Props::READS_DEF).then_some(def)).chain([def]))?;
        }
        Ok(())
    }

    fn dpp16(&mut self, dpp: Dpp16) -> fmt::Result {
        let count = dpp.control & 15;
        let fits = |(control, name): &&(u16, &str)| {
            *control == dpp.control - if name.ends_with(':') { count } else { 0 }
                && (*name != CDNA_ROW_SHARE || self.target.has(Feature::Mfma))
        };
        match DPP_PATTERNS.iter().find(fits) {
            Some((_, name)) if name.ends_with(':') => write!(self.f, " {name}{count}"),
            Some((_, name)) => write!(self.f, " {name}"),
            None if dpp.control < 256 => {
                self.list("quad_perm", (0..4).map(|lane| u32::from(dpp.control >> (2 * lane) & 3)))
            }
            None => write!(self.f, " reserved_dpp:{:#x}", dpp.control),
        }?;
        write!(self.f, " row_mask:{:#x} bank_mask:{:#x}", dpp.row_mask, dpp.bank_mask)?;
        self.field("bound_ctrl", dpp.bound_ctrl.into())?;
        self.field("fi", dpp.fetch_inactive.into())
    }

    fn sdwa(&mut self, sdwa: Sdwa) -> fmt::Result {
        if self.inst.encoding != Some(Encoding::Vopc) && !self.inst.info().defs.is_empty() {
            write!(self.f, " dst_sel:{} dst_unused:{}", PARTS[sdwa.def as usize], RESTS[sdwa.rest as usize])?;
        }
        let mut sources = sdwa.sources.into_iter().take(self.inst.info().sources.len()).enumerate();
        sources.try_for_each(|(index, part)| write!(self.f, " src{index}_sel:{}", PARTS[part as usize]))
    }

    fn print(&mut self) -> fmt::Result {
        let (inst, info, target) = (self.inst, self.inst.info(), self.target);
        self.mnemonic()?;
        let mut separator = " ";
        for slot in slots(inst, target) {
            if let Some(text) = self.operand(slot) {
                write!(self.f, "{separator}{text}")?;
                separator = if slot == Slot::ExportTarget { " " } else { ", " };
            }
        }
        if let Extra::BufferFormat(format) = inst.extra {
            write!(self.f, " format:{format}")?;
        }
        if info.format == Format::Vintrp && inst.imm >> 8 != 0 {
            self.f.write_str(" high")?;
        }
        let fields = |printer: &mut Self| {
            let mut fields = named_fields(inst.opcode, target).iter();
            fields.try_for_each(|&(name, at, width)| printer.field(name, inst.imm >> at & ((1 << width) - 1)))
        };
        if info.format == Format::Valu {
            fields(self)?;
        }
        if info.format == Format::Vinterp {
            self.flags(&EARLY_FLAGS)?;
            self.half_selects()?;
        } else {
            self.half_selects()?;
            self.flags(&EARLY_FLAGS)?;
        }
        OMODS.iter().filter(|row| row.0 == inst.omod).try_for_each(|(_, text)| write!(self.f, " {text}"))?;
        let has_shapes = target.has(Feature::ImageShapes);
        match (inst.extra, info.format) {
            (Extra::Dpp16(dpp), _) => self.dpp16(dpp)?,
            (Extra::Dpp8(dpp), _) => {
                self.list("dpp8", (0..8).map(|lane| dpp.lanes >> (3 * lane) & 7))?;
                self.field("fi", dpp.fetch_inactive.into())?;
            }
            (Extra::Sdwa(sdwa), _) => self.sdwa(sdwa)?,
            (Extra::Image(image), _) if info.memory != Memory::Bvh => {
                write!(self.f, " dmask:{:#x}", image.dmask)?;
                if has_shapes {
                    write!(self.f, " dim:SQ_RSRC_IMG_{}", DIMS[image.dim as usize])?;
                }
            }
            (_, Format::Valu | Format::Smem) => {}
            (_, format) if format.offsets(target).is_some() && !info.has(Props::TWO_OFFSETS) => {
                self.field("offset", inst.imm)?
            }
            _ => fields(self)?,
        }
        if negates_by_list(inst.opcode, target) && inst.imm >> 7 != 0 {
            self.list("neg", (7..10).map(|at| inst.imm as u32 >> at & 1))?;
        }
        self.flags(&[(Flags::UNORM, "unorm")])?;
        // This one instruction has `lds` before its cache policy.
        let lds_first = inst.opcode == Opcode::BUFFER_STORE_LDS_B32;
        if lds_first {
            self.flags(&[(Flags::LDS, "lds")])?;
        }
        let policy = cache::print(inst, target).unwrap_or_else(|| vec!["th:reserved".into()]);
        policy.iter().try_for_each(|word| write!(self.f, " {word}"))?;
        if lds_first {
            return Ok(());
        }
        let (before, after) = LATE_FLAGS.split_at(LATE_FLAGS.len() - 1);
        self.flags(before)?;
        if inst.image().dim.is_layered() && !has_shapes {
            self.f.write_str(" da")?;
        }
        self.flags(after)
    }
}
