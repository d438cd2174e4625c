//! Pipelines whose pixels are known from their arithmetic, on every generation.

mod common;

use common::{Built, SIDE, TARGETS, numbered_image, settings};
use madder::{Abi, MetadataForm, Options, Target};
use madder_emu::{Compare, ImageKind, ImageLayout, Topology, Work};
use madder_object::CodeObject;
use madder_object::pal::registers::*;
use madder_object::pal::{Field, Metadata};
use madder_scene::{Resource, Scene};

/// `uv` runs from 0 to 1 across the frame.
const SHEET: &str = "
struct Corner { @builtin(position) at: vec4f, @location(0) uv: vec2f }
@vertex fn vertex(@location(0) at: vec4f, @location(1) uv: vec2f) -> Corner { return Corner(at, uv); }
";
const KILLS: &str = "
@fragment fn fragment(pixel: Corner) -> @location(0) vec4f {
    let slopes = vec2(dpdx(pixel.uv.x), dpdy(pixel.uv.y));
    if (u32(pixel.at.x) + u32(pixel.at.y)) % 3 == 0 { discard; }
    return vec4(pixel.uv, 8.0 * slopes);
}";

fn on_sheet(fragment: &str, options: &Options) -> Built {
    Built::new(&[("sheet.wgsl", &[SHEET, fragment].concat())], options)
}

fn is_killed(u: f32, v: f32) -> bool {
    ((u * SIDE as f32) as u32 + (v * SIDE as f32) as u32).is_multiple_of(3)
}

#[test]
fn helper_lanes_give_derivatives_and_killed_pixels_are_not_written() {
    for options in settings(&TARGETS) {
        on_sheet(KILLS, &options).expect(0, |u, v| if is_killed(u, v) { [0.0; 4] } else { [u, v, 0.5, 0.5] });
    }
}

#[test]
fn interpolation_is_flat_linear_or_in_perspective() {
    let source = "
    struct Corner {
        @builtin(position) at: vec4f,
        @location(0) far: f32,
        @location(1) @interpolate(linear) straight: f32,
        @location(2) @interpolate(flat) first: u32,
    }
    @vertex fn vertex(@builtin(vertex_index) index: u32) -> Corner {
        let corner = vec2f(vec2(index & 1, index >> 1));
        let w = 1.0 + 3.0 * corner.x;
        return Corner(vec4(4.0 * corner - 1.0, 0.5, 1.0) * w, corner.x, corner.x, index + 1);
    }
    @fragment fn fragment(pixel: Corner, @builtin(front_facing) is_front: bool) -> @location(0) vec4f {
        return vec4(pixel.far, pixel.straight, f32(pixel.first) / 4.0, pixel.at.w + f32(is_front));
    }";
    for options in settings(&TARGETS) {
        // The corner whose `w` is 4 has half of the weight at the right edge. The triangle winds clockwise.
        Built::new(&[("triangle.wgsl", source)], &options).expect(0, |u, _| {
            let inverse_w = 1.0 - u / 2.0 + u / 8.0;
            [u / 8.0 / inverse_w, u / 2.0, 0.25, inverse_w]
        });
    }
}

#[test]
fn the_level_follows_derivatives_bias_and_gradients() {
    let fragment = "
    @group(1) @binding(3) var image: texture_2d<f32>;
    @group(0) @binding(0) var filtering: sampler;
    @fragment fn fragment(pixel: Corner) -> @location(0) vec4f {
        return vec4(
            textureSample(image, filtering, pixel.uv).r,
            textureSampleBias(image, filtering, pixel.uv, 1.5).r,
            textureSampleGrad(image, filtering, pixel.uv, vec2(0.0), vec2(0.0, 0.5)).r,
            textureGather(1, image, filtering, pixel.uv, vec2(-1, 0)).y,
        );
    }";
    for options in settings(&TARGETS) {
        let (mut built, (layout, bytes)) = (on_sheet(fragment, &options), numbered_image());
        built.scene.resources.insert((1, 3), vec![Resource::Image(layout, bytes, Scene::SAMPLER)]);
        built.expect(0, |u, _| [2.0 / 8.0, 3.5 / 8.0, 5.0 / 8.0, u - 1.0 / 64.0]);
    }
}

