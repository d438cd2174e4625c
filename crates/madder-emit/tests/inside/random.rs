//! Random programs must pass the checker, and compute what they do when assembled as written with a wait after every
//! instruction.

use std::collections::HashMap;
use std::fmt::Write;

use crate::common::{append, assert_passes_check, link, run};
use fastrand::Rng;
use madder_emit::{Delays, Emitter, Options};
use madder_target::{Target, Wave};

const TARGET: Target = Target::GFX1100;

/// `V` and `S` stand for a VGPR and an SGPR, `W` for a VGPR pair, `M` for a lane mask and `O` for an offset.
/// v0 is the lane's byte offset, s[2:3] the buffer and v[30:31] the lane's address in it.
const TEMPLATES: &[&str] = &[
    "v_add_nc_u32 V, V, V",
    "v_add_nc_u32 V, S, V",
    "v_sub_nc_u32 V, V, S",
    "v_mov_b32 V, V",
    "v_mov_b32 V, 0x1234",
    "v_and_b32 V, 0x3fffffff, V",
    "v_lshlrev_b32 V, 1, V",
    "v_xor_b32 V, V, V",
    "v_mul_lo_u32 V, V, V",
    "v_lshlrev_b64 W, 3, W",
    "v_cvt_f32_u32 F, V",
    "v_mul_f32 F, 0.5, F",
    "v_max_f32 F, F, F",
    "v_sub_f32 F, F, F",
    "v_fma_f32 F, F, 0x3a000000, F",
    "v_fmac_f32 F, 0x3a000000, F",
    "v_sqrt_f32 F, |F|",
    "v_cvt_i32_f32 V, F",
    "v_cmp_lt_u32 M, V, V",
    "v_cndmask_b32 V, V, V, M",
    "v_add_co_ci_u32 V, M, V, V, M",
    "v_readlane_b32 S, V, 3",
    "s_add_u32 S, S, S",
    "s_addc_u32 S, S, 0x321",
    "s_cselect_b32 S, S, S",
    "s_not_b# M, M",
    "s_load_b32 S, s[0:1], 0",
    "global_load_b32 V, v0, s[2:3] offset:O",
    "global_load_d16_hi_b16 V, v0, s[2:3] offset:O",
    "global_store_b32 v0, V, s[2:3] offset:O",
    "global_atomic_add_u32 V, v0, V, s[2:3] offset:O glc",
    "flat_load_b32 V, v[30:31] offset:O",
    "ds_load_b32 V, v0 offset:O",
    "ds_load_2addr_b32 W, v0 offset1:64",
    "ds_store_b32 v0, V offset:O",
    "s_waitcnt vmcnt(0) lgkmcnt(0)",
];
const VGPRS: std::ops::Range<u16> = 1..17;
const OFFSETS: u32 = 4;

struct Generator {
    rng: Rng,
    wave: Wave,
    text: String,
    labels: u32,
}

impl Generator {
    fn scalar_pair(&self, first: u32) -> String {
        if self.wave == Wave::W32 { format!("s{first}") } else { format!("s[{first}:{}]", first + 1) }
    }

    fn line(&mut self, template: &str) {
        for c in template.chars() {
            let (rng, is_wide) = (&mut self.rng, self.wave == Wave::W64);
            let text = match c {
                'V' => format!("v{}", rng.u16(1..11)),
                'F' => format!("v{}", rng.u16(11..VGPRS.end)),
                'W' => format!("v[{}:{}]", 1 + 2 * (self.labels % 5), 2 + 2 * (self.labels % 5)),
                'S' => format!("s{}", rng.u16(4..10)),
                'O' => (256 * rng.u32(..OFFSETS)).to_string(),
                '#' => self.wave.lanes().to_string(),
                'E' => if is_wide { "exec" } else { "exec_lo" }.into(),
                'M' if rng.bool() => if is_wide { "vcc" } else { "vcc_lo" }.into(),
                'M' => self.scalar_pair(10),
                _ => c.to_string(),
            };
            self.text += &text;
        }
        self.text.push('\n');
    }

