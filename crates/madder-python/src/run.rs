//! A launch on the emulator.

use madder_emu::{ArgValue, Emulator};
use madder_object::{ArgKind, CodeObject};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::{misused, refused};

#[derive(FromPyObject)]
pub enum Argument {
    /// A value or the contents of a buffer.
    Bytes(PyBackedBytes),
    /// A size of LDS.
    Size(u32),
}

/// The sizes of the grid and of a workgroup, and the offset.
type Shape = (Vec<u32>, Vec<u32>, Vec<u64>);

/// Returns the final contents of each argument that is a buffer, and what the kernel printed. `None` is a null pointer.
#[pyfunction]
pub fn run(
    py: Python,
    code: &[u8],
    kernel: &str,
    shape: Shape,
    arguments: Vec<Option<Argument>>,
) -> PyResult<(Vec<Option<Vec<u8>>>, String)> {
    py.detach(|| {
        let object = CodeObject::read(code).map_err(refused)?;
        let mut emulator = Emulator::new(&object).map_err(refused)?;
        let info = &emulator.kernel(kernel).map_err(misused)?.info;
        let grid = info.grid(&shape.0, &shape.1, &shape.2).map_err(misused)?;
        let (mut values, mut buffers) = (Vec::new(), vec![None; arguments.len()]);
        for (index, (argument, declared)) in arguments.iter().zip(info.signature.explicit()).enumerate() {
            values.push(match argument {
                None => ArgValue::Address(0),
                Some(Argument::Size(size)) => ArgValue::Lds(*size),
                Some(Argument::Bytes(bytes)) if declared.kind == ArgKind::ByValue => ArgValue::Bytes(bytes),
                Some(Argument::Bytes(bytes)) => {
                    let buffer = emulator.allocate(format!("argument {index}"), bytes.to_vec()).map_err(refused)?;
                    buffers[index].insert(buffer).argument()
                }
            });
        }
        emulator.launch(kernel, &grid, &values).map_err(refused)?;
        let contents = buffers.into_iter().map(|buffer| Some(emulator.contents(buffer?).to_vec())).collect();
        Ok((contents, emulator.printed_text()))
    })
}
