//! Finds inputs with which a pipeline draws a varied picture and runs much of its code.

use std::fs;

use anyhow::Result;
use fastrand::Rng;
use madder_scene::{Interface, Scene};

use super::judge::{Variant, variety};
use super::subjects::Subject;
use super::{Args, Compiled};

const SIDE: u32 = 48;
/// The search draws less, which shaders that count pixels notice.
const SEARCH_SIDE: u32 = 16;
const MAX_TRIES: u32 = 400;
const MAX_INSTRUCTIONS: u64 = 1_500_000;

fn seed(random: &mut Rng, style: u32) -> u32 {
    random.u32(1..1 << 20) * Scene::STYLES + style
}

/// Keeps each change of a few seeds that does no harm.
fn climb(mut seeds: Vec<u32>, mut score: impl FnMut(&[u32]) -> (f64, u64)) -> Vec<u32> {
    let mut random = Rng::with_seed(2);
    let (mut best, mut spent) = score(&seeds);
    for _ in 0..MAX_TRIES {
        if seeds.is_empty() || best >= 1.98 || spent > MAX_INSTRUCTIONS {
            break;
        }
        let mut changed = seeds.clone();
        for _ in 0..random.usize(1..=2 + seeds.len() / 8) {
            let (index, style) = (random.usize(..seeds.len()), random.u32(..Scene::STYLES));
            changed[index] = seed(&mut random, style);
        }
        let (found, cost) = score(&changed);
        spent += cost;
        // While nothing shows, any step is as good as another.
        if found > best || found == best && best < 1.0 {
            (best, seeds) = (found, changed);
        }
    }
    seeds
}

pub fn scene(subject: &Subject, interface: &Interface, compiled: &Compiled, args: &Args) -> Result<Scene> {
    let (description, state) = (&compiled.description, subject.draw.clone().unwrap_or_default());
    let scene = |side: u32, seeds: &[u32]| Scene {
        depth_test: state.depth_test(),
        ..Scene::invent(interface, description, state.work(description), [side, side, state.layers.unwrap_or(1)], seeds)
    };
    let mut random = Rng::with_seed(1);
    let mild: Vec<_> = (0..interface.seed_count(description)).map(|_| seed(&mut random, 1)).collect();
    if subject.draw.is_some() {
        return Ok(scene(SIDE, &mild));
    }
    let path = args.output.join(format!("{}.json", subject.name));
    let kept = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice::<Vec<u32>>(&bytes).ok());
    let score = |seeds: &[u32]| match compiled.draw(&scene(SEARCH_SIDE, seeds), Variant::Usual) {
        Ok(drawn) => (variety(&drawn.pictures).min(1.0) + drawn.coverage, drawn.instructions),
        Err(_) => (0.0, MAX_INSTRUCTIONS / 20),
    };
    let seeds =
        kept.filter(|seeds| !args.search_again && seeds.len() == mild.len()).unwrap_or_else(|| climb(mild, score));
    fs::write(path, serde_json::to_vec(&seeds)?)?;
    Ok(scene(SIDE, &seeds))
}
