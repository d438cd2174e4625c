//! The part of ROCr's C interface that is used, from `hsa.h`, `hsa_ext_amd.h` and `amd_hsa_queue.h`.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::ptr::null;

use libloading::Library;

use crate::Error;

pub type Status = u32;
pub const SUCCESS: Status = 0;

/// An agent, an instruction set, a memory pool, a signal, a reader, an executable or a symbol.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Handle(pub u64);

/// `amd_queue_t`, as far as it is read.
#[repr(C)]
pub struct Queue {
    _kind_and_features: [u32; 2],
    pub packets: *mut Packet,
    pub doorbell: Handle,
    pub size: u32,
    _others: [u32; 9],
    pub shared_aperture: u32,
    pub private_aperture: u32,
}

pub type Packet = [u32; 16];

/// `hsa_amd_event_t`, as it is for a memory fault.
#[repr(C)]
pub struct Event {
    pub kind: u32,
    _agent: Handle,
    pub address: u64,
}

pub const AGENT_PROFILE: u32 = 4;
pub const AGENT_QUEUE_MIN_SIZE: u32 = 13;
pub const AGENT_DEVICE: u32 = 17;
pub const AGENT_PRODUCT_NAME: u32 = 0xa009;
pub const DEVICE_CPU: u32 = 0;
pub const DEVICE_GPU: u32 = 1;
pub const ISA_NAME_LENGTH: u32 = 0;
pub const ISA_NAME: u32 = 1;
pub const POOL_SEGMENT: u32 = 0;
pub const POOL_FLAGS: u32 = 1;
pub const POOL_ALLOCATES: u32 = 5;
pub const SEGMENT_GLOBAL: u32 = 0;
pub const FLAG_KERNARG: u32 = 1;
pub const FLAG_COARSE_GRAINED: u32 = 4;
pub const QUEUE_SINGLE_PRODUCER: u32 = 1;
pub const DEFAULT_ROUNDING: u32 = 0;
pub const SYMBOL_KERNEL_OBJECT: u32 = 22;
pub const SYSTEM_TIMESTAMP_FREQUENCY: u32 = 3;
pub const CONDITION_LESS: u32 = 2;
pub const WAIT_BLOCKED: u32 = 0;
pub const EVENT_MEMORY_FAULT: u32 = 0;
/// The bits of a packet's header that acquire and release at the scope of the system.
pub const SYSTEM_FENCES: u32 = 2 << 9 | 2 << 11;

type Visitor = unsafe extern "C" fn(Handle, *mut c_void) -> Status;
type QueueCallback = unsafe extern "C" fn(Status, *mut Queue, *mut c_void);
type EventCallback = unsafe extern "C" fn(*const Event, *mut c_void) -> Status;
pub type GetInfo = unsafe extern "C" fn(Handle, u32, *mut c_void) -> Status;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        /// ROCr's functions, under their own names.
        pub struct Hsa {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Hsa {
            /// The library is never unloaded: it has threads of its own.
            pub fn load(path: &OsStr) -> Result<Hsa, libloading::Error> {
                // SAFETY: the user named this library as ROCr, and these are the types in ROCr's headers.
                unsafe {
                    let library = std::mem::ManuallyDrop::new(Library::new(path)?);
                    Ok(Hsa { $($name: *library.get(stringify!($name))?,)* })
                }
            }
        }
    };
}

