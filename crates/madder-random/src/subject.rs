//! Random targets and options.

use fastrand::Rng;
use madder::{Goal, Modes, OptLevel, Options, Target, Tuning, Wave};

/// How a program is compiled.
#[derive(Clone, Copy, Debug)]
pub struct Subject {
    pub target: Target,
    pub wave: Wave,
    pub modes: Modes,
    pub opt_level: OptLevel,
    pub tuning: Tuning,
    pub max_vgprs: Option<u32>,
    pub max_sgprs: Option<u32>,
}

impl Subject {
    /// The settings for the program of `seed`. Many are short of registers, so that they spill, and every third
    /// has any level and tuning.
    pub fn for_seed(seed: u64, target: Target) -> Self {
        let mut rng = Rng::with_seed(!seed);
        let usual = Subject {
            target,
            tuning: Tuning::default(),
            wave: if target.supports(Wave::W32) && rng.u8(..3) > 0 { Wave::W32 } else { Wave::W64 },
            opt_level: if rng.u8(..4) == 0 { OptLevel::O0 } else { OptLevel::O2 },
            max_vgprs: (rng.u8(..3) == 0).then(|| rng.u32(24..48)),
            max_sgprs: (rng.u8(..3) == 0).then(|| rng.u32(32..48)),
            modes: Modes {
                compute_unit: rng.u8(..4) == 0,
                preload_arguments: rng.u8(..4) == 0,
                buffers_for_global: rng.u8(..6) == 0,
                ..Modes::default()
            },
        };
        if !seed.is_multiple_of(3) {
            return usual;
        }
        let levels = [OptLevel::O0, OptLevel::O1, OptLevel::O2, OptLevel::O3, OptLevel::Size];
        Subject { opt_level: levels[rng.usize(..levels.len())], tuning: random_tuning(&mut rng), ..usual }
    }

    /// The same, as the compiler takes them.
    pub fn options(self) -> Options {
        let mut options = Options::new(self.target);
        (options.wave, options.opt_level, options.tuning) = (Some(self.wave), self.opt_level, self.tuning);
        (options.max_vgprs, options.max_sgprs, options.modes) = (self.max_vgprs, self.max_sgprs, self.modes);
        options
    }
}

/// A processor for the program of `seed`. Each generation is as likely as any other.
pub fn target_for(seed: u64) -> Target {
    let mut rng = Rng::with_seed(seed.rotate_left(32) ^ 1);
    let generation = rng.u32(6..=12);
    let targets: Vec<_> = Target::all().filter(|target| target.generation() == generation).collect();
    targets[rng.usize(..targets.len())]
}

/// Each setting stays as it is three times in four.
fn random_tuning(rng: &mut Rng) -> Tuning {
    let mut tuning = Tuning::default();
    let mut number = |end: u32| (rng.u8(..4) == 0).then(|| rng.u32(..end));
    let goals = [Goal::Balanced, Goal::Latency, Goal::Registers, Goal::Size, Goal::SourceOrder];
    tuning.goal = number(5).map(|index| goals[index as usize]);
    (tuning.unroll_cost, tuning.unroll_count, tuning.promoted_elements) = (number(2000), number(5), number(32));
    (tuning.inline_kernel_size, tuning.inline_function_size) = (number(500), number(100));
    (tuning.merged_bytes, tuning.stack_alignment) = (number(5).map(|log| 1 << log), number(65).unwrap_or(0));
    for switch in
        [&mut tuning.schedules_late, &mut tuning.hoists, &mut tuning.analyses_aliases, &mut tuning.selects_bit_fields]
    {
        *switch = number(2).map(|bit| bit == 1);
    }
    for switch in [
        &mut tuning.loads_past_barriers,
        &mut tuning.fuses_across_blocks,
        &mut tuning.single_level_calls,
        &mut tuning.unrolls_partly,
    ] {
        *switch = number(1).is_some();
    }
    tuning
}
