//! GLSL: layouts, descriptors, addresses, atomics and the narrow types.

use half::bf16;

use crate::harness::*;
use crate::shader;

const TYPES: &str = "EXT_shader_explicit_arithmetic_types";

#[test]
fn matrices_follow_their_layout() {
    let program = shader(
        "",
        "layout(binding = 0, std140) uniform In { layout(row_major) mat2x3 rows; mat2 columns[2]; float spaced[2]; };
        layout(binding = 1, std430, row_major) buffer Out { mat2x3 product; vec2 picked[64]; };
        void main() {
            if (id == 0) product = rows * columns[1];
            picked[id] = vec2(rows[id % 2][id % 3], columns[id / 32][id % 2].y + spaced[id % 2]);
        }",
    );
    // Every row, column and array element starts 16 bytes after the last.
    let lines = [[1, 2], [3, 4], [5, 6], [7, 8], [9, 10], [1, 2], [3, 5], [100, 0], [200, 0]];
    let product = lines[..3].iter().map(|row| [row[0] + 2 * row[1], 3 * row[0] + 5 * row[1]]);
    let picked = (0..64).map(|i| [lines[i % 3][i % 2], lines[3 + i / 32 * 2 + i % 2][1] + lines[7 + i % 2][0]]);
    let given = input(lines.map(|[a, b]| [a as f32, b as f32, -1.0, -1.0]));
    program.run(64, 64, &[given, output(product.chain(picked).map(|pair| pair.map(|n| n as f32)))]);
}

#[test]
fn specialisation_sizes_arrays_and_picks_code() {
    let source = "layout(constant_id = 3) const uint COUNT = 1;
        layout(constant_id = 4) const bool NEGATES = false;
        layout(constant_id = 5) const float SCALE = 1.0;
        const uint TWICE = 2 * COUNT + 1;
        layout(binding = 0) buffer Out { float results[]; };
        void main() {
            float steps[TWICE];
            for (uint i = 0; i < TWICE; i++) steps[i] = SCALE * i;
            results[id] = NEGATES ? -steps[id % TWICE] - 1 : steps[id % TWICE];
        }";
    shader("", source).run(64, 64, &[output((0..64).map(|i| (i % 3) as f32))]);
    let specialised = shader("", source).with(|options| {
        options.spec_constants = [(3, "0x4"), (4, "true"), (5, "0.5")].map(|(id, text)| (id, text.into())).to_vec()
    });
    specialised.run(64, 64, &[output((0..64).map(|i| -0.5 * (i % 9) as f32 - 1.0))]);
}

#[test]
fn buffer_addresses_can_be_followed_and_computed() {
    let program = shader(
        &format!("{TYPES} EXT_buffer_reference2 EXT_buffer_reference_uvec2"),
        "layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint value; };
        layout(buffer_reference) buffer Directory { Word pages[2]; };
        layout(push_constant) uniform Push { Directory directory; uvec2 results; };
        void main() {
            Word from = directory.pages[id % 2] + id / 2;
            Word(uint64_t(Word(results)) + 4 * id).value = from.value;
        }",
    );
    let directory = Argument::Table(vec![input(0..32u32), input(100..132u32)]);
    program.run(64, 64, &[Argument::Addresses(vec![directory, output((0..64u32).map(|i| i % 2 * 100 + i / 2))])]);
}

#[test]
fn lanes_may_index_arrays_of_buffers_differently() {
    let program = shader(
        "EXT_nonuniform_qualifier",
        "layout(binding = 0) readonly buffer Sized { uint words[]; } sized[3];
        layout(binding = 1) buffer Unsized { uint words[]; } unsized[];
        void main() {
            uint from = id % 3;
            unsized[nonuniformEXT(id / 32)].words[id % 32] =
                sized[nonuniformEXT(from)].words[1] + sized[nonuniformEXT(from)].words.length();
        }",
    );
    let expected = |ids: std::ops::Range<usize>| output(ids.map(|i| [12, 23, 34][i % 3]));
    let sized = [input([0, 10]), input([0, 20, 0]), input([0, 30, 0, 0])];
    let rest = [Argument::Table(vec![expected(0..32), expected(32..64)]), value(8), value(12), value(16)];
    program.run(64, 64, &[&sized[..], &rest].concat());
}

