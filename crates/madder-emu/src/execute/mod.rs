//! Turns decoded instructions into steps, and carries those out.

mod access;
mod address;
mod control;
mod lanes;
mod matrix;
mod operand;
mod sample;
mod scalar;
mod stage;
mod texture;
mod vector;

use madder_isa::{Decoded, Format};
use madder_target::Target;

use self::access::{Access, ScalarLoad};
pub(crate) use self::address::Location;
use self::control::Control;
use self::lanes::LaneMove;
use self::matrix::MatrixProduct;
use self::scalar::ScalarOp;
use self::stage::StageOp;
use self::texture::TexelAccess;
use self::vector::VectorOps;
use crate::error::Trap;
use crate::lds::Lds;
use crate::memory::Memory;
use crate::wave::Wave;

/// Everything that an instruction can reach.
pub(crate) struct Machine<'a> {
    pub wave: &'a mut Wave,
    pub memory: &'a mut Memory,
    pub lds: &'a mut Lds,
    pub target: Target,
    /// Where the object is loaded.
    pub base: u64,
    pub check_uninitialised: bool,
    pub lds_needs_alignment: bool,
    pub reverse_order: bool,
    pub trace: Option<&'a mut Vec<crate::Event>>,
    /// What the instruction has asked of memory, if anyone wants to know.
    pub traffic: Option<crate::Traffic>,
    /// The address, in the object, of the instruction after this one.
    pub following: u64,
    /// What the time counters read.
    pub clock: u64,
}

/// What a wave does after an instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Next {
    Continue,
    Jump(u64),
    Yield,
    Barrier,
    End,
}

/// What an instruction does, with everything resolved that does not depend on register contents.
pub(crate) enum Step {
    Control(Control),
    Scalar(ScalarOp),
    Vector(VectorOps),
    LaneMove(LaneMove),
    Matrix(MatrixProduct),
    ScalarLoad(ScalarLoad),
    Texel(TexelAccess),
    Access(Access),
    Stage(StageOp),
}

impl Step {
    /// `None` if the instruction is not emulated.
    pub fn prepare(decoded: &Decoded, target: Target) -> Option<Self> {
        let inst = &decoded.inst;
        let format = inst.info().format;
        if let Some(control) = Control::prepare(inst, target) {
            Some(Self::Control(control))
        } else if let Some(op) = StageOp::prepare(inst) {
            Some(Self::Stage(op))
        } else if let Some(lane_move) = LaneMove::prepare(inst) {
            Some(Self::LaneMove(lane_move))
        } else if let Some(product) = MatrixProduct::prepare(inst, target) {
            Some(Self::Matrix(product))
        } else if let Some(access) = TexelAccess::prepare(inst) {
            Some(Self::Texel(access))
        } else if format.is_scalar_alu() || inst.info().name.starts_with("v_s_") {
            ScalarOp::prepare(inst).map(Self::Scalar)
        } else if format.is_vector_alu() {
            VectorOps::prepare(inst, decoded.dual.as_ref(), target).map(Self::Vector)
        } else if format == Format::Smem {
            ScalarLoad::prepare(inst).map(Self::ScalarLoad)
        } else {
            Access::prepare(inst, target).map(Self::Access)
        }
    }

    #[inline]
    pub fn execute(&self, machine: &mut Machine) -> Result<Next, Trap> {
        match self {
            Self::Control(control) => return control.execute(machine),
            Self::Scalar(op) => op.execute(machine.wave),
            Self::Vector(ops) => ops.execute(machine.wave),
            Self::LaneMove(lane_move) => lane_move.execute(machine.wave),
            Self::Matrix(product) => product.execute(machine.wave),
            Self::ScalarLoad(load) => load.execute(machine),
            Self::Texel(access) => access.execute(machine),
            Self::Access(access) => access.execute(machine),
            Self::Stage(op) => op.execute(machine.wave),
        }?;
        Ok(Next::Continue)
    }
}

#[cfg(test)]
mod tests {
    use madder_isa::{Inst, Opcode, Reg};

    use super::*;

    /// Parts of the names of the instructions that are left out, or that are emulated only in some forms.
    const NOT_EMULATED: &[&str] = &[
        "_g16 _cd gather4h image_load_samples image_bvh _pck image_atomic_cmpswap hi_format",
        "v_interp_p1l v_interp_p2_f16 v_interp_p2_legacy v_interp_p10_f16 _rtz_f16_f32 lds_direct ds_bvh",
        "ds_gws _gs_reg ds_append ds_consume ds_ordered ds_condxchg ds_nop",
        "s_cbranch_cdbg perflevel s_ttrace s_rfe s_sethalt s_setkill s_endpgm_ s_atc_probe s_code_end v_illegal",
        "s_getreg s_setreg s_sendmsg",
        "_unpacked _lds_ _src2_ _tr_ _block ordered_add image_atomic_f image_atomic_pk",
        "s_atomic s_buffer_atomic s_store s_buffer_store s_scratch s_dcache_discard",
        "s_alloc_vgpr s_barrier_ s_get_barrier s_get_waveid _fork s_cbranch_join s_setvskip v_clrexcp",
        "fp8 bf8 f8f6f4 xf32 scalef32 ld_scale v_cvt_sr smfmac swmmac v_prng screen_partition",
        "qsad mullit movrelsd_2 swaprel s_subvector s_cvt_hi",
    ];

    #[test]
    fn every_other_opcode_is_emulated() {
        let is_emulated = |opcode: Opcode| {
            let inst = Inst::new(opcode, &[Reg::v(0)], &[Reg::NULL.into(); 3]);
            let mut targets = Target::all().filter(|&target| opcode.exists_on(target));
            targets.all(|target| Step::prepare(&Decoded { inst, dual: None, size: 4 }, target).is_some())
        };
        let missing: Vec<_> = (Opcode::ALL.iter().copied().filter(|&opcode| !is_emulated(opcode)).map(Opcode::name))
            .filter(|name| !NOT_EMULATED.iter().flat_map(|line| line.split(' ')).any(|part| name.contains(part)))
            .collect();
        assert!(missing.is_empty(), "{missing:?}");
    }
}
