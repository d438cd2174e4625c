//! Each operation on edge values, against results that the host computes.

use std::f64::consts::{PI, TAU};

use crate::common::{Argument, Outcome, catalyst, run, run_each};
use madder_amdil::LLVM_NAMES;
use madder_emu::Grid;

type Register = [u32; 4];

const INTEGERS: [u32; 16] =
    [0, 1, 2, 3, 7, 31, 32, 33, 0xff, 0x1234_5678, 0x7fff_ffff, 0x8000_0000, 0x8000_0001, 0xdead_beef, !1, !0];
const FLOATS: [f32; 20] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -0.5,
    1.5,
    2.5,
    -2.5,
    0.3,
    -0.9,
    3.1,
    7.25,
    100.7,
    1e-20,
    3e9,
    -3e38,
    f32::INFINITY,
    f32::NEG_INFINITY,
    f32::NAN,
];

/// What one component must be.
#[derive(Clone, Copy, Debug)]
enum Want {
    Bits(u32),
    /// Within a relative and an absolute error.
    Near(f64, f64, f64),
    Anything,
}

use Want::*;

impl Want {
    fn accepts(self, bits: u32) -> bool {
        let got = f64::from(f32::from_bits(bits));
        match self {
            Bits(expected) => bits == expected,
            Near(truth, relative, absolute) => {
                let is_flushed = got == 0.0 && truth.abs() < f32::MIN_POSITIVE.into();
                let is_same = got == f64::from(truth as f32) || got.is_nan() && truth.is_nan();
                is_same || is_flushed || (got - truth).abs() <= absolute + relative * truth.abs().min(f32::MAX.into())
            }
            Anything => true,
        }
    }
}

fn exact(x: f32) -> Want {
    if x.is_nan() || x.is_subnormal() { Near(x.into(), 0.0, 0.0) } else { Bits(x.to_bits()) }
}

fn ulps(truth: f64, count: f64) -> Want {
    Near(truth, count * f64::from(f32::EPSILON), 0.0)
}

fn mask(holds: bool) -> Want {
    Bits(if holds { !0 } else { 0 })
}

/// Runs some lines on many values of `r1` to `r4`, and checks each component of `r0`.
fn check(lines: &str, values: &[u32], want: impl Fn([Register; 4], usize) -> Want) {
    let (count, mut rng) = (values.len().pow(2).next_multiple_of(64), fastrand::Rng::with_seed(1));
    // Each component meets every pair of values in the first two operands.
    let value = |item: usize, operand, component: usize, rng: &mut fastrand::Rng| {
        let pair = (item + 37 * component) % count;
        values[[pair, pair / values.len(), rng.usize(..), rng.usize(..)][operand as usize] % values.len()]
    };
    let calls: Vec<[Register; 4]> = (0..count)
        .map(|item| [0, 1, 2, 3].map(|operand| [0, 1, 2, 3].map(|component| value(item, operand, component, &mut rng))))
        .collect();
    let text = format!(
        "il_cs_2_0
        dcl_num_thread_per_group 64
        dcl_struct_srv_id(0) 64
        dcl_struct_uav_id(0) 16
        dcl_literal l0, 0, 16, 32, 48
        mov r9, l0
        mov r9.x, vAbsTidFlat.x
        srv_struct_load_id(0) r1, r9.x0
        srv_struct_load_id(0) r2, r9.xy
        srv_struct_load_id(0) r3, r9.xz
        srv_struct_load_id(0) r4, r9.xw
        {lines}
        uav_struct_store_id(0) mem, r9.x0, r0
        end"
    );
    let arguments = [vec![0; 4 * count], calls.as_flattened().as_flattened().to_vec()].map(Argument::Buffer);
    for (target, Outcome { buffers, .. }) in
        crate::common::TARGETS.iter().zip(run_each(&text, Grid::linear(count as u32, 64), &arguments))
    {
        for (index, &bits) in buffers[0].iter().enumerate() {
            let (call, component) = (calls[index / 4], index % 4);
            let want = want(call, component);
            assert!(
                want.accepts(bits),
                "{target}: `{lines}` of {call:x?} gives {bits:#x} in {component}, not {want:x?}"
            );
        }
    }
}

