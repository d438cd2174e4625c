//! OpenCL C: images and samplers.

use half::f16;
use madder_emu::{AddressMode, ImageKind, Number, Sampler};
use madder_target::Feature;

use crate::harness::*;

fn kernel(source: &str) -> Program {
    crate::kernel(source).needs(&[Feature::Images])
}

/// 8 by 4 floats, each `10 * y + x`.
fn ramp() -> Argument {
    input((0..32).map(|n| (n / 8 * 10 + n % 8) as f32)).image(ImageKind::D2, [8, 4, 1], Number::Float)
}

#[test]
fn literal_samplers_clamp_repeat_and_filter() {
    let program = kernel(
        "constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
        constant sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        constant sampler_t repeat = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
        constant sampler_t mirror = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_NEAREST;
        float blend(read_only image2d_t image, float2 at) {
            const sampler_t linear = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
            return read_imagef(image, linear, at).x;
        }
        kernel void k(read_only image2d_t image, global float *out) {
            int i = get_global_id(0), x = i - 4;
            float2 fraction = (float2)((x + 0.5f) / 8, 0.375f);
            out[6 * i] = read_imagef(image, edge, (int2)(x, 1)).x;
            out[6 * i + 1] = read_imagef(image, border, (int2)(x, 1)).x;
            out[6 * i + 2] = read_imagef(image, repeat, fraction).x;
            out[6 * i + 3] = read_imagef(image, mirror, fraction).x;
            out[6 * i + 4] = blend(image, (float2)(x + 0.75f, 2.0f));
            out[6 * i + 5] = read_imagef(image, edge, (float2)(x + 0.999f, 3.0f)).x;
        }",
    );
    let row = |x: i32| {
        let (clamped, mirrored) = (x.clamp(0, 7), if x < 0 { -1 - x } else { x.min(15 - x) });
        let nearest = [10 + clamped, if x == clamped { 10 + x } else { 0 }, 10 + x.rem_euclid(8), 10 + mirrored];
        let [a, b, c, d] = nearest.map(|n| n as f32);
        [a, b, c, d, 15.0 + (x as f32 + 0.25).clamp(0.0, 7.0), 30.0 + clamped as f32]
    };
    program.run(16, 16, &[ramp(), output((-4..12).map(row))]);
}

#[test]
fn samplers_can_be_arguments() {
    let program = kernel(
        "kernel void k(read_only image2d_t image, sampler_t nearest, sampler_t linear, global float2 *out) {
            float x = get_global_id(0);
            out[get_global_id(0)] = (float2)(read_imagef(image, nearest, (float2)(x + 0.999f, 1.5f)).x,
                read_imagef(image, linear, (float2)((x + 1) / 8, 0.125f)).x);
        }",
    );
    let nearest = Sampler {
        address_mode: AddressMode::ClampToEdge,
        is_linear: false,
        is_normalised: false,
        ..Sampler::default()
    };
    let linear =
        Sampler { address_mode: AddressMode::Repeat, is_linear: true, is_normalised: true, ..Sampler::default() };
    let expected = (0..8).map(|x| [10.0 + x as f32, (x + (x + 1) % 8) as f32 / 2.0]);
    program.run(8, 8, &[ramp(), Argument::Sampler(nearest), Argument::Sampler(linear), output(expected)]);
}

#[test]
fn texels_convert_between_formats() {
    let program = kernel(
        "kernel void k(read_only image1d_t bytes, read_only image3d_t shorts, write_only image2d_t halves,
                write_only image2d_array_t words, write_only image1d_t fractions) {
            int i = get_global_id(0);
            uint4 texel = read_imageui(bytes, i);
            write_imagef(halves, (int2)(i % 4, i / 4), convert_float4(texel.wzyx));
            int4 at = (int4)(i % 2, i / 2 % 2, i / 4, 0);
            write_imagei(words, at, read_imagei(shorts, at) * 3);
            write_imagef(fractions, i, (float4)(i / 7.0f));
        }",
    );
    let (texels, shorts) = (noise(8).into_iter().map(u32::to_le_bytes), (0..16).map(|n: i16| 1000 * (n - 8)));
    let halves = texels.clone().map(|[r, g, b, a]| [a, b, g, r].map(f16::from));
    let arguments = [
        input(texels).image(ImageKind::D1, [8, 1, 1], Number::Unsigned),
        input(shorts.clone()).image(ImageKind::D3, [2, 2, 2], Number::Signed),
        output(halves).image(ImageKind::D2, [4, 2, 1], Number::Float),
        output(shorts.map(|n| 3 * i32::from(n))).image(ImageKind::D2Array, [2, 2, 2], Number::Signed),
        output([0u8, 36, 73, 109, 146, 182, 219, 255]).image(ImageKind::D1, [8, 1, 1], Number::Unorm),
    ];
    program.run(8, 8, &arguments);
}

#[test]
fn images_tell_their_size_and_format() {
    // Clang 22 does not add CLK_SNORM_INT8 to SPIR-V's number for a data type, so only its low bits are compared.
    let program = kernel(
        "kernel void k(read_only image3d_t volume, read_only image1d_array_t rows, global int8 *out) {
            *out = (int8)(get_image_dim(volume).xyz, get_image_width(rows), (int)get_image_array_size(rows),
                get_image_channel_data_type(volume) % 16, get_image_channel_order(volume) == CLK_RG,
                get_image_channel_data_type(rows) % 16);
        }",
    );
    let volume = input([0u8; 120]).image(ImageKind::D3, [5, 4, 3], Number::Unorm);
    let rows = input([0f32; 42]).image(ImageKind::D1Array, [7, 1, 6], Number::Float);
    program.run(1, 1, &[volume, rows, output([5, 4, 3, 7, 6, 2, 1, 14])]);
}

#[test]
fn work_items_may_read_different_images() {
    let program = kernel(
        "kernel void k(read_only image2d_t a, read_only image2d_t b, global float *out) {
            int i = get_global_id(0);
            out[i] = (i % 3 ? read_imagef(a, (int2)(i, 2)) : read_imagef(b, (int2)(i, 2))).x;
        }",
    );
    let flat = input([-1f32; 32]).image(ImageKind::D2, [8, 4, 1], Number::Float);
    program.run(8, 8, &[ramp(), flat, output((0..8).map(|i| if i % 3 != 0 { 20.0 + i as f32 } else { -1.0 }))]);
}
