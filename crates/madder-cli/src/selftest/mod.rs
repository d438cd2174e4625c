//! `madder selftest`: built-in kernels on the emulator and on a GPU, against results that the host computes.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use madder::{Compiler, Input, Module, Options, Target, Wave};
use madder_emu::{ArgValue, Emulator, Grid};
use madder_object::CodeObject;
use madder_runtime::{Argument, Gpu};

use crate::output;

const WORDS: u32 = 1024;
const WORKGROUP: u32 = 256;
/// Each kernel is compiled in these ways: as usual, and with calls and spills.
const WAYS: [&str; 2] = ["-O2", "-fsc-keep-calls -limit-vector-registers=24"];

/// Run built-in kernels on the emulator and on a GPU, and print a report to paste into a bug
#[derive(clap::Args)]
pub struct Args {
    /// Run on this GPU too, through ROCr [default: 0]
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "0")]
    device: Option<usize>,
    /// The processor to emulate without a GPU
    #[arg(long, default_value = "gfx1100", conflicts_with = "device")]
    target: Target,
}

/// A kernel of `kernels.wgsl`, and the word that it must leave at a position.
type Test = (&'static str, fn(&[u32], usize) -> u32);

fn mixed(x: u32, y: u32) -> u32 {
    (x ^ y >> 7).wrapping_mul(0x9e37_79b1).wrapping_add(x.count_ones()).wrapping_add(y.reverse_bits())
}

fn sum(words: impl IntoIterator<Item = u32>) -> u32 {
    words.into_iter().fold(0, u32::wrapping_add)
}

const TESTS: [Test; 8] = [
    ("integers", |input, i| {
        let (x, y) = (input[i], input[i ^ 1] >> (i & 31) | 1);
        sum([mixed(x, y), x / y, (x % y).wrapping_mul(3), (x as i32 / 7) as u32, y.leading_zeros(), x.min(y)])
    }),
    ("floats", |input, i| {
        let (x, y) = ((input[i] & 0xfff) as f32, (input[i] >> 22) as f32);
        ((x * 0.25).floor() * y + x.max(y)).to_bits() + x as u32
    }),
    ("branches", |input, i| {
        let next = |&x: &u32| (x != 1).then(|| if x % 2 == 0 { x / 2 } else { 3 * x + 1 });
        let path = std::iter::successors(Some((input[i] & 0x3ff) + 1), next);
        path.zip(0..=100).last().map_or(0, |(x, steps)| x << 8 | steps)
    }),
    ("barriers", |input, i| sum(input[i & !255..=i].iter().copied())),
    ("atomics", |input, i| sum((0..WORDS).filter(|&id| input[id as usize] as usize & 15 == i))),
    ("scratch", |input, i| input[(input[i] as usize).wrapping_sub(i) & 63].wrapping_add(i as u32)),
    ("subgroups", |input, i| sum([input[i ^ 5], input[i ^ 16], 1])),
    ("registers", |input, i| (0..32).chain((0..32).rev()).map(|row| input[(i + 32 * row) & 1023]).fold(0, mixed)),
];

fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// WGSL is robust, so each buffer's length follows the buffers.
const LENGTH: &[u8] = &(4 * WORDS).to_le_bytes();

fn emulate(bytes: &[u8], kernel: &str, input: &[u32]) -> Result<Vec<u8>> {
    let object = CodeObject::read(bytes)?;
    if let Some(finding) = madder_analysis::check(&object).first() {
        bail!("{finding}");
    }
    let mut emulator = Emulator::new(&object)?;
    let (from, to) =
        (emulator.allocate("input", to_bytes(input))?, emulator.allocate("output", vec![0; 4 * input.len()])?);
    let arguments = [from.argument(), to.argument(), ArgValue::Bytes(LENGTH), ArgValue::Bytes(LENGTH)];
    emulator.launch(kernel, &Grid::linear(WORDS, WORKGROUP), &arguments)?;
    Ok(emulator.contents(to).to_vec())
}

fn launch(gpu: &Gpu, bytes: &[u8], kernel: &str, input: &[u32]) -> Result<Vec<u8>> {
    let (mut from, mut to) = (to_bytes(input), vec![0; 4 * input.len()]);
    let mut arguments =
        [Argument::Buffer(&mut from), Argument::Buffer(&mut to), Argument::Value(LENGTH), Argument::Value(LENGTH)];
    gpu.load(bytes)?.launch(kernel, &Grid::linear(WORDS, WORKGROUP), &mut arguments)?;
    Ok(to)
}

fn compare(found: Vec<u8>, expected: &[u32]) -> Result<()> {
    let found = found.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    let mut wrong = found.zip(expected).enumerate().filter(|(_, (found, expected))| found != *expected);
    let Some((index, (found, expected))) = wrong.next() else { return Ok(()) };
    bail!("{} words differ; word {index} is {found:#x}, not {expected:#x}", wrong.count() + 1)
}

pub fn run(args: Args, out: &mut dyn Write) -> Result<ExitCode> {
    let gpu = args.device.map(Gpu::open).transpose()?;
    let target = gpu.as_ref().map_or(args.target, Gpu::target);
    let source = Input { bytes: include_bytes!("kernels.wgsl"), path: Some(Path::new("kernels.wgsl")) };
    let (module, mut compiler) = (Module::parse(&[source], &Options::new(target))?, Compiler::default());
    let input: Vec<u32> = (0..WORDS).map(|index| mixed(index, mixed(index, !index))).collect();
    let (mut rows, mut failed) = (Vec::new(), 0);
    let waves = [Wave::W32, Wave::W64].into_iter().filter(|&wave| target.supports(wave));
    for ((kernel, reference), wave, way) in
        waves.flat_map(|wave| TESTS.map(|test| WAYS.map(|way| (test, wave, way)))).flatten()
    {
        let mut options = Options::new(target);
        (options.wave, options.entries) = (Some(wave), vec![kernel.into()]);
        options.apply_build_options(way)?;
        let bytes = compiler.compile_module(&module, &options)?.bytes;
        let expected: Vec<u32> = (0..input.len()).map(|index| reference(&input, index)).collect();
        let results =
            [Some(emulate(&bytes, kernel, &input)), gpu.as_ref().map(|gpu| launch(gpu, &bytes, kernel, &input))];
        let verdicts = results.map(|result| Some(result?.and_then(|found| compare(found, &expected))));
        failed += usize::from(verdicts.iter().flatten().any(Result::is_err));
        let [emulator, device] = verdicts.map(|verdict| match verdict {
            None => "not run".into(),
            Some(verdict) => verdict.map_or_else(|error| format!("FAILED: {error:#}"), |()| "ok".into()),
        });
        rows.push(vec![kernel.into(), wave.lanes().to_string(), way.into(), emulator, device]);
    }
    writeln!(out, "madder {} on {} {}", env!("CARGO_PKG_VERSION"), std::env::consts::OS, std::env::consts::ARCH)?;
    writeln!(out, "{target}: {}\n", gpu.as_ref().map_or("no GPU; --device runs on one", Gpu::name))?;
    output::table(out, &["kernel", "wave", "options", "emulator", "GPU"], &rows)?;
    writeln!(out, "\n{} passed, {failed} failed", rows.len() - failed)?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
