//! The encodings of each generation.
//!
//! They are those of the microcode chapters of AMD's manuals. Where a manual and LLVM disagree, as on the cache bits of
//! RDNA 3's scalar loads, they follow LLVM; so do GFX6 to GFX8.

use madder_target::InstructionSet;

use super::Field::*;
use super::{Encoding as E, Layout, Piece, accumulator, bits, flag, layout, part};
use crate::Flags as F;

/// The encodings of an instruction set, in the order in which a decoder must try them.
pub const fn layouts(set: InstructionSet) -> &'static [&'static Layout] {
    use InstructionSet::*;
    match set {
        Gfx6 => tables::GFX7.split_at(tables::GFX7.len() - 1).0,
        Gfx7 => tables::GFX7,
        Gfx8 | Gfx810 => tables::GFX8,
        Gfx9 | Gfx900 | Gfx904 | Gfx906 | Gfx908 => tables::GFX9,
        Gfx90a => tables::GFX90A,
        Gfx9_4 | Gfx942 | Gfx950 => tables::GFX9_4,
        Gfx10_1 | Gfx1011 | Gfx1013 | Gfx10_3 => tables::GFX10,
        Gfx11 | Gfx11_5 => tables::GFX11,
        Gfx12 => tables::GFX12,
    }
}

#[rustfmt::skip]
mod tables {
    use super::*;

    /// The encodings that never changed, and then those of one generation.
    macro_rules! generation {
        ($($layout:expr),* $(,)?) => { &[&SOP1, &SOPC, &SOPP, &SOPK, &SOP2, &VOP1, &VOPC, &VOP2, $(&const { $layout }),*] };
    }

    static SOP1: Layout = layout(E::Sop1, 9, 0x17d, &[
        bits(Source0, 0, 8), bits(Imm, 0, 8), bits(Op, 8, 8), bits(Def0, 16, 7),
    ]);
    static SOPC: Layout = layout(E::Sopc, 9, 0x17e, &[bits(Source0, 0, 8), bits(Source1, 8, 8), bits(Op, 16, 7)]);
    static SOPP: Layout = layout(E::Sopp, 9, 0x17f, &[bits(Imm, 0, 16), bits(Op, 16, 7)]);
    static SOPK: Layout = layout(E::Sopk, 4, 0xb, &[
        bits(Imm, 0, 16), bits(Def0, 16, 7), bits(Source0, 16, 7), bits(Op, 23, 5),
    ]);
    static SOP2: Layout = layout(E::Sop2, 2, 2, &[
        bits(Source0, 0, 8), bits(Source1, 8, 8), bits(Def0, 16, 7), bits(Op, 23, 7),
    ]);
    static VOP1: Layout = layout(E::Vop1, 7, 0x3f, &[bits(Source0, 0, 9), bits(Op, 9, 8), bits(Def0, 17, 8)]);
    static VOPC: Layout = layout(E::Vopc, 7, 0x3e, &[bits(Source0, 0, 9), bits(Source1, 9, 8), bits(Op, 17, 8)]);
    static VOP2: Layout = layout(E::Vop2, 1, 0, &[
        bits(Source0, 0, 9), bits(Source1, 9, 8), bits(Def0, 17, 8), bits(Op, 25, 6),
    ]);

    /// A 64-bit VALU encoding.
    const fn long(encoding: E, width: u32, prefix: u32, pieces: &[Piece]) -> Layout {
        layout(encoding, width, prefix, pieces)
            .and(&[bits(Def0, 0, 8), bits(Source0, 32, 9), bits(Source1, 41, 9), bits(Source2, 50, 9)])
    }

    const MODIFIERS: &[Piece] = &[bits(Omod, 59, 2), bits(Neg, 61, 3)];
    const OPSEL: &[Piece] = &[bits(Opsel, 11, 4)];

    const fn vop3(prefix: u32) -> Layout {
        long(E::Vop3, 6, prefix, &[bits(Abs, 8, 3), flag(F::CLAMP, 15), bits(Op, 16, 10)]).and(MODIFIERS)
    }

    const fn vop3_sd(prefix: u32) -> Layout {
        long(E::Vop3Sd, 6, prefix, &[bits(Def1, 8, 7), flag(F::CLAMP, 15), bits(Op, 16, 10)]).and(MODIFIERS)
    }

