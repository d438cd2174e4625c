//! Vulkan compute shaders as madder's code on the emulator, and on lavapipe.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use madder::{Options, Wave};
use madder_emu::{ImageKind, ImageLayout};
use madder_spirv::binary::{instructions, read_words, to_bytes};
use madder_spirv::grammar::{loop_control, op};
use madder_spirv_opt::{Passes, optimize};
use serde::Deserialize;

use super::emulate::{Code, Results};
use super::inputs::Maker;
use super::judge::{Agreement, Evidence, Rules};
use super::parameter::{Kind, Parameter};
use super::reflect::{Binding, Module};
use super::undefined::with_guarded_operands;
use super::{Common, INSTRUCTION_LIMIT, Tally, Trial, Verdict, compile};
use crate::host::{Host, Request};

const RULES: Rules = Rules { is_relaxed: true };
/// One thread, and no time spent on optimisation.
const SETTINGS: [(&str, &str); 2] = [("LP_NUM_THREADS", "0"), ("GALLIVM_PERF", "nopt")];
/// lavapipe's widest subgroups, and its usual ones.
const WIDE: u32 = 16;
const USUAL: u32 = 8;

/// Compares madder's code for a corpus of Vulkan compute shaders with lavapipe.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    /// Lanes in a wave, for shaders that assume no number
    #[arg(long)]
    wave: Option<u32>,
    /// Take lavapipe, its libraries and Vulkan's headers from this unpacked Debian tree
    #[arg(long, value_name = "FOLDER")]
    sysroot: Option<PathBuf>,
    /// Compare what lavapipe gives before and after `madder opt -O` instead
    #[arg(long)]
    optimiser: bool,
}

/// A line of the manifest.
#[derive(Deserialize)]
struct Pipeline {
    name: String,
    stage: String,
    files: Vec<String>,
    entries: Vec<String>,
    spec: BTreeMap<u32, u32>,
    subgroup_size: Option<u32>,
}

/// One way of setting lavapipe up for a shader.
struct Setup {
    spec: BTreeMap<u32, u32>,
    subgroup_size: u32,
}

pub fn run(args: Args) -> Result<()> {
    let host = Host::for_lavapipe("vulkan", args.sysroot.as_deref())?;
    let mut tally = Tally::default();
    for pipeline in crate::corpus::manifest::<Pipeline>(&args.common.corpus)? {
        if pipeline.stage == "comp" && args.common.wants(&pipeline.name) {
            let (verdict, coverage) = Shader { args: &args, host: &host, pipeline: &pipeline }.compare()?;
            tally.add(&pipeline.name, verdict, coverage, args.common.verbose);
        }
    }
    tally.report("shaders")
}

struct Shader<'a> {
    args: &'a Args,
    host: &'a Host,
    pipeline: &'a Pipeline,
}

