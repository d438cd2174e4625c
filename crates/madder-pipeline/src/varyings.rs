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
    /// How many of them belong to vertices; the rest belong to primitives.
    pub vertex_parameters: usize,
    pub interpolants: Vec<Interpolant>,
    /// By slot, and by whether it is read flat.
    origins: Vec<((u32, bool), Origin)>,
}

/// How a parameter varies over a primitive, in the order that they are packed in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rate {
    Smooth,
    Flat,
    PerPrimitive,
}

fn is_point_coord(slot: u32) -> bool {
    (slot::POINT_COORD..slot::VARYINGS).contains(&slot)
}

impl Varyings {
    /// With both stages at hand, only what is read and not constant is passed, and channels are packed.
    /// A stage alone takes location `n` to be parameter `n`.
    pub fn link(
        producer: Option<&Survey>,
        consumer: Option<&Survey>,
        is_per_primitive: impl Fn(u32) -> bool,
    ) -> Result<Varyings> {
        let mut varyings = Varyings::default();
        let Some(consumer) = consumer else {
            for &(slot, _) in
                producer.iter().flat_map(|survey| &survey.outputs).filter(|&&(slot, _)| slot < slot::POSITION)
            {
                let rate = if is_per_primitive(slot) { Rate::PerPrimitive } else { Rate::Smooth };
                // Those of primitives must come last, whatever their locations.
                let channel = slot % slot::SECONDARY;
                let is_early = rate == Rate::PerPrimitive && channel < 4 * varyings.vertex_parameters.max(1) as u32;
                ensure!(
                    !is_early,
                    unsupported!("a mesh shader alone whose outputs for primitives are not at its last locations")
                );
                varyings.export(slot, rate, channel);
            }
            return Ok(varyings);
        };
        let rate_of = |&(slot, reading): &(u32, Reading)| match reading {
            Reading::AsItIs if is_per_primitive(slot) => (Rate::PerPrimitive, slot),
            Reading::AsItIs => (Rate::Flat, slot),
            _ => (Rate::Smooth, slot),
        };
        let mut read: Vec<_> =
            consumer.inputs.iter().filter(|&&(slot, _)| slot < slot::VARYINGS).map(rate_of).collect();
        read.sort_unstable();
        read.dedup();
        let (mut next, mut packed) = (0u32, Rate::Smooth);
        for (rate, slot) in read {
            let interpolant = [Interpolant::Smooth, Interpolant::Flat, Interpolant::PerPrimitive][rate as usize];
            let origin = match producer.map(|survey| survey.output(slot)) {
                _ if is_point_coord(slot) => varyings.receive(Interpolant::PointCoord, slot - slot::POINT_COORD),
                Some(None) => Origin::Constant(0),
                Some(Some(Some(bits))) => Origin::Constant(bits),
                Some(Some(None)) => {
                    let starts_parameter = rate != std::mem::replace(&mut packed, rate);
                    let channel = if starts_parameter { next.next_multiple_of(4) } else { next };
                    let channel = varyings.export(slot, rate, channel);
                    next = channel + 1;
                    varyings.receive(interpolant(channel / 4), channel % 4)
                }
                // Built-ins are guessed to be in the last parameters.
                None if slot >= slot::POSITION => {
                    varyings.receive(interpolant(slot::LOCATIONS - 1 - (slot - slot::POSITION) / 4), slot % 4)
                }
                None => varyings.receive(interpolant(slot / 4 % slot::LOCATIONS), slot % 4),
            };
            varyings.origins.push(((slot, rate != Rate::Smooth), origin));
        }
        varyings.origins.sort_unstable_by_key(|&(key, _)| key);
        let count = varyings.interpolants.len();
        ensure!(
            count <= MAX_PARAMETERS,
            unsupported!("a fragment shader that reads {count} parameters; the hardware has {MAX_PARAMETERS}")
        );
        Ok(varyings)
    }

    /// Returns the channel that the slot gets. The hardware takes it that vertices have at least one parameter.
    fn export(&mut self, slot: u32, rate: Rate, mut channel: u32) -> u32 {
        if rate == Rate::PerPrimitive && self.vertex_parameters == 0 {
            self.export(slot::POSITION, Rate::Smooth, 0);
            channel = channel.max(4);
        }
        let parameter = channel as usize / 4;
        self.parameters.resize(self.parameters.len().max(parameter + 1), [None; 4]);
        self.parameters[parameter][channel as usize % 4] = Some(slot);
        if rate != Rate::PerPrimitive {
            self.vertex_parameters = self.parameters.len();
        }
        channel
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
