//! Image instructions and formatted buffer accesses.

use madder_isa::{Dim, Extra, Flags, Format, Inst, Operand, Props, Reg};

use madder_target::{Feature, Target};

use super::Machine;
use super::address::{Location, locate};
use super::sample::{Sampling, position};
use crate::alu::{Lane, Operation, Ty, atomic};
use crate::error::Trap;
use crate::image::{ImageKind, ImageView, SamplerWords, Texel, TexelFormat};
use crate::memory::{Memory, little_endian};
use crate::path::Traffic;
use crate::waits::Queue;
use crate::wave::{Lanes, Wave, lanes_of};

#[derive(Clone)]
pub(crate) struct TexelAccess {
    inst: Inst,
    action: Action,
    /// The channels that are in registers, in order.
    channels: Vec<usize>,
    /// Two channels share a register.
    is_packed: bool,
}

#[derive(Clone)]
enum Action {
    Load,
    Store,
    Atomic(Operation),
    Sample(Sampling),
    /// One channel of four samples.
    LoadSamples,
    Describe,
}

impl TexelAccess {
    pub fn prepare(inst: &Inst) -> Option<Self> {
        let (info, image) = (inst.info(), inst.image());
        if inst.flags.intersects(Flags::A16 | Flags::UNPACKED | Flags::TFE | Flags::LWE) {
            return None;
        }
        let on_buffer = info.name.trim_start_matches('t').strip_prefix("buffer_");
        if let Some((verb, channels)) = on_buffer.and_then(|name| name.split_once("_format_")) {
            let action = if verb.starts_with("load") { Action::Load } else { Action::Store };
            let access =
                Self { inst: *inst, action, channels: (0..channels.len()).collect(), is_packed: verb.contains("d16") };
            return (!verb.ends_with("hi") && channels.len() <= 4).then_some(access);
        }
        let action = match info.name.strip_prefix("image_")? {
            "load" | "load_mip" => Action::Load,
            "store" | "store_mip" => Action::Store,
            "msaa_load" => Action::LoadSamples,
            _ if let Some(sampling) = Sampling::prepare(inst) => Action::Sample(sampling),
            "get_resinfo" => Action::Describe,
            name => {
                let stem = name.strip_prefix("atomic_")?;
                let bits = 32 * image.dmask.count_ones() / if stem == "cmpswap" { 2 } else { 1 };
                let ty = if matches!(stem, "smin" | "smax") { Ty::Signed(bits) } else { Ty::Unsigned(bits) };
                let stem = if stem.ends_with("min") || stem.ends_with("max") { &stem[1..] } else { stem };
                Action::Atomic(atomic(stem, ty).filter(|_| matches!(bits, 32 | 64))?)
            }
        };
        let channels =
            (0..4).filter(|channel| info.has(Props::IMAGE_GATHER) || image.dmask >> channel & 1 != 0).collect();
        Some(Self { inst: *inst, action, channels, is_packed: inst.flags.contains(Flags::D16) })
    }

