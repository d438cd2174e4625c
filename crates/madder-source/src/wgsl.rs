//! WGSL through naga.

use std::path::Path;

use naga::back::{pipeline_constants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use crate::{Error, Options};

/// What naga needs of a stack for any source, and for each level of nesting. Only what is used takes memory.
const STACK_BYTES: [usize; 2] = if cfg!(debug_assertions) { [8 << 20, 32 << 10] } else { [2 << 20, 4 << 10] };

/// naga recurses on chains of operators and of `else if`, so it gets a thread with room for the deepest that the source
/// could hold: each level takes an operator or an opening bracket.
pub fn compile(source: &str, path: Option<&Path>, options: &Options) -> Result<Vec<u32>, Error> {
    let levels = source.bytes().filter(|byte| b"+-*/%&|^~!<>=.([{".contains(byte)).count();
    let thread =
        std::thread::Builder::new().stack_size(STACK_BYTES[1].saturating_mul(levels).saturating_add(STACK_BYTES[0]));
    std::thread::scope(|scope| {
        let running = thread.spawn_scoped(scope, || translate(source, path, options))?;
        running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn translate(source: &str, path: Option<&Path>, options: &Options) -> Result<Vec<u32>, Error> {
    let refused = |message| Error::Refused { tool: "naga".into(), message };
    let name = path.map_or("<stdin>".into(), Path::to_string_lossy);
    let module =
        naga::front::wgsl::parse_str(source).map_err(|e| refused(e.emit_to_string_with_path(source, &name)))?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module);
    let info = info.map_err(|e| refused(e.emit_to_string_with_path(source, &name)))?;
    let overrides = options.overrides.iter().cloned().collect();
    let (module, info) =
        pipeline_constants::process_overrides(&module, &info, None, &overrides).map_err(|e| refused(e.to_string()))?;
    let writer = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS,
        // Buffers are left to robust access, which costs less than naga's checks.
        bounds_check_policies: BoundsCheckPolicies {
            index: BoundsCheckPolicy::Restrict,
            binding_array: BoundsCheckPolicy::Restrict,
            ..Default::default()
        },
        debug_info: options.debug_info.then_some(spv::DebugInfo {
            source_code: source,
            file_name: &name,
            language: spv::SourceLanguage::WGSL,
        }),
        force_loop_bounding: false,
        ..Default::default()
    };
    spv::write_vec(&module, &info, &writer, None).map_err(|e| refused(e.to_string()))
}
