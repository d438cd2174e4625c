//! Gives arguments to the emulator, and takes the results back.

use madder_emu::{ArgValue, Emulator, Error, Grid, Statistics};
use madder_object::KernelInfo;

use crate::Value;

/// The final contents of each argument that is a buffer or an image.
pub type Buffers = Vec<Option<Vec<u8>>>;

/// What people call the argument at `index`.
pub fn argument_label(info: &KernelInfo, index: usize) -> String {
    match info.signature.explicit().nth(index).and_then(|arg| arg.name.as_deref()).filter(|name| !name.is_empty()) {
        Some(name) => format!("argument {index} ({name})"),
        None => format!("argument {index}"),
    }
}

/// Runs one launch. What the kernel printed stays in the emulator, even after a fault.
pub fn emulate(
    emulator: &mut Emulator,
    kernel: &str,
    grid: &Grid,
    values: &[Value],
) -> Result<(Statistics, Buffers), Error> {
    let info = &emulator.kernel(kernel)?.info;
    let (mut arguments, mut buffers) = (Vec::new(), vec![None; values.len()]);
    let mut images = vec![None; values.len()];
    for (index, value) in values.iter().enumerate() {
        arguments.push(match value {
            Value::Scalar(bytes) => ArgValue::Bytes(bytes),
            Value::Local(size) => ArgValue::Lds(*size),
            Value::Sampler(sampler) => emulator.allocate_sampler(&argument_label(info, index), *sampler)?.argument(),
            Value::Image(layout, array) => {
                let image = emulator.allocate_image(&argument_label(info, index), *layout, &array.bytes)?;
                images[index].insert(image).descriptor.argument()
            }
            Value::Null => ArgValue::Address(0),
            Value::Buffer(array) => {
                buffers[index].insert(emulator.allocate(argument_label(info, index), array.bytes.clone())?).argument()
            }
        });
    }
    let statistics = emulator.launch(kernel, grid, &arguments)?;
    let contents = |place| match place {
        (Some(buffer), _) => Some(emulator.contents(buffer).to_vec()),
        (_, image) => Option::map(image, |image| emulator.image_contents(image)),
    };
    Ok((statistics, buffers.into_iter().zip(images).map(contents).collect()))
}
