//! One GPU, with its queue and its memory.

use std::ffi::{CStr, OsString, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use madder_target::Target;

use crate::Error;
use crate::hsa::{self, Event, Handle, Hsa, Queue, Status, call};

const LIBRARY: &str = if cfg!(windows) { "hsa-runtime64.dll" } else { "libhsa-runtime64.so.1" };

/// What stopped the GPU first. ROCr's threads write it.
#[derive(Clone)]
pub(crate) enum Stop {
    Fault { address: u64 },
    Event(u32),
    Queue(Status),
    Hang,
}

/// An open GPU. It runs one launch at a time, and stays on the thread that opened it.
pub struct Gpu {
    pub(crate) hsa: Hsa,
    pub(crate) agent: Handle,
    pub(crate) queue: *mut Queue,
    pub(crate) device_pool: Handle,
    pub(crate) argument_pool: Handle,
    /// Never freed, as ROCr cannot be told to forget its handler.
    pub(crate) stop: &'static OnceLock<Stop>,
    target: Target,
    name: String,
}

fn load_library() -> Result<Hsa, Error> {
    let root = std::env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into());
    let installed = Path::new(&root).join("lib").join(LIBRARY).into_os_string();
    let loaded = match std::env::var_os("MADDER_ROCR") {
        Some(path) => Hsa::load(&path),
        None => Hsa::load(&installed).or_else(|_| Hsa::load(&OsString::from(LIBRARY))),
    };
    let reason =
        |error: libloading::Error| std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
    loaded.map_err(|error| Error::NoRuntime(reason(error)))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes)).into_owned()
}

unsafe extern "C" fn on_queue_error(status: Status, _: *mut Queue, stop: *mut c_void) {
    // SAFETY: this was registered with `Gpu::stop`.
    _ = unsafe { &*stop.cast::<OnceLock<Stop>>() }.set(Stop::Queue(status));
}

/// Without a handler, ROCr aborts the process on a fault.
unsafe extern "C" fn on_event(event: *const Event, stop: *mut c_void) -> Status {
    // SAFETY: this was registered with `Gpu::stop`, and a memory fault has an address.
    unsafe {
        let cause = match (*event).kind {
            hsa::EVENT_MEMORY_FAULT => Stop::Fault { address: (*event).address },
            kind => Stop::Event(kind),
        };
        _ = (*stop.cast::<OnceLock<Stop>>()).set(cause);
    }
    hsa::SUCCESS
}

impl Hsa {
    fn agents(&self, device: u32) -> Result<Vec<Handle>, Error> {
        // SAFETY: the visitor matches its data, and the attribute is an enumeration.
        unsafe {
            let all = self.list(|visit, all| (self.hsa_iterate_agents)(visit, all))?;
            let is_it =
                |&agent: &Handle| self.info(self.hsa_agent_get_info, agent, hsa::AGENT_DEVICE).ok() == Some(device);
            Ok(all.into_iter().filter(is_it).collect())
        }
    }

    /// The first of an agent's pools of global memory that has this flag.
    fn pool(&self, agent: Handle, flag: u32) -> Option<Handle> {
        let get = self.hsa_amd_memory_pool_get_info;
        // SAFETY: the visitor matches its data, and the attributes are an enumeration, a `bool` and a word.
        unsafe {
            let pools = self.list(|visit, all| (self.hsa_amd_agent_iterate_memory_pools)(agent, visit, all)).ok()?;
            pools.into_iter().find(|&pool| {
                self.info(get, pool, hsa::POOL_SEGMENT).ok() == Some(hsa::SEGMENT_GLOBAL)
                    && self.info(get, pool, hsa::POOL_ALLOCATES).is_ok_and(|allocates: u8| allocates != 0)
                    && self.info(get, pool, hsa::POOL_FLAGS).is_ok_and(|flags: u32| flags & flag != 0)
            })
        }
    }

    /// The target id and the product's name. An agent lists its own instruction set before the generic ones.
    fn identity(&self, agent: Handle) -> Result<(Target, String), Error> {
        // SAFETY: the visitor matches its data, and each buffer has room for its attribute.
        unsafe {
            let isas = self.list(|visit, all| (self.hsa_agent_iterate_isas)(agent, visit, all))?;
            let isa = isas.first().copied().unwrap_or_default();
            let length: u32 = self.info(self.hsa_isa_get_info_alt, isa, hsa::ISA_NAME_LENGTH)?;
            let (mut id, mut product) = (vec![0u8; length as usize + 1], [0u8; 64]);
            call!(self, hsa_isa_get_info_alt(isa, hsa::ISA_NAME, id.as_mut_ptr().cast()))?;
            call!(self, hsa_agent_get_info(agent, hsa::AGENT_PRODUCT_NAME, product.as_mut_ptr().cast()))?;
            Ok((text(&id).parse()?, text(&product)))
        }
    }
}

