//! A code object on a GPU, and the launch of its kernels.

use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use madder_object::{ArgKind, ArgValue, CodeObject, Grid, HiddenArg, Kernel, KernelInfo, printf_buffer};

use crate::gpu::Stop;
use crate::hsa::{self, Handle, call};
use crate::{Error, Gpu};

/// The room for what a launch prints, which is the least that OpenCL allows.
const PRINTF_BYTES: u32 = 1 << 20;
/// A launch that takes longer is taken to hang.
const TIME_LIMIT: Duration = Duration::from_mins(1);
/// How often in a second a waiting launch looks for a fault.
const LOOKS: u64 = 20;

/// What is passed for one argument.
pub enum Argument<'a> {
    /// The bytes of a value.
    Value(&'a [u8]),
    /// A buffer, which is copied to the GPU and back. An empty one is the null pointer.
    Buffer(&'a mut [u8]),
    /// A number of bytes of LDS.
    Lds(u32),
}

/// A code object on a GPU.
pub struct Loaded<'a> {
    gpu: &'a Gpu,
    object: CodeObject,
    reader: Handle,
    executable: Handle,
}

impl Gpu {
    /// Loads an HSA code object. ROCr may read the bytes for as long as it is loaded.
    pub fn load<'a>(&'a self, bytes: &'a [u8]) -> Result<Loaded<'a>, Error> {
        let (hsa, none) = (&self.hsa, Handle::default());
        let mut loaded = Loaded { gpu: self, object: CodeObject::read(bytes)?, reader: none, executable: none };
        // SAFETY: `bytes` outlive the reader, and the attribute is an enumeration.
        unsafe {
            let profile = hsa.info(hsa.hsa_agent_get_info, self.agent, hsa::AGENT_PROFILE)?;
            call!(
                hsa,
                hsa_code_object_reader_create_from_memory(bytes.as_ptr().cast(), bytes.len(), &mut loaded.reader)
            )?;
            call!(hsa, hsa_executable_create_alt(profile, hsa::DEFAULT_ROUNDING, null(), &mut loaded.executable))?;
            call!(
                hsa,
                hsa_executable_load_agent_code_object(loaded.executable, self.agent, loaded.reader, null(), null_mut())
            )?;
            call!(hsa, hsa_executable_freeze(loaded.executable, null()))?;
        }
        Ok(loaded)
    }

    fn ensure_idle(&self) -> Result<(), Error> {
        Err(Error::Stopped(match self.stop.get() {
            None => return Ok(()),
            Some(Stop::Fault { address }) => format!("a kernel touched the address {address:#x}, which is not mapped"),
            Some(Stop::Event(kind)) => format!("ROCr reported the event {kind}"),
            Some(Stop::Queue(status)) => self.hsa.describe(*status),
            Some(Stop::Hang) => format!("a kernel ran for more than {} s", TIME_LIMIT.as_secs()),
        }))
    }

    /// Puts a dispatch packet in the queue, and waits until its kernel has finished.
    fn dispatch(&self, packet: &[u8]) -> Result<(), Error> {
        let mut words: hsa::Packet = std::array::from_fn(|index| u32::from_le_bytes(packet.as_chunks().0[index]));
        let (hsa, mut signal, mut frequency, start) = (&self.hsa, Handle::default(), 0u64, Instant::now());
        // SAFETY: every earlier packet has completed, so the slot is free. The GPU reads none of it before its header
        // has a type, which is therefore written last.
        unsafe {
            call!(hsa, hsa_system_get_info(hsa::SYSTEM_TIMESTAMP_FREQUENCY, (&raw mut frequency).cast()))?;
            call!(hsa, hsa_signal_create(1, 0, null(), &mut signal))?;
            (words[14], words[15]) = (signal.0 as u32, (signal.0 >> 32) as u32);
            let index = (hsa.hsa_queue_add_write_index_relaxed)(self.queue, 1);
            let slot = (*self.queue).packets.add((index % u64::from((*self.queue).size)) as usize).cast::<u32>();
            slot.add(1).copy_from_nonoverlapping(words[1..].as_ptr(), words.len() - 1);
            AtomicU32::from_ptr(slot).store(words[0] | hsa::SYSTEM_FENCES, Ordering::Release);
            (hsa.hsa_signal_store_screlease)((*self.queue).doorbell, index as i64);
            while (hsa.hsa_signal_wait_scacquire)(signal, hsa::CONDITION_LESS, 1, frequency / LOOKS, hsa::WAIT_BLOCKED)
                > 0
            {
                if start.elapsed() > TIME_LIMIT {
                    _ = self.stop.set(Stop::Hang);
                }
                self.ensure_idle()?;
            }
            call!(hsa, hsa_signal_destroy(signal))?;
        }
        self.ensure_idle()
    }
}

