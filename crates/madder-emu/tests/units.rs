//! The texture unit and the matrix unit.

mod common;

use common::{BUFFER, DATA, OFFSET, copy, kernel, kernel_for, store, wait, words};
use madder_emu::{AddressMode, Emulator, Grid, ImageKind, ImageLayout, Number, Sampler, TexelFormat};
use madder_isa::{Dim, Inst, Opcode, Operand, Reg};
use madder_target::{Target, Wave};

const IMAGE: Reg = Reg::s(8);
const SAMPLER: Reg = Reg::s(16);
/// Two registers: the work-item's id, and 1.
const POSITION: Reg = Reg::v(2);

/// Runs `body` in six work-items on a 4x2 image of the bytes 0, 30, 60... Returns each one's [`DATA`], and the image.
fn run_on_image(number: Number, sampler: Sampler, body: &[Inst]) -> (Vec<u32>, Vec<u8>) {
    let prologue = [
        Inst::new(Opcode::S_LOAD_B128, &[Reg::s(4)], &[Reg::s(0).into()]).with_imm(8),
        wait(None, Some(0)),
        Inst::new(Opcode::S_LOAD_B256, &[IMAGE], &[Reg::s(4).into()]),
        Inst::new(Opcode::S_LOAD_B128, &[SAMPLER], &[Reg::s(6).into()]),
        Inst::new(Opcode::V_LSHRREV_B32, &[POSITION], &[Operand::Const(2), OFFSET.into()]),
        Inst::new(Opcode::V_MOV_B32, &[POSITION.offset(1)], &[Operand::Const(1)]),
        wait(None, Some(0)),
    ];
    let object = kernel(Wave::W32, 8, 3, &[&prologue, body, &[wait(Some(0), None), store(DATA)]].concat());
    let mut emulator = Emulator::new(&object).unwrap();
    let layout = ImageLayout::new(ImageKind::D2, [4, 2, 1], TexelFormat { channels: 1, bits: 8, number });
    let out = emulator.allocate("out", vec![0; 24]).unwrap();
    let image = emulator.allocate_image("image", layout, &[0, 30, 60, 90, 120, 150, 180, 210]).unwrap();
    let arguments = [out, image.descriptor, emulator.allocate_sampler("sampler", sampler).unwrap()];
    emulator.launch("k", &Grid::linear(6, 6), &arguments.map(|buffer| buffer.argument())).unwrap();
    (words(emulator.contents(out)), emulator.image_contents(image))
}

#[test]
fn loads_outside_an_image_give_zero_and_stores_convert() {
    let load = Inst::new(Opcode::IMAGE_LOAD, &[DATA], &[POSITION.into(), IMAGE.into()]).with_image(Dim::D2, 1);
    assert_eq!(run_on_image(Number::Unsigned, Sampler::default(), &[load]).0, [120, 150, 180, 210, 0, 0]);
    let write =
        Inst::new(Opcode::IMAGE_STORE, &[], &[POSITION.into(), IMAGE.into(), DATA.into()]).with_image(Dim::D2, 1);
    let (_, image) = run_on_image(Number::Unorm, Sampler::default(), &[copy(Operand::f32(0.25)), write]);
    assert_eq!(image, [0, 30, 60, 90, 64, 64, 64, 64]);
}

#[test]
fn a_store_of_one_channel_clears_the_others_or_on_gfx12_fills_them() {
    for (target, expected) in [(Target::GFX1100, [7, 0, 0, 0]), ("gfx1201".parse().unwrap(), [7; 4])] {
        let body = [
            Inst::new(Opcode::S_LOAD_B256, &[IMAGE], &[BUFFER.into()]),
            copy(Operand::Const(7)),
            wait(None, Some(0)),
            Inst::new(Opcode::IMAGE_STORE, &[], &[OFFSET.into(), IMAGE.into(), DATA.into()]).with_image(Dim::D1, 1),
        ];
        let object = kernel_for(target, Wave::W32, 8, 1, &body);
        let mut emulator = Emulator::new(&object).unwrap();
        let format = TexelFormat { channels: 4, bits: 8, number: Number::Unsigned };
        let image = emulator.allocate_image("image", ImageLayout::new(ImageKind::D1, [1; 3], format), &[9; 4]).unwrap();
        emulator.launch("k", &Grid::linear(1, 1), &[image.descriptor.argument()]).unwrap();
        assert_eq!(emulator.image_contents(image), expected);
    }
}