#[test]
fn the_nearest_instance_wins_and_shared_edges_are_drawn_once() {
    let source = "
    @group(0) @binding(0) var<storage, read_write> count: atomic<u32>;
    struct Corner { @builtin(position) at: vec4f, @location(0) @interpolate(flat) instance: u32 }
    @vertex fn vertex(@builtin(vertex_index) index: u32, @builtin(instance_index) instance: u32) -> Corner {
        let corner = vec2f(vec2(index & 1, index >> 1));
        return Corner(vec4(2.0 * corner - 1.0, select(1.0 - corner.x, corner.x, instance == 5), 1.0), instance);
    }
    @fragment fn fragment(pixel: Corner) -> @location(0) vec4f {
        atomicAdd(&count, 1);
        return vec4(f32(pixel.instance) / 8.0, pixel.at.z, 0.0, 1.0);
    }";
    for options in settings(&TARGETS) {
        let mut built = Built::new(&[("crossing.wgsl", source)], &options);
        built.scene.work = Work::Vertices {
            topology: Topology::TriangleStrip,
            indices: vec![0, 1, 2, 3],
            base_vertex: 0,
            instances: 5..7,
        };
        built.scene.depth_test = Compare::Less;
        built.expect(0, |u, _| if u < 0.5 { [5.0 / 8.0, u, 0.0, 1.0] } else { [6.0 / 8.0, 1.0 - u, 0.0, 1.0] });
        // A shader that writes memory runs for hidden fragments too.
        assert_eq!(built.run().unwrap().contents[&(0, 0, 0)][..4], (2 * SIDE * SIDE).to_le_bytes());
    }
}

#[test]
fn a_compute_pipeline_finds_its_sets_and_its_workgroups() {
    let source = "
    @group(2) @binding(1) var<storage, read_write> sums: array<u32>;
    var<workgroup> ids: array<u32, 80>;
    @compute @workgroup_size(40, 2)
    fn main(@builtin(local_invocation_index) index: u32, @builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u) {
        ids[index] = index + 100 * group.z;
        workgroupBarrier();
        sums[index + 80 * (group.x + groups.x * group.z)] = ids[79 - index];
    }";
    for mut options in settings(&TARGETS) {
        options.abi = Some(Abi::Pal);
        let mut built = Built::new(&[("sums.wgsl", source)], &options);
        built.scene.work = Work::Workgroups([3, 1, 2]);
        let expected: Vec<_> =
            (0..480u32).map(|index| 79 - index % 80 + 100 * (index / 240)).flat_map(u32::to_le_bytes).collect();
        assert_eq!(built.run().unwrap().contents[&(2, 1, 0)][..expected.len()], expected, "{}", options.target);
    }
}

#[test]
fn all_forms_of_metadata_say_the_same() {
    let without_zeros = |built: Built| {
        let mut metadata = built.object.pipeline.unwrap();
        metadata.registers.0.retain(|_, value| *value != 0);
        Metadata { forms: Vec::new(), ..metadata }
    };
    for mut options in settings(&TARGETS) {
        let [named, others @ ..] = [MetadataForm::Named, MetadataForm::Registers, MetadataForm::Pairs].map(|form| {
            options.metadata = form;
            let built = on_sheet(KILLS, &options);
            assert_eq!(built.object.pipeline.as_ref().unwrap().forms, [form]);
            built.expect(0, |u, v| if is_killed(u, v) { [0.0; 4] } else { [u, v, 0.5, 0.5] });
            without_zeros(built)
        });
        others.iter().for_each(|other| assert_eq!(*other, named, "{}", options.target));
    }
}

