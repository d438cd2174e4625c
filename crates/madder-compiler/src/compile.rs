//! The way from inputs to an output.

use std::fmt::Write;
use std::path::Path;

use madder_codegen::{Codegen, Report, Stopwatch};
use madder_object::Program;
use madder_pipeline::Linker;
use madder_spirv::Translator;
use madder_spirv::slice::Slicer;

use crate::{Abi, Emit, Error, Input, Module, Options, Output, Reports, embed, generate_kernels, lines};

/// Compiles any number of programs, one at a time. It keeps its memory between them, so reusing one is faster.
#[derive(Default)]
pub struct Compiler {
    /// The inputs of the last [`Compiler::compile`].
    parsed: Module,
    slicer: Slicer,
    translator: Translator,
    /// The IR: one module, or one for each input of a pipeline.
    pub(crate) modules: Vec<madder_ir::Module>,
    pub(crate) linker: Linker,
    /// One for each thread. The first has the report.
    pub(crate) codegen: Vec<Codegen>,
}

impl Compiler {
    /// Compiles the inputs into one program or pipeline, through [`Options::cache`] if there is one.
    pub fn compile(&mut self, inputs: &[Input], options: &Options) -> Result<Output, Error> {
        let mut compile = || {
            self.begin_report(&options.reports);
            let mut module = std::mem::take(&mut self.parsed);
            let output = module.read(inputs, options).and_then(|()| self.finish(&module, false, options));
            self.parsed = module;
            output
        };
        match &options.cache {
            Some(cache) => cache.fetch_or_compile(inputs, options, compile),
            None => compile(),
        }
    }

    /// Compiles a parsed module, without the cache. The time follows what [`Options::entries`] use, and not the
    /// module's size.
    pub fn compile_module(&mut self, module: &Module, options: &Options) -> Result<Output, Error> {
        self.begin_report(&options.reports);
        self.finish(module, true, options)
    }

    /// Compiles a module that is already in madder's IR.
    #[doc(hidden)]
    pub fn compile_ir(&mut self, module: &madder_ir::Module, options: &Options) -> Result<Vec<u8>, Error> {
        generate(&mut self.codegen, module, options)
    }

    fn report(&mut self) -> &mut Report {
        if self.codegen.is_empty() {
            self.codegen.push(Codegen::default());
        }
        &mut self.codegen[0].report
    }

    fn begin_report(&mut self, wanted: &Reports) {
        let stopwatch = if wanted.phases { Stopwatch::started() } else { Stopwatch::default() };
        *self.report() =
            Report { stopwatch, lists_peaks: wanted.liveness, lists_pressure: wanted.ir_liveness, ..Report::default() };
    }

    fn finish(&mut self, module: &Module, may_slice: bool, options: &Options) -> Result<Output, Error> {
        self.report().stopwatch.lap("read");
        let mut output = self.make(module, may_slice, options)?;
        if options.emit == Emit::Object {
            lines::attach(&mut output.bytes, &self.report().positions, module);
            embed::pack(&mut output.bytes, module, options.embed);
        }
        self.report().stopwatch.lap("write");
        let report = std::mem::take(self.report());
        if !options.hides_warnings {
            output.warnings.extend(options.notes.iter().map(|note| format!("warning: {note}\n")));
            output.warnings += &module.warnings;
        }
        if options.reports.linking {
            output.warnings += &module.describe_linking();
        }
        output.warnings += &report.text;
        for (phase, time) in report.stopwatch.phases {
            _ = writeln!(output.warnings, "{phase:<10}{:10.3} ms", time.as_secs_f64() * 1e3);
        }
        if let Some(prefix) = &options.reports.save_temporaries {
            self.save_temporaries(module, options, prefix)?;
        }
        Ok(Output { included: module.included.clone(), ..output })
    }

