//! Instructions as text, in LLVM's syntax.

use std::fmt::{self, Display, Formatter};

use madder_target::{Target, Wave};

use crate::operand::{INLINE_HALF, inline_integer};
use crate::{
    Class, Decoded, DelayAlu, DepCtr, Dpp16, Encoding, Extra, Flags, Format, Inst, Memory, Message, Omod, Opcode,
    Operand, OperandInfo, OperandType, Props, RegRange, Waitcnt,
};

const INLINE_FLOATS: [&str; 9] = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
const INVERSE_TWO_PI: u8 = INLINE_HALF + 8;
const DIMS: [&str; 8] = ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];

/// The flags that follow an instruction's other fields, in the order that the assembler wants.
const FLAG_NAMES: [(Flags, &str); 12] = [
    (Flags::UNORM, "unorm"),
    (Flags::GLC, "glc"),
    (Flags::SLC, "slc"),
    (Flags::DLC, "dlc"),
    (Flags::GDS, "gds"),
    (Flags::R128, "r128"),
    (Flags::A16, "a16"),
    (Flags::TFE, "tfe"),
    (Flags::LWE, "lwe"),
    (Flags::D16, "d16"),
    (Flags::DONE, "done"),
    (Flags::ROW, "row_en"),
];

impl Inst {
    /// The instruction as the encoder would write it, in LLVM's syntax.
    pub fn display(&self, target: Target, wave: Wave) -> impl Display + use<> {
        let mut inst = *self;
        inst.select_encoding(target);
        fmt::from_fn(move |f| Printer { inst: &inst, target, wave, f, operands: 0 }.print())
    }
}

impl Inst {
    /// Whether LLVM's assembler can express a valid instruction. The hardware has a few forms that it cannot.
    pub fn has_llvm_syntax(&self) -> bool {
        let info = self.info();
        let source_has_syntax = |(index, (operand, source)): (usize, (&OperandInfo, Operand))| match source {
            Operand::Literal(bits) if operand.ty.is_16_bit() || info.has(Props::MIXED_PRECISION) => {
                bits <= 0xffff && self.has_half_syntax(index)
            }
            Operand::Literal(high) if operand.ty == OperandType::F64 && (self.neg | self.abs) >> index & 1 != 0 => {
                f64::from_bits(u64::from(high) << 32).is_normal()
            }
            Operand::Inline(INVERSE_TWO_PI) if matches!(operand.ty, OperandType::Matrix(_)) => false,
            _ => source.is_vgpr() || self.has_half_syntax(index),
        };
        let gathers_with_status = info.has(Props::IMAGE_GATHER)
            && self.flags.contains(Flags::D16)
            && self.flags.intersects(Flags::TFE | Flags::LWE);
        !gathers_with_status && info.sources.iter().zip(self.sources).enumerate().all(source_has_syntax)
    }

    fn has_half_syntax(&self, scalar_source: usize) -> bool {
        self.opcode != Opcode::V_CNDMASK_B16 || self.opsel >> scalar_source & 1 == 0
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
    /// How many operands are printed so far.
    operands: usize,
}

fn constant(operand: Operand, &OperandInfo { ty, class, .. }: &OperandInfo, has_modifiers: bool) -> String {
    match operand {
        // LLVM takes no modifiers on a double that is written as an integer.
        Operand::Literal(high) if has_modifiers && ty == OperandType::F64 => {
            format!("{:e}", f64::from_bits(u64::from(high) << 32))
        }
        Operand::Inline(code) => {
            match (inline_integer(code), INLINE_FLOATS.get(usize::from(code.wrapping_sub(INLINE_HALF)))) {
                (Some(integer), _) => integer.to_string(),
                (_, Some(&"0.15915494")) if ty.dwords(Wave::W32) == 2 => "0.15915494309189532".into(),
                (_, float) => float.unwrap_or(&"reserved").to_string(),
            }
        }
        Operand::Literal(bits) | Operand::Const(bits) => {
            let inlinable = operand.value(ty).is_some_and(|value| crate::is_inline_constant(value, ty));
            if inlinable && class != Class::Literal { format!("lit({bits:#x})") } else { format!("{bits:#x}") }
        }
        Operand::Reg(reg) => reg.to_string(),
        Operand::None => "off".into(),
    }
}

pub(crate) fn export_target(number: i32) -> Option<String> {
    Some(match number {
        0..=7 => format!("mrt{number}"),
        8 => "mrtz".into(),
        12..=16 => format!("pos{}", number - 12),
        20 => "prim".into(),
        21 | 22 => format!("dual_src_blend{}", number - 21),
        _ => return None,
    })
}

impl Printer<'_, '_> {
    fn operand(&mut self, text: impl Display) -> fmt::Result {
        self.operands += 1;
        write!(self.f, "{}{text}", if self.operands == 1 { " " } else { ", " })
    }