#[test]
fn registers_that_do_not_fit_the_code_are_errors() {
    let cases: [(&str, Field, u32, &str); 8] = [
        ("gfx900", db_shader_control::KILL_ENABLE, 0, "without KILL_ENABLE"),
        ("gfx900", spi_shader_col_format::COL0_EXPORT_FORMAT, 9, "does not fit its format"),
        ("gfx900", spi_shader_pos_format::POS1_EXPORT_FORMAT, 4, "formats of positions"),
        ("gfx1030", spi_ps_input_cntl::OFFSET, 1, "which is not exported"),
        ("gfx1030", vgt_shader_stages_en::PRIMGEN_PASSTHRU_NO_MSG, 1, "allocates its output unless"),
        ("gfx1100", spi_ps_in_control::NUM_INTERP, 0, "fewer interpolants"),
        ("gfx1100", spi_shader_col_format::COL0_EXPORT_FORMAT, 0, "whose format is zero"),
        ("gfx1201", spi_shader_z_format::Z_EXPORT_FORMAT, 1, "exports no depth"),
    ];
    for (target, field, value, message) in cases {
        let mut built = on_sheet(KILLS, &Options::new(target.parse().unwrap()));
        built.object.pipeline.as_mut().unwrap().registers.set(field, value);
        let error = built.run().unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_damaged_object_is_refused_or_drawn_but_never_panics() {
    let mut random = fastrand::Rng::with_seed(5);
    for form in [MetadataForm::Named, MetadataForm::Registers, MetadataForm::Pairs] {
        let mut options = Options::new(Target::GFX1100);
        options.metadata = form;
        let (built, mut read) = (on_sheet(KILLS, &options), 0);
        for _ in 0..300 {
            let mut bytes = built.bytes.clone();
            (0..3).for_each(|_| bytes[random.usize(..built.bytes.len())] = random.u8(..));
            let Ok(object) = CodeObject::read(&bytes) else { continue };
            read += usize::from(!madder_analysis::disassemble(&object).is_empty());
            if let Ok(mut emulator) = madder_emu::Emulator::new(&object) {
                emulator.instruction_limit = 5000;
                _ = built.scene.run(&mut emulator, &built.description);
            }
        }
        assert!((30..300).contains(&read), "{read}");
    }
}

#[test]
fn an_image_of_one_dimension_is_sampled_read_and_measured() {
    let fragment = "
    @group(0) @binding(0) var ramp: texture_1d<f32>;
    @group(0) @binding(1) var nearest: sampler;
    @fragment fn fragment(pixel: Corner) -> @location(0) vec4f {
        let read = textureLoad(ramp, u32(pixel.at.y), 0).x;
        return vec4(textureSample(ramp, nearest, pixel.uv.x).x, read, f32(textureDimensions(ramp)) / 32, 1);
    }";
    let layout = ImageLayout::new(ImageKind::D1, [SIDE, 1, 1], numbered_image().0.format);
    let centres = (0..SIDE).flat_map(|x| [(x as f32 + 0.5) / SIDE as f32; 4]);
    let ramp = Resource::Image(layout, centres.flat_map(f32::to_le_bytes).collect(), Scene::SAMPLER);
    for options in settings(&[&TARGETS[..], &["gfx1032"]].concat()) {
        let mut built = on_sheet(fragment, &options);
        built.scene.resources.insert((0, 0), vec![ramp.clone()]);
        built.expect(0, |u, v| [u, v, 0.5, 1.0]);
        let clears_compression = madder_analysis::disassemble(&built.object).contains("0xffdfffff");
        assert_eq!(clears_compression, options.target.name() == "gfx1032");
    }
}

#[test]
fn an_invariant_position_is_computed_as_it_is_written() {
    let fuses = |attribute: &str| {
        let source = format!(
            "@vertex fn vertex(@location(0) a: vec4f, @location(1) b: vec4f) -> @builtin(position) {attribute} vec4f {{
                return a * b + a;
            }}"
        );
        let built = Built::new(&[("vertex.wgsl", &source)], &Options::new(Target::GFX1100));
        madder_analysis::disassemble(&built.object).contains("_fma")
    };
    assert!(fuses("") && !fuses("@invariant"));
}

#[test]
fn constants_are_listed_as_data() {
    let fragment = "
    const STEPS = array(0x7e000280u, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610, 987, 1597, 2584, 4181, 6765);
    @fragment fn fragment(pixel: Corner) -> @location(0) vec4f { return vec4f(f32(STEPS[u32(pixel.at.x)])); }";
    let listing = madder_analysis::disassemble(&on_sheet(fragment, &Options::new(Target::GFX1100)).object);
    assert!(listing.contains(".long 0x7e000280, 0x00000002, 0x00000003"), "{listing}");
}
