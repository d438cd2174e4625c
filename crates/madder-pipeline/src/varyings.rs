//! Which values pass from the last stage before the rasteriser to the fragment shader, and in which parameters.

use madder_ir::slot;
use madder_object::pal::Interpolant;

use crate::survey::{Reading, Survey};
use crate::{Result, ensure, unsupported};

const MAX_PARAMETERS: usize = 32;

/// Where a fragment shader gets a varying.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Origin {
    Constant(u32),
    /// Four for each interpolant.
    Channel(u8),
}

#[derive(Debug, Default)]
pub(crate) struct Varyings {
    /// The slot in each channel of each parameter that is exported.
    pub parameters: Vec<[Option<u32>; 4]>,
    pub interpolants: Vec<Interpolant>,
    /// By slot, and by whether it is read flat.
    origins: Vec<((u32, bool), Origin)>,
}

fn is_point_coord(slot: u32) -> bool {
    (slot::POINT_COORD..slot::VARYINGS).contains(&slot)
}

impl Varyings {
    /// With both stages at hand, only what is read and not constant is passed, and channels are packed.
    /// A stage alone takes location `n` to be parameter `n`.
    pub fn link(producer: Option<&Survey>, consumer: Option<&Survey>) -> Result<Varyings> {
        let mut varyings = Varyings::default();
        let Some(consumer) = consumer else {
            for &(slot, _) in
                producer.iter().flat_map(|survey| &survey.outputs).filter(|&&(slot, _)| slot < slot::SECONDARY)
            {
                varyings.export(slot, slot);
            }
            return Ok(varyings);
        };
        let read = consumer.inputs.iter().filter(|&&(slot, _)| slot < slot::VARYINGS);
        let mut read: Vec<_> = read.map(|&(slot, reading)| (reading == Reading::AsItIs, slot)).collect();
        read.sort_unstable();
        read.dedup();
        let (mut next, mut packs_flat) = (0u32, false);
        for (is_flat, slot) in read {
            let interpolant = if is_flat { Interpolant::Flat } else { Interpolant::Smooth };
            let origin = match producer.map(|survey| survey.output(slot)) {
                _ if is_point_coord(slot) => varyings.receive(Interpolant::PointCoord, slot - slot::POINT_COORD),
                Some(None) => Origin::Constant(0),
                Some(Some(Some(bits))) => Origin::Constant(bits),
                Some(Some(None)) => {
                    // A parameter is flat as a whole.
                    let channel = if is_flat == std::mem::replace(&mut packs_flat, is_flat) {
                        next
                    } else {
                        next.next_multiple_of(4)
                    };
                    next = channel + 1;
                    varyings.export(slot, channel);
                    varyings.receive(interpolant(channel / 4), channel % 4)
                }
                // Built-ins are guessed to be in the last parameters.
                None if slot >= slot::POSITION => {
                    varyings.receive(interpolant(slot::LOCATIONS - 1 - (slot - slot::POSITION) / 4), slot % 4)
                }
                None => varyings.receive(interpolant(slot / 4 % slot::LOCATIONS), slot % 4),
            };
            varyings.origins.push(((slot, is_flat), origin));
        }
        varyings.origins.sort_unstable_by_key(|&(key, _)| key);
        let count = varyings.interpolants.len();
        ensure!(
            count <= MAX_PARAMETERS,
            unsupported!("a fragment shader that reads {count} parameters; the hardware has {MAX_PARAMETERS}")
        );
        Ok(varyings)
    }

    fn export(&mut self, slot: u32, channel: u32) {
        let parameter = channel as usize / 4;
        self.parameters.resize(self.parameters.len().max(parameter + 1), [None; 4]);
        self.parameters[parameter][channel as usize % 4] = Some(slot);
    }

    fn receive(&mut self, interpolant: Interpolant, channel: u32) -> Origin {
        let index = self.interpolants.iter().position(|&known| known == interpolant).unwrap_or_else(|| {
            self.interpolants.push(interpolant);
            self.interpolants.len() - 1
        });
        Origin::Channel((4 * index as u32 + channel) as u8)
    }

    pub fn origin(&self, slot: u32, reading: Reading) -> Origin {
        let index = self.origins.binary_search_by_key(&(slot, reading == Reading::AsItIs), |&(key, _)| key);
        self.origins[index.expect("every varying that is read has an origin")].1
    }
}
