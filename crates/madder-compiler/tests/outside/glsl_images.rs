//! GLSL: storage images, textures and arrays of them.

use madder_emu::{AddressMode, ImageKind, Number, Sampler};
use madder_target::{Feature, InstructionSet};

use crate::harness::*;

fn nearest() -> Argument {
    Argument::Sampler(Sampler {
        address_mode: AddressMode::ClampToEdge,
        is_linear: false,
        is_normalised: true,
        ..Sampler::default()
    })
}

fn shader(extensions: &str, source: &str) -> Program {
    crate::shader(extensions, source).needs(&[Feature::Images])
}

/// 8 by 8 pairs of floats: `first + 10 * y + x`, and its negative.
fn ramp(first: u32) -> Argument {
    let texels = (0..64).map(|n| (first + n / 8 * 10 + n % 8) as f32).map(|n| [n, -n]);
    input(texels).image(ImageKind::D2, [8, 8, 1], Number::Float)
}

#[test]
fn textures_are_fetched_sampled_and_gathered() {
    let program = shader(
        "",
        "layout(binding = 0) uniform sampler2D picture;
        layout(binding = 1) buffer Out { vec4 results[][3]; };
        void main() {
            ivec2 at = ivec2(id % 8, id / 8);
            vec2 centre = (vec2(at) + 0.5) / textureSize(picture, 0);
            results[id][0] = vec4(texelFetch(picture, at, 0).x, textureLod(picture, centre, 0).y,
                textureLodOffset(picture, centre, 0, ivec2(-2, 1)).x, textureProjLod(picture, vec3(2 * centre, 2), 0).x);
            results[id][1] = textureGather(picture, centre + 1.0 / 16, 1);
            results[id][2] = textureGatherOffsets(picture, centre + 1.0 / 16,
                ivec2[](ivec2(0), ivec2(1, 0), ivec2(0, -1), ivec2(-3, 2)));
        }",
    );
    let row = |i: i32| {
        let at = |dx: i32, dy: i32| (1 + 10 * (i / 8 + dy).clamp(0, 7) + (i % 8 + dx).clamp(0, 7)) as f32;
        [
            [at(0, 0), -at(0, 0), at(-2, 1), at(0, 0)],
            [-at(0, 1), -at(1, 1), -at(1, 0), -at(0, 0)],
            [at(0, 0), at(1, 0), at(0, -1), at(-3, 2)],
        ]
    };
    let program = program.refused_on(InstructionSet::Gfx90a, "only samples plainly");
    program.run(64, 64, &[ramp(1), nearest(), output((0..64).map(row))]);
}

#[test]
fn lanes_may_index_arrays_of_textures_differently() {
    let program = shader(
        "EXT_nonuniform_qualifier",
        "layout(binding = 0) uniform texture2D sized[2];
        layout(binding = 1) uniform sampler nearest;
        layout(binding = 2) uniform sampler2D unsized[];
        layout(binding = 3) buffer Out { vec2 results[]; };
        void main() {
            results[id] = vec2(textureLod(nonuniformEXT(sampler2D(sized[id % 2], nearest)), vec2(0), 0).x,
                textureLod(unsized[nonuniformEXT(id % 3)], vec2(1), 0).x);
        }",
    );
    let table = Argument::Table(vec![ramp(300), nearest(), ramp(400), nearest(), ramp(500), nearest()]);
    let expected = (0..64).map(|i| [100 + i % 2 * 100, 377 + i % 3 * 100].map(|n| n as f32));
    program.run(64, 64, &[ramp(100), ramp(200), nearest(), table, output(expected)]);
}

#[test]
fn storage_images_are_read_written_and_changed_atomically() {
    let program = shader(
        "EXT_shader_atomic_float",
        "layout(binding = 0, rgba8) uniform image2DArray colours;
        layout(binding = 1, r32i) uniform iimage1D counters;
        layout(binding = 2, r32f) uniform image2D total;
        void main() {
            ivec3 size = imageSize(colours), at = ivec3(id % size.x, id / size.x % size.y, id / 32);
            imageStore(colours, at, imageLoad(colours, at).gbar);
            imageAtomicAdd(counters, 0, int(id));
            imageAtomicMin(counters, 1, 10 - int(id));
            imageAtomicOr(counters, 2, size.z << id % 4);
            imageAtomicCompSwap(counters, 3, 5, 6);
            imageAtomicAdd(total, ivec2(0), 0.25);
        }",
    );
    let texels = |turn| noise(64).into_iter().map(move |texel| texel.rotate_right(turn).to_le_bytes());
    let arguments = [
        changed(texels(0), texels(8)).image(ImageKind::D2Array, [8, 4, 2], Number::Unorm),
        changed([0, 0, 0, 5], [2016, -53, 30, 6]).image(ImageKind::D1, [4, 1, 1], Number::Signed),
        changed([1f32], [17.0]).image(ImageKind::D2, [1, 1, 1], Number::Float),
    ];
    program.run(64, 64, &arguments);
}
