//! Launches kernels on an AMD GPU through ROCr, which is loaded when a GPU is first opened.
//!
//! ```no_run
//! use madder_object::Grid;
//! use madder_runtime::{Argument, Gpu};
//!
//! let gpu = Gpu::open(0)?;
//! let object = std::fs::read("kernel.hsaco")?;
//! let mut bytes = vec![0; 256];
//! gpu.load(&object)?.launch("main", &Grid::linear(64, 64), &mut [Argument::Buffer(&mut bytes)])?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![allow(unsafe_code)]
#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod gpu;
mod hsa;
mod launch;

pub use gpu::Gpu;
pub use launch::{Argument, Loaded};

/// Why a kernel did not run, or did not finish.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The library cannot be loaded.
    #[error("ROCr cannot be loaded ({0}); install ROCm, or set MADDER_ROCR to the path of libhsa-runtime64")]
    NoRuntime(String),
    /// The library does not start.
    #[error("there is no AMD GPU that ROCr can use ({0}); it needs the amdgpu driver, and access to /dev/kfd")]
    NoDriver(String),
    /// There are not so many GPUs.
    #[error("there is no GPU number {index}: ROCr finds {count}")]
    NoGpu {
        /// The one that was asked for.
        index: usize,
        /// How many there are.
        count: usize,
    },
    /// The GPU is one that madder does not know.
    #[error(transparent)]
    Target(#[from] madder_target::ParseTargetError),
    /// The GPU or the host has no memory of the kind that a launch needs.
    #[error("ROCr offers no memory for {0}")]
    NoMemory(&'static str),
    /// A function of ROCr failed.
    #[error("{call} failed: {reason}")]
    Call {
        /// The function.
        call: &'static str,
        /// What ROCr says.
        reason: String,
    },
    /// The bytes are no code object.
    #[error(transparent)]
    Object(#[from] madder_object::ReadError),
    /// The object has no such kernel.
    #[error("there is no kernel named `{0}`")]
    NoKernel(String),
    /// The kernel needs something that the launch lacks, or that only a full runtime such as HIP provides.
    #[error("the kernel needs {0}, which this launch on a GPU does not have")]
    Unsupported(&'static str),
    /// The launch does not fit the kernel.
    #[error(transparent)]
    Launch(#[from] madder_object::LaunchError),
    /// The kernel faulted or hung. The GPU cannot be used again by this process.
    #[error("the GPU stopped: {0}")]
    Stopped(String),
}
