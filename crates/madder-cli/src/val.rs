//! `madder val`: the validator, with the flags of `spirv-val`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use madder_validate::{Environment, Limits, Options, validate};

use crate::{input, output, spirv};

/// Check that SPIR-V modules are valid; takes the flags of spirv-val
#[derive(clap::Args)]
pub struct Args {
    /// Binaries, text, or folders in which to find .spv files; - is standard input
    #[arg(default_value = "-")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    rules: Rules,
}

macro_rules! rules {
    ($($(#[$doc:meta])* $switch:ident)*; $($flag:ident $limit:ident)*) => {
        #[derive(clap::Args)]
        #[command(next_help_heading = "Validating")]
        pub struct Rules {
            /// The environment whose rules apply, such as vulkan1.3, opencl2.0 or spv1.4
            #[arg(long, value_name = "NAME", default_value = "spv1.6")]
            target_env: Environment,
            $($(#[$doc])* #[arg(long)] $switch: bool,)*
            $(#[arg(long, value_name = "N", default_value_t = Limits::UNIVERSAL.$limit)] $flag: u32,)*
        }

        impl Rules {
            pub fn options(&self) -> Options {
                let limits = Limits { $($limit: self.$flag,)* };
                Options { environment: self.target_env, limits, $($switch: self.$switch,)* }
            }
        }
    };
}

rules! {
    /// Let logical pointers be stored, selected and returned
    relax_logical_pointer
    /// Align vectors in blocks as their scalars; always so from Vulkan 1.1
    relax_block_layout
    /// Lay out uniform buffers as storage buffers
    uniform_buffer_standard_layout
    /// Align everything in buffers and push constants as its scalars
    scalar_block_layout
    /// The same for Workgroup blocks
    workgroup_scalar_block_layout
    /// Do not check offsets and strides
    skip_block_layout
    /// Let a structure be stored as another of the same layout
    relax_struct_store
    /// Allow LocalSizeId before Vulkan 1.3
    allow_localsizeid
    /// Allow the Offset image operand outside gathers in Vulkan
    allow_offset_texture_operand
    /// Allow bit-field instructions of any width in Vulkan
    allow_vulkan_32_bit_bitwise
    /// Allow what DXC writes before it legalises a module
    before_hlsl_legalization;
    max_struct_members struct_members
    max_struct_depth struct_depth
    max_local_variables local_variables
    max_global_variables global_variables
    max_switch_branches switch_branches
    max_function_args function_args
    max_control_flow_nesting_depth control_flow_nesting_depth
    max_access_chain_indexes access_chain_indexes
    max_id_bound id_bound
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (options, mut status) = (args.rules.options(), ExitCode::SUCCESS);
    for path in input::files(&args.files, &["spv"])? {
        if let Err(error) = check(&path, &options) {
            output::report(&error);
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

fn check(path: &Path, options: &Options) -> Result<()> {
    let words = spirv::read(path, options.environment.minor_version)?;
    let report = validate(&words, options).with_context(|| path.display().to_string())?;
    for name in report.without_rules {
        let (path, name) = (path.display(), name.escape_debug());
        output::warn(&format!("note: {path}: there are no rules for {name}, so only its grammar was checked\n"));
    }
    Ok(())
}
