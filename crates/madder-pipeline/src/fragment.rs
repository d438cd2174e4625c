//! The pixel stage: interpolation at its entry, helper lanes, and the exports of colour and depth.

use madder_codegen::Lanes;
use madder_ir::{
    Builder, Builtin, DepthBound, Export, FloatFlags, IntCond, Label, Op, Parameter, ParameterPart, StageEvent, Type,
    Value, Var, slot,
};
use madder_object::pal::{ColorExport, FragmentState, HardwareStage};

use crate::exports::{export, is_gfx10_1};
use crate::stitch::{Body, Interface, Outputs, Slot};
use crate::survey::{Reading, Survey};
use crate::user_data::{UserSgprs, field, sgpr, vgpr};
use crate::varyings::{Origin, Varyings};
use crate::{Assembly, Result};

/// The bits of SPI_PS_INPUT_ENA, in the order of the VGPRs that they turn on.
mod enable {
    pub const PERSPECTIVE: u32 = 0;
    pub const LINEAR: u32 = 4;
    pub const CENTRE: u32 = 1;
    pub const POSITION: u32 = 8;
    pub const FRONT_FACE: u32 = 12;
    pub const ANCILLARY: u32 = 13;
    pub const COVERAGE: u32 = 14;
    pub const VGPRS: [u32; 16] = [2, 2, 2, 3, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1];
}

/// Vulkan's standard sample locations for 1, 2, 4 and 8 samples, as [`slot::SAMPLE_PATTERN`] holds them.
const SAMPLE_PATTERNS: [[u32; 2]; 4] = [[0x8, 0x8], [0x4c, 0x4c], [0xa2e6, 0xea62], [0xfb13_5d79, 0x1f7d_39b5]];

/// The values that the hardware can put in a pixel's VGPRs.
struct SystemValues {
    enabled: u32,
    samples: u32,
    per_sample: bool,
    /// Whether one invocation may shade several pixels, as it may from GFX10.3 on.
    has_rates: bool,
}

impl SystemValues {
    fn plan(body: &Body, samples: u32, has_rates: bool) -> SystemValues {
        let survey = &body.survey;
        let at_sample = [
            slot::SAMPLE_ID,
            slot::SAMPLE_POSITION,
            slot::SAMPLE_POSITION + 1,
            slot::BARYCENTRICS,
            slot::BARYCENTRICS + 6,
        ];
        let mut values = SystemValues {
            enabled: 0,
            has_rates,
            samples,
            per_sample: samples > 1 && (body.shader().per_sample || at_sample.iter().any(|&slot| survey.reads(slot))),
        };
        values.enabled =
            survey.inputs.iter().filter_map(|&(slot, _)| values.place(slot)).fold(0, |mask, (bit, _)| mask | 1 << bit);
        if values.per_sample {
            values.enabled |= 1 << enable::ANCILLARY;
        }
        // Some coordinates must be on, and w needs some with perspective.
        let needed = if survey.reads(slot::FRAG_COORD + 3) { 0x0f } else { 0x7f };
        if values.enabled & needed == 0 {
            values.enabled |= 1 << (enable::PERSPECTIVE + enable::CENTRE);
        }
        values
    }

    /// The bit that turns a slot's VGPRs on, and which of them it is.
    fn place(&self, slot: u32) -> Option<(u32, u32)> {
        Some(match slot {
            slot::FRAG_COORD..slot::BARYCENTRICS => (enable::POSITION + slot - slot::FRAG_COORD, 0),
            slot::BARYCENTRICS..slot::FRONT_FACING => {
                let index = slot - slot::BARYCENTRICS;
                let spot = if self.samples == 1 { enable::CENTRE } else { index % 6 / 2 };
                (if index < 6 { enable::PERSPECTIVE } else { enable::LINEAR } + spot, index % 2)
            }
            slot::FRONT_FACING => (enable::FRONT_FACE, 0),
            slot::SAMPLE_POSITION..slot::SAMPLE_PATTERN => (enable::POSITION + slot - slot::SAMPLE_POSITION, 0),
            slot::SAMPLE_MASK => (enable::COVERAGE, 0),
            slot::SHADING_RATE if self.has_rates => (enable::ANCILLARY, 0),
            _ => return None,
        })
    }