#[test]
fn robust_access_drops_what_strays() {
    let source = "layout(binding = 0) readonly buffer In { uvec2 pairs[]; };
        layout(binding = 1) buffer Out { uint results[]; };
        void main() {
            results[id] = 1 + pairs[id % 2 == 0 ? id : 0x20000000 + id].y;
            atomicAdd(results[id + 40], 1);
            results[-1 - int(id)] = 7;
        }";
    let expected = (0..40).map(|i| if i % 2 == 0 && i < 10 { 2 + 2 * i } else { 1 });
    let arguments = [input(0..21), output::<u32>(expected), value(84), value(160)];
    shader("", source).with(|options| options.robust = true).run(64, 64, &arguments);
}

#[test]
fn float_atomics_add_and_compare_at_every_width() {
    let program = shader(
        &format!("{TYPES} EXT_shader_atomic_float EXT_shader_atomic_float2 KHR_memory_scope_semantics"),
        "layout(binding = 0) buffer Singles { float singles[4]; };
        layout(binding = 1) buffer Doubles { double doubles[2]; };
        layout(binding = 2) buffer Halves { float16_t halves[2]; };
        shared float total;
        void main() {
            if (gl_LocalInvocationIndex == 0) total = 0;
            barrier();
            atomicAdd(total, 0.5);
            atomicAdd(singles[0], float(id));
            atomicMin(singles[1], 20.0 - id);
            atomicMax(singles[2], 20.0 - id);
            atomicAdd(doubles[0], 0.25lf);
            atomicMax(doubles[1], double(id));
            atomicAdd(halves[id % 2], float16_t(1 + id % 2));
            barrier();
            if (gl_LocalInvocationIndex == 0) atomicAdd(singles[3], total);
        }",
    );
    let halves = changed([0u16; 2], [64.0, 128.0].map(|n| half::f16::from_f32(n).to_bits()));
    program.run(
        128,
        64,
        &[changed([0f32; 4], [8128.0, -107.0, 20.0, 64.0]), changed([0f64; 2], [32.0, 127.0]), halves],
    );
}

#[test]
fn a_released_flag_publishes_data() {
    let source = "#pragma use_vulkan_memory_model
        layout(binding = 0) buffer Data { uint flag; nonprivate uint message; uint copies[64]; };
        void main() {
            if (id == 0) {
                message = 42;
                atomicStore(flag, 1u, gl_ScopeDevice, gl_StorageSemanticsBuffer,
                    gl_SemanticsRelease | gl_SemanticsMakeAvailable);
            }
            if (gl_WorkGroupID.x == 0) { if (id == 1) copies[0] = message * 0; return; }
            while (atomicLoad(flag, gl_ScopeDevice, gl_StorageSemanticsBuffer,
                gl_SemanticsAcquire | gl_SemanticsMakeVisible) == 0) {}
            copies[id - 64] = message;
        }";
    shader("KHR_memory_scope_semantics", source).run(
        128,
        64,
        &[changed([0u32; 66], (0..66).map(|i| [1, 42][i.min(1)]))],
    );
}

#[test]
fn shared_blocks_alias_and_can_start_as_zero() {
    let aliased = "shared Words { uint words[64]; }; shared Bytes { uint8_t bytes[256]; };
        layout(binding = 0) buffer Out { uint results[]; };
        void main() { words[id] = id << 16; barrier(); results[id] = bytes[4 * (63 - id) + 2]; }";
    shader(&format!("{TYPES} EXT_shared_memory_block"), aliased).run(64, 64, &[output((0..64u32).rev())]);
    let cleared = "shared uint counts[100] = {};
        layout(binding = 0) buffer Out { uint results[]; };
        void main() { atomicAdd(counts[id % 3 + 97], 1); barrier(); results[id] = counts[36 + id]; }";
    let expected = (0..64).map(|i: usize| [0u32, 22, 21, 21][i.saturating_sub(60)]);
    shader("EXT_null_initializer", cleared).run(64, 64, &[output(expected)]);
}

#[test]
fn integer_dot_products_mix_signs_and_saturate() {
    let program = shader(
        &format!("{TYPES} EXT_integer_dot_product"),
        "layout(binding = 0) buffer In { uvec2 pairs[]; };
        layout(binding = 1) buffer Out { ivec4 results[]; };
        void main() {
            uint a = pairs[id].x, b = pairs[id].y;
            results[id] = ivec4(dotPacked4x8EXT(int(a), int(b)), dotEXT(unpack8(int(a)), unpack8(b)),
                dotPacked4x8AccSatEXT(a, b, 0xffff0000u), dotAccSatEXT(unpack16(int(a)) / 2s, unpack16(int(b)), 0x78000000));
        }",
    );
    let row = |pair: &[u32]| {
        let [a, b] = [pair[0], pair[1]].map(u32::to_le_bytes);
        let dot = |read: [fn(u8) -> i32; 2]| (0..4).map(|i| read[0](a[i]) * read[1](b[i])).sum::<i32>();
        let (signed, unsigned) = (|byte| (byte as i8).into(), i32::from);
        let short = |shift: u32| i32::from((pair[0] >> shift) as i16 / 2) * i32::from((pair[1] >> shift) as i16);
        let capped = (dot([unsigned, unsigned]) as u32).saturating_add(0xffff_0000);
        [
            dot([signed, signed]),
            dot([signed, unsigned]),
            capped as i32,
            (short(0) + short(16)).saturating_add(0x7800_0000),
        ]
    };
    program.run(64, 64, &[input(noise(128)), output(noise(128).chunks(2).map(row))]);
}