impl Gpu {
    /// Opens the GPU with this number among those that ROCr finds. The library is `MADDER_ROCR`, or else that under
    /// `ROCM_PATH` or `/opt/rocm`, or else the system's.
    pub fn open(index: usize) -> Result<Gpu, Error> {
        let hsa = load_library()?;
        // SAFETY: it takes nothing.
        match unsafe { (hsa.hsa_init)() } {
            hsa::SUCCESS => {}
            status => return Err(Error::NoDriver(hsa.describe(status))),
        }
        let (none, stop) = (Handle::default(), Box::leak(Box::default()));
        let (target, name, queue) = (Target::GFX1100, String::new(), null_mut());
        let mut gpu = Gpu { hsa, agent: none, queue, device_pool: none, argument_pool: none, stop, target, name };
        gpu.set_up(index).map(|()| gpu)
    }

    fn set_up(&mut self, index: usize) -> Result<(), Error> {
        let (hsa, stop) = (&self.hsa, std::ptr::from_ref(self.stop).cast_mut().cast());
        let gpus = hsa.agents(hsa::DEVICE_GPU)?;
        self.agent = *gpus.get(index).ok_or(Error::NoGpu { index, count: gpus.len() })?;
        (self.target, self.name) = hsa.identity(self.agent)?;
        self.device_pool = hsa.pool(self.agent, hsa::FLAG_COARSE_GRAINED).ok_or(Error::NoMemory("buffers"))?;
        let host_pool = hsa.agents(hsa::DEVICE_CPU)?.into_iter().find_map(|cpu| hsa.pool(cpu, hsa::FLAG_KERNARG));
        self.argument_pool = host_pool.ok_or(Error::NoMemory("kernel arguments"))?;
        // SAFETY: `stop` lives for ever, and the attribute is a word. The largest sizes mean that they are not known.
        unsafe {
            call!(hsa, hsa_amd_register_system_event_handler(on_event, stop))?;
            let size = hsa.info(hsa.hsa_agent_get_info, self.agent, hsa::AGENT_QUEUE_MIN_SIZE)?;
            let kind = hsa::QUEUE_SINGLE_PRODUCER;
            call!(
                hsa,
                hsa_queue_create(self.agent, size, kind, on_queue_error, stop, u32::MAX, u32::MAX, &mut self.queue)
            )
        }
    }

    /// Its processor, with the settings that it runs with.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The name of the product.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A kernel that was stopped may still be running, so nothing that it can touch is given back.
    pub(crate) fn is_idle(&self) -> bool {
        self.stop.get().is_none()
    }

    /// Memory that the GPU can reach, with these contents. Empty contents get the null pointer.
    pub(crate) fn upload(&self, pool: Handle, contents: &[u8]) -> Result<Memory<'_>, Error> {
        let mut memory = Memory { gpu: self, pointer: null_mut() };
        if !contents.is_empty() {
            // SAFETY: the copy fills exactly what was allocated.
            unsafe {
                call!(self.hsa, hsa_amd_memory_pool_allocate(pool, contents.len(), 0, &mut memory.pointer))?;
                call!(self.hsa, hsa_amd_agents_allow_access(1, &self.agent, null(), memory.pointer))?;
                call!(self.hsa, hsa_memory_copy(memory.pointer, contents.as_ptr().cast(), contents.len()))?;
            }
        }
        Ok(memory)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: all that was loaded or allocated borrowed `self`, and so is gone.
        unsafe {
            if self.is_idle() {
                _ = (!self.queue.is_null()).then(|| (self.hsa.hsa_queue_destroy)(self.queue));
                (self.hsa.hsa_shut_down)();
            }
        }
    }
}

pub(crate) struct Memory<'a> {
    gpu: &'a Gpu,
    pointer: *mut c_void,
}

impl Memory<'_> {
    pub fn address(&self) -> u64 {
        self.pointer as u64
    }

    /// # Safety
    /// `contents` must be no longer than what was uploaded.
    pub unsafe fn download(&self, contents: &mut [u8]) -> Result<(), Error> {
        if contents.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller vouches for the length.
        unsafe { call!(self.gpu.hsa, hsa_memory_copy(contents.as_mut_ptr().cast(), self.pointer, contents.len())) }
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        if self.gpu.is_idle() && !self.pointer.is_null() {
            // SAFETY: it came from a pool, and no kernel is running.
            unsafe { (self.gpu.hsa.hsa_amd_memory_pool_free)(self.pointer) };
        }
    }
}
