//! `madder run`: runs a kernel or a pipeline on the emulator, or a kernel on a GPU.

mod cases;
mod draw;
mod launch;
mod settings;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use madder_emu::{Emulator, Statistics};
use madder_launch::{Array, Value, argument_label, npy};
use madder_object::{Arg, ArgKind, CodeObject, Kernel};
use madder_runtime::Gpu;
use madder_target::Usage;

use self::launch::{Checks, Machine, Outcome, Shape};
use crate::save;

/// How many elements are printed from each end of a long buffer.
const SHOWN: (usize, usize) = (12, 4);

const ARGUMENT_HELP: &str = "\
Arguments:
  42  -1.5  0xff      a number of the argument's size; write floats with a point
  f32:1,2.5,-3        numbers of a type: u8 to u64, i8 to i64, f16, bf16, f32 or f64
  u32:0..256          the whole numbers from 0 to 255
  f32:0@256           256 zeros
  u32:8,f32:0.5       types can be mixed, for structures and push constants
  data.npy            a NumPy array
  1024                for a local pointer, a number of bytes
  null                for a buffer, the null pointer
  8x4=f32:0..128      an image with 1, 2 or 4 channels; `8x4,array=` has layers, `8x4,normalized=u8:` fractions
  linear,repeat       a sampler: nearest or linear; edge, border, repeat or mirror; normalized

A shader's buffer lengths, which come last, may be left out. The buffers that the kernel changed are printed.

With -o or --workgroups, the arguments are a pipeline's other shaders, and what it is given:
  position=0,-1,1,1,-1,1   a vertex attribute, by its name or as @LOCATION
  tint=1,0.5,0             a member of a buffer or of the push constants; matrices go by columns
  lights=f32:0..64         a whole buffer, by its name or as SET.BINDING; `push` is the push constants
  albedo=photo.png         an image, also in the form above; albedo=nearest,edge is its sampler

What is left out is made up: a sheet that fills the frame, identity matrices, ones, and patterns in images.";

/// Run a kernel on the emulator or on a GPU, or draw with a graphics pipeline
#[derive(clap::Args)]
#[command(after_help = ARGUMENT_HELP, allow_negative_numbers = true)]
pub struct Args {
    /// A code object, or an input to compile first
    file: PathBuf,
    /// The kernel's arguments in order, or a pipeline's other shaders and its settings
    #[arg(value_name = "ARGUMENT", conflicts_with = "cases")]
    arguments: Vec<String>,
    /// Run the launches in this file, and compare their results with the expected ones
    #[arg(long, value_name = "CASES.json")]
    cases: Option<PathBuf>,
    /// Fail a case that passes only if its buffers are padded to a multiple of 128 bytes
    #[arg(long, requires = "cases")]
    exact_bounds: bool,
    /// Run on this GPU through ROCr, and compile for it [default: 0]
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "0", conflicts_with = "targets")]
    device: Option<usize>,
    /// The kernel to run, if there are several
    #[arg(long, value_name = "NAME", conflicts_with = "cases")]
    kernel: Option<String>,
    #[command(flatten)]
    shape: Shape,
    /// Save the final contents of a buffer, given by its name or position
    #[arg(long, value_name = "ARGUMENT=FILE.npy", value_parser = parse_save, conflicts_with = "cases")]
    save: Vec<(String, PathBuf)>,
    /// Print every element of long buffers
    #[arg(long, conflicts_with = "cases")]
    full: bool,
    #[command(flatten)]
    checks: Checks,
    #[command(flatten)]
    drawing: draw::Drawing,
    #[command(flatten)]
    flags: crate::flags::Flags,
}

fn parse_save(text: &str) -> Result<(String, PathBuf)> {
    text.split_once('=').map(|(argument, path)| (argument.into(), path.into())).context("expected ARGUMENT=FILE.npy")
}

