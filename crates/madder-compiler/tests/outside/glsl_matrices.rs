//! GLSL: cooperative matrices.

use half::{bf16, f16};
use madder_target::Feature;

use crate::harness::*;

const M: usize = 32;
const N: usize = 16;
const K: usize = 32;

/// `A * B + C`, with `A` and the result stored by rows and `B` by columns. Every wave computes the same.
fn product([a, b, sum]: [&str; 3], operands: &str) -> Program {
    let source = format!(
        "layout(binding = 0) buffer A {{ {a} as[]; }};
        layout(binding = 1) buffer B {{ {b} bs[]; }};
        layout(binding = 2) buffer C {{ {sum} cs[]; }};
        layout(binding = 3) buffer D {{ {sum} ds[]; }};
        void main() {{
            coopmat<{a}, gl_ScopeSubgroup, {M}, {K}, gl_MatrixUseA> a;
            coopmat<{b}, gl_ScopeSubgroup, {K}, {N}, gl_MatrixUseB> b;
            coopmat<{sum}, gl_ScopeSubgroup, {M}, {N}, gl_MatrixUseAccumulator> c;
            coopMatLoad(a, as, 0, {K}, gl_CooperativeMatrixLayoutRowMajor);
            coopMatLoad(b, bs, 0, {K}, gl_CooperativeMatrixLayoutColumnMajor);
            coopMatLoad(c, cs, 0, {N}, gl_CooperativeMatrixLayoutRowMajor);
            coopMatStore(coopMatMulAdd(a, b, c {operands}), ds, 0, {N}, gl_CooperativeMatrixLayoutRowMajor);
        }}"
    );
    shader(&source)
}

fn shader(source: &str) -> Program {
    let extensions = "KHR_cooperative_matrix KHR_memory_scope_semantics KHR_shader_subgroup_basic \
        EXT_shader_explicit_arithmetic_types EXT_bfloat16";
    crate::shader(extensions, source).needs(&[Feature::Wmma, Feature::Mfma])
}

/// `count` integers in a range.
fn integers(count: usize, range: std::ops::RangeInclusive<i64>) -> Vec<i64> {
    let span = range.end() - range.start() + 1;
    noise(count as u32 + span as u32 % 97)
        .iter()
        .rev()
        .take(count)
        .map(|&n| range.start() + i64::from(n) % span)
        .collect()
}

fn multiply(a: &[i64], b: &[i64], c: &[i64]) -> Vec<i64> {
    (0..M * N).map(|at| c[at] + (0..K).map(|k| a[at / N * K + k] * b[at % N * K + k]).sum::<i64>()).collect()
}

/// The numbers are small enough for every sum to be exact.
#[track_caller]
fn check_floats<F: Element, S: Element>(types: [&str; 3], factor: fn(f32) -> F, sum: fn(f32) -> S) {
    let [a, b, c] = [integers(M * K, -2..=2), integers(K * N, -1..=2), integers(M * N, -50..=50)];
    let (factor, sum) = (|&n: &i64| factor(n as f32), |&n: &i64| sum(n as f32));
    let given = [input(a.iter().map(factor)), input(b.iter().map(factor)), input(c.iter().map(sum))];
    product(types, "").run(64, 64, &[&given[..], &[output(multiply(&a, &b, &c).iter().map(sum))]].concat());
}

#[test]
fn halves_multiply_into_singles_and_halves() {
    check_floats(["float16_t", "float16_t", "float"], f16::from_f32, |n| n);
    check_floats(["float16_t"; 3], f16::from_f32, f16::from_f32);
}

#[test]
fn bfloat16_multiplies_into_singles_and_itself() {
    check_floats(["bfloat16_t", "bfloat16_t", "float"], bf16::from_f32, |n| n);
    check_floats(["bfloat16_t"; 3], bf16::from_f32, bf16::from_f32);
}

#[test]
fn bytes_multiply_with_any_signs_and_may_saturate() {
    let range = |ty| if ty == "int8_t" { -128..=127 } else { 0..=255 };
    for (types, sums, saturates) in [
        (["int8_t", "int8_t", "int"], -1000..=1000, false),
        (["uint8_t", "int8_t", "int"], -1000..=1000, false),
        (["int8_t", "uint8_t", "int"], 0x7fff_0000..=0x7fff_ffff, true),
        (["uint8_t", "uint8_t", "uint"], 0xfff0_0000..=0xffff_ffff, true),
    ] {
        let greatest = if saturates { *sums.end() } else { i64::MAX };
        let [a, b, c] = [integers(M * K, range(types[0])), integers(K * N, range(types[1])), integers(M * N, sums)];
        let [left, right] = [&a, &b].map(|factor| input(factor.iter().map(|&n| n as u8)));
        let expected = output(multiply(&a, &b, &c).iter().map(|&n| n.min(greatest) as u32));
        let operands = if saturates { ", gl_MatrixOperandsSaturatingAccumulation" } else { "" };
        product(types, operands).run(64, 64, &[left, right, input(c.iter().map(|&n| n as u32)), expected]);
    }
}

#[test]
fn matrices_convert_scale_and_pass_through_shared_memory() {
    let program = shader(
        "layout(binding = 0) buffer In { float16_t given[]; };
        layout(binding = 1) buffer Out { float results[]; };
        shared uvec4 staged[2 * 48];
        #define MATRIX(type, use) coopmat<type, gl_ScopeSubgroup, 16, 16, use>
        void main() {
            MATRIX(float16_t, gl_MatrixUseB) loaded;
            coopMatLoad(loaded, given, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
            coopMatStore(-loaded, staged, 48 * gl_SubgroupID, 3, gl_CooperativeMatrixLayoutColumnMajor);
            barrier();
            MATRIX(float16_t, gl_MatrixUseAccumulator) transposed;
            coopMatLoad(transposed, staged, 0, 3, gl_CooperativeMatrixLayoutRowMajor);
            MATRIX(float, gl_MatrixUseAccumulator) wide = MATRIX(float, gl_MatrixUseAccumulator)(transposed) * 2.0;
            wide += MATRIX(float, gl_MatrixUseAccumulator)(0.5);
            for (int i = 0; i < wide.length(); i++) wide[i] = abs(wide[i]);
            coopMatStore(wide, results, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
        }",
    );
    let expected = (0..256).map(|at| (0.5 - 2.0 * (at % 16 * 16 + at / 16) as f32).abs());
    program.run(64, 64, &[input((0..=255u8).map(f16::from)), output(expected)]);
}