    fn vgprs_before(&self, bit: u32) -> u32 {
        (0..bit).filter(|earlier| self.enabled >> earlier & 1 != 0).map(|earlier| enable::VGPRS[earlier as usize]).sum()
    }

    fn read(&self, b: &mut Builder, slot: u32) -> Value {
        let Some((bit, index)) = self.place(slot) else {
            return match slot {
                slot::SAMPLE_ID if self.per_sample => {
                    let ancillary = vgpr(b, self.vgprs_before(enable::ANCILLARY));
                    field(b, ancillary, 8, 4)
                }
                slot::SAMPLE_PATTERN..slot::SAMPLE_MASK => {
                    b.u32(SAMPLE_PATTERNS[self.samples.ilog2() as usize][(slot - slot::SAMPLE_PATTERN) as usize])
                }
                _ => b.u32(0),
            };
        };
        let given = vgpr(b, self.vgprs_before(bit) + index);
        match slot {
            _ if slot == slot::FRAG_COORD + 3 => b.float_op(Op::FRcp, FloatFlags::empty(), &[given]),
            slot::SAMPLE_POSITION..slot::SAMPLE_PATTERN => b.float_op(Op::FFract, FloatFlags::empty(), &[given]),
            slot::SAMPLE_MASK if self.per_sample => {
                let (one, sample) = (b.u32(1), self.read(b, slot::SAMPLE_ID));
                let own = b.shl(one, sample);
                b.and(given, own)
            }
            slot::SHADING_RATE => {
                let [across, down] = [2, 4].map(|start| {
                    let rate = field(b, given, start, 2);
                    let is_doubled = b.icmp_imm(IntCond::EQ, rate, 1);
                    b.convert(Op::ZExt, Type::B32, is_doubled)
                });
                let across = b.binary_imm(Op::Shl, across, 2);
                b.or(across, down)
            }
            _ => given,
        }
    }
}

/// A varying as it was read at the entry.
#[derive(Clone, Copy)]
enum Received {
    Whole(Value),
    /// The first vertex's value, and the steps to the other two.
    Plane([Value; 3]),
}

struct Pixel<'a> {
    survey: &'a Survey,
    /// One for each of the survey's inputs.
    inputs: Vec<Received>,
    outputs: Outputs,
    /// A `bool`, false in helper lanes.
    is_live: Var,
    end: Label,
}

impl Pixel<'_> {
    fn received(&self, slot: u32, reading: Reading) -> Received {
        self.inputs[self.survey.inputs.binary_search(&(slot, reading)).expect("the survey has every input")]
    }

    fn demote(&self, b: &mut Builder) {
        let never = b.bool(false);
        b.set(self.is_live, never);
    }
}

impl Interface for Pixel<'_> {
    fn input(&mut self, b: &mut Builder, slot: Slot, vertex: Value) -> Value {
        self.interpolate(b, slot, Reading::AsItIs, [vertex; 2])
    }

    fn interpolate(&mut self, b: &mut Builder, slot: Slot, reading: Reading, [i, j]: [Value; 2]) -> Value {
        slot.choose(b, |b, slot| match self.received(slot, reading) {
            Received::Whole(value) => value,
            Received::Plane([first, to_second, to_third]) => {
                let along_i = b.float_op(Op::Fma, FloatFlags::empty(), &[to_second, i, first]);
                b.float_op(Op::Fma, FloatFlags::empty(), &[to_third, j, along_i])
            }
        })
    }

    fn output(&mut self, b: &mut Builder, slot: Slot, _vertex: Value, value: Value) {
        if slot.reach.first == slot::HELPER { self.demote(b) } else { self.outputs.write(b, slot, value) }
    }

    fn read_output(&mut self, b: &mut Builder, slot: Slot, _vertex: Value) -> Value {
        if slot.reach.first != slot::HELPER {
            return self.outputs.read(b, slot);
        }
        let is_helper = b.not(b.get(self.is_live));
        b.convert(Op::ZExt, Type::B32, is_helper)
    }

    fn event(&mut self, b: &mut Builder, _terminate: StageEvent, _operands: &[Value]) {
        self.demote(b);
        self.outputs.forget(b);
        b.exit(self.end, &[]);
    }

    fn variables(&self) -> Vec<Var> {
        self.outputs.variables().chain([self.is_live]).collect()
    }

    fn may_write(&mut self, b: &mut Builder) -> Option<Value> {
        Some(b.get(self.is_live))
    }
}

