//! What passes between a wave and the fixed functions around it.

use std::ops::Range;
use std::rc::Rc;

use madder_isa::Flags;
use madder_object::pal::HardwareStage;

use crate::error::Trap;
use crate::wave::{Lanes, Wave};

/// The targets of exports.
pub(crate) mod target {
    use std::ops::Range;

    pub const COLORS: Range<u32> = 0..8;
    pub const DEPTH: u32 = 8;
    pub const NOTHING: u32 = 9;
    pub const POSITIONS: Range<u32> = 12..17;
    pub const PRIMITIVE: u32 = 20;
    /// From GFX11 on, both colours for blending: of the even pixel of each pair, and of the odd.
    pub const BLEND_SOURCES: Range<u32> = 21..23;
    pub const PARAMETERS: Range<u32> = 32..64;
}

/// For each channel of each interpolant: the first vertex's value, and the differences to the other two.
pub(crate) type Coefficients = Vec<[u32; 3]>;

pub(crate) struct Export {
    pub target: u32,
    pub lanes: u64,
    pub flags: Flags,
    pub channels: [Option<Lanes<u32>>; 4],
}

#[derive(Default)]
pub(crate) struct Io {
    pub stage: Option<HardwareStage>,
    pub exports: Vec<Export>,
    /// The vertices and primitives that it has asked room for.
    pub allocation: Option<[u32; 2]>,
    /// What M0 must hold to interpolate.
    pub primitive_mask: u32,
    /// The primitive of each quad.
    pub quads: Vec<Rc<Coefficients>>,
    pub attribute_ring: Range<u64>,
}

impl Io {
    pub fn new(stage: Option<HardwareStage>) -> Self {
        Self { stage, ..Self::default() }
    }

    pub fn is_attribute(&self, address: Option<u64>) -> bool {
        address.is_some_and(|address| self.attribute_ring.contains(&address))
    }

    /// The last export to `target` that `lane` took part in.
    pub fn exported(&self, target: u32, lane: usize) -> Option<&Export> {
        self.exports.iter().rfind(|export| export.target == target && export.lanes >> lane & 1 != 0)
    }

    /// What a pixel has exported to a target.
    pub fn pixel_export(&self, to: u32, lane: usize) -> Option<[u32; 4]> {
        let paired = self.exported(target::BLEND_SOURCES.start + lane as u32 % 2, lane).filter(|_| to < 2);
        paired
            .map(|export| export.values(lane & !1 | to as usize))
            .or_else(|| Some(self.exported(to, lane)?.values(lane)))
    }
}

impl Export {
    /// A channel that is not exported is junk.
    pub fn values(&self, lane: usize) -> [u32; 4] {
        std::array::from_fn(|channel| {
            self.channels[channel].as_ref().map_or(crate::memory::junk(channel), |lanes| lanes[lane])
        })
    }
}

impl Wave {
    /// Notes a store to the attribute ring, which another shader engine will read.
    pub fn store_attributes(&mut self, flags: Flags) -> Result<(), Trap> {
        self.waits.stores_attributes = true;
        // Before GFX12, every store is.
        match self.target.generation() < 12 || flags.contains(Flags::SCOPE_DEVICE) {
            true => Ok(()),
            false => Err(Trap::new("a store to the attribute ring must be coherent for the whole device")),
        }
    }
}
