//! The pixel shader: quads into waves, the registers that they start with, and what becomes of their exports.

use std::rc::Rc;

use madder_float::{Format, Rounding};
use madder_isa::Flags;
use madder_object::pal::HardwareStage;
use madder_object::pal::registers::*;
use madder_target::Feature;

use super::driver::Starting;
use super::outputs::Primitive;
use super::raster::Surface;
use super::{Drawing, Result, require};
use crate::Texel;
use crate::io::{Coefficients, Io, target};
use crate::wave::lanes_of;

/// How many VGPRs each bit of SPI_PS_INPUT_ADDR stands for.
const INPUT_VGPRS: [u32; 16] = [2, 2, 2, 3, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1];
/// In a parameter's offset: a default value is read, or with flat shading the three corners as they are.
const SPECIAL_OFFSET: u32 = 0x20;
const CENTRE: [u8; 2] = [8, 8];

/// A primitive, as its pixels see it.
pub(super) struct Face {
    surface: Surface,
    coefficients: Rc<Coefficients>,
    layer: u32,
}

/// Two by two pixels of one primitive.
pub(super) struct Quad {
    face: Rc<Face>,
    origin: [u32; 2],
    /// The samples that each pixel covers.
    coverage: [u32; 4],
    /// The one that is shaded, if each is shaded by itself.
    sample: Option<u32>,
}

/// What one lane shades.
#[derive(Clone, Copy)]
struct Fragment<'a> {
    face: &'a Face,
    pixel: [u32; 2],
    coverage: u32,
    sample: Option<u32>,
}

impl Quad {
    fn fragments(&self) -> [Fragment<'_>; 4] {
        [0, 1, 2, 3].map(|lane| {
            let pixel = [self.origin[0] + lane % 2, self.origin[1] + lane / 2];
            Fragment { face: &self.face, pixel, coverage: self.coverage[lane as usize], sample: self.sample }
        })
    }
}

impl Fragment<'_> {
    /// The samples that its results are for. A helper has none.
    fn samples(self) -> u32 {
        self.coverage & self.sample.map_or(u32::MAX, |sample| 1 << sample)
    }

    fn position(self, offset: [u8; 2]) -> [f64; 2] {
        [0, 1].map(|axis| f64::from(self.pixel[axis]) + f64::from(offset[axis]) / 16.0)
    }
}

/// A colour as an export in one of SPI_SHADER_COL_FORMAT's formats gives it.
fn decode_color(format: u32, values: [u32; 4], generation: u32, is_repeated: bool) -> Texel {
    let halves = [0, 1, 2, 3]
        .map(|channel| (values[channel / 2 * if is_repeated { 2 } else { 1 }] >> (16 * (channel % 2))) as u16);
    match format {
        1 => [values[0], 0, 0, 0],
        2 => [values[0], values[1], 0, 0],
        3 => [values[0], 0, 0, values[if generation >= 10 { 1 } else { 3 }]],
        4 => halves.map(|half| Format::F16.convert(half.into(), Format::F32, Rounding::NearestEven) as u32),
        5 => halves.map(|half| (f32::from(half) / 65535.0).to_bits()),
        6 => halves.map(|half| (f32::from(half as i16) / 32767.0).max(-1.0).to_bits()),
        7 => halves.map(u32::from),
        8 => halves.map(|half| half as i16 as u32),
        _ => values,
    }
}