    const fn vop3_interp(prefix: u32) -> Layout {
        layout(E::Vop3Interp, 6, prefix, &[
            bits(Def0, 0, 8), bits(Abs, 8, 3), flag(F::CLAMP, 15), bits(Op, 16, 10), part(Imm, 32, 6, 2),
            bits(Imm, 38, 2), part(Imm, 40, 1, 8), bits(Source1, 41, 9), bits(Source2, 50, 9),
        ]).and(MODIFIERS)
    }

    const fn vop3p(width: u32, prefix: u32) -> Layout {
        long(E::Vop3p, width, prefix, &[
            bits(Abs, 8, 3), bits(Opsel, 11, 3), part(OpselHi, 14, 1, 2), flag(F::CLAMP, 15), bits(Op, 16, 7),
            bits(OpselHi, 59, 2), bits(Neg, 61, 3),
        ])
    }

    const fn vintrp(prefix: u32) -> Layout {
        layout(E::Vintrp, 6, prefix, &[bits(Source1, 0, 8), bits(Imm, 8, 8), bits(Op, 16, 2), bits(Def0, 18, 8)])
    }

    const fn ds(pieces: &[Piece]) -> Layout {
        layout(E::Ds, 6, 0x36, pieces).and(&[
            bits(Imm, 0, 16), bits(Source0, 32, 8), bits(Source1, 40, 8), bits(Source2, 48, 8), bits(Def0, 56, 8),
        ])
    }

    const fn flat(pieces: &[Piece]) -> Layout {
        layout(E::Flat, 6, 0x37, pieces)
            .and(&[bits(Op, 18, 7), bits(Source0, 32, 8), bits(Source2, 40, 8), bits(Def0, 56, 8)])
    }

    /// What buffer and image instructions share.
    const RESOURCE: &[Piece] = &[bits(Source0, 32, 8), bits(Def0, 40, 8), bits(Source2, 40, 8), part(Source1, 48, 5, 2)];

    const fn buffer(encoding: E, pieces: &[Piece]) -> Layout {
        layout(encoding, 6, if matches!(encoding, E::Mubuf) { 0x38 } else { 0x3a }, pieces)
            .and(RESOURCE)
            .and(&[bits(Imm, 0, 12), flag(F::GLC, 14), bits(Source3, 56, 8)])
    }

    const fn export(prefix: u32, pieces: &[Piece]) -> Layout {
        layout(E::Exp, 6, prefix, pieces).and(&[
            bits(Enable, 0, 4), bits(Imm, 4, 6), flag(F::DONE, 11),
            bits(Source0, 32, 8), bits(Source1, 40, 8), bits(Source2, 48, 8), bits(Source3, 56, 8),
        ])
    }

    // What the generations before GFX11 share.
    const INDEXING: &[Piece] = &[flag(F::OFFEN, 12), flag(F::IDXEN, 13)];
    const MUBUF: Layout = buffer(E::Mubuf, &[flag(F::LDS, 16), bits(Op, 18, 7)]).and(INDEXING);
    const MTBUF: Layout = buffer(E::Mtbuf, &[bits(Shape, 19, 7), flag(F::SLC, 54)]).and(INDEXING);
    const MIMG: Layout = layout(E::Mimg, 6, 0x3c, &[
        bits(Enable, 8, 4), flag(F::UNORM, 12), flag(F::GLC, 13), flag(F::LWE, 17), bits(Op, 18, 7), flag(F::SLC, 25),
        part(Source3, 53, 5, 2),
    ]).and(RESOURCE);
    const FLAT: Layout = flat(&[flag(F::GLC, 16), flag(F::SLC, 17)]);
    const EXPORT_FLAGS: &[Piece] = &[flag(F::COMPRESSED, 10), flag(F::VALID_MASK, 12)];
    const DS7: Layout = ds(&[flag(F::GDS, 17), bits(Op, 18, 8)]);
    const MIMG7: Layout = MIMG.and(&[bits(Shape, 14, 1), flag(F::R128, 15), flag(F::TFE, 16)]);

