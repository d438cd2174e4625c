//! OpenCL C: memory, arguments, control flow, linking and float controls.

use half::f16;
use madder_emu::Grid;

use crate::harness::*;
use crate::{kernel, kernels, kernels_by};

#[test]
fn work_item_functions_describe_the_launch() {
    let program = kernels(
        "CL2.0",
        &["kernel void k(global uint8 *out, uint axis) {
            out[get_global_linear_id()] = (uint8)(get_global_id(axis), get_local_id(axis), get_group_id(axis),
                get_local_size(axis), get_enqueued_local_size(axis), get_num_groups(axis), get_global_size(axis),
                get_local_linear_id() + 100 * get_work_dim());
        }"],
    );
    // The last workgroups are partial in both dimensions.
    let grid = Grid { dimensions: 2, global: [10, 7, 1], local: [4, 3, 1], offset: [5, 9, 0] };
    for axis in 0..2 {
        let item = |n: u32| {
            let at = [n % 10, n / 10];
            let size = [0, 1].map(|a| grid.local[a].min(grid.global[a] - at[a] / grid.local[a] * grid.local[a]));
            let (id, full, total) = (at[axis], grid.local[axis], grid.global[axis]);
            let linear = at[1] % 3 * size[0] + at[0] % 4;
            [id + grid.offset[axis] as u32, id % full, id / full, size[axis], full, 3, total, linear + 200]
        };
        program.run_by_wave(grid, |_| vec![output((0..70).map(item)), value(axis as u32)]);
    }
}

#[test]
fn structures_are_passed_by_value() {
    let program = kernel(
        "typedef struct { char c; long l; short s[3]; float3 v; } Mixed;
        typedef struct __attribute__((packed)) { uchar a; uint b; } Packed;
        int bump(Mixed m, int i) { m.s[i] += 1; return m.s[0] + m.s[1] + m.s[2]; }
        kernel void k(char first, Mixed m, Packed p, global int *out) {
            int i = get_global_id(0);
            out[i] = first + m.c + (m.l >> 32) + bump(m, i % 3) * m.s[i % 3] + (int)m.v.z + p.a + p.b;
        }",
    );
    let mixed = [bytes([-3i64, 7 << 32]), bytes([10i16, 20, 30, 0, 0, 0, 0, 0]), bytes([1f32, 2.0, 400.0, 0.0])];
    let expected = (0..8).map(|i| -1 - 3 + 7 + 61 * (10 + 10 * (i % 3)) + 400 + 9 + 0x1_0000);
    let (mixed, packed) = (Argument::Value(mixed.concat()), Argument::Value(vec![9, 0, 0, 1, 0]));
    program.run(8, 8, &[value(-1i8), mixed, packed, output::<i32>(expected)]);
}

#[test]
fn local_arguments_lie_after_local_variables() {
    let program = kernel(
        "kernel void k(local uchar *a, local ulong *b, global ulong *out) {
            local ushort own[128];
            uint i = get_local_id(0);
            a[i] = i; b[i] = (ulong)i << 40; own[i] = i << 8;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[i] = a[127 - i] | b[i ^ 64] | own[(i + 1) % 128];
        }",
    );
    let expected = (0..128u64).map(|i| (127 - i) | (i ^ 64) << 40 | ((i + 1) % 128) << 8);
    program.run(128, 128, &[Argument::Local(131), Argument::Local(1024), output(expected)]);
}

#[test]
fn generic_pointers_reach_every_space() {
    let program = kernels(
        "CL2.0",
        &["__attribute__((noinline)) int visit(int *p, int n) {
            p[1] = p[0] + n;
            return (to_global(p) != 0) + 2 * (to_local(p) != 0) + 4 * (to_private(p) != 0);
        }
        kernel void k(global int *data, global int2 *out) {
            local int shared[128];
            int i = get_global_id(0), own[2] = {300, 0};
            shared[2 * i] = 200;
            int *p = i % 3 == 0 ? (int *)(data + 2 * i) : i % 3 == 1 ? (int *)(shared + 2 * i) : (int *)own;
            int space = visit(p, i);
            out[i] = (int2)(space, p[1]);
        }"],
    );
    let data = changed([[100, 0]; 64], (0..64).map(|i| [100, if i % 3 == 0 { 100 + i } else { 0 }]));
    program.run(64, 64, &[data, output((0..64).map(|i: i32| [1 << (i % 3), 100 * (1 + i % 3) + i]))]);
}

