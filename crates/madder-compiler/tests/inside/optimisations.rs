//! Programs at the edge of what an optimisation may assume, and the code that it must leave.

use crate::harness::*;
use crate::wgsl::{WORDS, shader};

const GIVEN: &str = "@group(0) @binding(1) var<storage> given: array<u32>;";

fn count(program: &Program, text: &str) -> usize {
    madder_analysis::disassemble(&program.object()).matches(text).count()
}

#[test]
fn a_counter_may_pass_its_bound_and_wrap() {
    let program = shader(
        WORDS,
        "var sum = 0u;
        var i = id;
        for (; i < 250; i += 7) { sum += 1; }
        var j = i32(id) << 24;
        for (var rounds = 0; j < 0x7f000000 && rounds < 3; rounds++) { j += 0x50000000; sum += u32(j < 0) << 8; }
        words[id] = sum + (i >> 8 << 16);",
    );
    let expected = (0..64u32).map(|id| {
        let (rounds, mut j, mut negatives) = ((250 - id).div_ceil(7), (id as i32) << 24, 0);
        for _ in 0..3 {
            if j < 0x7f00_0000 {
                j = j.wrapping_add(0x5000_0000);
                negatives += u32::from(j < 0);
            }
        }
        rounds + (negatives << 8) + ((id + 7 * rounds) >> 8 << 16)
    });
    program.run(64, 64, &[output(expected)]);
}

#[test]
fn an_index_may_wrap_back_into_its_buffer() {
    let program = shader(&format!("{WORDS} {GIVEN}"), "let i = words[id]; words[id] = given[i + 2] - given[i + 3];");
    let given = noise(66);
    let expected = given.windows(2).take(64).map(|pair| pair[0].wrapping_sub(pair[1]));
    program.run(64, 64, &[changed((0..64u32).map(|id| id.wrapping_sub(2)), expected), input(given.clone())]);
}

#[test]
fn neighbours_merge_with_the_first_element_too() {
    let body = "let i = words[id] + id * 3; words[id] = given[i] ^ given[i + 1] ^ given[i + 2] ^ given[i + 3];";
    let program = shader(&format!("{WORDS} {GIVEN}"), body);
    assert_eq!(count(&program, "global_load_b128"), 1);
    let given = noise(200);
    let expected = (0..64).map(|id| given[3 * id + 1..][..4].iter().fold(0, |sum, word| sum ^ word));
    program.run(64, 64, &[changed([1u32; 64], expected), input(given.clone())]);
}

#[test]
fn an_index_into_a_row_leaves_the_array_in_registers() {
    let program = shader(
        WORDS,
        "var rows: array<array<u32, 4>, 12>;
        for (var row = 0u; row < 12; row++) { rows[row][(id + row) % 5 % 4] = row + id; }
        var sum = 0u;
        for (var row = 0u; row < 12; row++) { sum += rows[row][words[id]]; }
        words[id] = sum;",
    );
    assert_eq!(count(&program, "scratch_load"), 0);
    let sum = |id: u32| (0..12).filter(|row| (id + row) % 5 % 4 == id % 4).map(|row| row + id).sum::<u32>();
    program.run(64, 64, &[changed((0..64u32).map(|id| id % 4), (0..64).map(sum))]);
}

#[test]
fn a_lone_invocation_keeps_shared_variables_in_registers() {
    let source = format!(
        "{WORDS} var<workgroup> few: array<u32, 4>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {{
            few[id.x % 4] = words[id.x]; workgroupBarrier(); words[id.x] = few[1] + 2 * few[2];
        }}"
    );
    let program = Program::new("test.wgsl", &[&source]);
    assert_eq!(count(&program, "ds_"), count(&program, "lds_"));
    program.run(4, 1, &[changed([5u32, 6, 7, 8], [0u32, 6, 14, 0])]);
}

#[test]
fn long_division_is_right_for_small_and_large_operands_in_one_wave() {
    let program = shader(
        "@group(0) @binding(0) var<storage, read_write> pairs: array<vec2<u64>>;",
        "let p = pairs[id]; pairs[id] = vec2(p.x / p.y, p.x % p.y + u64(i64(p.x) / i64(p.y)));",
    );
    let words = noise(256);
    let wide =
        |at: usize| (u64::from(words[at]) << 32 | u64::from(words[at + 1])) >> [0, 31, 32, 50][at * 7 / 6 % 4] | 1;
    let pairs: Vec<[u64; 2]> = (0..64).map(|id| [wide(4 * id), wide(4 * id + 2)]).collect();
    let expected = pairs.iter().flat_map(|&[x, y]| [x / y, (x % y).wrapping_add((x as i64 / y as i64) as u64)]);
    program.run(64, 64, &[changed(pairs.concat(), expected)]);
}

#[test]
fn spilled_values_go_round_a_loop_that_lanes_leave_apart() {
    const COUNT: u32 = 40;
    let each = |line: &dyn Fn(u32) -> String| (0..COUNT).map(line).collect::<String>();
    let body = format!(
        "{} for (var round = 0u; round < id % 5; round++) {{ let first = v0; {} v{COUNT} = first; }} words[id] = v{COUNT} {};",
        each(&|n| format!("var v{n} = id * {n} + words[id];")) + &format!("var v{COUNT} = id;"),
        each(&|n| format!("v{n} = v{n} * 3 + v{};", n + 1)),
        each(&|n| format!("^ v{n}")),
    );
    let expected = (0..64u32).map(|id| {
        let mut values: Vec<u32> = (0..COUNT).map(|n| id * n + 1).chain([id]).collect();
        for _ in 0..id % 5 {
            values = values.windows(2).map(|pair| pair[0] * 3 + pair[1]).chain([values[0]]).collect();
        }
        values.iter().fold(0, |sum, value| sum ^ value)
    });
    shader(WORDS, &body).with(|options| options.max_vgprs = Some(16)).run(64, 64, &[changed([1u32; 64], expected)]);
}