functions! {
    hsa_init() -> Status;
    hsa_shut_down() -> Status;
    hsa_status_string(Status, *mut *const c_char) -> Status;
    hsa_system_get_info(u32, *mut c_void) -> Status;
    hsa_iterate_agents(Visitor, *mut c_void) -> Status;
    hsa_agent_get_info(Handle, u32, *mut c_void) -> Status;
    hsa_agent_iterate_isas(Handle, Visitor, *mut c_void) -> Status;
    hsa_isa_get_info_alt(Handle, u32, *mut c_void) -> Status;
    hsa_amd_register_system_event_handler(EventCallback, *mut c_void) -> Status;
    hsa_amd_agent_iterate_memory_pools(Handle, Visitor, *mut c_void) -> Status;
    hsa_amd_memory_pool_get_info(Handle, u32, *mut c_void) -> Status;
    hsa_amd_memory_pool_allocate(Handle, usize, u32, *mut *mut c_void) -> Status;
    hsa_amd_memory_pool_free(*mut c_void) -> Status;
    hsa_amd_agents_allow_access(u32, *const Handle, *const u32, *const c_void) -> Status;
    hsa_memory_copy(*mut c_void, *const c_void, usize) -> Status;
    hsa_queue_create(Handle, u32, u32, QueueCallback, *mut c_void, u32, u32, *mut *mut Queue) -> Status;
    hsa_queue_destroy(*mut Queue) -> Status;
    hsa_queue_add_write_index_relaxed(*const Queue, u64) -> u64;
    hsa_signal_create(i64, u32, *const Handle, *mut Handle) -> Status;
    hsa_signal_destroy(Handle) -> Status;
    hsa_signal_store_screlease(Handle, i64) -> ();
    hsa_signal_wait_scacquire(Handle, u32, i64, u64, u32) -> i64;
    hsa_code_object_reader_create_from_memory(*const c_void, usize, *mut Handle) -> Status;
    hsa_code_object_reader_destroy(Handle) -> Status;
    hsa_executable_create_alt(u32, u32, *const c_char, *mut Handle) -> Status;
    hsa_executable_load_agent_code_object(Handle, Handle, Handle, *const c_char, *mut Handle) -> Status;
    hsa_executable_freeze(Handle, *const c_char) -> Status;
    hsa_executable_destroy(Handle) -> Status;
    hsa_executable_get_symbol_by_name(Handle, *const c_char, *const Handle, *mut Handle) -> Status;
    hsa_executable_symbol_get_info(Handle, u32, *mut c_void) -> Status;
}

/// Calls a function of ROCr, and turns a failure into an error that names it.
macro_rules! call {
    ($hsa:expr, $name:ident($($argument:expr),*)) => {
        $hsa.check(stringify!($name), ($hsa.$name)($($argument),*))
    };
}
pub(crate) use call;

impl Hsa {
    pub fn check(&self, call: &'static str, status: Status) -> Result<(), Error> {
        if status == SUCCESS { Ok(()) } else { Err(Error::Call { call, reason: self.describe(status) }) }
    }

    pub fn describe(&self, status: Status) -> String {
        let mut text = null();
        // SAFETY: on success `text` is a string that lives as long as the library.
        unsafe {
            match (self.hsa_status_string)(status, &mut text) {
                SUCCESS if !text.is_null() => CStr::from_ptr(text).to_string_lossy().into_owned(),
                _ => format!("status {status:#x}"),
            }
        }
    }

    /// # Safety
    /// `T` must be the type of the attribute.
    pub unsafe fn info<T: Default>(&self, get: GetInfo, of: Handle, attribute: u32) -> Result<T, Error> {
        let mut value = T::default();
        // SAFETY: the caller vouches for the type.
        self.check("a query", unsafe { get(of, attribute, (&raw mut value).cast()) }).map(|()| value)
    }

    /// What one of the `iterate` functions visits.
    pub fn list(&self, iterate: impl FnOnce(Visitor, *mut c_void) -> Status) -> Result<Vec<Handle>, Error> {
        unsafe extern "C" fn visit(handle: Handle, all: *mut c_void) -> Status {
            // SAFETY: `all` is the vector below, and nothing else uses it meanwhile.
            unsafe { (*all.cast::<Vec<Handle>>()).push(handle) };
            SUCCESS
        }
        let mut all = Vec::new();
        self.check("an iteration", iterate(visit, (&raw mut all).cast())).map(|()| all)
    }
}