    /// GFX6 lacks the last.
    pub static GFX7: &[&Layout] = generation![
        layout(E::Smrd, 5, 0x18, &[
            bits(Imm, 0, 8), bits(Enable, 8, 1), part(Source0, 9, 6, 1), bits(Def0, 15, 7), bits(Op, 22, 5),
        ]),
        long(E::Vop3, 6, 0x34, &[bits(Abs, 8, 3), flag(F::CLAMP, 11), bits(Op, 17, 9)]).and(MODIFIERS),
        long(E::Vop3Sd, 6, 0x34, &[bits(Def1, 8, 7), bits(Op, 17, 9)]).and(MODIFIERS),
        vintrp(0x32),
        DS7,
        MUBUF.and(&[flag(F::ADDR64, 15), flag(F::SLC, 54), flag(F::TFE, 55)]),
        MTBUF.and(&[flag(F::ADDR64, 15), bits(Op, 16, 3)]),
        MIMG7,
        export(0x3e, EXPORT_FLAGS),
        FLAT,
    ];

    const fn smem(prefix: u32, pieces: &[Piece]) -> Layout {
        layout(E::Smem, 6, prefix, pieces).and(&[part(Source0, 0, 6, 1), bits(Def0, 6, 7), bits(Source2, 6, 7)])
    }

    const SMEM8: Layout = smem(0x30, &[flag(F::GLC, 16), bits(Enable, 17, 1), bits(Op, 18, 8), bits(Imm, 32, 20)]);
    const DS8: Layout = ds(&[flag(F::GDS, 16), bits(Op, 17, 8)]);
    const MUBUF8: Layout = MUBUF.and(&[flag(F::SLC, 17)]);
    const MTBUF8: Layout = MTBUF.and(&[bits(Op, 15, 4)]);

    pub static GFX8: &[&Layout] = generation![
        SMEM8, vop3(0x34), vop3_sd(0x34), vop3_interp(0x34), vintrp(0x35), DS8, FLAT,
        MUBUF8.and(&[flag(F::TFE, 55)]), MTBUF8, MIMG7.and(&[flag(F::D16, 63)]), export(0x31, EXPORT_FLAGS),
    ];

    const SMEM9: Layout = SMEM8.and(&[flag(F::BOTH_OFFSETS, 14), part(Imm, 52, 1, 20), bits(Source1, 57, 7)]);
    const MFMA: Layout = long(E::Mfma, 9, 0x1a7, &[
        bits(Imm, 8, 7), bits(Op, 16, 7), accumulator(Source0, 59), accumulator(Source1, 60), part(Imm, 61, 3, 7),
    ]);
    const FLAT9: Layout = FLAT.and(&[bits(Imm, 0, 13)]);
    const SCALAR_ADDRESS: &[Piece] = &[bits(Source1, 48, 7)];
    const TO_LDS: &[Piece] = &[flag(F::LDS, 13)];
    const MIMG9: Layout = MIMG.and(&[bits(Shape, 14, 1), flag(F::A16, 15), flag(F::D16, 63)]);

    pub static GFX9: &[&Layout] = generation![
        SMEM9, vop3p(9, 0x1a7), MFMA, vop3(0x34).and(OPSEL), vop3_sd(0x34), vop3_interp(0x34), vintrp(0x35), DS8,
        FLAT9.segment(E::Flat, 14, 0),
        FLAT9.segment(E::Scratch, 14, 1).and(SCALAR_ADDRESS).and(TO_LDS),
        FLAT9.segment(E::Global, 14, 2).and(SCALAR_ADDRESS).and(TO_LDS),
        MUBUF8.and(&[flag(F::TFE, 55)]), MTBUF8, MIMG9.and(&[flag(F::TFE, 16)]), export(0x31, EXPORT_FLAGS),
    ];

    /// The bit that moves both the result and the data to accumulation registers.
    const fn accumulators(at: u8) -> [Piece; 2] {
        [accumulator(Def0, at), accumulator(Source2, at)]
    }

    const MFMA90A: Layout = MFMA.and(&accumulators(15));
    const DS90A: Layout = DS8.and(&accumulators(25)).and(&[accumulator(Source1, 25)]);
    const FLAT90A: Layout = FLAT9.and(&[flag(F::SC1, 25)]).and(&accumulators(55));
    const MUBUF90A: Layout = MUBUF8.and(&[flag(F::SC1, 15)]).and(&accumulators(55));
    const MTBUF90A: Layout = MTBUF8.and(&[flag(F::SC1, 53)]).and(&accumulators(55));