impl Drawing<'_, '_> {
    pub(super) fn face(&self, primitive: &Primitive, surface: Surface) -> Result<Rc<Face>> {
        use spi_ps_input_cntl::*;
        let (registers, corners) = (self.registers, &primitive.corners);
        let of_vertices = registers.get(spi_ps_in_control::NUM_INTERP);
        let of_primitives =
            if self.target.generation() == 10 { registers.get(spi_ps_in_control::NUM_PRIM_INTERP) } else { 0 };
        let mut coefficients = Vec::new();
        for index in 0..(of_vertices + of_primitives).min(32) {
            let (offset, is_flat) = (registers.get(OFFSET.at(index)), registers.has(FLAT_SHADE.at(index)));
            let (number, is_special) = ((offset % SPECIAL_OFFSET) as usize, offset >= SPECIAL_OFFSET);
            let is_sprite = registers.has(PT_SPRITE_TEX.at(index))
                && registers.has(spi_interp_control_0::PNT_SPRITE_ENA)
                && corners.len() == 1;
            require!(!registers.has(FP16_INTERP_MODE.at(index)), "16-bit interpolation is not emulated");
            let channels: [[u32; 3]; 4] = if is_sprite {
                use spi_interp_control_0::*;
                let sources = [[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
                [PNT_SPRITE_OVRD_X, PNT_SPRITE_OVRD_Y, PNT_SPRITE_OVRD_Z, PNT_SPRITE_OVRD_W]
                    .map(|field| sources[registers.get(field) as usize % 4].map(f32::to_bits))
            } else if is_special && !is_flat {
                let default = registers.get(DEFAULT_VAL.at(index));
                [2, 2, 2, 1].map(|bit| [f32::from(default & bit != 0).to_bits(), 0, 0])
            } else if index >= of_vertices || registers.has(PRIM_ATTR.at(index)) {
                require!(
                    number < primitive.parameters.len(),
                    "interpolant {index} reads parameter {number}, which primitives lack"
                );
                primitive.parameters[number].map(|value| [value, 0, 0])
            } else {
                require!(
                    number < corners[0].parameters.len(),
                    "interpolant {index} reads parameter {number}, which is not exported"
                );
                let [first, second, third] =
                    [0, 1, 2].map(|corner| corners.get(corner).unwrap_or(&corners[0]).parameters[number]);
                [0, 1, 2, 3].map(|channel| {
                    let toward = |other: [u32; 4]| match () {
                        () if is_special => other[channel],
                        () if is_flat => 0,
                        () => (f32::from_bits(other[channel]) - f32::from_bits(first[channel])).to_bits(),
                    };
                    [first[channel], toward(second), toward(third)]
                })
            };
            coefficients.extend(channels);
        }
        Ok(Rc::new(Face {
            surface,
            coefficients: coefficients.into(),
            layer: primitive.layer.unwrap_or(corners[0].layer),
        }))
    }

    /// The samples of `mask` that pass the depth test, which are also given the new depth if `writes`.
    fn test_depth(&mut self, fragment: Fragment, mask: u32, exported: Option<f32>, writes: bool) -> u32 {
        let mut passed = 0;
        for sample in lanes_of(mask.into()) {
            let own =
                || fragment.face.surface.at(fragment.position(self.frame.sample_positions()[sample])).depth as f32;
            let (depth, index) = (exported.unwrap_or_else(own).clamp(0.0, 1.0), self.first_sample(fragment) + sample);
            if self.depth_test.holds(depth, self.frame.depths[index]) {
                passed |= 1 << sample;
                if writes {
                    self.frame.depths[index] = depth;
                }
            }
        }
        passed
    }

    fn first_sample(&self, Fragment { face, pixel: [x, y], .. }: Fragment) -> usize {
        self.frame.index([x, y, face.layer.min(self.frame.extents()[2] - 1)])
    }

    pub(super) fn add_quad(&mut self, face: &Rc<Face>, origin: [u32; 2], coverage: [u32; 4]) -> Result<()> {
        use db_shader_control::*;
        let (registers, has_shader) = (self.registers, self.emulator.object.stage(HardwareStage::Ps).is_some());
        let mut quad = Quad { face: face.clone(), origin, coverage, sample: None };
        let is_final = registers.has(DEPTH_BEFORE_SHADER) || !has_shader;
        if is_final || !registers.has(Z_EXPORT_ENABLE) && !registers.has(EXEC_ON_HIER_FAIL) {
            let passed = quad.fragments().map(|fragment| self.test_depth(fragment, fragment.coverage, None, is_final));
            // Only a test that is final shows in the coverage of a pixel that is shaded.
            quad.coverage =
                [0, 1, 2, 3].map(|lane| if is_final || passed[lane] == 0 { passed[lane] } else { coverage[lane] });
        }
        let is_per_sample = registers.has(pa_sc_mode_cntl_1::PS_ITER_SAMPLE);
        for sample in (0..if is_per_sample { self.frame.samples() } else { 1 }).filter(|_| has_shader) {
            let quad = Quad { face: face.clone(), sample: is_per_sample.then_some(sample), ..quad };
            if quad.fragments().iter().any(|fragment| fragment.samples() != 0) {
                self.quads.push(quad);
            }
            if 4 * self.quads.len() as u32 == self.metadata.wave(HardwareStage::Ps, self.target).lanes() {
                self.shade_quads()?;
            }
        }
        Ok(())
    }

    /// Runs one wave on the quads that wait.
    pub(super) fn shade_quads(&mut self) -> Result<()> {
        let quads = std::mem::take(&mut self.quads);
        let fragments: Vec<_> = quads.iter().flat_map(Quad::fragments).collect();
        if fragments.is_empty() {
            return Ok(());
        }
        let kernel = self.emulator.stage(HardwareStage::Ps)?;
        let is_padded = !self.target.has(Feature::UserSgprInit16Bug)
            || kernel.info.wave.lanes() == 64
            || self.metadata.user_data(HardwareStage::Ps, self.target).len() >= 15;
        require!(is_padded, "a wave32 pixel shader on {} must have 16 SGPRs set up", self.target);
        let mut starting = self.start_wave(kernel, 0)?;
        let all_samples = (1 << self.frame.samples()) - 1;
        let skips_centroids = !self.registers.has(spi_ps_in_control::BC_OPTIMIZE_DISABLE)
            && fragments.iter().all(|fragment| fragment.coverage == all_samples);
        let new_faces = (0..)
            .zip(quads.array_windows())
            .map(|(index, [a, b])| u32::from(!Rc::ptr_eq(&a.face, &b.face)) << index)
            .sum::<u32>();
        // Its low half is where the parameters lie in LDS.
        let primitive_mask = u32::from(skips_centroids) << 31 | new_faces << 16 | 0x600;
        starting.push_sgpr(primitive_mask);
        if self.registers.has(spi_shader_pgm_rsrc1_ps::LOAD_PROVOKING_VTX) {
            starting.push_sgpr(0);
        }
        starting.wave.io.primitive_mask = primitive_mask;
        starting.wave.io.quads = quads.iter().map(|quad| quad.face.coefficients.clone()).collect();
        self.fill_inputs(&mut starting, &fragments, skips_centroids)?;
        let live = fragments.iter().rfold(0, |mask, fragment| mask << 1 | u64::from(fragment.samples() != 0));
        let ids = fragments
            .iter()
            .map(|fragment| [fragment.pixel[0], fragment.pixel[1], fragment.sample.unwrap_or(0)])
            .collect();
        let waves = self.run(kernel, vec![starting.finish(live)], ids)?;
        let io = &waves[0].io;
        lanes_of(self.survivors(io, live)?).try_for_each(|lane| self.write_fragment(io, lane, fragments[lane]))
    }

    fn fill_inputs(&self, starting: &mut Starting, fragments: &[Fragment], skips_centroids: bool) -> Result<()> {
        let [enabled, placed] = [spi_ps_input_ena::ADDRESS, spi_ps_input_addr::ADDRESS]
            .map(|address| self.registers.word(address) & 0xffff);
        require!(enabled & !placed == 0, "SPI_PS_INPUT_ENA has inputs that SPI_PS_INPUT_ADDR gives no place");
        require!(enabled & 0xff != 0, "a pixel shader with no weights enabled hangs");
        require!(enabled >> 11 & 1 == 0 || enabled & 15 != 0, "POS_W_FLOAT needs weights with perspective");
        let mut next = 0;
        for (input, count) in (0..).zip(INPUT_VGPRS).filter(|(input, _)| placed >> input & 1 != 0) {
            let is_skipped = skips_centroids && matches!(input, 2 | 6) && enabled >> (input - 1) & 1 != 0;
            if enabled >> input & 1 != 0 && !is_skipped {
                let values: Vec<_> = fragments.iter().map(|&fragment| self.input(fragment, input)).collect();
                (0..count).try_for_each(|part| {
                    starting.set_vgpr(next + part, values.iter().map(|words| Some(words[part as usize])))
                })?;
            }
            next += count;
        }
        Ok(())
    }

    /// The VGPRs of one bit of SPI_PS_INPUT_ENA.
    fn input(&self, fragment: Fragment, input: u32) -> [u32; 3] {
        let (positions, surface) = (self.frame.sample_positions(), &fragment.face.surface);
        let at_sample = fragment.sample.map_or(CENTRE, |sample| positions[sample as usize]);
        let is_partial = fragment.coverage != 0 && fragment.coverage.count_ones() < self.frame.samples();
        let centroid = if is_partial && fragment.sample.is_none() {
            positions[fragment.coverage.trailing_zeros() as usize]
        } else {
            at_sample
        };
        let own = fragment.position(
            [CENTRE, centroid, at_sample, CENTRE][self.registers.get(spi_baryc_cntl::POS_FLOAT_LOCATION) as usize],
        );
        let weights_at = || surface.at(fragment.position([at_sample, CENTRE, centroid, CENTRE][input as usize % 4]));
        let floats =
            |values: &[f64]| [0, 1, 2].map(|part| values.get(part).map_or(0, |&value| (value as f32).to_bits()));
        match input {
            0..3 => floats(&weights_at().perspective),
            3 => {
                let place = weights_at();
                floats(&[place.perspective[0], place.perspective[1], 1.0].map(|value| value / place.w))
            }
            4..=6 => floats(&weights_at().linear),
            8 | 9 => floats(&own[input as usize - 8..]),
            10 => floats(&[surface.at(own).depth]),
            11 => floats(&[surface.at(own).w]),
            12 if self.registers.has(spi_baryc_cntl::FRONT_FACE_ALL_BITS) => [surface.is_front.into(); 3],
            12 => floats(&[if surface.is_front { 1.0 } else { -1.0 }]),
            13 => [fragment.sample.unwrap_or(0) << 8 | fragment.face.layer << 16; 3],
            14 => [fragment.coverage; 3],
            15 => [fragment.pixel[0] | fragment.pixel[1] << 16; 3],
            _ => [0; 3],
        }
    }

    fn color_format(&self, target: u32) -> u32 {
        self.registers.word(spi_shader_col_format::ADDRESS) >> (4 * target) & 15
    }

    /// Checks a wave's exports against the registers, and returns the lanes that were not killed.
    fn survivors(&self, io: &Io, live: u64) -> Result<u64> {
        let (generation, depth_format) =
            (self.target.generation(), self.registers.get(spi_shader_z_format::Z_EXPORT_FORMAT));
        let has_room = depth_format != 0 || self.registers.word(spi_shader_col_format::ADDRESS) != 0;
        let is_ended =
            io.exports.last().map_or(generation >= 10 && !has_room, |export| export.flags.contains(Flags::DONE));
        require!(is_ended, "the pixel shader ends without an export that is marked as the last");
        require!(has_room || generation >= 10, "a pixel shader with no room for an export hangs");
        for export in io.exports.iter().filter(|export| export.channels.iter().any(Option::is_some)) {
            let format = match export.target {
                target::DEPTH => depth_format,
                to if target::BLEND_SOURCES.contains(&to) => self.color_format(to - target::BLEND_SOURCES.start),
                to => self.color_format(to % target::COLORS.end),
            };
            require!(format != 0, "there is an export to target {}, whose format is zero", export.target);
            let is_compressed = generation < 11 && (4..=8).contains(&format);
            require!(
                export.flags.contains(Flags::COMPRESSED) == is_compressed,
                "the export to target {} does not fit its format",
                export.target
            );
        }
        let valid = io.exports.iter().rfind(|export| generation >= 11 || export.flags.contains(Flags::VALID_MASK));
        require!(valid.is_some() || io.exports.is_empty(), "no export of the pixel shader says which pixels are valid");
        let survivors = live & valid.map_or(live, |export| export.lanes);
        let may_kill = has_room && self.registers.has(db_shader_control::KILL_ENABLE);
        require!(
            survivors == live || may_kill,
            "pixels are killed, but without KILL_ENABLE and room for an export that is ignored"
        );
        Ok(survivors)
    }

    fn write_fragment(&mut self, io: &Io, lane: usize, fragment: Fragment) -> Result<()> {
        use db_shader_control::*;
        let registers = self.registers;
        let exported = |target: u32| io.pixel_export(target, lane);
        let depth_format = registers.get(spi_shader_z_format::Z_EXPORT_FORMAT);
        let wanted =
            [Z_EXPORT_ENABLE, STENCIL_TEST_VAL_EXPORT_ENABLE, MASK_EXPORT_ENABLE].map(|field| registers.has(field));
        let channels = match depth_format {
            0..=2 => depth_format as usize,
            _ => 4,
        };
        require!(
            !wanted[channels.min(3)..].contains(&true),
            "SPI_SHADER_Z_FORMAT has no room for what DB_SHADER_CONTROL enables"
        );
        require!(matches!(depth_format, 0 | 1 | 2 | 9), "this format of the depth export is not emulated");
        require!(depth_format == 0 || exported(target::DEPTH).is_some(), "pixel {:?} exports no depth", fragment.pixel);
        let [depth, stencil, sample_mask] =
            [0, 1, 2].map(|channel| exported(target::DEPTH).filter(|_| wanted[channel]).map(|values| values[channel]));
        let mut samples = fragment.samples() & sample_mask.unwrap_or(u32::MAX);
        if !registers.has(DEPTH_BEFORE_SHADER) {
            samples = self.test_depth(fragment, samples, depth.map(f32::from_bits), true);
        }
        let first = self.first_sample(fragment);
        let indices = || lanes_of(samples.into()).map(move |sample| first + sample);
        stencil.into_iter().for_each(|value| indices().for_each(|index| self.frame.stencils[index] = value as u8));
        // Exports go to the attachments that have any channel, in order.
        let masks =
            (0..8).map(|attachment| (attachment, registers.word(cb_shader_mask::ADDRESS) >> (4 * attachment) & 15));
        for (target, (attachment, mask)) in (0..).zip(masks.filter(|&(_, mask)| mask != 0)) {
            let (format, generation) = (self.color_format(target), self.target.generation());
            require!(
                format != 0 && exported(target).is_some(),
                "pixel {:?} exports no colour for attachment {attachment}",
                fragment.pixel
            );
            let color = decode_color(format, exported(target).unwrap_or_default(), generation, generation < 11);
            for (index, channel) in
                indices().flat_map(|index| lanes_of(mask.into()).map(move |channel| (index, channel)))
            {
                self.frame
                    .colors
                    .get_mut(attachment)
                    .into_iter()
                    .for_each(|colors| colors[index][channel] = color[channel]);
            }
        }
        Ok(())
    }
}
