//! Any pipeline file is refused, or can be written again, and then a pipeline is refused or compiles for it.

#![no_main]

use std::sync::LazyLock;

use madder::{Description, MetadataForm};
use madder_spirv::{binary, text};

static SHADERS: LazyLock<Vec<u8>> =
    LazyLock::new(|| binary::to_bytes(&text::assemble(include_str!("../../pipeline.spvasm")).expect("it is SPIR-V")));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| madder_fuzz::run(bytes, check));

fn check(bytes: &[u8]) {
    let Ok(description) = String::from_utf8_lossy(bytes).parse::<Description>() else { return };
    assert_eq!(description.to_string().parse::<Description>().as_ref(), Ok(&description));
    let mut options = madder_fuzz::options(bytes.len());
    options.pipeline = description;
    options.metadata = [MetadataForm::Named, MetadataForm::Registers, MetadataForm::Pairs][bytes.len() % 3];
    madder_fuzz::compile(&[&SHADERS], &options);
}