    fn make(&mut self, module: &Module, may_slice: bool, options: &Options) -> Result<Output, Error> {
        let output = |bytes| Ok(Output { bytes, ..Output::default() });
        match (module.amd_il(), options.emit, &module.parts[..]) {
            (_, Emit::Object, _) if options.embed.only_source => {
                return output(Program::default().link(options.target));
            }
            (Some(_), emit, _) if options.robust || emit == Emit::Spirv => return Err(Error::AmdIlOptions),
            (Some(text), ..) => self.modules = vec![madder_amdil::translate(text, &options.for_amd_il())?],
            (_, Emit::Spirv, [only]) => return output(madder_spirv::binary::to_bytes(&only.words)),
            (_, Emit::Spirv, _) => return Err(Error::LinkedSpirv),
            _ => {
                self.translate(module, may_slice, options.for_translation(options.checked_wave()?, module.has_wgsl()))?
            }
        }
        self.report().stopwatch.lap("translate");
        let is_graphics = self.modules.iter().flat_map(|module| &module.kernels).any(|kernel| kernel.shader.is_some());
        match (options.abi, is_graphics) {
            _ if options.emit == Emit::InputIr => {
                output(self.modules.iter().map(ToString::to_string).collect::<String>().into())
            }
            (Some(Abi::Hsa), true) => Err(Error::NeedsPal),
            (Some(Abi::Pal), _) | (_, true) if module.amd_il().is_none() => {
                let (bytes, pipeline) = self.generate_pipeline(options)?;
                Ok(Output { bytes, pipeline: Some(pipeline), ..Output::default() })
            }
            _ => output(generate(&mut self.codegen, &self.modules[0], options)?),
        }
    }

    /// Fills `modules`.
    fn translate(&mut self, module: &Module, may_slice: bool, options: madder_spirv::Options) -> Result<(), Error> {
        let Some(words) = module.words() else { return self.translate_stages(module, options) };
        self.modules.resize_with(1, Default::default);
        if may_slice
            && options.first_position.is_none()
            && !options.entries.is_empty()
            && let Some(slice) = module.index().and_then(|index| self.slicer.slice(words, index, &options.entries))
            && self.translator.translate(slice, &options, &mut self.modules[0]).is_ok()
        {
            return Ok(());
        }
        // An error in a slice is found again here, with the ids and offsets that the user knows.
        Ok(self.translator.translate(words, &options, &mut self.modules[0])?)
    }

    fn translate_stages(&mut self, module: &Module, mut options: madder_spirv::Options) -> Result<(), Error> {
        let stages: Vec<_> = module.parts.iter().map(|part| madder_spirv::graphics_entries(&part.words)).collect();
        let wanted = std::mem::take(&mut options.entries);
        if let Some(missing) = wanted.iter().find(|name| !stages.iter().any(|names| names.contains(name))) {
            return Err(madder_pipeline::Error::Stages(format!("no input has an entry point named `{missing}`")).into());
        }
        self.modules.resize_with(stages.len(), Default::default);
        for (index, names) in stages.iter().enumerate() {
            options.entries = wanted.iter().filter(|name| names.contains(name)).cloned().collect();
            let translated = self.translator.translate(&module.parts[index].words, &options, &mut self.modules[index]);
            translated.map_err(|cause| module.blame(index, cause.into()))?;
            options.first_position = options.first_position.map(|first| first + module.parts[index].words.len() as u32);
        }
        Ok(())
    }

    /// Writes each form that the program takes to a file whose name starts with `prefix`.
    fn save_temporaries(&mut self, module: &Module, options: &Options, prefix: &Path) -> Result<(), Error> {
        let first_name = module.parts[0].path.as_ref().and_then(|path| path.file_stem());
        let prefix = if prefix.is_empty() { first_name.unwrap_or("madder".as_ref()) } else { prefix.as_os_str() };
        let forms = [(Emit::Spirv, "spv"), (Emit::InputIr, "input.ir"), (Emit::Ir, "ir"), (Emit::Object, "s")];
        for (emit, extension) in forms {
            // Linked inputs and AMD IL have no SPIR-V of their own.
            let Ok(Output { bytes, .. }) = self.make(module, false, &Options { emit, ..options.clone() }) else {
                continue;
            };
            let bytes = if emit == Emit::Object { embed::disassemble(&bytes).into_bytes() } else { bytes };
            let path = std::ffi::OsString::from_iter([prefix, ".tmp.".as_ref(), extension.as_ref()]).into();
            std::fs::write(&path, bytes).map_err(|cause| Error::Temporary { path, cause })?;
        }
        Ok(())
    }
}

fn generate(codegen: &mut Vec<Codegen>, module: &madder_ir::Module, options: &Options) -> Result<Vec<u8>, Error> {
    if options.emit == Emit::InputIr {
        return Ok(module.to_string().into_bytes());
    }
    if options.emit == Emit::Pipeline || options.abi == Some(Abi::Pal) {
        return Err(Error::NoPipeline);
    }
    let (program, listing) = generate_kernels(codegen, module, &[], options)?;
    Ok(if options.emit == Emit::Ir { listing.into_bytes() } else { program.link(options.target) })
}