#[test]
fn program_scope_variables_hold_numbers_and_addresses() {
    let program = kernels_by(
        &["clang-15"],
        "CL2.0",
        &["constant int squares[5] = {0, 1, 4, 9, 16};
        constant char *constant names[2] = {\"ab\", \"cd\"};
        global int counters[4] = {10, 20, 30, 40};
        global int *global chosen = &counters[2];
        global atomic_int calls;
        kernel void k(global int4 *out) {
            int i = get_global_id(0);
            atomic_fetch_add(&calls, 1);
            if (i == 0) *chosen += 5;
            barrier(CLK_GLOBAL_MEM_FENCE);
            out[i] = (int4)(squares[i % 5], names[i & 1][1], counters[i % 4], atomic_load(&calls));
        }"],
    );
    let row = |i: usize| [(i as i32 % 5).pow(2), [98, 100][i % 2], [10, 20, 35, 40][i % 4], 16];
    program.run(16, 16, &[output((0..16).map(row))]);
}

#[test]
fn printf_formats_numbers_vectors_and_strings() {
    let source = r#"kernel void k(global int *out) {
        out[0] = printf("%d %5.2f %s %#x %lu|%v3hd %c 100%%: done\n", -4, 2.5f, "text", 255, 1ul << 40,
            (short3)(1, -2, 3), 'z');
    }"#;
    kernel(source).prints("-4  2.50 text 0xff 1099511627776|1,-2,3 z 100%: done\n").run(1, 1, &[output([0])]);
}

#[test]
fn modules_link_by_name() {
    let main = "uint scale(uint x, private uint *carry); extern constant uint table[4];
        static uint own(uint x) { return x + 1; }
        kernel void k(global uint *out) {
            uint i = get_global_id(0), carry = 0, scaled = scale(own(i), &carry);
            out[i] = scaled + carry + table[i % 4];
        }";
    let library = "constant uint table[4] = {1000, 2000, 3000, 4000};
        static uint own(uint x) { return 3 * x; }
        uint scale(uint x, private uint *carry) { *carry = x & 1; return own(x); }";
    let expected = (0..8u32).map(|i| 3 * (i + 1) + (i + 1) % 2 + 1000 * (i % 4 + 1));
    kernels("CL1.2", &[main, library]).run(8, 8, &[output(expected)]);
    kernel(main).assert_refused("which is not defined");
}

#[test]
fn a_loop_may_have_two_entries() {
    let program = kernel(
        "kernel void k(global const uint *in, global uint *out) {
            uint x = in[get_global_id(0)], steps = x % 7;
            if (x & 256) goto second;
            first: x = x * 3 + 1;
            second: x ^= x >> 5;
            if (steps-- > 0) { if (x & 2) goto first; x += 9; goto second; }
            out[get_global_id(0)] = x;
        }",
    );
    let walk = |&start: &u32| {
        let (mut x, mut from_first) = (start, start & 256 == 0);
        for left in (0..=start % 7).rev() {
            x = if from_first { x.wrapping_mul(3).wrapping_add(1) } else { x };
            x ^= x >> 5;
            from_first = x & 2 != 0;
            x = x.wrapping_add(if left > 0 && !from_first { 9 } else { 0 });
        }
        x
    };
    program.run(128, 64, &[input(noise(128)), output(noise(128).iter().map(walk))]);
}

#[test]
fn unions_copies_and_fills_work_on_bytes() {
    let program = kernel(
        "typedef union { uint words[40]; uchar bytes[160]; } Block;
        kernel void k(global const Block *in, global uint *out) {
            uint i = get_global_id(0), zeros[100] = {0};
            Block copy = *in;
            copy.bytes[4 * i + 1] = 0xff;
            zeros[i] = 1;
            out[i] = copy.words[i] + zeros[2 * i % 100] + as_uint(vload4(0, copy.bytes + 1)) % 256;
        }",
    );
    let words = noise(40);
    let second_byte = |i| if i == 0 { 255 } else { words[0] >> 8 & 255 };
    let expected = (0..40).map(|i| (words[i] | 0xff00).wrapping_add(u32::from(i == 0) + second_byte(i)));
    program.run(40, 40, &[input(&words), output(expected)]);
}