    pub static GFX90A: &[&Layout] = generation![
        SMEM9, vop3p(9, 0x1a7), MFMA90A, vop3(0x34).and(OPSEL), vop3_sd(0x34), DS90A,
        FLAT90A.segment(E::Flat, 14, 0),
        FLAT90A.segment(E::Scratch, 14, 1).and(SCALAR_ADDRESS).and(TO_LDS),
        FLAT90A.segment(E::Global, 14, 2).and(SCALAR_ADDRESS).and(TO_LDS),
        MUBUF90A, MTBUF90A, MIMG9.and(&[flag(F::SC1, 7)]).and(&accumulators(16)),
    ];

    pub static GFX9_4: &[&Layout] = generation![
        SMEM9, vop3p(9, 0x1a7), MFMA90A, vop3(0x34).and(OPSEL), vop3_sd(0x34),
        long(E::Vop3Table, 6, 0x34, &[part(Imm, 8, 3, 3), bits(Op, 16, 10), part(Imm, 59, 2, 6), bits(Imm, 61, 3)])
            .and(OPSEL),
        DS90A,
        FLAT90A.segment(E::Flat, 14, 0),
        FLAT90A.segment(E::Scratch, 14, 1).and(SCALAR_ADDRESS).and(&[bits(Enable, 13, 1)]),
        FLAT90A.segment(E::Global, 14, 2).and(SCALAR_ADDRESS),
        MUBUF90A, MTBUF90A,
    ];

    const SMEM10: Layout = smem(0x3d, &[bits(Op, 18, 8), bits(Imm, 32, 21), bits(Source1, 57, 7)]);
    const FLAT10: Layout = FLAT.and(&[bits(Imm, 0, 12), flag(F::DLC, 12)]).and(SCALAR_ADDRESS);

    pub static GFX10: &[&Layout] = generation![
        SMEM10.and(&[flag(F::DLC, 14), flag(F::GLC, 16)]),
        vop3p(8, 0xcc), vop3(0x35).and(OPSEL), vop3_sd(0x35), vop3_interp(0x35), vintrp(0x32), DS7,
        FLAT10.segment(E::Flat, 14, 0),
        FLAT10.segment(E::Scratch, 14, 1).and(TO_LDS),
        FLAT10.segment(E::Global, 14, 2).and(TO_LDS),
        MUBUF.and(&[flag(F::DLC, 15), part(Op, 25, 1, 7), flag(F::SLC, 54), flag(F::TFE, 55)]),
        MTBUF.and(&[flag(F::DLC, 15), bits(Op, 16, 3), part(Op, 53, 1, 3)]),
        MIMG.and(&[
            part(Op, 0, 1, 7), bits(Nsa, 1, 2), bits(Shape, 3, 3), flag(F::DLC, 7), flag(F::R128, 15), flag(F::TFE, 16),
            flag(F::A16, 62), flag(F::D16, 63),
        ]),
        export(0x3e, EXPORT_FLAGS),
    ];

    const DUAL_X: Layout = layout(E::DualX, 6, 0x32, &[
        bits(Source0, 0, 9), bits(Source1, 9, 8), bits(Op, 22, 4), bits(Def0, 56, 8),
    ]);
    const DUAL_Y: Layout = layout(E::DualY, 6, 0x32, &[
        bits(Op, 17, 5), bits(Source0, 32, 9), bits(Source1, 41, 8), part(Def0, 49, 7, 1),
    ]);
    const fn vinterp(op_bits: u32) -> Layout {
        long(E::Vinterp, 8, 0xcd, &[bits(Imm, 8, 3), flag(F::CLAMP, 15), bits(Op, 16, op_bits), bits(Neg, 61, 3)]).and(OPSEL)
    }

    const LDS_DIRECT: Layout = layout(E::LdsDir, 8, 0xce, &[bits(Def0, 0, 8), bits(Imm, 8, 12), bits(Op, 20, 2)]);
    const EXPORT11: Layout = export(0x3e, &[flag(F::ROW, 13)]);
    const FLAT11: Layout = flat(&[
        bits(Imm, 0, 13), flag(F::DLC, 13), flag(F::GLC, 14), flag(F::SLC, 15), bits(Enable, 55, 1),
    ]).and(SCALAR_ADDRESS);
    const BUFFER11: &[Piece] = &[flag(F::SLC, 12), flag(F::DLC, 13), flag(F::OFFEN, 54), flag(F::IDXEN, 55)];