#[test]
fn bfloat16_converts_and_multiplies() {
    let program = shader(
        "EXT_bfloat16",
        "layout(binding = 0) buffer In { float numbers[]; };
        layout(binding = 1) buffer Out { bf16vec2 results[]; };
        void main() {
            bf16vec2 small = bf16vec2(id % 8, 3);
            results[id] = bf16vec2(bfloat16_t(numbers[id]), dot(small, small));
        }",
    );
    let numbers: Vec<f32> = noise(64).iter().map(|bits| f32::from_bits(bits & 0xbfff_ffff | 1 << 23)).collect();
    let expected = (0..64).map(|i| [numbers[i], ((i % 8).pow(2) + 9) as f32].map(bf16::from_f32));
    program.run(64, 64, &[input(&numbers), output(expected)]);
}

#[test]
fn eight_bit_floats_convert_both_ways() {
    let program = shader(
        &format!("{TYPES} EXT_float_e4m3 EXT_float_e5m2"),
        "layout(binding = 0) buffer In { floate4m3_t narrow[]; };
        layout(binding = 1) buffer Wide { float wide[]; };
        layout(binding = 2) buffer Other { floate5m2_t other[]; };
        void main() {
            wide[id] = float(narrow[id]);
            saturatedConvertEXT(other[id], id < 60 ? exp2(float(id / 4) - 7) * (1.05 + id % 4 * 0.25) : 1e9);
        }",
    );
    let codes = (0..64u8).map(|i| 2 * i);
    let wide = codes.clone().map(|code| match (code >> 3, f32::from(code & 7) / 8.0) {
        (0, fraction) => fraction / 64.0,
        (exponent, fraction) => (1.0 + fraction) * 2f32.powi(i32::from(exponent) - 7),
    });
    let other = (0..64u8).map(|i| if i < 60 { 32 + i } else { 0x7b });
    program.run(64, 64, &[input(codes), output(wide), output(other)]);
}

#[test]
fn precise_arithmetic_is_neither_fused_nor_regrouped() {
    let source = "layout(binding = 0) buffer Out { vec2 result; };
        layout(push_constant) uniform Push { float x; };
        void main() { precise vec2 exact = vec2(x * x - 1.0, (x + 1e8) - 1e8); result = exact; }";
    let x = 1.0 + 2f32.powi(-13);
    shader("", source).run(64, 64, &[output([x * x - 1.0, 0.0]), value(x)]);
}

#[test]
fn a_deep_tree_of_calls_stays_small() {
    let levels = (1..=16).map(|n| {
        format!(
            "uint f{n}(uint x) {{ if ((x & {n}u) != 0) return f{0}(x * 3 + 1); return f{0}(x >> 1) + {n}; }}\n",
            n - 1
        )
    });
    let source = format!(
        "layout(binding = 0) buffer Data {{ uint words[]; }};
        uint f0(uint x) {{ return x; }}
        {}
        void main() {{ words[id] = f16(words[id]); }}",
        levels.collect::<String>()
    );
    fn follow(n: u32, x: u32) -> u32 {
        match (n, x & n) {
            (0, _) => x,
            (_, 0) => follow(n - 1, x >> 1).wrapping_add(n),
            _ => follow(n - 1, x.wrapping_mul(3).wrapping_add(1)),
        }
    }
    let program = shader("", &source);
    program.run(64, 64, &[changed(noise(64), noise(64).into_iter().map(|x| follow(16, x)))]);
    assert!(madder_analysis::disassemble(&program.object()).lines().count() < 5000);
}

#[test]
fn ray_queries_are_refused_by_name() {
    let source = "layout(binding = 0) uniform accelerationStructureEXT scene;
        void main() { rayQueryEXT query; rayQueryInitializeEXT(query, scene, 0, 1, vec3(0), 0, vec3(1), 1); }";
    shader("EXT_ray_query", source).assert_refused("ray tracing");
}