pub fn run(args: Args, out: &mut dyn Write) -> Result<ExitCode> {
    let named = args.arguments.iter().flat_map(|text| [text, text.rsplit('=').next().unwrap_or(text)]);
    let files = [&args.file].into_iter().chain(&args.flags.pipeline).map(PathBuf::as_path);
    save::refuse_to_overwrite(files.clone().chain(named.map(Path::new)), &args.drawing.output)?;
    // An array may be updated in place.
    save::refuse_to_overwrite(files, args.save.iter().map(|(_, path)| path))?;
    let run_pipeline = |out| {
        ensure!(args.device.is_none(), "a PAL pipeline runs only on the emulator");
        let outcome =
            args.drawing.run(&args.file, &args.arguments, &args.flags.options()?, &args.checks, args.full, out);
        outcome.map(|()| ExitCode::SUCCESS)
    };
    if args.drawing.is_wanted() {
        return run_pipeline(out);
    }
    let gpu = args.device.map(Gpu::open).transpose()?;
    let (bytes, compile_time) = args.flags.load_bytes(&args.file, gpu.as_ref().map(Gpu::target))?;
    let file = || args.file.display().to_string();
    let object = CodeObject::read(&bytes).with_context(file)?;
    if object.pipeline.is_some() && args.cases.is_none() {
        return run_pipeline(out);
    }
    Emulator::new(&object).with_context(file)?;
    let machine = match &gpu {
        Some(gpu) => Machine::Gpu(gpu.load(&bytes).with_context(file)?.into()),
        None => Machine::Emulator(&object, &args.checks),
    };
    if let Some(path) = &args.cases {
        return cases::run(&machine, path, args.exact_bounds, out);
    }
    let kernel = match (&args.kernel, &object.kernels[..]) {
        (Some(name), _) => Emulator::new(&object)?.kernel(name)?,
        (None, [only]) => only,
        (None, []) => bail!("{} has no kernel", args.file.display()),
        (None, all) => {
            let names: Vec<_> = all.iter().map(|kernel| kernel.name.as_str()).collect();
            bail!("choose a kernel with --kernel: {}", names.join(", "));
        }
    };
    let values = parse_arguments(kernel, &args.arguments)?;
    let saved = args.save.iter().map(|(name, _)| buffer_index(kernel, &values, name)).collect::<Result<Vec<_>>>()?;
    let mut shape = args.shape.clone();
    if shape.global.is_empty() {
        shape.global = default_size(kernel, &values);
    }
    let outcome = machine.launch(&kernel.name, &shape, &values, out)?;
    for (index, (value, bytes)) in values.iter().zip(&outcome.buffers).enumerate() {
        let (Some(before), Some(bytes)) = (value.contents(), bytes) else { continue };
        let after = Array { element: before.element, shape: before.shape.clone(), bytes: bytes.clone() };
        if after != *before {
            writeln!(out, "{}: {}", argument_label(&kernel.info, index), show(&after, args.full))?;
        }
        for ((_, path), _) in args.save.iter().zip(&saved).filter(|&(_, &saved)| saved == index) {
            save::write_file(path, &npy::write(&after))?;
        }
    }
    print_figures(&object, kernel, &outcome, out)?;
    if let Some(timing) = compile_time {
        let source = if timing.is_cached { ", from the cache" } else { "" };
        writeln!(out, "compiled:  in {:.2} ms{source}", timing.elapsed.as_secs_f64() * 1e3)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn parse_arguments(kernel: &Kernel, texts: &[String]) -> Result<Vec<Value>> {
    let declared: Vec<_> = kernel.info.signature.explicit().collect();
    let required = declared
        .iter()
        .rposition(|arg| kernel.info.signature.measured_buffer(arg).is_none())
        .map_or(0, |last| last + 1);
    if !(required..=declared.len()).contains(&texts.len()) {
        let describe = |(index, arg): (usize, &&Arg)| {
            let what = match arg.kind {
                _ if index >= required => "the buffer's size in bytes; may be left out".into(),
                ArgKind::ByValue => format!("a value of {} bytes", arg.size),
                ArgKind::DynamicSharedPointer => "a size of local memory".into(),
                ArgKind::Image => "an image".into(),
                ArgKind::Sampler => "a sampler".into(),
                _ => "a buffer".into(),
            };
            format!("\n  {}: {what}", argument_label(&kernel.info, index))
        };
        let list: String = declared.iter().enumerate().map(describe).collect();
        bail!("`{}` takes {required} arguments, not {} (see --help for their form){list}", kernel.name, texts.len());
    }
    let parse = |(index, (text, arg)): (usize, (&String, &&Arg))| {
        Value::parse(text, arg, crate::input::read)
            .with_context(|| format!("{}, `{text}`", argument_label(&kernel.info, index)))
    };
    let mut values = texts.iter().zip(&declared).enumerate().map(parse).collect::<Result<Vec<_>>>()?;
    for arg in &declared[texts.len()..] {
        let buffer = kernel.info.signature.measured_buffer(arg).and_then(|index| values.get(index)?.contents());
        let bytes = buffer.map_or(0, |array| array.bytes.len() as u32);
        values.push(Value::Scalar(bytes.to_le_bytes().into()));
    }
    Ok(values)
}

fn buffer_index(kernel: &Kernel, values: &[Value], name: &str) -> Result<usize> {
    let named = kernel.info.signature.explicit().position(|arg| arg.name.as_deref() == Some(name));
    let index = named.or(name.parse().ok()).unwrap_or(usize::MAX);
    ensure!(values.get(index).and_then(Value::contents).is_some(), "--save: `{name}` is not a buffer argument");
    Ok(index)
}

/// One work-item for each element of the last buffer or each texel of the last image, in whole workgroups.
fn default_size(kernel: &Kernel, values: &[Value]) -> Vec<u32> {
    let sizes = match values.iter().rfind(|value| value.contents().is_some()) {
        Some(Value::Image(layout, _)) => layout.extents.into(),
        last => vec![last.and_then(Value::contents).map_or(1, Array::count) as u32],
    };
    let workgroup = kernel.info.required_workgroup_size.unwrap_or([1; 3]);
    sizes.into_iter().zip(workgroup).map(|(size, step)| size.next_multiple_of(step.clamp(1, 1024))).collect()
}

fn show(array: &Array, is_full: bool) -> String {
    let (element, count) = (array.element, array.count());
    let list = |from: usize, to: usize| {
        let bytes = &array.bytes[from * element.size()..to * element.size()];
        element.split(bytes).map(|bits| element.show(bits)).collect::<Vec<_>>().join(", ")
    };
    let (head, tail) = SHOWN;
    let numbers = if is_full || count <= head + tail {
        list(0, count)
    } else {
        list(0, head) + ", ..., " + &list(count - tail, count)
    };
    format!("{count} x {} [{numbers}]", element.name())
}

fn print_figures(object: &CodeObject, kernel: &Kernel, outcome: &Outcome, out: &mut dyn Write) -> Result<()> {
    let (info, target) = (&kernel.info, object.target);
    let workgroup_size = outcome.grid.local.iter().product();
    let usage = Usage { vgprs: info.vgprs, sgprs: info.sgprs, lds_bytes: info.lds_bytes, workgroup_size };
    let (waves, most) = (target.occupancy(info.wave, usage).waves, target.limits().waves_per_simd);
    writeln!(out, "kernel:    {} for {target}, wave{}", kernel.name, info.wave.lanes())?;
    writeln!(out, "registers: {} VGPRs, {} SGPRs", info.vgprs, info.sgprs)?;
    writeln!(out, "memory:    {} bytes of LDS, {} bytes of scratch", info.lds_bytes, info.scratch_bytes)?;
    writeln!(out, "occupancy: {waves} of {most} waves per SIMD")?;
    outcome.statistics.map_or(Ok(()), |statistics| print_statistics(statistics, out))
}

fn print_statistics(statistics: Statistics, out: &mut dyn Write) -> Result<()> {
    let Statistics { waves, instructions, vector_alu, scalar_alu, control, vector_memory, scalar_memory, lds } =
        statistics;
    writeln!(
        out,
        "executed:  {instructions} instructions in {waves} waves ({vector_alu} VALU, {scalar_alu} SALU, \
         {vector_memory} VMEM, {scalar_memory} SMEM, {lds} LDS, {control} control)"
    )?;
    Ok(())
}