    pub fn execute(&self, machine: &mut Machine) -> Result<(), Trap> {
        let (inst, exec) = (&self.inst, machine.wave.exec());
        let words: [u32; 8] = scalar_words(machine.wave, inst, 1)?;
        let view = (inst.info().format == Format::Mimg).then(|| ImageView::new(words, machine.target)).transpose()?;
        let (format, swizzle) = match (&view, inst.extra) {
            (Some(view), _) => (view.layout.format, view.swizzle),
            (_, Extra::BufferFormat(code)) => TexelFormat::of_instruction(code.into(), machine.target)
                .map(|format| (format, format.plain_swizzle()))?,
            _ => (TexelFormat::of_buffer(words[3], machine.target)?, words[3]),
        };
        if let Some(traffic) = &mut machine.traffic {
            *traffic = Traffic::of_texels(exec, self.channels.len());
        }
        let mut texels = self.read_data(machine.wave, format)?;
        if let (Action::Store, Some(&first), 12..) = (&self.action, self.channels.first(), machine.target.generation())
        {
            // A channel that the store leaves out gets its first one. Earlier generations write zero.
            for channel in (0..4).filter(|channel| !self.channels.contains(channel)) {
                texels.iter_mut().for_each(|texel| texel[channel] = texel[first]);
            }
        }
        if let Some(view) = &view {
            let shaped = self.with_shape(view.layout.kind, machine.target)?;
            let addresses = shaped.addresses(machine.wave)?;
            if let Action::Sample(sampling) = self.action {
                let sampler = SamplerWords(scalar_words(machine.wave, inst, 3)?, machine.target);
                sampling.execute(&shaped.inst, machine, view, sampler, &addresses, &mut texels)?;
            } else {
                for lane in lanes_of(exec) {
                    let address: Vec<_> = addresses.iter().map(|register| register[lane]).collect();
                    texels[lane] =
                        shaped.in_image(machine, view, &address, texels[lane]).map_err(|trap| trap.in_lane(lane))?;
                }
            }
        } else {
            let locations = locate(inst, machine)?;
            for lane in lanes_of(exec) {
                let address = match locations[lane].plus(inst.imm.into()) {
                    Location::Buffer { address, room } if room >= format.bytes() as u64 => Some(address),
                    _ => None,
                };
                texels[lane] =
                    self.at(machine, address, format, swizzle, texels[lane]).map_err(|trap| trap.in_lane(lane))?;
            }
        }
        if inst.defs[0].is_none() && !machine.target.has(Feature::StoreCounter) {
            machine.wave.waits.issue(Queue::VectorMemory);
        }
        inst.defs[0].map_or(Ok(()), |first| self.write_results(machine.wave, first, format, &texels))
    }

    /// Before RDNA, the shape comes from the descriptor, and the instruction only says whether there are layers.
    fn with_shape(&self, kind: ImageKind, target: Target) -> Result<Self, Trap> {
        let image = self.inst.image();
        let dim = match (kind, image.dim.is_layered()) {
            _ if target.has(Feature::ImageShapes) => image.dim,
            (ImageKind::D1 | ImageKind::D1Array, false) => Dim::D1,
            (ImageKind::D2 | ImageKind::D2Array, false) => Dim::D2,
            (ImageKind::D3, false) => Dim::D3,
            (ImageKind::D1Array, true) => Dim::D1Array,
            (ImageKind::D2Array, true) => Dim::D2Array,
            (ImageKind::Cube, _) => Dim::Cube,
            (ImageKind::D2Multisampled | ImageKind::D2MultisampledArray, false) => Dim::D2Msaa,
            (ImageKind::D2MultisampledArray, true) => Dim::D2MsaaArray,
            _ => return Err(Trap::new("the instruction names a layer, but the image has none")),
        };
        Ok(Self { inst: self.inst.with_image(dim, image.dmask), ..self.clone() })
    }

    fn in_image(&self, machine: &mut Machine, view: &ImageView, address: &[u32], data: Texel) -> Result<Texel, Trap> {
        let (image, layout) = (self.inst.image(), &view.layout);
        let names_sample = matches!(image.dim, Dim::D2Msaa | Dim::D2MsaaArray);
        let has_level = names_sample || self.inst.info().has(Props::IMAGE_LEVEL);
        let level = address.last().copied().filter(|_| has_level).unwrap_or(0);
        if let Action::Describe = self.action {
            let levels = if layout.kind.is_multisampled() { 1 } else { layout.levels };
            let [width, height, depth] = if level < levels { layout.level(level).extents } else { [0; 3] };
            return Ok([width, if image.dim == Dim::D1Array { depth } else { height }, depth, levels]);
        }
        if names_sample != layout.kind.is_multisampled() {
            return Err(Trap::new("either the instruction or the image is multisampled, but not both"));
        }
        let at = position(image.dim, address).map(i64::from);
        if let Action::LoadSamples = self.action {
            let mut samples = [0; 4];
            for (sample, value) in (level & !3..=u32::MAX).zip(&mut samples) {
                let texel = self.at(machine, view.locate(at, sample), layout.format, view.swizzle, data)?;
                *value = texel[image.dmask.trailing_zeros() as usize & 3];
            }
            return Ok(samples);
        }
        self.at(machine, view.locate(at, level), layout.format, view.swizzle, data)
    }

