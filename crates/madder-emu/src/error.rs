//! Why a launch did not finish.

use std::fmt;

use madder_object::LaunchError;
use madder_object::pal::HardwareStage;

/// Why an object could not be loaded, or a launch did not finish.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The object has to be linked first.
    #[error("the code object is not linked; link it with `ld.lld -shared`")]
    NotLinked,
    /// The object asks its loader for something other than an address within itself.
    #[error("the relocation of type {kind} at {address:#x} cannot be resolved")]
    Relocation {
        /// The ELF relocation type.
        kind: u32,
        /// The address to patch.
        address: u64,
    },
    /// The object has no such kernel.
    #[error("there is no kernel `{name}`; the kernels are: {known}")]
    UnknownKernel {
        /// The name that was asked for.
        name: String,
        /// The names that exist.
        known: String,
    },
    /// The arguments or the grid do not fit the kernel.
    #[error(transparent)]
    Launch(#[from] LaunchError),
    /// No descriptor can describe the image, or its contents have another size.
    #[error("the hardware has no image of this size and format")]
    Image,
    /// The object's metadata does not describe a pipeline that can do what is asked, or its stages break its rules.
    #[error("{0}")]
    Pipeline(String),
    /// More of a resource is asked for than there is.
    #[error("{needed} {what} are needed, but the limit is {limit}")]
    TooLarge {
        /// The resource, with its unit.
        what: &'static str,
        /// How much was asked for.
        needed: u64,
        /// How much there is.
        limit: u64,
    },
    /// An instruction did something that is wrong on the hardware, or that is not emulated.
    #[error(transparent)]
    Fault(Box<Fault>),
}

impl Error {
    pub(crate) fn check_limit(what: &'static str, needed: u64, limit: u64) -> Result<(), Self> {
        if needed > limit { Err(Self::TooLarge { what, needed, limit }) } else { Ok(()) }
    }
}

/// An instruction that went wrong.
#[derive(Debug, thiserror::Error)]
pub struct Fault {
    /// What was wrong.
    pub cause: String,
    /// The instruction, in assembly.
    pub instruction: String,
    /// The function and the offset in it.
    pub place: String,
    /// The workgroup's id.
    pub workgroup: [u32; 3],
    /// The wave's number in the workgroup.
    pub wave: u32,
    /// The lane and its work-item's local id, if one lane is to blame. A pixel's id is its position and its sample.
    pub lane: Option<(u32, [u32; 3])>,
    /// The hardware stage, in a PAL object.
    pub stage: Option<HardwareStage>,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { cause, instruction, place, workgroup, wave, lane, stage } = self;
        write!(f, "{cause}\n  at {place}: {instruction}")?;
        if *stage == Some(HardwareStage::Ps) {
            return lane.map_or(Ok(()), |(lane, [x, y, sample])| {
                write!(f, "\n  in lane {lane} (pixel {x}, {y}, sample {sample})")
            });
        }
        write!(f, "\n  in workgroup {workgroup:?}, wave {wave}")?;
        lane.map_or(Ok(()), |(lane, id)| write!(f, ", lane {lane} (work-item {id:?})"))
    }
}

/// A [`Fault`] before it is known where it happened.
#[derive(Debug)]
pub(crate) struct Trap {
    pub cause: String,
    pub lane: Option<u32>,
}

impl Trap {
    #[cold]
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), lane: None }
    }

    pub fn in_lane(self, lane: usize) -> Self {
        Self { lane: Some(lane as u32), ..self }
    }
}
