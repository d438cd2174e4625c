//! Compiles shaders into a PAL pipeline.

use crate::{Compiler, Description, Emit, Error, Options, generate_kernels};

impl Compiler {
    pub(crate) fn generate_pipeline(&mut self, options: &Options) -> Result<(Vec<u8>, Description), Error> {
        let madder_codegen::Options { target, wave, unroll, .. } = options.for_back_end(options.checked_wave()?);
        let mut linked =
            self.linker.link(&self.modules, &options.pipeline, &madder_pipeline::Options { target, wave, unroll })?;
        if options.emit == Emit::Pipeline {
            return Ok((linked.description.to_string().into_bytes(), linked.description));
        }
        let (program, listing) = generate_kernels(&mut self.codegen, &linked.module, &linked.launches, options)?;
        linked.pipeline.form = options.metadata;
        let bytes = if options.emit == Emit::Ir {
            listing.into_bytes()
        } else {
            program.link_pipeline(&linked.pipeline, target)
        };
        Ok((bytes, linked.description))
    }
}