impl Shader<'_> {
    /// Also returns the part of the code that the best launch executes.
    fn compare(&self) -> Result<(Verdict, f64)> {
        let (common, pipeline) = (&self.args.common, self.pipeline);
        let (spirv, mut words) = (common.read(&pipeline.files[0])?, Vec::new());
        read_words(&spirv, &mut words)?;
        let module = Module::read(&words, &pipeline.spec)?;
        if module.has_capability("CooperativeMatrix") {
            return Ok((Verdict::skipped("lavapipe has no cooperative matrices of its size"), 0.0));
        }
        if module.has_extension("SPV_VALVE_mixed_float_dot_product") {
            return Ok((Verdict::skipped("lavapipe has no mixed-precision dot products"), 0.0));
        }
        let mut options = Options::new(common.target);
        options.apply_build_options(&common.options)?;
        options.wave = pipeline.subgroup_size.or(self.args.wave).and_then(Wave::from_lanes);
        options.spec_constants = pipeline.spec.iter().map(|(&id, value)| (id, format!("{value:#x}"))).collect();
        let (object, (bindings, parameters)) = match (compile(&spirv, &options), module.shader_parameters()) {
            (Err(error), _) => return Ok((Verdict::Skipped("madder refuses it".into(), error.to_string()), 0.0)),
            (_, Err(error)) => return Ok((Verdict::skipped(error), 0.0)),
            (Ok(object), Ok(interface)) => (object, interface),
        };
        let code = Code { object: &object, kernel: &pipeline.entries[0], parameters: &parameters };
        let mut maker = Maker::new(&parameters, code.info());
        let trials = match common.trials(&pipeline.name, code, &mut maker)? {
            Ok(trials) => trials,
            Err(verdict) => return Ok((verdict, 0.0)),
        };
        if self.args.optimiser {
            let verdict = self.before_and_after(&words, &module, &bindings, code, &maker, &trials)?;
            return Ok((verdict, trials[0].coverage));
        }
        let mut agreements: Vec<Option<Agreement>> = trials.iter().map(|_| None).collect();
        let is_settled =
            |agreement: &Option<Agreement>| matches!(agreement, Some(Agreement::Identical | Agreement::Close));
        let (setups, mut failure) = (self.setups(&module), String::new());
        for setup in &setups {
            if agreements.iter().all(is_settled) {
                break;
            }
            match self.weigh(&words, setup, &bindings, code, &trials) {
                Err(error) => failure = error.to_string(),
                Ok(new) => agreements
                    .iter_mut()
                    .zip(new)
                    .filter(|(old, _)| !is_settled(old))
                    .for_each(|(old, new)| *old = Some(new)),
            }
        }
        let agrees_if_guarded = |trial: &Trial| {
            let guarded = with_guarded_operands(&words);
            let object = compile(&to_bytes(&guarded), &options).ok()?;
            let code = Code { object: &object, ..code };
            let (results, _) = code.run(&trial.launch, INSTRUCTION_LIMIT).outcome.ok()?;
            let trial = Trial { launch: trial.launch.clone(), results, ..*trial };
            let agreement = self.weigh(&guarded, &setups[0], &bindings, code, &[trial]).ok()?.pop();
            is_settled(&agreement).then_some("it divides by zero, or takes the sine of a huge angle")
        };
        let needs_subgroups = pipeline.subgroup_size.is_some() && module.has_capability("GroupNonUniform");
        let verdict = |(trial, agreement): (&Trial, Option<Agreement>)| {
            Some(Verdict::of(agreement?, maker.describe(&trial.launch), || {
                let flaw =
                    code.flaw(&trial.launch, &trial.results, INSTRUCTION_LIMIT).or_else(|| agrees_if_guarded(trial));
                flaw.or(needs_subgroups.then_some("it assumes wider subgroups than lavapipe has"))
            }))
        };
        let verdict = trials.iter().zip(agreements).filter_map(verdict).reduce(Verdict::max);
        Ok((verdict.unwrap_or(Verdict::Skipped("lavapipe crashes or hangs".into(), failure)), trials[0].coverage))
    }

    /// The emulator only says how much rounding matters here, and whether a launch has races.
    fn before_and_after(
        &self,
        words: &[u32],
        module: &Module,
        bindings: &[Binding],
        code: Code,
        maker: &Maker,
        trials: &[Trial],
    ) -> Result<Verdict> {
        let optimised = optimize(words, &madder_spirv_opt::Options::new(Passes::PERFORMANCE))?;
        let mut verdict = Verdict::skipped("lavapipe crashes or hangs");
        for setup in self.setups(module).iter().rev() {
            let run = |words| self.on_lavapipe(words, setup, bindings, code.parameters, trials);
            let Ok(before) = run(words) else { continue };
            let Ok(after) = run(&optimised) else { return Ok(Verdict::Wrong("lavapipe fails only afterwards".into())) };
            for ((Trial { launch, results, .. }, expected), found) in trials.iter().zip(&before).zip(&after) {
                let evidence = Evidence { parameters: code.parameters, launch, expected, found };
                let agreement =
                    evidence.weigh(RULES, results, || code.with_other_rounding(launch, RULES, INSTRUCTION_LIMIT));
                let flaw = || code.flaw(launch, results, INSTRUCTION_LIMIT);
                verdict = verdict.max(Verdict::of(agreement, maker.describe(launch), flaw));
            }
            break;
        }
        Ok(verdict)
    }

    /// lavapipe's widest subgroups come first. Then the shader is told of them, as its application would tell it. Its
    /// usual ones come last, since it has faults with the widest.
    fn setups(&self, module: &Module) -> Vec<Setup> {
        let Pipeline { spec, subgroup_size, .. } = self.pipeline;
        let narrowed = |(&id, &value): (&u32, &u32)| {
            let name = module.spec_constant_name(id).map(|name| name.to_lowercase());
            let is_size = name.is_none_or(|name| ["size", "warp", "lanes"].iter().any(|word| name.contains(word)));
            (id, if is_size && Some(value) == *subgroup_size { WIDE } else { value })
        };
        let mut setups = vec![(spec.clone(), WIDE), (spec.iter().map(narrowed).collect(), WIDE), (spec.clone(), USUAL)];
        setups.dedup();
        setups.into_iter().map(|(spec, subgroup_size)| Setup { spec, subgroup_size }).collect()
    }

    /// How the results of each trial compare with lavapipe's.
    fn weigh(
        &self,
        words: &[u32],
        setup: &Setup,
        bindings: &[Binding],
        code: Code,
        trials: &[Trial],
    ) -> Result<Vec<Agreement>> {
        let weigh = |(Trial { launch, results: found, .. }, expected): (&Trial, &Results)| {
            let evidence = Evidence { parameters: code.parameters, launch, expected, found };
            evidence.weigh(RULES, found, || code.with_other_rounding(launch, RULES, INSTRUCTION_LIMIT))
        };
        Ok(trials.iter().zip(&self.on_lavapipe(words, setup, bindings, code.parameters, trials)?).map(weigh).collect())
    }

    fn on_lavapipe(
        &self,
        words: &[u32],
        setup: &Setup,
        bindings: &[Binding],
        parameters: &[Parameter],
        trials: &[Trial],
    ) -> Result<Vec<Results>> {
        let mut request = Request::default();
        request.blob(&without_unrolling(words));
        request.blob(self.pipeline.entries[0].as_bytes());
        request.words(&[setup.spec.len() as u32]);
        setup.spec.iter().for_each(|(&id, &value)| request.words(&[id, value]));
        request.words(&[bindings.len() as u32]);
        bindings
            .iter()
            .for_each(|binding| request.words(&[binding.set, binding.number, binding.ty as u32, binding.count]));
        request.words(&[trials.len() as u32]);
        for Trial { launch, .. } in trials {
            request.words(&launch.grid.group_counts());
            let pushed = parameters.iter().position(|parameter| parameter.kind == Kind::Value);
            request.blob(pushed.map_or(&[], |index| &launch.contents[index]));
            for (parameter, bytes) in
                parameters.iter().zip(&launch.contents).filter(|(parameter, _)| parameter.is_memory())
            {
                if let Kind::Image(layout) = parameter.kind {
                    request.words(&view_type_and_format(layout));
                    request.words(&layout.extents);
                }
                request.blob(bytes);
            }
        }
        let (mut command, bits) =
            (self.host.command(self.args.sysroot.as_deref()), (32 * setup.subgroup_size).to_string());
        command.env("MESA_SHADER_CACHE_DIR", self.args.common.launches.join(format!("lavapipe-{bits}")));
        let answer = self.host.ask(command.envs(SETTINGS).env("LP_NATIVE_VECTOR_WIDTH", bits), &request)?;
        let mut rest = &answer[..];
        let mut take = |like: &Vec<u8>| Ok(rest.split_off(..like.len()).context("the answer is cut short")?.to_vec());
        trials.iter().map(|trial| trial.results.iter().map(&mut take).collect()).collect()
    }
}

/// The module with its requests to unroll turned round. lavapipe obeys them, however many minutes that takes.
fn without_unrolling(words: &[u32]) -> Vec<u8> {
    let mut changed = words.to_vec();
    for (offset, inst) in instructions(words).flatten() {
        if inst.opcode() == op::LoopMerge && inst.word(3) == loop_control::Unroll {
            changed[offset + 3] = loop_control::DontUnroll;
        }
    }
    to_bytes(&changed)
}

/// The image's `VkImageViewType` and `VkFormat`.
fn view_type_and_format(ImageLayout { kind, format, .. }: ImageLayout) -> [u32; 2] {
    // Vulkan and the hardware list the formats of one size in the same order. These are the unorm ones, or would be.
    let first =
        [[9, 16, 37], [70, 77, 91], [94, 97, 103]][format.bits.ilog2() as usize - 3][format.channels.ilog2() as usize];
    [kind as u32 - ImageKind::D1 as u32, first + format.number as u32]
}