fn receive(b: &mut Builder, origin: Origin, reading: Reading, primitives: Value, system: &SystemValues) -> Received {
    let channel = match origin {
        Origin::Constant(bits) => return Received::Whole(b.u32(bits)),
        Origin::Channel(channel) => channel,
    };
    let [i, j] = match reading {
        Reading::At(first) => [first, first + 1].map(|slot| system.read(b, slot)),
        _ => [b.undef(Type::B32); 2],
    };
    let mut part = |part| b.emit(Op::Parameter, Type::B32, Parameter { channel, part }.to_attr(), &[primitives, i, j]);
    match reading {
        Reading::AsItIs => Received::Whole(part(ParameterPart::First)),
        Reading::At(_) => Received::Whole(part(ParameterPart::Interpolated)),
        Reading::Anywhere => {
            Received::Plane([ParameterPart::First, ParameterPart::TowardSecond, ParameterPart::TowardThird].map(part))
        }
    }
}

/// From GFX11 on an even lane exports the first colour of both pixels of a pair, and an odd lane the second.
fn interleave_blend_sources(b: &mut Builder, first: &mut (Export, [Value; 4]), second: &mut (Export, [Value; 4])) {
    let lane = b.builtin(Builtin::LaneId);
    let [neighbour, parity] = [Op::Xor, Op::And].map(|op| b.binary_imm(op, lane, 1));
    let is_even = b.icmp_imm(IntCond::EQ, parity, 0);
    let channels = if first.0.contains(Export::COMPRESSED) { 2 } else { 4 };
    for (first, second) in first.1.iter_mut().zip(&mut second.1).take(channels) {
        let given = b.select(is_even, *second, *first);
        let taken = b.binary(Op::Shuffle, given, neighbour);
        (*first, *second) = (b.select(is_even, *first, taken), b.select(is_even, taken, *second));
    }
    (first.0, second.0) = (Export::to(Export::BLEND_SOURCES), Export::to(Export::BLEND_SOURCES + 1));
}

