//! WGSL, as naga writes it.

use half::f16;
use madder_emu::{AddressMode, Grid, ImageKind, Number, Sampler};
use madder_target::Feature;

use crate::harness::*;

/// A shader for workgroups of 64 whose body sees the invocation's number as `id`.
pub fn shader(globals: &str, body: &str) -> Program {
    let source = format!(
        "{globals}
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) ids: vec3u) {{ let id = ids.x; {body} }}"
    );
    Program::new("test.wgsl", &[&source])
}

pub const WORDS: &str = "@group(0) @binding(0) var<storage, read_write> words: array<u32>;";

#[test]
fn lanes_leave_loops_and_switches_at_different_times() {
    let program = shader(
        &format!(
            "{WORDS}
            fn walk(x: ptr<function, u32>) -> u32 {{
                var steps = 0u;
                loop {{
                    switch *x % 5 {{
                        case 0, 3: {{ *x = *x / 3 + 1; continue; }}
                        case 1: {{ if steps > 4 {{ return steps + 100; }} *x += 7; }}
                        default: {{ *x >>= 2; }}
                    }}
                    *x ^= steps;
                    continuing {{ steps++; break if *x < 50; }}
                }}
                return steps;
            }}"
        ),
        "var x = words[id]; let steps = walk(&x); words[id] = x + (steps << 24);",
    );
    let walk = |mut x: u32| {
        for steps in 0u32.. {
            x = match x % 5 {
                0 | 3 => x / 3 + 1,
                1 if steps > 4 => return x.wrapping_add((steps + 100) << 24),
                1 => x.wrapping_add(7) ^ steps,
                _ => x >> 2 ^ steps,
            };
            if x < 50 {
                return x + ((steps + 1) << 24);
            }
        }
        unreachable!()
    };
    program.run(128, 64, &[changed(noise(128), noise(128).into_iter().map(walk))]);
}

#[test]
fn private_arrays_and_tables_take_any_index() {
    let program = shader(
        &format!("{WORDS} const PRIMES = array(2u, 3, 5, 7, 11); var<private> counts: array<u32, 70>;"),
        "for (var i = 0u; i <= id; i++) { counts[i * 3 % 70] += PRIMES[i % 5]; } words[id] = counts[id / 2 * 3 % 70];",
    );
    program.run(64, 64, &[output((0..64).map(|id| [2u32, 3, 5, 7, 11][id / 2 % 5]))]);
}

#[test]
fn stray_accesses_do_nothing_and_lengths_are_known() {
    let program = shader(
        &format!("{WORDS} @group(1) @binding(0) var<storage> given: array<vec2u>;"),
        "words[id] = given[id].y + 1000 * arrayLength(&given);",
    );
    let expected = (0..20u32).map(|id| 5000 + if id < 5 { 2 * id + 1 } else { 0 });
    program.with(|options| options.robust = true).run(64, 64, &[output(expected), input(0..10), value(80), value(40)]);
}

#[test]
fn workgroup_memory_starts_as_zero_and_takes_atomics() {
    let program = shader(
        "@group(0) @binding(0) var<storage> given: array<u32>;
        @group(0) @binding(1) var<storage, read_write> totals: array<atomic<u32>, 9>;
        var<workgroup> bins: array<atomic<u32>, 8>;",
        "atomicAdd(&bins[given[id] % 8], 1u);
        atomicMax(&totals[8], given[id]);
        workgroupBarrier();
        if id % 64 < 8 { atomicAdd(&totals[id % 64], atomicLoad(&bins[id % 64])); }",
    );
    let given = noise(192);
    let counts = (0..8).map(|bin| given.iter().filter(|&x| x % 8 == bin).count() as u32);
    program.run(192, 64, &[input(&given), changed([0; 9], counts.chain(given.iter().copied().max()))]);
}