fn check_support(info: &KernelInfo, grid: &Grid) -> Result<(), Error> {
    let is_partial = (0..3).any(|axis| !grid.global[axis].is_multiple_of(grid.local[axis]));
    let need = match info.signature.args.iter().find(|arg| matches!(arg.kind, ArgKind::Image | ArgKind::Sampler)) {
        Some(_) => "images or samplers",
        None if info.dynamic_stack => "a stack of unknown size",
        None if info.uniform_workgroups && is_partial => "a grid of whole workgroups",
        None => return Ok(()),
    };
    Err(Error::Unsupported(need))
}

impl Loaded<'_> {
    /// The kernel that has this name.
    pub fn kernel(&self, name: &str) -> Result<&Kernel, Error> {
        self.object.kernel(name).ok_or_else(|| Error::NoKernel(name.into()))
    }

    fn descriptor_address(&self, kernel: &Kernel) -> Result<u64, Error> {
        let name = self.object.function_at(kernel.entry).map_or(&kernel.name, |function| &function.name);
        let name = CString::new(format!("{name}.kd")).map_err(|_| Error::NoKernel(name.clone()))?;
        let (hsa, mut symbol) = (&self.gpu.hsa, Handle::default());
        // SAFETY: the executable is frozen, and the attribute has 64 bits.
        unsafe {
            call!(
                hsa,
                hsa_executable_get_symbol_by_name(self.executable, name.as_ptr(), &self.gpu.agent, &mut symbol)
            )?;
            hsa.info(hsa.hsa_executable_symbol_get_info, symbol, hsa::SYMBOL_KERNEL_OBJECT)
        }
    }

    /// Runs a kernel to its end, and returns what it printed.
    pub fn launch(&self, name: &str, grid: &Grid, arguments: &mut [Argument]) -> Result<String, Error> {
        let (gpu, kernel) = (self.gpu, self.kernel(name)?);
        gpu.ensure_idle()?;
        check_support(&kernel.info, grid)?;
        let upload = |argument: &Argument| {
            gpu.upload(gpu.device_pool, if let Argument::Buffer(contents) = argument { contents } else { &[] })
        };
        let buffers = arguments.iter().map(upload).collect::<Result<Vec<_>, _>>()?;
        let mut printed = if self.object.printf.is_empty() { Vec::new() } else { printf_buffer(PRINTF_BYTES) };
        let printf = gpu.upload(gpu.device_pool, &printed)?;

        let values = arguments.iter().zip(&buffers).map(|(argument, memory)| match *argument {
            Argument::Value(bytes) => ArgValue::Bytes(bytes),
            Argument::Buffer(_) => ArgValue::Address(memory.address()),
            Argument::Lds(size) => ArgValue::Lds(size),
        });
        // SAFETY: ROCr's queues are all `amd_queue_t`.
        let (shared, private) = unsafe { ((*gpu.queue).shared_aperture, (*gpu.queue).private_aperture) };
        let packed = kernel.info.pack(grid, &values.collect::<Vec<_>>(), |hidden| match hidden {
            HiddenArg::PrintfBuffer => printf.address(),
            HiddenArg::SharedBase => shared.into(),
            HiddenArg::PrivateBase => private.into(),
            HiddenArg::QueuePtr => gpu.queue as u64,
            _ => 0,
        })?;
        let kernarg = gpu.upload(gpu.argument_pool, &packed.kernarg)?;
        if !grid.global.contains(&0) {
            let descriptor = self.descriptor_address(kernel)?;
            gpu.dispatch(&kernel.info.dispatch_packet(grid, packed.lds_bytes, descriptor, kernarg.address()))?;
        }
        // SAFETY: each is read back into what it was made from.
        unsafe {
            for (argument, memory) in arguments.iter_mut().zip(&buffers) {
                if let Argument::Buffer(contents) = argument {
                    memory.download(contents)?;
                }
            }
            printf.download(&mut printed)?;
        }
        Ok(self.object.printed_text(&printed))
    }
}

impl Drop for Loaded<'_> {
    fn drop(&mut self) {
        let hsa = &self.gpu.hsa;
        for (handle, destroy) in
            [(self.executable, hsa.hsa_executable_destroy), (self.reader, hsa.hsa_code_object_reader_destroy)]
        {
            if handle.0 != 0 && self.gpu.is_idle() {
                // SAFETY: it was created, and no kernel of it is running.
                unsafe { destroy(handle) };
            }
        }
    }
}
