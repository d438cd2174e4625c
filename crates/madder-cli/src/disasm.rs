//! `madder disasm`: a code object or a SPIR-V module as assembly text.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use madder_analysis::{disassemble, disassemble_with_live_registers, dot};
use madder_spirv::binary;
use madder_spirv::text::{Names, disassemble_with};

use crate::objects::Loader;
use crate::{input, output, save, spirv};

/// Print a code object as text for `madder asm` and llvm-mc, or a SPIR-V binary as text for spirv-as
#[derive(clap::Args)]
pub struct Args {
    /// A code object, an offload bundle, a source to compile first, or a SPIR-V binary; - is standard input
    file: PathBuf,
    /// Where to write; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Show SPIR-V's ids as numbers, and not by friendly names
    #[arg(long)]
    raw_id: bool,
    /// Show the live VGPRs and SGPRs at each instruction
    #[arg(long)]
    live: bool,
    /// Leave out the source lines
    #[arg(long)]
    no_source: bool,
    /// Print the control-flow graph as DOT instead
    #[arg(long, conflicts_with = "live")]
    cfg: bool,
    #[command(flatten)]
    flags: crate::flags::Flags,
}

fn spirv_text(bytes: &[u8], args: &Args) -> Result<String> {
    let words = spirv::words(bytes, 0)?;
    Ok(disassemble_with(&words, &if args.raw_id { Names::default() } else { Names::of(&words) })?)
}

/// Colours a line of a listing by the unit that its instruction runs on.
fn coloured(line: &str) -> String {
    use anstyle::AnsiColor::{Blue, Green, Magenta, Yellow};
    let Some((code, comment)) = line.strip_prefix("    ").and_then(|rest| rest.split_once(" ; ")) else {
        return output::styled(if line.starts_with(';') { Yellow.on_default() } else { output::FAINT }, line) + "\n";
    };
    let (name, operands) = code.split_at(code.find(' ').unwrap_or(code.len()));
    let colour = match name.split('_').collect::<Vec<_>>()[..] {
        ["s", "load" | "buffer", ..] => Green,
        ["s", ..] => Blue,
        ["v", ..] => Magenta,
        _ => Green,
    };
    let (name, comment) =
        (output::styled(colour.on_default(), name), output::styled(output::FAINT, &format!("; {comment}")));
    format!("    {name}{operands} {comment}\n")
}

pub fn run(args: Args, out: &mut dyn Write) -> Result<ExitCode> {
    save::refuse_to_overwrite(args.flags.pipeline.iter().chain([&args.file]), [&args.output])?;
    let bytes = input::read(&args.file)?;
    let wants_machine_code = args.live || args.cfg || !args.flags.targets.is_empty();
    let text = if binary::is_binary(&bytes) && !wants_machine_code {
        spirv_text(&bytes, &args).with_context(|| args.file.display().to_string())?
    } else {
        let mut objects = Loader::new(&args.flags, !args.no_source)?.load_bytes(&args.file, &bytes)?;
        objects.iter_mut().filter(|_| args.no_source).for_each(|object| object.lines = Default::default());
        let list = if args.live { disassemble_with_live_registers } else { disassemble };
        let text = objects.iter().map(if args.cfg { dot } else { list }).collect::<Vec<_>>().join("\n");
        if args.output.as_path() == "-" && !args.cfg && output::has_colour() {
            text.lines().map(coloured).collect()
        } else {
            text
        }
    };
    save::write_to(&args.output, text.as_bytes(), out)?;
    Ok(ExitCode::SUCCESS)
}