impl Assembly<'_> {
    pub(crate) fn fragment(&mut self, body: &Body, varyings: &Varyings) -> Result<()> {
        let (survey, shader, generation) = (&body.survey, body.shader(), self.options.target.generation());
        let dual_source = survey.output_locations >> (slot::SECONDARY / 4) & 1 != 0;
        let user = UserSgprs::plan(HardwareStage::Ps, &[], &[body], self.description, self.options)?;
        let system = SystemValues::plan(
            body,
            self.description.samples.unwrap_or(1),
            generation >= 10 && !is_gfx10_1(self.options.target),
        );
        // From GFX11 on the lanes of a quad hold its parameters between them.
        let needs_quads = survey.needs_quads
            || shader.full_quads
            || generation >= 11 && (dual_source || !varyings.interpolants.is_empty());

        let b = self.begin(body.kernel, None);
        let (primitives, covered) =
            (sgpr(b, user.end()), if needs_quads { b.builtin(Builtin::IsCovered) } else { b.u32(1) });
        let read = |&(slot, reading): &(u32, Reading)| match slot {
            ..slot::VARYINGS => receive(b, varyings.origin(slot, reading), reading, primitives, &system),
            _ => Received::Whole(system.read(b, slot)),
        };
        let inputs = survey.inputs.iter().map(read).collect();
        let (is_live, is_covered) = (b.new_var(Type::Bool), b.icmp_imm(IntCond::NE, covered, 0));
        b.set(is_live, is_covered);
        let mut pixel = Pixel { survey, inputs, outputs: Outputs::new(b, survey), is_live, end: b.begin_block() };
        body.stitch(b, &user, &mut pixel)?;
        b.end_block(&[]);

        let mut state = FragmentState {
            input_vgprs: system.enabled,
            interpolants: varyings.interpolants.clone(),
            writes_depth: survey.writes(slot::DEPTH) && !shader.early_fragment_tests,
            writes_stencil: survey.writes(slot::STENCIL) && !shader.early_fragment_tests,
            writes_sample_mask: survey.writes(slot::SAMPLE_MASK),
            depth_never_less: shader.depth_bound == DepthBound::Greater,
            depth_never_greater: shader.depth_bound == DepthBound::Less,
            kills: survey.has_events || survey.writes(slot::HELPER),
            writes_memory: survey.writes_memory,
            early_tests: shader.early_fragment_tests,
            per_sample: system.per_sample,
            samples: system.samples,
            dual_source,
            ..FragmentState::default()
        };
        let exports = self.pixel_exports(survey, &pixel.outputs, &mut state);
        let b = &mut *self.b;
        if b.bits(b.get(is_live)) != Some(1) && !exports.is_empty() {
            b.emit(Op::KeepLanes, Type::Void, 0, &[b.get(is_live)]);
        }
        for (index, &(flags, channels)) in exports.iter().enumerate() {
            export(
                b,
                if index + 1 == exports.len() { flags | Export::DONE | Export::VALID_MASK } else { flags },
                channels,
            );
        }
        let lanes = if needs_quads { Lanes::WholeQuads } else { Lanes::AsLaunched };
        self.pipeline.fragments = Some(state);
        self.finish(&[body], user.launch(1, system.vgprs_before(16), lanes), user)
    }

    fn pixel_exports(
        &mut self,
        survey: &Survey,
        outputs: &Outputs,
        state: &mut FragmentState,
    ) -> Vec<(Export, [Value; 4])> {
        let (b, generation, mut exports) = (&mut *self.b, self.options.target.generation(), Vec::new());
        let undefined = b.undef(Type::B32);
        let depth = [
            (slot::DEPTH, state.writes_depth),
            (slot::STENCIL, state.writes_stencil),
            (slot::SAMPLE_MASK, state.writes_sample_mask),
        ];
        if depth.iter().any(|&(_, is_written)| is_written) {
            let [x, y, z] = depth.map(|(slot, is_written)| if is_written { outputs.get(b, slot) } else { undefined });
            // GFX6 looks only at the first channel to see whether there is an export.
            let x = if generation == 6 && x == undefined { b.u32(0) } else { x };
            exports.push((Export::to(Export::DEPTH), [x, y, z, undefined]));
        }
        let colors = self.description.colors.as_deref().unwrap_or_default();
        let mut sources: Vec<_> = colors.iter().map(|color| (color, slot::GENERIC + 4 * color.location)).collect();
        state.dual_source &= colors.first().is_some_and(|color| color.location == 0);
        if state.dual_source {
            sources = vec![sources[0], (&colors[0], slot::SECONDARY)];
        }
        for (color, first) in sources {
            let slots = [0, 1, 2, 3].map(|channel| first + channel);
            let mask =
                slots.iter().rfold(0, |mask, &slot| mask << 1 | u8::from(survey.writes(slot) || state.dual_source));
            if mask == 0 {
                continue;
            }
            let (channels, is_half) = (
                slots.map(
                    |slot| if state.dual_source && !survey.writes(slot) { b.u32(0) } else { outputs.get(b, slot) },
                ),
                color.format.fits_half(),
            );
            let target = Export::to(Export::COLOR + state.colors.len() as u32);
            state.colors.push(ColorExport { attachment: color.location, is_half, mask });
            exports.push(if is_half {
                let [red, green, blue, alpha] =
                    channels.map(|channel| b.convert(Op::FNarrowTowardZero, Type::B16, channel));
                (target | Export::COMPRESSED, [b.pair(red, green), b.pair(blue, alpha), undefined, undefined])
            } else {
                (target, channels)
            });
        }
        if state.dual_source
            && generation >= 11
            && let [.., first, second] = &mut exports[..]
        {
            interleave_blend_sources(b, first, second);
        }
        state.has_empty_export = exports.is_empty() && (generation < 10 || state.kills);
        if state.has_empty_export {
            exports.push((Export::to(if generation < 11 { Export::NOTHING } else { Export::COLOR }), [undefined; 4]));
        }
        exports
    }
}
