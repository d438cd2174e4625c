//! Image instructions and formatted buffer accesses.

use madder_isa::{Dim, Flags, Format, Inst, Operand, Props, Reg};

use madder_target::{Feature, Target};

use super::Machine;
use super::address::{Location, locate};
use crate::alu::{Lane, Operation, Ty, atomic};
use crate::error::Trap;
use crate::image::{ImageKind, ImageView, Lookup, SamplerWords, Texel, TexelFormat};
use crate::memory::{Memory, little_endian};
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
    Sample,
    Gather,
    Describe,
}

impl TexelAccess {
    pub fn prepare(inst: &Inst) -> Option<Self> {
        let (info, image) = (inst.info(), inst.image());
        let is_flat = matches!(image.dim, Dim::D1 | Dim::D2 | Dim::D3 | Dim::D1Array | Dim::D2Array);
        if !is_flat || inst.flags.intersects(Flags::A16 | Flags::UNPACKED | Flags::TFE | Flags::LWE) {
            return None;
        }
        if let Some((verb, channels)) = info.name.strip_prefix("buffer_").and_then(|name| name.split_once("_format_")) {
            let action = if verb.starts_with("load") { Action::Load } else { Action::Store };
            let access =
                Self { inst: *inst, action, channels: (0..channels.len()).collect(), is_packed: verb.contains("d16") };
            return (!verb.ends_with("hi") && channels.len() <= 4).then_some(access);
        }
        let action = match info.name.strip_prefix("image_")? {
            "load" | "load_mip" => Action::Load,
            "store" | "store_mip" => Action::Store,
            "sample_lz" | "sample_lz_o" | "sample_l" | "sample_l_o" => Action::Sample,
            "gather4_lz" | "gather4_lz_o" | "gather4_l" => Action::Gather,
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
        let format = view
            .as_ref()
            .map_or_else(|| TexelFormat::of_buffer(words[3], machine.target), |view| Ok(view.layout.format))?;
        let mut texels = self.read_data(machine.wave, format)?;
        if let Some(view) = &view {
            let shaped = self.with_shape(view.layout.kind, machine.target)?;
            let (addresses, sampler) =
                (shaped.addresses(machine.wave)?, SamplerWords(scalar_words(machine.wave, inst, 3)?));
            for lane in lanes_of(exec) {
                let address: Vec<_> = addresses.iter().map(|register| register[lane]).collect();
                texels[lane] = shaped
                    .in_image(machine, view, &sampler, &address, texels[lane])
                    .map_err(|trap| trap.in_lane(lane))?;
            }
        } else {
            let locations = locate(inst, machine)?;
            for lane in lanes_of(exec) {
                let address = match locations[lane].plus(inst.imm.into()) {
                    Location::Buffer { address, room } if room >= format.bytes() as u64 => Some(address),
                    _ => None,
                };
                texels[lane] =
                    self.at(machine, address, format, words[3], texels[lane]).map_err(|trap| trap.in_lane(lane))?;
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
            _ => return Err(Trap::new("the instruction names a layer, but the image has none")),
        };
        Ok(Self { inst: self.inst.with_image(dim, image.dmask), ..self.clone() })
    }

    fn in_image(
        &self,
        machine: &mut Machine,
        view: &ImageView,
        sampler: &SamplerWords,
        address: &[u32],
        data: Texel,
    ) -> Result<Texel, Trap> {
        let (info, dim, layout) = (self.inst.info(), self.inst.image().dim, &view.layout);
        let (offsets, address) = address.split_at(info.has(Props::IMAGE_OFFSET).into());
        let level = address.last().copied().filter(|_| info.has(Props::IMAGE_LEVEL)).unwrap_or(0);
        let coordinate =
            |index: usize| address.get(index).copied().filter(|_| index < dim.coordinates().into()).unwrap_or(0);
        let position = if dim == Dim::D1Array { [coordinate(0), 0, coordinate(1)] } else { [0, 1, 2].map(coordinate) };
        let gathers = match self.action {
            Action::Describe => {
                let [width, height, depth] = layout.extents.map(|extent| if level == 0 { extent } else { 0 });
                return Ok([width, if dim == Dim::D1Array { depth } else { height }, depth, 1]);
            }
            Action::Sample => false,
            Action::Gather => true,
            _ => {
                let address = view.locate(position.map(i64::from)).filter(|_| level == 0);
                return self.at(machine, address, layout.format, view.swizzle, data);
            }
        };
        let offsets = [0, 8, 16].map(|at| Ty::Signed(6).value(u64::from(offsets.first().unwrap_or(&0) >> at)) as i64);
        let how = Lookup {
            gathers,
            minifies: f32::from_bits(level) > 0.0,
            is_unnormalised: self.inst.flags.contains(Flags::UNORM),
        };
        let mut taps = Vec::new();
        for (position, weight) in sampler.footprint(layout, position.map(f32::from_bits), offsets, how)? {
            if let (None, Some(trace)) = (view.locate(position), &mut machine.trace) {
                trace.push(crate::Event::Border);
            }
            let texel = view
                .locate(position)
                .map_or_else(|| sampler.border(layout.format), |at| fetch(machine.memory, at, layout.format))?;
            taps.push((layout.format.swizzle(texel, view.swizzle), weight));
        }
        let channel = self.inst.image().dmask.trailing_zeros() as usize & 3;
        let blend = |channel: usize| {
            let terms = taps
                .iter()
                .filter(|tap| tap.1 != 0.0)
                .map(|(texel, weight)| f64::from(f32::from_bits(texel[channel])) * weight);
            (terms.sum::<f64>() as f32).to_bits()
        };
        Ok(match taps[..] {
            // Counter-clockwise from the lower left.
            _ if gathers => [2, 3, 1, 0].map(|tap| taps[tap % taps.len()].0[channel]),
            [(only, _)] => only,
            _ if layout.format.is_integer() => return Err(Trap::new("integer texels cannot be filtered")),
            _ => [0, 1, 2, 3].map(blend),
        })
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
            Action::Sample | Action::Gather => (Queue::Sampler, self.channels.len()),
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