fn integers(line: &str, want: impl Fn(u32, u32, u32) -> Want) {
    check(line, &INTEGERS, |[a, b, c, _], i| want(a[i], b[i], c[i]));
}

fn floats(line: &str, want: impl Fn(f32, f32, f32) -> Want) {
    check(line, &FLOATS.map(f32::to_bits), |[a, b, c, _], i| {
        want(f32::from_bits(a[i]), f32::from_bits(b[i]), f32::from_bits(c[i]))
    });
}

/// A function of one float: of each component, or for the scalar forms of `w`.
fn function(line: &str, want: impl Fn(f64) -> Want) {
    check(line, &FLOATS.map(f32::to_bits), |[a, ..], i| {
        want(f32::from_bits(a[if line.contains("_vec") { i } else { 3 }]).into())
    });
}

/// The scalar forms give the largest float for a zero, unless they are told otherwise.
fn limited(line: &str, x: f64, truth: f64) -> f64 {
    if x == 0.0 && !line.contains("_vec") { f64::from(f32::MAX).copysign(truth) } else { truth }
}

/// The hardware's sine has an absolute error, which grows with the angle.
fn wave(x: f64, truth: f64) -> Want {
    Near(truth, 0.0, 1e-6 * (1.0 + x.abs()))
}

/// With the two zeros taken to be equal.
fn number(x: f32) -> Want {
    ulps(x.into(), 0.0)
}

/// Runs a line that accesses the 64 words of a UAV at the offsets in `r1`, with 1, 2, 3 and 4 in `r2`. Returns `r0` and the UAV.
fn access(line: &str) -> (Vec<u32>, Vec<u32>) {
    let body = format!(
        "dcl_literal l1, 252, 0, 4, 128
        dcl_literal l2, 1, 2, 3, 4
        dcl_literal l3, -16, 0, 0, 0
        iadd r1, cb1[0].x, l1
        {}
        mov r0, l0.0
        mov r2, l2
        {line}
        uav_raw_store_id(11) mem0, cb1[1].x, r0",
        if line.contains("raw") { "iadd r1, r1, l3" } else { "" }
    );
    let text = catalyst(";pointer:data:i32:1:1:0:uav:11:4:RW\n;pointer:out:i32:1:1:16:uav:11:4:RW", &body);
    let mut buffers = run(&text, Grid::linear(1, 1), &[(100..164).collect(), vec![9; 4]].map(Argument::Buffer)).buffers;
    (buffers.remove(1), buffers.remove(0))
}

/// Catalyst's way of printing: each word is appended by itself, if the work-item's area has room.
fn print_many(rounds: u32) -> String {
    let line = |name| LLVM_NAMES.iter().find(|&&(known, _)| known == name).unwrap().1;
    let body = format!(
        "dcl_literal l1, 7, {rounds}, 0, 0
        mov r5.x, l0.x
        whileloop
          mov r6.x, l1.x
          call 2
          mov r6.x, r1021.x
          call 2
          itof r6.x, r5.x
          call 2
          iadd r5.x, r5.x, l0.y
          uge r5.y, r5.x, l1.y
          break_logicalnz r5.y
        endloop
        ret
        func 2
        {}
        mov r1.x, r0.x
        {}
        imul r2.x, r1022.x, r0.x
        imad r1.x, r2.x, l0.w, r1.x
        uav_arena_load_id(8)_size(dword) r2.x, r1.x
        iadd r3.x, r0.x, r2.x_neg(xyzw)
        ult r3.x, r3.x, l0.z
        ret_logicalnz r3.x
        imad r3.x, r2.x, l0.w, r1.x
        uav_arena_store_id(8)_size(dword) r3.x, r6.x
        iadd r2.x, r2.x, l0.y
        uav_arena_store_id(8)_size(dword) r1.x, r2.x",
        line("GET_PRINTF_OFFSET_i32"),
        line("GET_PRINTF_SIZE_i32")
    );
    let text = catalyst(r";printf_fmt:7:2:4:4:10:%u: %.1f\n;", &body);
    let mut lines: Vec<_> = run(&text, Grid::linear(3, 3), &[]).printed.lines().map(String::from).collect();
    lines.sort();
    lines.join(", ")
}