    fn register(&self, range: RegRange, ty: OperandType, high_half: bool) -> String {
        match ty.is_16_bit() && range.first.is_vgpr() {
            true => format!("{range}.{}", if high_half { 'h' } else { 'l' }),
            false => range.to_string(),
        }
    }

    fn defs(&mut self) -> fmt::Result {
        for (index, def) in self.inst.info().defs.iter().enumerate() {
            if let Some(range) = self.inst.def_range(index, self.wave) {
                self.operand(self.register(range, def.ty, self.inst.opsel & Inst::OPSEL_DEF != 0))?;
            }
        }
        Ok(())
    }

    /// Prints the sources at these indices, leaving out those that the opcode lacks.
    fn sources(&mut self, indices: &[usize]) -> fmt::Result {
        let (inst, info) = (self.inst, self.inst.info());
        let is_dual = inst.encoding.is_some_and(Encoding::is_dual);
        let modifiers_in_place = info.format != Format::Vop3p || info.has(Props::MIXED_PRECISION);
        for &index in indices {
            let Some(operand) = info.sources.get(index).filter(|operand| operand.class != Class::Absent) else {
                continue;
            };
            if is_dual && operand.ty == OperandType::Mask {
                continue;
            }
            let range = inst.source_range(index, self.wave);
            let text = match range {
                Some(range) => self.register(range, operand.ty, inst.opsel >> index & 1 != 0),
                // LLVM reads a float here as a literal with one half filled.
                None if inst.opcode == Opcode::V_PK_FMAC_F16
                    && matches!(inst.sources[index], Operand::Inline(INLINE_HALF..)) =>
                {
                    format!("{:#x}", inst.sources[index].value(operand.ty).unwrap_or(0))
                }
                None => constant(inst.sources[index], operand, (inst.neg | inst.abs) >> index & 1 != 0),
            };
            let has = |bits: u8| modifiers_in_place && bits >> index & 1 != 0;
            self.operand(match (has(inst.neg), has(inst.abs)) {
                (false, false) => text,
                (false, true) => format!("|{text}|"),
                (true, true) => format!("-|{text}|"),
                (true, false) if range.is_some() => format!("-{text}"),
                (true, false) => format!("neg({text})"),
            })?;
        }
        Ok(())
    }

    fn field(&mut self, name: &str, value: i32) -> fmt::Result {
        if value == 0 { Ok(()) } else { write!(self.f, " {name}:{value}") }
    }

    fn list(&mut self, name: &str, values: impl Iterator<Item = u32>) -> fmt::Result {
        write!(self.f, " {name}:[{}]", values.map(|value| value.to_string()).collect::<Vec<_>>().join(","))
    }

    fn mnemonic(&mut self) -> fmt::Result {
        let (inst, codes) = (self.inst, self.inst.opcode.codes(self.target));
        let name = inst.opcode.name();
        let has_both = codes.short.is_some() && codes.full.is_some() && !inst.info().sources.is_empty();
        let suffix = match inst.encoding {
            Some(encoding) if encoding.is_dual() => return write!(self.f, "v_dual{}", &name[1..]),
            Some(encoding) if inst.is_dpp() => {
                if encoding.is_short_valu() {
                    "_dpp"
                } else {
                    "_e64_dpp"
                }
            }
            Some(encoding) if has_both => {
                if encoding.is_short_valu() {
                    "_e32"
                } else {
                    "_e64"
                }
            }
            Some(Encoding::Vop3) if codes.short.is_some() => "_e64",
            _ => "",
        };
        write!(self.f, "{name}{suffix}")
    }

