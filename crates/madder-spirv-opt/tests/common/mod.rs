//! Optimises, and runs shaders on the IR's interpreter.

// Each test program uses a part.
#![allow(dead_code)]

use madder_ir::{Input, Launch, interpret};
use madder_spirv::binary::instructions;
use madder_spirv_opt::{Options, Passes, optimize};

/// Options that check both modules for Vulkan.
pub fn options(passes: Passes) -> Options {
    let mut options = Options::new(passes);
    (options.validate_output, options.validator.environment) = (true, "vulkan1.3".parse().unwrap());
    options
}

#[track_caller]
pub fn optimised(words: &[u32], passes: Passes) -> Vec<u32> {
    optimize(words, &options(passes)).unwrap_or_else(|error| panic!("{passes:?}: {error}"))
}

pub fn count(words: &[u32], opcode: u32) -> usize {
    instructions(words).flatten().filter(|(_, inst)| inst.opcode() == opcode).count()
}

/// What a shader of eight invocations leaves in its one buffer.
pub fn run(words: &[u32]) -> Vec<u8> {
    let module = madder_spirv::translate(words, &Default::default()).unwrap();
    let mut buffer: Vec<u8> = (0..256u32).map(|index| (index.wrapping_mul(0x9e37_79b9) >> 13) as u8).collect();
    let size = [8, 1, 1];
    let launch =
        Launch { dimensions: 1, global: size, local: size, offset: [0; 3], wave_size: 32, step_limit: 50_000_000 };
    interpret(&module, &module.kernels[0], &launch, &mut [Input::Buffer(&mut buffer)]).unwrap();
    buffer
}