    fn region(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(..14) {
            let (first, second, saved) = (self.labels, self.labels + 1, 20 + 2 * depth);
            let choice = if depth < 3 { self.rng.u32(..24) } else { u32::MAX };
            self.labels += if choice < 4 { 2 } else { 0 };
            match choice {
                0 => {
                    self.line(&format!("s_bitcmp1_b32 S, 2\ns_cbranch_scc0 L{first}"));
                    self.region(depth + 1);
                    self.line(&format!("s_branch L{second}\nL{first}:"));
                    self.region(depth + 1);
                    self.line(&format!("L{second}:"));
                }
                1 => {
                    self.line(&format!("s_mov_b32 s{saved}, 0\nL{first}:"));
                    self.region(depth + 1);
                    self.line(&format!("s_add_u32 s{saved}, s{saved}, 1\ns_cmp_eq_u32 s{saved}, 3\ns_cbranch_scc1 L{second}\ns_branch L{first}\nL{second}:"));
                }
                2 | 3 => {
                    let saved = self.scalar_pair(saved);
                    self.line(&format!("s_and_saveexec_b# {saved}, M\ns_cbranch_execz L{first}"));
                    self.region(depth + 1);
                    self.line(&format!("L{first}:\ns_mov_b# E, {saved}"));
                }
                _ => {
                    let template = self.rng.choice(TEMPLATES).unwrap();
                    self.line(template);
                }
            }
        }
    }

    fn program(seed: u64, wave: Wave) -> String {
        let mut this = Self { rng: Rng::with_seed(seed), wave, text: String::new(), labels: 0 };
        this.line(
            "s_load_b64 s[2:3], s[0:1], 0\nv_lshlrev_b32 v0, 2, v0\nv_add_co_u32 v30, null, s2, v0\nv_mov_b32 v31, s3",
        );
        for index in 0..OFFSETS {
            this.line(&format!("ds_store_b32 v0, v0 offset:{}", 256 * index));
        }
        for register in (4..12).map(|index| format!("s{index}")).chain(["vcc_lo".into(), "vcc_hi".into()]) {
            writeln!(this.text, "s_mov_b32 {register}, {:#x}", this.rng.u32(..)).unwrap();
        }
        for index in VGPRS {
            writeln!(this.text, "v_mul_u32_u24 v{index}, {:#x}, v0", this.rng.u16(..)).unwrap();
        }
        this.line("s_cmp_eq_u32 s4, s5");
        (0..3).for_each(|_| this.region(0));
        for index in VGPRS {
            this.line(&format!(
                "v_add_nc_u32 v20, {}, v0\nglobal_store_b32 v20, v{index}, s[2:3]",
                256 * (OFFSETS + u32::from(index))
            ));
        }
        this.text + "s_endpgm"
    }
}

/// Assembles a program as written, with a wait for everything after each instruction.
fn assemble_naively(text: &str, wave: Wave) -> Vec<u32> {
    let (mut bytes, mut labels, mut branches) = (Vec::new(), HashMap::new(), Vec::new());
    for line in text.lines().flat_map(|line| ["s_waitcnt 0", line]) {
        if let Some(label) = line.strip_suffix(':') {
            labels.insert(label, bytes.len() / 4);
            continue;
        }
        let parsed = madder_isa::parse(line, TARGET, wave).unwrap();
        parsed.decoded.encode(TARGET, wave, &mut bytes).unwrap();
        branches.extend(parsed.symbol.map(|label| (label, bytes.len() / 4)));
    }
    let mut words: Vec<u32> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    for (label, end) in branches {
        words[end - 1] |= u32::from(labels[label].wrapping_sub(end) as u16);
    }
    words
}

#[test]
fn random_programs_keep_their_meaning() {
    let (mut emitter, mut pairs) = (Emitter::default(), 0);
    let words = 64 * (OFFSETS + u32::from(VGPRS.end));
    for (seed, wave) in (0..600).zip([Wave::W32, Wave::W64].into_iter().cycle()) {
        let text = Generator::program(seed, wave);
        append(&mut emitter, &text, TARGET, wave);
        let options =
            Options { schedule: seed % 8 < 6, delays: Delays::Everywhere, release_vgprs: true, ..Options::default() };
        let output = emitter.finish(TARGET, wave, &options).unwrap();
        let object = link(&output.code, &[], TARGET, wave);
        assert_passes_check(&object);
        let expected = run(&link(&assemble_naively(&text, wave), &[], TARGET, wave), wave, words);
        assert!(run(&object, wave, words) == expected, "seed {seed}:\n{text}");
        pairs += madder_analysis::stats(&object)[0].mix.dual;
    }
    assert!(pairs > 500, "{pairs}");
}