    fn scalar_immediate(&self) -> String {
        let (inst, imm) = (self.inst, self.inst.imm & 0xffff);
        let symbolic = match inst.opcode {
            _ if inst.info().has(Props::BRANCH) => Some((imm as i16).to_string()),
            Opcode::S_WAITCNT => {
                let wait = Waitcnt::unpack(imm, self.target);
                (wait.pack(self.target) == imm).then(|| wait.to_string())
            }
            Opcode::S_WAITCNT_DEPCTR => (imm & !DepCtr::NO_WAIT == 0).then(|| {
                let waits = DepCtr::ALL.iter().filter_map(|counter| Some(format!("{counter}({})", counter.get(imm)?)));
                waits.collect::<Vec<_>>().join(" ")
            }),
            Opcode::S_DELAY_ALU => DelayAlu::unpack(imm).map(|delay| delay.to_string()),
            Opcode::S_SENDMSG if imm == Message::DEALLOC_VGPRS => Some("sendmsg(MSG_DEALLOC_VGPRS)".into()),
            Opcode::S_SENDMSG_RTN_B64 if imm == Message::GET_REALTIME => Some("sendmsg(MSG_RTN_GET_REALTIME)".into()),
            Opcode::S_GETREG_B32 | Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32 => {
                Some(format!("hwreg({}, {}, {})", imm & 63, imm >> 6 & 31, (imm >> 11) + 1))
            }
            Opcode::S_NOP | Opcode::S_ENDPGM => Some(imm.to_string()),
            _ => None,
        };
        symbolic.filter(|text| !text.is_empty()).unwrap_or_else(|| format!("{imm:#x}"))
    }

    fn scalar_alu(&mut self) -> fmt::Result {
        let inst = self.inst;
        if matches!(inst.opcode, Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32) {
            self.operand(self.scalar_immediate())?;
            return self.sources(&[0]);
        }
        self.defs()?;
        self.sources(&[0, 1, 2])?;
        let omitted = inst.opcode == Opcode::S_ENDPGM && inst.imm == 0;
        if inst.info().has(Props::IMMEDIATE) && !omitted { self.operand(self.scalar_immediate()) } else { Ok(()) }
    }

    fn half_selects(&mut self) -> fmt::Result {
        let (inst, info) = (self.inst, self.inst.info());
        let count = info.sources.len();
        let bits = |bits: u8| (0..count).map(move |index| u32::from(bits >> index & 1));
        if info.format == Format::Vop3p {
            let mixed = info.has(Props::MIXED_PRECISION);
            let usual_hi = if mixed { 0 } else { 7 };
            let neg_lo = if mixed { 0 } else { inst.neg };
            for (name, value, usual) in [
                ("op_sel", inst.opsel, 0),
                ("op_sel_hi", inst.opsel_hi, usual_hi),
                ("neg_lo", neg_lo, 0),
                ("neg_hi", inst.neg_hi, 0),
            ] {
                if !bits(value).eq(bits(usual)) {
                    self.list(name, bits(value))?;
                }
            }
        } else if inst.opsel != 0 && matches!(inst.opcode, Opcode::V_PERMLANE16_B32 | Opcode::V_PERMLANEX16_B32) {
            self.list("op_sel", bits(inst.opsel).take(2))?;
        } else if (0..count).any(|index| inst.opsel >> index & 1 != 0 && !inst.sources[index].is_vgpr()) {
            // The halves of VGPRs are already in their names.
            let def = u32::from(inst.opsel >> 3);
            self.list("op_sel", bits(inst.opsel).chain(info.has(Props::READS_DEF).then_some(def)).chain([def]))?;
        }
        Ok(())
    }

    fn dpp16(&mut self, dpp: Dpp16) -> fmt::Result {
        let count = dpp.control & 15;
        match (dpp.control, dpp.control - count) {
            (0..=255, _) => self.list("quad_perm", (0..4).map(|lane| u32::from(dpp.control >> (2 * lane) & 3))),
            (Dpp16::ROW_MIRROR, _) => write!(self.f, " row_mirror"),
            (Dpp16::ROW_HALF_MIRROR, _) => write!(self.f, " row_half_mirror"),
            (_, Dpp16::ROW_SHL) => write!(self.f, " row_shl:{count}"),
            (_, Dpp16::ROW_SHR) => write!(self.f, " row_shr:{count}"),
            (_, Dpp16::ROW_ROR) => write!(self.f, " row_ror:{count}"),
            (_, Dpp16::ROW_SHARE) => write!(self.f, " row_share:{count}"),
            (_, Dpp16::ROW_XMASK) => write!(self.f, " row_xmask:{count}"),
            (control, _) => write!(self.f, " reserved_dpp:{control:#x}"),
        }?;
        write!(self.f, " row_mask:{:#x} bank_mask:{:#x}", dpp.row_mask, dpp.bank_mask)?;
        self.field("bound_ctrl", dpp.bound_ctrl.into())?;
        self.field("fi", dpp.fetch_inactive.into())
    }