#[test]
fn conversions_round_and_saturate_as_named() {
    // Clang 22 writes a saturating conversion between signed types as one from an unsigned type.
    let program = kernels_by(
        &["clang-15"],
        "CL1.2",
        &["kernel void k(global const float *in, global int8 *out, global half *halves) {
            uint i = get_global_id(0);
            float x = in[i];
            out[i] = (int8)(convert_int_sat_rte(x), convert_int_sat_rtp(x), convert_int_sat_rtn(x),
                convert_uchar_sat(x), convert_char_sat(convert_long_sat(x)), convert_ushort_sat_rte(x),
                (int)convert_float_rtz(0x1000003 + (int)i), (int)convert_float_rtp(0x1000001 + 2 * (int)i));
            vstore_half_rtp(1.0f + 0x1p-12f * (i + 1), 2 * i, halves);
            vstore_half_rtz(1.0f + 0x1p-12f * (i + 1), 2 * i + 1, halves);
        }"],
    );
    let numbers = [0.5f32, 1.5, -2.5, 254.7, -129.0, 65535.5, 3e9, f32::NAN];
    let row = |(i, x): (i32, f32)| {
        let [even, up, down] = [x.round_ties_even(), x.ceil(), x.floor()];
        let narrow = [(x as u8).into(), (x as i8).into(), (even as u16).into()];
        [
            even as i32,
            up as i32,
            down as i32,
            narrow[0],
            narrow[1],
            narrow[2],
            (0x100_0003 + i) & !1,
            0x100_0002 + 2 * i,
        ]
    };
    let halves = (1..=8u16).map(|n| [0x3c00 + n.div_ceil(4), 0x3c00 + n / 4]);
    program.run(8, 8, &[input(numbers), output((0..).zip(numbers).map(row)), output(halves)]);
}

#[test]
fn halves_and_shorts_work_in_vectors() {
    let program = kernel(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global const half4 *in, global half4 *out, global short4 *shorts) {
            uint i = get_global_id(0);
            half4 x = in[i];
            out[i] = fma(x, x.yxwz, (half4)(0.5h)) - fmax(x, x.wzyx);
            short4 s = convert_short4(x);
            shorts[i] = min(s * s.yzwx, (short4)(40)) >> (short4)(1);
        }",
    );
    let rows: Vec<[i16; 4]> = noise(32).iter().map(|n| n.to_le_bytes().map(|byte| i16::from(byte % 31) - 15)).collect();
    let halves =
        |x: &[i16; 4]| [0, 1, 2, 3].map(|c| f16::from_f32(f32::from(x[c] * x[c ^ 1] - x[c].max(x[3 - c])) + 0.5));
    let shorts = |x: &[i16; 4]| [0, 1, 2, 3].map(|c| (x[c] * x[(c + 1) % 4]).min(40) >> 1);
    let given = input(rows.iter().map(|row| row.map(|n| f16::from_f32(n.into()))));
    program.run(32, 32, &[given, output(rows.iter().map(halves)), output(rows.iter().map(shorts))]);
}

#[test]
fn denormals_are_kept_unless_the_options_flush_them() {
    let source = "kernel void k(float x, global float *out) { *out = x * 0.25f; }";
    kernel(source).run(1, 1, &[value(f32::MIN_POSITIVE), output([f32::MIN_POSITIVE / 4.0])]);
    let flushing = kernel(source).with(|options| options.apply_build_options("-cl-denorms-are-zero").unwrap());
    flushing.run(1, 1, &[value(f32::MIN_POSITIVE), output([0f32])]);
}

#[test]
fn a_pragma_forbids_contraction() {
    let source = "#pragma OPENCL FP_CONTRACT OFF
        kernel void k(float x, global float *out) { *out = x * x - 1.0f; }";
    let x = 1.0 + 2f32.powi(-13);
    assert_ne!(x * x - 1.0, x.mul_add(x, -1.0));
    kernel(source).run(1, 1, &[value(x), output([x * x - 1.0])]);
}

#[test]
fn division_and_roots_can_be_correctly_rounded() {
    let source = "kernel void k(global const float2 *in, global float2 *out) {
        float2 x = in[get_global_id(0)];
        out[get_global_id(0)] = (float2)(x.x / x.y, sqrt(x.x));
    }";
    let numbers: Vec<f32> = noise(256).iter().map(|bits| f32::from_bits(bits % 0x7f00_0000 + 1)).collect();
    let expected = numbers.chunks(2).map(|x| [x[0] / x[1], x[0].sqrt()]);
    kernel(source).with(|options| options.math.exact_divide_sqrt = true).run(
        128,
        64,
        &[input(&numbers), output(expected)],
    );
}

#[test]
fn pipes_and_recursion_are_refused_by_name() {
    let pipe = "kernel void k(read_only pipe int p, global int *out) { read_pipe(p, out); }";
    kernels_by(&["clang-15"], "CL2.0", &[pipe]).assert_refused("pipes");
    kernel("int f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); } kernel void k(global int *p) { *p = f(*p); }")
        .assert_refused("recursion");
}

#[test]
fn arguments_are_aligned_as_their_attributes_ask() {
    let source = "typedef struct __attribute__((aligned(16))) { float a, b, c, d; } Four;
        kernel void k(global float *out, int id, Four given, local Four *shared) {
            shared[id] = given;
            barrier(CLK_LOCAL_MEM_FENCE);
            *out = shared[0].d;
        }";
    let object = kernel(source).object();
    let arguments = &object.kernels[0].info.signature.args;
    assert_eq!((arguments[2].offset, arguments[3].pointee_align), (16, Some(16)));
}
