//! Kernels in IL against their twins in OpenCL C, which need clang.

mod common;

use std::path::Path;

use common::{Argument, Argument::*, TARGETS, compile, launch, word};
use madder::Input;
use madder_emu::Grid;

/// The last buffer must change, to the same contents, in at most 1.2 times the instructions.
fn compare(name: &str, grid: Grid, arguments: &[Argument]) {
    for target in TARGETS {
        let [(il, il_count), (c, c_count)] = ["il", "cl"].map(|extension| {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/twins/{name}.{extension}"));
            launch(
                &compile(Input { bytes: &std::fs::read(&path).unwrap(), path: Some(&path) }, target),
                grid,
                arguments,
            )
        });
        println!("{name} on {target}: {il_count} instructions from IL, {c_count} from C");
        assert!(il == c && il.buffers.last().unwrap().iter().any(|&word| word != 0), "{name} on {target}");
        assert!(il_count * 5 <= c_count * 6, "{name} on {target}: {il_count} instructions against {c_count}");
    }
}

#[test]
fn matrix_product() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut matrix =
        || Buffer((0..256).map(|_| rng.f64().to_bits()).flat_map(|bits| [bits as u32, (bits >> 32) as u32]).collect());
    let grid = Grid { dimensions: 2, global: [16, 16, 1], local: [8, 8, 1], offset: [0; 3] };
    compare("multiply", grid, &[matrix(), matrix(), Buffer(vec![0; 512]), word(16)]);
}

#[test]
fn reduction() {
    let numbers = (0..512).map(|index| (index as f32).sqrt().to_bits()).collect();
    compare("sum", Grid::linear(512, 256), &[Buffer(numbers), Buffer(vec![0; 2]), Local(1024)]);
}

#[test]
fn histogram() {
    let words = (0..512u32).map(|index| index.wrapping_mul(0x9e37_79b9)).collect();
    compare("histogram", Grid::linear(512, 256), &[Buffer(words), Buffer(vec![0; 256])]);
}