#[test]
fn each_of_llvms_operations() {
    for (name, line) in LLVM_NAMES {
        let component =
            ["_Y_", "_Z_", "_W_"].iter().position(|suffix| name.contains(suffix)).map_or(0, |index| index + 1);
        match name.trim_end_matches("_i32").trim_end_matches("_f32") {
            "FEQ" => floats(line, |a, b, _| mask(a == b)),
            "FGE" => floats(line, |a, b, _| mask(a >= b)),
            "FLT" => floats(line, |a, b, _| mask(a < b)),
            "FNE" => floats(line, |a, b, _| mask(a != b)),
            "MOVE" | "INTTOANY" => integers(line, |a, _, _| Bits(a)),
            "FTOI" => floats(line, |a, _, _| Bits(a as i32 as u32)),
            "ITOF" => integers(line, |a, _, _| exact(a as i32 as f32)),
            "CMOVLOG" => integers(line, |a, b, c| Bits(if a != 0 { b } else { c })),
            "CMOVLOG_Y" | "CMOVLOG_Z" | "CMOVLOG_W" => {
                check(line, &INTEGERS, |[a, b, c, _], i| Bits(if a[component] != 0 { b[i] } else { c[i] }))
            }
            "UGT" => integers(line, |a, b, _| mask(a > b)),
            "IGE" => integers(line, |a, b, _| mask(a as i32 >= b as i32)),
            "INE" => integers(line, |a, b, _| mask(a != b)),
            "UGE" => integers(line, |a, b, _| mask(a >= b)),
            "IEQ" => integers(line, |a, b, _| mask(a == b)),
            "AND" => integers(line, |a, b, _| Bits(a & b)),
            "SMAX" => integers(line, |a, b, _| Bits((a as i32).max(b as i32) as u32)),
            "SMUL" | "UMUL" => integers(line, |a, b, _| Bits(a.wrapping_mul(b))),
            "SMULHI" => integers(line, |a, b, _| Bits(((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32)),
            "UMULHI" => integers(line, |a, b, _| Bits(((u64::from(a) * u64::from(b)) >> 32) as u32)),
            "SHL" => check(line, &INTEGERS, |[a, b, ..], i| Bits(a[i] << (b[0] % 32))),
            "SHR" => check(line, &INTEGERS, |[a, b, ..], i| Bits((a[i] as i32 >> (b[0] % 32)) as u32)),
            "USHR" => check(line, &INTEGERS, |[a, b, ..], i| Bits(a[i] >> (b[0] % 32))),
            "SHLVEC" => integers(line, |a, b, _| Bits(a << (b % 32))),
            "SHRVEC" => integers(line, |a, b, _| Bits((a as i32 >> (b % 32)) as u32)),
            "USHRVEC" => integers(line, |a, b, _| Bits(a >> (b % 32))),
            "ADD" if name.ends_with("f32") => floats(line, |a, b, _| exact(a + b)),
            "ADD" | "CUSTOM_ADD" | "EADD" => integers(line, |a, b, _| Bits(a.wrapping_add(b))),
            "CUSTOM_XOR" => integers(line, |a, b, _| Bits(a ^ b)),
            "UDIV" => integers(line, |a, b, _| Bits(a.checked_div(b).unwrap_or(!0))),
            "MUL_IEEE" => floats(line, |a, b, _| exact(a * b)),
            "ABS" => integers(line, |a, _, _| Bits(a & 0x7fff_ffff)),
            "NEG" => integers(line, |a, _, _| Bits(a ^ 0x8000_0000)),
            "FRAC" => floats(line, |a, _, _| number(a - a.floor())),
            "PIREDUCE" => floats(line, |a, _, _| {
                if a.abs() > 1e9 && a.is_finite() {
                    Near(0.0, 0.0, 3.15)
                } else {
                    wave(a.into(), (f64::from(a) + PI).rem_euclid(TAU) - PI)
                }
            }),
            "ROUND_NEAREST" => floats(line, |a, _, _| exact(a.round_ties_even())),
            "ROUND_NEGINF" => floats(line, |a, _, _| exact(a.floor())),
            "ROUND_POSINF" => floats(line, |a, _, _| exact(a.ceil())),
            "ROUND_ZERO" => floats(line, |a, _, _| exact(a.trunc())),
            "ACOS" => function(line, |x| ulps(x.acos(), 4.0)),
            "ASIN" => function(line, |x| ulps(x.asin(), 4.0)),
            "ATAN" => function(line, |x| ulps(x.atan(), 5.0)),
            "TAN" => function(line, |x| ulps(x.tan(), 5.0)),
            "SIN" | "SINVEC" => function(line, |x| wave(x, x.sin())),
            "COS" | "COSVEC" => function(line, |x| wave(x, x.cos())),
            "SQRT" | "SQRTVEC" => function(line, |x| ulps(x.sqrt(), 1.0)),
            "RSQ" | "RSQVEC" => function(line, |x| ulps(limited(line, x, x.sqrt().recip()), 1.0)),
            "EXP" | "EXPVEC" => function(line, |x| ulps(x.exp2(), 1.0)),
            "EXN" => function(line, |x| ulps(x.exp(), 3.0 + x.abs().min(200.0))),
            "LOG" | "LOGVEC" => function(line, |x| ulps(limited(line, x, x.log2()), 1.0)),
            "LN" => function(line, |x| ulps(limited(line, x, x.ln()), 3.0)),
            "SIGN" => floats(line, |a, _, _| {
                if a.is_nan() { Anything } else { number(f32::from(i8::from(a > 0.0) - i8::from(a < 0.0))) }
            }),
            "LENGTH" => check(line, &FLOATS.map(f32::to_bits), |[a, ..], _| {
                let squares = a[..3].iter().map(|&bits| f32::from_bits(bits).powi(2));
                ulps(squares.filter(|square| !square.is_subnormal()).sum::<f32>().sqrt().into(), 2.0)
            }),
            "POW" => check(line, &FLOATS.map(f32::to_bits), |[a, b, ..], _| {
                ulps(f64::from(f32::from_bits(a[3])).powf(f32::from_bits(b[3]).into()), 16.0)
            }),
            "MIN" => floats(line, |a, b, _| number(a.min(b))),
            "MAX" => floats(line, |a, b, _| number(a.max(b))),
            "CLAMP" => floats(line, |a, b, c| if b <= c { number(a.max(b).min(c)) } else { Anything }),
            "MAD" => floats(line, |a, b, c| if (a * b).is_subnormal() { Anything } else { exact(a * b + c) }),
            "FMA" => floats(line, |a, b, c| exact(a.mul_add(b, c))),
            "LERP" => {
                floats(line, |a, b, c| if (a * b).is_subnormal() { Anything } else { exact(a * b + (1.0 - a) * c) })
            }
            "DIV" => floats(line, |a, b, _| ulps(f64::from(a) / f64::from(b), 2.5)),
            "UAVRAWLOAD" | "UAVRAWLOADCACHED" => assert_eq!(access(line).0, [159, 160, 161, 162], "{name}"),
            "UAVRAWSTORE" => assert_eq!(access(line).1[58..], [158, 1, 2, 3, 4, 163]),
            arena if arena.starts_with("UAVARENA") => {
                let (mut loaded, mut memory, index) =
                    (vec![0; 4], (100..164).collect::<Vec<_>>(), [63, 0, 1, 32][component]);
                if arena.contains("LOAD") {
                    loaded[component] = memory[index]
                } else {
                    memory[index] = component as u32 + 1
                }
                assert_eq!(access(line), (loaded, memory), "{name}");
            }
            "GET_PRINTF_OFFSET" => assert_eq!(print_many(2), "0: 0.0, 0: 1.0, 1: 0.0, 1: 1.0, 2: 0.0, 2: 1.0"),
            // An area has room for 254 words, which end in the middle of a record.
            "GET_PRINTF_SIZE" => assert_eq!(print_many(100).split(", ").count(), 3 * 84),
            _ => panic!("{name} has no test"),
        }
    }
}

#[test]
fn the_manual_shows_the_table() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/amdil.md")).unwrap();
    LLVM_NAMES.iter().for_each(|(name, line)| assert!(manual.contains(&format!("| `{name}` | `{line}` |")), "{name}"));
}

#[test]
fn legacy_forms_and_zero_operations() {
    floats("mul r0, r1, r2", |a, b, _| if a == 0.0 || b == 0.0 { Bits(0) } else { exact(a * b) });
    floats("min r0, r1, r2", |a, b, _| number(if a < b { a } else { b }));
    floats("max r0, r1, r2", |a, b, _| number(if a >= b { a } else { b }));
    let quotient = |a: f32, b: f32| ulps(f64::from(a) / f64::from(b), 2.5);
    floats("div_zeroop(zero) r0, r1, r2", |a, b, _| if b == 0.0 { Bits(0) } else { quotient(a, b) });
    floats("div_zeroop(fltmax) r0, r1, r2", |a, b, _| {
        if b == 0.0 { exact(if a / b < 0.0 { f32::MIN } else { f32::MAX }) } else { quotient(a, b) }
    });
    floats("ftou r0, r1", |a, _, _| Bits(a as u32));
}

#[test]
fn modifiers_and_masks() {
    floats("add_x2_sat r0, r1_abs, r2_neg(xyzw)", |a, b, _| number(0f32.max(2.0 * (a.abs() - b)).min(1.0)));
    floats("mov_d4 r0, r1_invert", |a, _, _| exact((1.0 - a) / 4.0));
    check("iadd r0, r1, r2_neg(yw)", &INTEGERS, |[a, b, ..], i| {
        Bits(if i % 2 == 1 { a[i].wrapping_sub(b[i]) } else { a[i].wrapping_add(b[i]) })
    });
    check("mov r0, r1.w01", &INTEGERS, |[a, ..], i| Bits([a[3], 0, 0x3f80_0000, 0x3f80_0000][i]));
    check("mov r0, r1\nmov r0.x_z0, r0.zzxx\nmov r0.y, r2.wz", &INTEGERS, |[a, b, ..], i| {
        Bits([a[2], b[2], a[0], 0][i])
    });
}

#[test]
fn bit_fields() {
    let ones = |width: u32| (1u32 << (width % 32)) - 1;
    integers("ubit_extract r0, r1, r2, r3", |width, offset, x| Bits(x >> (offset % 32) & ones(width)));
    integers("bfi r0, r1, r2, r3", |mask, a, b| Bits(a & mask | b & !mask));
    integers("bitalign r0, r1, r2, r3", |high, low, count| {
        Bits(((u64::from(high) << 32 | u64::from(low)) >> (count % 32)) as u32)
    });
    integers("ffb_hi r0, r1", |a, _, _| Bits(if a == 0 { !0 } else { a.leading_zeros() }));
    integers("icarry r0, r1, r2", |a, b, _| Bits(a.overflowing_add(b).1.into()));
    check("ubit_insert r0, r1, r2, r3, r4", &INTEGERS, |[width, offset, a, b], i| {
        let field = ones(width[i]) << (offset[i] % 32);
        Bits(a[i] << (offset[i] % 32) & field | b[i] & !field)
    });
}

#[test]
fn doubles_and_long_integers() {
    let long = |register: Register, first: usize| u64::from(register[first + 1]) << 32 | u64::from(register[first]);
    let half = |bits: u64, i: usize| Bits((bits >> (32 * (i % 2))) as u32);
    let double = |x: f64, i| if x.is_nan() { Anything } else { half(x.to_bits(), i) };
    let doubles = |line, want: &dyn Fn([f64; 3], usize) -> Want| {
        check(line, &FLOATS.map(f32::to_bits), |[a, b, c, _], i| {
            want([long(a, 0), long(b, 2), long(c, 0)].map(f64::from_bits), i)
        });
    };
    doubles("dadd r0, r1, r2.zw_neg(y)", &|[a, b, _], i| double(a - b, i));
    doubles("dmad r0, r1, r2.zwzw, r3", &|[a, b, c], i| double(a.mul_add(b, c), i));
    doubles("ddiv r0, r1, r2.zwzw", &|[a, b, _], i| double(a / b, i));
    doubles("dlt r0, r1, r2.zwzw", &|[a, b, _], _| mask(a < b));
    doubles("d2f r0, r1", &|[a, ..], _| exact(a as f32));
    check("i64mul r0, r1, r2", &INTEGERS, |[a, b, ..], i| half(long(a, i & 2).wrapping_mul(long(b, i & 2)), i));
    check("u64shr r0, r1, r2.x", &INTEGERS, |[a, b, ..], i| half(long(a, i & 2) >> (b[0] % 64), i));
    check("i64lt r0, r1, r2", &INTEGERS, |[a, b, ..], i| mask((long(a, i & 2) as i64) < long(b, i & 2) as i64));
}

#[test]
fn loops_switches_and_calls() {
    let lines = "dcl_literal l1, 0, 1, 3, 7
        mov r0, l1.0
        iand r5.x, r1.x, l1.w
        whileloop
          break_logicalz r5.x
          iadd r5.x, r5.x, l1.y_neg(x)
          switch r5.x
            case 1
              iadd r0.x, r0.x, r2.x
            default
              iadd r0.y, r0.y, l1.y
              break
            case 4
              continue
            case 5
              call_logicalnz r2.y, 9
          endswitch
          mcall(3) (r0.z), (r0.z, r5.x)
        endloop
        uav_struct_store_id(0) mem, r9.x0, r0
        ret_dyn
        endmain
        mdef(3)_out(1)_in(2)
          dcl_literal l1, 10, 10, 10, 10
          imad r0, in0, l1, in1
          mov out0, r0
        mend
        func 9
          if_logicalz r3.x
            ret
          else
            inot r0.w, r0.w
          endif
          ret";
    check(lines, &INTEGERS, |[a, b, c, _], i| {
        let mut r = [0u32; 4];
        for count in (0..a[0] & 7).rev().filter(|&count| count != 4) {
            r[0] += if count == 1 { b[0] } else { 0 };
            r[1] += u32::from(count != 5);
            r[2] = r[2] * 10 + count;
            r[3] ^= if count == 5 && b[1] != 0 && c[0] != 0 { !0 } else { 0 };
        }
        Bits(r[i])
    });
}

#[test]
fn indexed_temporaries() {
    let lines = "dcl_indexed_temp_array x2[3]
        mov x2[0], r2
        mov x2[1], r3
        mov x2[2], r4
        dcl_literal l1, 1, 1, 1, 1
        iand r5, r1, l1
        mov x2[r5.y + 1]._y_w, r1
        mov r0, x2[r5.z+1]";
    check(lines, &INTEGERS, |[a, _, c, d], i| {
        Bits(if i % 2 == 1 && (a[1] ^ a[2]) & 1 == 0 { a[i] } else { [c, d][a[2] as usize & 1][i] })
    });
}