#[test]
fn samples_follow_the_filter_and_the_address_mode() {
    let to_float = |reg: Reg| Inst::new(Opcode::V_CVT_F32_I32, &[reg], &[reg.into()]);
    let sources = [POSITION.into(), IMAGE.into(), Operand::None, SAMPLER.into()];
    let sample = Inst::new(Opcode::IMAGE_SAMPLE_LZ, &[DATA], &sources).with_image(Dim::D2, 1);
    for (address_mode, is_linear, expected) in [
        (AddressMode::Repeat, false, [120, 150, 180, 210, 120, 150]),
        (AddressMode::Mirror, false, [120, 150, 180, 210, 210, 180]),
        (AddressMode::ClampToEdge, true, [60, 75, 105, 135, 150, 150]),
        (AddressMode::ClampToBorder, true, [30, 75, 105, 135, 75, 0]),
    ] {
        let sampler = Sampler { address_mode, is_linear, is_normalised: false, ..Sampler::default() };
        let (found, _) =
            run_on_image(Number::Unorm, sampler, &[to_float(POSITION), to_float(POSITION.offset(1)), sample]);
        let bytes: Vec<_> = found.into_iter().map(|bits| (f32::from_bits(bits) * 255.0).round() as u8).collect();
        assert_eq!(bytes, expected, "{sampler:?}");
    }
}

#[test]
fn a_matrix_product_spreads_its_rows_over_registers_and_groups_of_lanes() {
    let first = |row: usize, k: usize| row as i8 - 3 * k as i8;
    let second = |k: usize, column: usize| (k * column + 7) as u8;
    for wave in [Wave::W32, Wave::W64] {
        let (lanes, [a, b, sum]) = (wave.lanes() as usize, [4, 8, 12].map(Reg::v));
        let load = |to: Reg| Inst::new(Opcode::GLOBAL_LOAD_B128, &[to], &[DATA.into(), BUFFER.into()]);
        let product = Inst::new(Opcode::V_WMMA_I32_16X16X16_IU8, &[sum], &[a.into(), b.into(), Operand::Const(1)]);
        let mut body = vec![
            Inst::new(Opcode::V_LSHLREV_B32, &[DATA], &[Operand::Const(2), OFFSET.into()]),
            Inst::new(Opcode::V_AND_B32, &[DATA], &[Operand::Const(255), DATA.into()]),
            load(a),
            load(b).with_imm(256),
            wait(Some(0), None),
            Inst { neg: 1, ..product },
        ];
        body.extend((0..256 / lanes).map(|index| store(sum.offset(index as u16)).with_imm((4 * lanes * index) as i32)));
        let object = kernel(wave, 24, 1, &body);
        let mut emulator = Emulator::new(&object).unwrap();
        let factors =
            (0..1024).map(|at| if at < 256 { first(at / 16, at % 16) as u8 } else { second(at % 16, at / 16 % 16) });
        let buffer = emulator.allocate("matrices", factors.collect()).unwrap();
        emulator.launch("k", &Grid::linear(wave.lanes(), wave.lanes()), &[buffer.argument()]).unwrap();
        let element =
            |at: usize| (0..16).map(|k| i32::from(first(at / 16, k)) * i32::from(second(k, at % 16))).sum::<i32>() + 1;
        assert_eq!(words(emulator.contents(buffer)), (0..256).map(|at| element(at) as u32).collect::<Vec<_>>());
    }
}