#[test]
fn subgroups_scan_and_shuffle() {
    let program =
        shader(WORDS, "if id % 4 != 2 { words[id] = subgroupExclusiveAdd(id) + (subgroupShuffle(id, 7u) << 16); }");
    program.run_by_wave(Grid::linear(128, 64), |lanes| {
        let word = |id: u32| {
            let first = id / lanes * lanes;
            if id % 4 == 2 { 0 } else { (first..id).filter(|id| id % 4 != 2).sum::<u32>() + ((first + 7) << 16) }
        };
        vec![changed([0; 128], (0..128).map(word))]
    });
}

#[test]
fn bits_bytes_and_halves_are_packed() {
    let program = shader(
        "enable f16; @group(0) @binding(0) var<storage, read_write> rows: array<vec4u>;",
        "let x = rows[id].x;
        let halves = vec2h(vec2u(x % 16, id)) * vec2h(0.5, 2.0) + 1.0;
        rows[id] = vec4u(dot4U8Packed(x, 0x01020304), insertBits(reverseBits(x), id, 4, 6),
            pack2x16float(vec2f(halves)), pack4x8unorm(unpack4x8unorm(x).wzyx));",
    );
    let row = |(id, x): (u32, u32)| {
        let dot = x.to_be_bytes().into_iter().zip(1..).map(|(byte, weight)| u32::from(byte) * weight).sum();
        let [low, high] = [(x % 16) as f32 / 2.0, 2.0 * id as f32].map(|n| u32::from(f16::from_f32(n + 1.0).to_bits()));
        [dot, x.reverse_bits() & !0x3f0 | id << 4, high << 16 | low, x.swap_bytes()]
    };
    program.run(64, 64, &[changed(noise(64).into_iter().map(|x| [x; 4]), (0..).zip(noise(64)).map(row))]);
}

#[test]
fn a_filtered_texture_is_copied_to_a_storage_texture() {
    let program = shader(
        "@group(0) @binding(0) var source: texture_2d<f32>;
        @group(0) @binding(1) var linear: sampler;
        @group(0) @binding(2) var destination: texture_storage_2d<r32float, write>;",
        "let at = vec2u(id % 8, id / 8);
        let between = (vec2f(at) + vec2f(1.0, 0.5)) / vec2f(textureDimensions(source));
        textureStore(destination, at.yx, textureSampleLevel(source, linear, between, 0.0) + textureLoad(source, at, 0));",
    );
    let image = |contents: Argument| contents.image(ImageKind::D2, [8, 8, 1], Number::Float);
    let linear =
        Sampler { address_mode: AddressMode::ClampToEdge, is_linear: true, is_normalised: true, ..Sampler::default() };
    let expected = (0..64).map(|at| 2.0 * (at % 8 * 8 + at / 8) as f32 + if at < 56 { 0.5 } else { 0.0 });
    let arguments = [image(input((0..64u8).map(f32::from))), Argument::Sampler(linear), image(output(expected))];
    program.needs(&[Feature::Images]).run(64, 64, &arguments);
}

#[test]
fn integers_are_gathered_from_the_same_texels_as_floats() {
    let source = "
    @group(0) @binding(0) var numbers: texture_2d<u32>;
    @group(0) @binding(1) var nearest: sampler;
    @group(0) @binding(2) var<storage, read_write> results: array<vec4u>;
    @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) id: u32) {
        results[id] = textureGather(0, numbers, nearest, (vec2(f32(id % 8), f32(id / 8)) + 0.25) / 8);
    }";
    let numbers = input(0..64u32).image(ImageKind::D2, [8, 8, 1], Number::Unsigned);
    let nearest = Sampler { is_normalised: true, address_mode: AddressMode::ClampToEdge, ..Default::default() };
    let around = |id: u32| {
        [(1, 0), (0, 0), (0, 1), (1, 1)].map(|(x, y)| (id % 8).saturating_sub(x) + 8 * (id / 8).saturating_sub(y))
    };
    let program = Program::new("test.wgsl", &[source]).needs(&[Feature::Images]);
    let program = program.refused_on(madder_target::InstructionSet::Gfx90a, "only samples plainly");
    program.run(64, 64, &[numbers, Argument::Sampler(nearest), output((0..64).map(around))]);
}
