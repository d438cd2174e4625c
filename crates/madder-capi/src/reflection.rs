//! The kernels of an output, in the structures of `madder.h`.

use std::ffi::{CString, c_char};

use madder::ArgKind;

use crate::boundary::c_string;

/// `madder_argument_kind`.
#[repr(C)]
enum Kind {
    Value,
    Buffer,
    Lds,
    Image,
    Sampler,
}

/// `madder_argument`.
#[repr(C)]
struct Argument {
    name: *const c_char,
    kind: Kind,
    offset: u32,
    size: u32,
}

/// `madder_kernel`.
#[repr(C)]
pub struct Kernel {
    name: *const c_char,
    arguments: *const Argument,
    argument_count: usize,
    argument_bytes: u32,
    wave_size: u32,
    vgprs: u32,
    sgprs: u32,
    lds_bytes: u32,
    scratch_bytes: u32,
    max_workgroup_size: u32,
    required_workgroup_size: [u32; 3],
}

/// The kernels, and the memory that they point into. It never changes once it is made.
#[derive(Default)]
pub struct Reflection {
    pub kernels: Vec<Kernel>,
    arguments: Vec<Vec<Argument>>,
    names: Vec<CString>,
}

impl Reflection {
    pub fn of(output: &madder::Output) -> Reflection {
        let mut all = Reflection::default();
        for madder::Kernel { name, info, .. } in output.kernels() {
            let mut keep = |name: &str| all.names.push_mut(c_string(name)).as_ptr();
            let arguments = info.signature.explicit().map(|arg| {
                let kind = match arg.kind {
                    ArgKind::ByValue => Kind::Value,
                    ArgKind::DynamicSharedPointer => Kind::Lds,
                    ArgKind::Image => Kind::Image,
                    ArgKind::Sampler => Kind::Sampler,
                    _ => Kind::Buffer,
                };
                Argument {
                    name: keep(arg.name.as_deref().unwrap_or_default()),
                    kind,
                    offset: arg.offset,
                    size: arg.size,
                }
            });
            let arguments = all.arguments.push_mut(arguments.collect());
            all.kernels.push(Kernel {
                name: keep(&name),
                arguments: arguments.as_ptr(),
                argument_count: arguments.len(),
                argument_bytes: info.signature.size,
                wave_size: info.wave.lanes(),
                vgprs: info.vgprs,
                sgprs: info.sgprs,
                lds_bytes: info.lds_bytes,
                scratch_bytes: info.scratch_bytes,
                max_workgroup_size: info.max_workgroup_size,
                required_workgroup_size: info.required_workgroup_size.unwrap_or_default(),
            });
        }
        all
    }
}
