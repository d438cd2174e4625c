//! Finds launches that a kernel can run, with no knowledge of what its arguments mean.
//!
//! It climbs from a few plain guesses. A launch must stay in bounds, end, and write something; it is better if it has
//! no races, reaches more of the code, and writes more different finite numbers.

use std::collections::{BTreeMap, HashSet};

use fastrand::Rng;

use super::emulate::{Code, Results};
use super::inputs::{Launch, Maker, Role};
use super::judge::differing;
use super::parameter::{Number, Parameter};

/// The most instructions in one launch.
pub const INSTRUCTION_LIMIT: u64 = 400_000;
/// What a search may spend, in instructions; four times as much while it has found nothing sound.
const BUDGET: u64 = 600_000;
/// What setting up a launch costs, in the same unit.
const SETUP_COST: u64 = 12_000;
/// The most launches that are kept.
const KEPT: usize = 6;
/// The first guesses, each a choice for all integers and one for all buffers.
const GUESSES: [(u8, u8); 9] = [(0, 0), (1, 0), (2, 0), (0, 1), (3, 0), (5, 0), (1, 1), (2, 1), (1, 6)];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Grade {
    Faults,
    WritesNothing,
    Flawed,
    Sound,
}

/// The choices for some launches, the best first. There is always one, though it may be of no use.
pub fn search(code: Code, maker: &mut Maker, effort: u64) -> Vec<Vec<u8>> {
    let (mut rng, mut spent) = (Rng::with_seed(0), 0);
    let (mut best, mut best_score, mut best_reach) = (Vec::new(), (Grade::Faults, -1.0), 0);
    // Launches that reach different amounts of code take different paths.
    let (mut by_reach, mut farthest_fault) = (BTreeMap::new(), (0, Vec::new()));
    for trial in 0.. {
        if spent / effort.max(1) > if best_score.0 == Grade::Sound { BUDGET } else { 4 * BUDGET } {
            break;
        }
        let choices = match GUESSES.get(trial) {
            Some(&(integers, fill)) => {
                let guess = |role: &Role| match role {
                    Role::Integer => integers,
                    Role::Fill => fill,
                    Role::Shape | Role::Float => 0,
                };
                maker.roles.iter().map(guess).collect()
            }
            None => mutated(&best, &maker.roles, &mut rng),
        };
        let (score, reach) = rate(code, &maker.make(&choices), best_score, &mut spent);
        // Only finite results score more than their reach.
        if score.0 >= Grade::Flawed && score.1 > reach as f64 {
            by_reach.entry(reach).or_insert_with(|| choices.clone());
        }
        if score.0 == Grade::Faults && reach > farthest_fault.0 {
            farthest_fault = (reach, choices.clone());
        }
        if score >= best_score {
            (best, best_score, best_reach) = (choices, score, reach);
        }
    }
    if best_score.0 == Grade::WritesNothing && farthest_fault.0 > best_reach {
        return vec![farthest_fault.1];
    }
    by_reach.remove(&best_reach);
    [best].into_iter().chain(rng.choose_multiple(by_reach.into_values(), KEPT - 1)).collect()
}

fn mutated(choices: &[u8], roles: &[Role], rng: &mut Rng) -> Vec<u8> {
    let mut choices = choices.to_vec();
    for _ in 0..rng.u8(1..4) {
        let at = rng.usize(..roles.len());
        let value = rng.u8(..roles[at].alternatives()).min(rng.u8(..2 * roles[at].alternatives()));
        // Neighbours often have to agree, as the sizes of two operands do.
        let end = if rng.u8(..3) == 0 { (at + rng.usize(2..9)).min(roles.len()) } else { at + 1 };
        (at..end).filter(|&index| roles[index] == roles[at]).for_each(|index| choices[index] = value);
    }
    choices
}

/// The score, and the bytes of code reached. Flaws are looked for only in a launch that could beat `rival`.
fn rate(code: Code, launch: &Launch, rival: (Grade, f64), spent: &mut u64) -> ((Grade, f64), u64) {
    let run = code.run(launch, INSTRUCTION_LIMIT);
    let (results, instructions) = match run.outcome {
        Ok(outcome) => outcome,
        Err(error) => {
            *spent += SETUP_COST + if is_hang(&error) { INSTRUCTION_LIMIT / 4 } else { 0 };
            return ((Grade::Faults, run.reached as f64), run.reached);
        }
    };
    *spent += SETUP_COST + instructions;
    let Some(worth) = worth(code.parameters, launch, &results) else {
        return ((Grade::WritesNothing, run.reached as f64), run.reached);
    };
    let points = run.reached as f64 * worth;
    let is_sound = (Grade::Sound, points) >= rival && code.flaw(launch, &results, 2 * INSTRUCTION_LIMIT).is_none();
    ((if is_sound { Grade::Sound } else { Grade::Flawed }, points), run.reached)
}

pub fn is_hang(error: &madder_emu::Error) -> bool {
    matches!(error, madder_emu::Error::Fault(fault) if fault.cause.contains("has not ended"))
}

/// A factor for how telling the results are; none if nothing was written.
fn worth(parameters: &[Parameter], launch: &Launch, results: &Results) -> Option<f64> {
    let (mut values, mut is_finite) = (HashSet::new(), true);
    for ((parameter, before), after) in parameters.iter().zip(&launch.contents).zip(results) {
        for field in differing(parameter, before, after).take(512) {
            let bits = field.read(after);
            is_finite &= match field.number {
                Number::Float(format) => format.is_finite(bits),
                Number::Unknown => madder_float::Format::F32.is_finite(bits),
                _ => true,
            };
            values.insert(bits);
        }
    }
    let variety = (values.len().checked_ilog2()?.min(7) as f64).sqrt();
    Some((1.0 + variety / 4.0) * if is_finite { 1.0 } else { 0.4 })
}
