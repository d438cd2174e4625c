//! Measures what matters to a program that embeds the compiler. Each time is the least of many.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use madder::{Cache, Compiler, Input, Module, Options, Target};

/// Times parsed modules and the cache, and checks that each entry point of a parsed module compiles as in a whole one.
#[derive(clap::Args)]
pub struct Args {
    /// SPIR-V modules, small and large
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// How often each time is taken
    #[arg(long, default_value_t = 9)]
    runs: u32,
}

const KERNELS: u32 = 5000;
/// The cache's cost is told for compiles of less than this many seconds, and its gain for the rest.
const SMALL: f64 = 0.01;

/// The least time of each of two ways, in seconds. They take turns, so that both meet the same load.
fn race(runs: u32, mut way: impl FnMut(usize) -> Result<()>) -> Result<[f64; 2]> {
    let mut least = [f64::MAX; 2];
    for turn in (0..2 * runs as usize).map(|run| run % 2) {
        let start = Instant::now();
        way(turn)?;
        least[turn] = least[turn].min(start.elapsed().as_secs_f64());
    }
    Ok(least)
}

/// Kernels of 200 operations each, with constants of their own.
fn kernels(numbers: std::ops::Range<u32>) -> Result<Vec<u8>> {
    let mut parts = [
        "OpCapability Kernel\nOpCapability Addresses\nOpMemoryModel Physical64 OpenCL\n".into(),
        String::new(),
        String::new(),
    ];
    parts[1] += "%void = OpTypeVoid\n%u32 = OpTypeInt 32 0\n%pointer = OpTypePointer CrossWorkgroup %u32\n%type = OpTypeFunction %void %pointer\n";
    for k in numbers {
        writeln!(parts[0], "OpEntryPoint Kernel %k{k} \"k{k}\"")?;
        writeln!(parts[1], "%c{k} = OpConstant %u32 {}", 1000 + k)?;
        writeln!(
            parts[2],
            "%k{k} = OpFunction %void None %type\n%p{k} = OpFunctionParameter %pointer\n%l{k} = OpLabel"
        )?;
        writeln!(parts[2], "%x{k}_0 = OpLoad %u32 %p{k}")?;
        for n in 0..100 {
            writeln!(
                parts[2],
                "%y{k}_{n} = OpIMul %u32 %x{k}_{n} %x{k}_{n}\n%x{k}_{} = OpBitwiseXor %u32 %y{k}_{n} %c{k}",
                n + 1
            )?;
        }
        writeln!(parts[2], "OpStore %p{k} %x{k}_100\nOpReturn\nOpFunctionEnd")?;
    }
    Ok(madder_spirv::binary::to_bytes(&madder_spirv::text::assemble(&parts.concat())?))
}

fn time_one_of_many(compiler: &mut Compiler) -> Result<()> {
    let (alone, many, mut options) = (kernels(2500..2501)?, kernels(0..KERNELS)?, Options::new(Target::GFX1100));
    let module = Module::parse(&[Input::new(&many)], &options)?;
    options.entries = vec!["k2500".into()];
    let [alone, sliced] = race(500, |way| {
        let output = if way == 0 {
            compiler.compile(&[Input::new(&alone)], &options)
        } else {
            compiler.compile_module(&module, &options)
        };
        Ok(output.map(drop)?)
    })?;
    println!(
        "one kernel of {KERNELS} ({} MB): {:.0} us from the parsed module, {:.0} us alone",
        many.len() >> 20,
        sliced * 1e6,
        alone * 1e6
    );
    Ok(())
}

fn compare_entries(compiler: &mut Compiler, inputs: &[Input]) -> Result<usize> {
    let mut options = Options::new(Target::GFX1100);
    let module = Module::parse(inputs, &options)?;
    for entry in module.entry_points() {
        options.entries = vec![entry];
        let [whole, sliced] = [compiler.compile(inputs, &options), compiler.compile_module(&module, &options)];
        ensure!(whole?.bytes == sliced?.bytes, "{:?} of {:?} differs", options.entries, inputs[0].path);
    }
    Ok(module.entry_points().len())
}

pub fn run(args: Args) -> Result<()> {
    let (mut compiler, folder) = (Compiler::default(), tempfile::tempdir()?);
    time_one_of_many(&mut compiler)?;
    let (mut entries, mut costs, mut gains) = (0, Vec::new(), Vec::new());
    for path in &args.files {
        let bytes = std::fs::read(path)?;
        let (inputs, mut options) =
            ([Input { bytes: &bytes, path: Some(path) }], [(); 2].map(|()| Options::new(Target::GFX1100)));
        if compiler.compile(&inputs, &options[0]).is_err() {
            continue;
        }
        entries += compare_entries(&mut compiler, &inputs)?;
        options[1].cache = Some(Cache::new(folder.path()));
        // A constant that the module lacks changes only the key, so that every run misses.
        let mut unused = u32::MAX;
        let [plain, missed] = race(args.runs, |way| {
            unused -= 1;
            options[way].spec_constants = vec![(unused, "0".into())];
            Ok(compiler.compile(&inputs, &options[way]).map(drop)?)
        })?;
        match plain < SMALL {
            true => costs.push(100.0 * (missed / plain - 1.0)),
            false => gains.push(plain / race(args.runs, |_| Ok(compiler.compile(&inputs, &options[1]).map(drop)?))?[0]),
        }
    }
    println!("{entries} entry points give the same bytes from a parsed module");
    for (what, figures) in
        [("a miss slows small compiles by (%)", &mut costs), ("a hit speeds large compiles up by (times)", &mut gains)]
    {
        figures.sort_by(f64::total_cmp);
        let at =
            |share: f64| figures.get(((figures.len().max(1) - 1) as f64 * share) as usize).copied().unwrap_or(f64::NAN);
        println!(
            "{what}: least {:.1}, median {:.1}, 95th percentile {:.1}, most {:.1}, of {}",
            at(0.0),
            at(0.5),
            at(0.95),
            at(1.0),
            figures.len()
        );
    }
    Ok(())
}