    pub static GFX11: &[&Layout] = generation![
        SMEM10.and(&[flag(F::DLC, 13), flag(F::GLC, 14)]),
        vop3p(8, 0xcc), vop3(0x35).and(OPSEL), vop3_sd(0x35), DUAL_X, DUAL_Y, vinterp(7), LDS_DIRECT, DS7,
        FLAT11.segment(E::Flat, 16, 0), FLAT11.segment(E::Scratch, 16, 1), FLAT11.segment(E::Global, 16, 2),
        buffer(E::Mubuf, &[bits(Op, 18, 8), flag(F::TFE, 53)]).and(BUFFER11),
        buffer(E::Mtbuf, &[bits(Op, 15, 4), bits(Shape, 19, 7)]).and(BUFFER11),
        layout(E::Mimg, 6, 0x3c, &[
            bits(Nsa, 0, 1), bits(Shape, 2, 3), flag(F::UNORM, 7), bits(Enable, 8, 4), flag(F::SLC, 12),
            flag(F::DLC, 13), flag(F::GLC, 14), flag(F::R128, 15), flag(F::A16, 16), flag(F::D16, 17), bits(Op, 18, 8),
            flag(F::TFE, 53), flag(F::LWE, 54), part(Source3, 58, 5, 2),
        ]).and(RESOURCE),
        EXPORT11,
    ];

    const fn vector_memory(encoding: E, prefix: u32, pieces: &[Piece]) -> Layout {
        layout(encoding, 6, prefix, pieces).and(&[
            bits(Op, 14, 8), bits(Def0, 32, 8), flag(F::SCOPE_ENGINE, 50), flag(F::SCOPE_DEVICE, 51), flag(F::GLC, 52),
            flag(F::SLC, 53), flag(F::DLC, 54), bits(Source0, 64, 8),
        ])
    }

    const FLAT12: Layout = vector_memory(E::Vflat, 0x3b, &[
        bits(Source1, 0, 7), bits(Enable, 49, 1), bits(Source2, 55, 8), bits(Imm, 72, 24),
    ]);
    const IMAGE12: &[Piece] = &[
        bits(Shape, 0, 3), flag(F::R128, 4), flag(F::D16, 5), flag(F::A16, 6), bits(Enable, 22, 4),
        bits(Source2, 32, 8), bits(Source1, 41, 7), bits(Addresses, 72, 24),
    ];

    pub static GFX12: &[&Layout] = generation![
        smem(0x3d, &[
            bits(Op, 13, 6), flag(F::SCOPE_ENGINE, 21), flag(F::SCOPE_DEVICE, 22), flag(F::GLC, 23), flag(F::SLC, 24),
            bits(Imm, 32, 24), bits(Source1, 57, 7),
        ]),
        vop3p(8, 0xcc), vop3(0x35).and(OPSEL), vop3_sd(0x35), DUAL_X, DUAL_Y, vinterp(5), LDS_DIRECT.and(&[part(Imm, 23, 1, 12)]),
        ds(&[bits(Op, 18, 8)]),
        FLAT12.segment(E::Vflat, 24, 0), FLAT12.segment(E::Vscratch, 24, 1), FLAT12.segment(E::Vglobal, 24, 2),
        vector_memory(E::Vbuffer, 0x31, &[
            bits(Source3, 0, 7), flag(F::TFE, 22), bits(Source2, 32, 8), bits(Source1, 41, 7), bits(Shape, 55, 7),
            flag(F::OFFEN, 62), flag(F::IDXEN, 63), bits(Imm, 72, 24),
        ]),
        vector_memory(E::Vimage, 0x34, &[flag(F::TFE, 55), part(Addresses, 56, 8, 24)]).and(IMAGE12),
        vector_memory(E::Vsample, 0x39, &[flag(F::TFE, 3), flag(F::UNORM, 13), flag(F::LWE, 40), bits(Source3, 55, 7)])
            .and(IMAGE12),
        EXPORT11,
    ];
}