    fn vector_alu(&mut self) -> fmt::Result {
        let inst = self.inst;
        self.defs()?;
        self.sources(&[0, 1, 2])?;
        self.half_selects()?;
        if inst.flags.contains(Flags::CLAMP) {
            self.f.write_str(" clamp")?;
        }
        self.f.write_str(match inst.omod {
            Omod::None => "",
            Omod::Mul2 => " mul:2",
            Omod::Mul4 => " mul:4",
            Omod::Div2 => " div:2",
        })?;
        match inst.extra {
            Extra::Dpp16(dpp) => self.dpp16(dpp),
            Extra::Dpp8(dpp) => {
                self.list("dpp8", (0..8).map(|lane| dpp.lanes >> (3 * lane) & 7))?;
                self.field("fi", dpp.fetch_inactive.into())
            }
            _ if inst.info().format == Format::Vinterp => write!(self.f, " wait_exp:{}", inst.imm),
            _ => Ok(()),
        }
    }

    fn scalar_memory(&mut self) -> fmt::Result {
        let inst = self.inst;
        self.defs()?;
        self.sources(&[0])?;
        let offset = format!("{}{:#x}", if inst.imm < 0 { "-" } else { "" }, inst.imm.unsigned_abs());
        match (inst.sources[1], inst.imm) {
            _ if inst.info().sources.is_empty() => Ok(()),
            (Operand::None, _) => self.operand(offset),
            (_, 0) => self.sources(&[1]),
            _ => self.sources(&[1]).and_then(|()| write!(self.f, " offset:{offset}")),
        }
    }

    /// Buffer and image instructions name their data once, whether they read it, write it or both.
    fn shared_data(&mut self) -> fmt::Result {
        match self.inst.source_range(2, self.wave) {
            Some(data) => self.operand(data),
            None => self.defs(),
        }
    }

    fn buffer(&mut self) -> fmt::Result {
        self.shared_data()?;
        self.sources(&[0, 1, 3])?;
        if let Extra::BufferFormat(format) = self.inst.extra {
            write!(self.f, " format:{format}")?;
        }
        for (flag, name) in [(Flags::IDXEN, " idxen"), (Flags::OFFEN, " offen")] {
            self.f.write_str(if self.inst.flags.contains(flag) { name } else { "" })?;
        }
        self.field("offset", self.inst.imm)
    }

    fn image(&mut self) -> fmt::Result {
        let (inst, image) = (self.inst, self.inst.image());
        self.shared_data()?;
        let parts: Vec<_> =
            inst.source_range(0, self.wave).into_iter().chain(inst.nsa_ranges()).map(|part| part.to_string()).collect();
        self.operand(if parts.len() > 1 { format!("[{}]", parts.join(", ")) } else { parts.concat() })?;
        self.sources(&[1, 3])?;
        if inst.info().memory == Memory::Bvh {
            return Ok(());
        }
        write!(self.f, " dmask:{:#x} dim:SQ_RSRC_IMG_{}", image.dmask, DIMS[image.dim as usize])
    }

    fn print(&mut self) -> fmt::Result {
        let (inst, info) = (self.inst, self.inst.info());
        self.mnemonic()?;
        match info.format {
            Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc | Format::Sopp => self.scalar_alu()?,
            Format::Valu | Format::Vop3p | Format::Vinterp => self.vector_alu()?,
            Format::Smem => self.scalar_memory()?,
            Format::Mubuf | Format::Mtbuf => self.buffer()?,
            Format::Mimg => self.image()?,
            Format::Flat | Format::Global | Format::Scratch => {
                self.defs()?;
                self.sources(&[0, 2, 1])?;
                self.field("offset", inst.imm)?;
            }
            Format::Ds => {
                self.defs()?;
                self.sources(&[0, 1, 2])?;
                if info.has(Props::TWO_OFFSETS) {
                    self.field("offset0", inst.imm & 255)?;
                    self.field("offset1", inst.imm >> 8)?;
                } else {
                    self.field("offset", inst.imm)?;
                }
            }
            Format::LdsDir => {
                self.defs()?;
                if inst.opcode == Opcode::LDS_PARAM_LOAD {
                    self.operand(format!(
                        "attr{}.{}",
                        inst.imm >> 2 & 63,
                        ['x', 'y', 'z', 'w'][inst.imm as usize & 3]
                    ))?;
                }
                write!(self.f, " wait_vdst:{}", inst.imm >> 8)?;
            }
            Format::Exp => {
                write!(self.f, " {}", export_target(inst.imm).unwrap_or_else(|| format!("reserved{}", inst.imm)))?;
                self.sources(&[0, 1, 2, 3])?;
            }
        }
        // The ray instructions imply these two.
        let flags = if info.memory == Memory::Bvh { inst.flags - Flags::UNORM - Flags::R128 } else { inst.flags };
        FLAG_NAMES.iter().filter(|(flag, _)| flags.contains(*flag)).try_for_each(|(_, name)| write!(self.f, " {name}"))
    }
}
