//! Checks that the disassembly of compiled programs assembles to the same code again.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use madder::{Compiler, Input, Options};
use madder_object::{CodeObject, Descriptor};
use madder_target::Target;

/// Compiles each input for each processor. The object must pass the checker, and its disassembly must give the same
/// code and descriptors with `madder asm` and with llvm-mc-22.
#[derive(clap::Args)]
pub struct Args {
    /// Inputs of `madder compile`
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// A processor; repeatable [default: all]
    #[arg(long)]
    target: Vec<Target>,
}

/// The code of each function, and for a kernel its descriptor.
fn contents(object: &CodeObject) -> HashMap<&str, (&[u8], Option<Descriptor>)> {
    let descriptor =
        |kernel: &madder_object::Kernel| (kernel.entry, Descriptor { entry_offset: 0, ..kernel.descriptor });
    let descriptors: HashMap<_, _> = object.kernels.iter().map(descriptor).collect();
    let functions = object.functions.iter();
    functions
        .map(|function| (&*function.name, (object.code(function), descriptors.get(&function.address).copied())))
        .collect()
}

fn check_and_reassemble(object: &CodeObject) -> Result<()> {
    let findings = madder_analysis::check(object);
    ensure!(findings.is_empty(), "{}", findings[0]);
    let again = madder_asm::assemble(&madder_analysis::disassemble(object), object.target, None)?;
    ensure!(contents(&CodeObject::read(&again)?) == contents(object), "`madder asm` gives other code");
    Ok(())
}

/// The objects of one processor as one text, since starting llvm-mc takes longer than most of them do.
#[derive(Default)]
struct Batch {
    objects: Vec<CodeObject>,
    text: String,
}

impl Batch {
    /// Gives the object's symbols names of their own. A text can have only one block of metadata, so that is left out.
    fn add(&mut self, mut object: CodeObject) {
        let prefix = format!("p{}_", self.objects.len());
        let kernels = object.kernels.iter_mut().map(|kernel| &mut kernel.name);
        kernels
            .chain(object.functions.iter_mut().map(|function| &mut function.name))
            .for_each(|name| name.insert_str(0, &prefix));
        object.notes.clear();
        self.text += &madder_analysis::disassemble(&object).replace(".L", &format!(".L{prefix}"));
        self.objects.push(object);
    }

    /// The instructions that are written as numbers, because LLVM has no syntax for them.
    fn raw_instructions(&self) -> impl Iterator<Item = &str> {
        let comments = self.text.lines().filter_map(|line| line.trim_start().strip_prefix(".long")?.split_once(';'));
        comments.map(|(_, comment)| comment.split_whitespace().nth(1).unwrap_or("unknown"))
    }

    /// The first line of a disassembly is the command that assembles it.
    fn reassemble_with_llvm(&self, folder: &Path) -> Result<()> {
        let (source, file) = (folder.join("again.s"), folder.join("again.o"));
        std::fs::write(&source, &self.text)?;
        let flags = self.text.lines().take(1).flat_map(str::split_whitespace).filter(|word| word.starts_with('-'));
        let output =
            Command::new("llvm-mc-22").args(flags).arg("-filetype=obj").arg(source).arg("-o").arg(&file).output()?;
        ensure!(output.status.success(), "{:.1000}", String::from_utf8_lossy(&output.stderr));
        let again = CodeObject::read(&std::fs::read(file)?)?;
        let again = contents(&again);
        for (name, ours) in self.objects.iter().flat_map(contents) {
            ensure!(again.get(name) == Some(&ours), "`{name}` has other code or another descriptor");
        }
        Ok(())
    }
}

pub fn run(args: Args) -> Result<()> {
    let targets = if args.target.is_empty() { Target::all().collect() } else { args.target };
    let inputs = args.files.iter().map(std::fs::read).collect::<Result<Vec<_>, _>>()?;
    let (folder, mut compiler) = (tempfile::tempdir()?, Compiler::default());
    let (mut objects, mut failures, mut refusals, mut raw) = (0, 0, 0, BTreeMap::<String, usize>::new());
    for &target in &targets {
        let (mut batch, mut results) = (Batch::default(), Vec::new());
        for (path, bytes) in args.files.iter().zip(&inputs) {
            match compiler.compile(&[Input { bytes, path: Some(path) }], &Options::new(target)) {
                Err(error) => {
                    println!("refused {target} {}: {error}", path.display());
                    refusals += 1;
                }
                Ok(output) => {
                    let object = CodeObject::read(&output.bytes)?;
                    results.push(check_and_reassemble(&object).with_context(|| path.display().to_string()));
                    batch.add(object);
                }
            }
        }
        results.push(batch.reassemble_with_llvm(folder.path()).context("llvm-mc"));
        for error in results.into_iter().filter_map(Result::err) {
            println!("FAILED {target} {error:#}");
            failures += 1;
        }
        batch.raw_instructions().for_each(|name| *raw.entry(name.into()).or_default() += 1);
        objects += batch.objects.len();
        println!("done with {target}");
    }
    let (programs, processors) = (inputs.len(), targets.len());
    println!(
        "{programs} programs on {processors} processors: {objects} objects, {failures} failures, {refusals} refusals"
    );
    println!("written as numbers: {raw:?}");
    ensure!(failures == 0, "some objects failed");
    Ok(())
}