    /// A load, a store or an atomic; without an address it is out of range.
    fn at(
        &self,
        machine: &mut Machine,
        address: Option<u64>,
        format: TexelFormat,
        swizzle: u32,
        data: Texel,
    ) -> Result<Texel, Trap> {
        match (&self.action, address) {
            (Action::Store, Some(address)) => {
                format.encode(TexelFormat::unswizzle(data, swizzle), machine.memory.write(address, format.bytes())?);
                Ok(data)
            }
            (Action::Atomic(operation), Some(address)) => {
                let size = operation.result.bits() as usize / 8;
                let (bytes, data) = (machine.memory.write(address, size)?, data.map(u32::to_le_bytes));
                let (old, data) = (little_endian(bytes), data.as_flattened());
                let operands = [old, little_endian(&data[..size]), little_endian(&data[size..2 * size]), 0];
                let lane = Lane {
                    operation,
                    mode: machine.wave.mode,
                    operands: operands.map(|bits| operation.result.value(bits)),
                    id: 0,
                };
                bytes.copy_from_slice(&(operation.compute)(&lane).to_le_bytes()[..size]);
                Ok([old as u32, (old >> 32) as u32, 0, 0])
            }
            (_, Some(address)) => Ok(format.swizzle(fetch(machine.memory, address, format)?, swizzle)),
            (_, None) => Ok(format.swizzle([0; 4], swizzle)),
        }
    }

    /// The registers of an image address, which need not be consecutive.
    fn addresses(&self, wave: &Wave) -> Result<Vec<Lanes<u32>>, Trap> {
        let ranges = self.inst.source_range(0, wave.size).into_iter().chain(self.inst.nsa_ranges());
        ranges.flat_map(|range| range.codes()).map(|code| wave.vector(Reg(code as u16)).copied()).collect()
    }

    /// The register that holds the channel at `position` among those that are enabled, and its shift there.
    fn place(&self, first: Reg, position: usize) -> (Reg, u32) {
        if self.is_packed {
            (first.offset(position as u16 / 2), 16 * (position as u32 % 2))
        } else {
            (first.offset(position as u16), 0)
        }
    }

    fn read_data(&self, wave: &Wave, format: TexelFormat) -> Result<Lanes<Texel>, Trap> {
        let mut texels = [[0; 4]; 64];
        let Operand::Reg(first) = self.inst.sources[2] else { return Ok(texels) };
        for (position, &channel) in self.channels.iter().enumerate() {
            let (reg, shift) = self.place(first, position);
            for (texel, &bits) in texels.iter_mut().zip(wave.vector(reg)?) {
                texel[channel] = if self.is_packed { format.widen(bits >> shift) } else { bits };
            }
        }
        Ok(texels)
    }

    fn write_results(
        &self,
        wave: &mut Wave,
        first: Reg,
        format: TexelFormat,
        texels: &Lanes<Texel>,
    ) -> Result<(), Trap> {
        let (queue, count) = match &self.action {
            Action::Sample(_) | Action::LoadSamples => (Queue::Sampler, self.channels.len()),
            Action::Atomic(operation) => (Queue::VectorMemory, operation.result.bits() as usize / 32),
            _ => (Queue::VectorMemory, self.channels.len()),
        };
        let exec = wave.exec();
        wave.waits.issue(queue);
        for (position, &channel) in self.channels[..count].iter().enumerate() {
            let (reg, shift) = self.place(first, position);
            let register = wave.loaded_vector(reg, &[queue])?;
            for lane in lanes_of(exec) {
                let bits = texels[lane][channel];
                register[lane] = if self.is_packed {
                    register[lane] & !(0xffff << shift) | format.narrow(bits) << shift
                } else {
                    bits
                };
            }
        }
        Ok(())
    }
}

fn fetch(memory: &Memory, address: u64, format: TexelFormat) -> Result<Texel, Trap> {
    memory.read(address, format.bytes()).map(|bytes| format.decode(bytes))
}

/// A descriptor, padded with zeros; all zeros if the instruction has none.
fn scalar_words<const N: usize>(wave: &Wave, inst: &Inst, source: usize) -> Result<[u32; N], Trap> {
    let mut words = [0; N];
    for (word, code) in
        words.iter_mut().zip(inst.source_range(source, wave.size).into_iter().flat_map(|range| range.codes()))
    {
        *word = wave.scalar(Reg(code as u16), 1)? as u32;
    }
    Ok(words)
}
