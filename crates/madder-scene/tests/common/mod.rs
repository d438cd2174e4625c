//! Compiles shaders for every generation, and draws with them.

#![allow(dead_code)]

use std::cell::RefCell;
use std::collections::BTreeMap;

use madder::{Compiler, Description, Emit, Input, Options, Target, Wave};
use madder_emu::{Emulator, Work};
use madder_object::CodeObject;
use madder_scene::{Error, Interface, Outcome, Scene};

pub const SIDE: u32 = 16;
pub const TARGETS: [&str; 9] =
    ["gfx600", "gfx700", "gfx803", "gfx900", "gfx1010", "gfx1030", "gfx1100", "gfx1150", "gfx1201"];

/// Each of the targets in each of its wave sizes.
pub fn settings(names: &[&str]) -> Vec<Options> {
    let targets = names.iter().map(|name| name.parse::<Target>().unwrap());
    let pairs = targets
        .flat_map(|target| [(target, Wave::W32), (target, Wave::W64)])
        .filter(|(target, wave)| target.supports(*wave));
    let options = |(target, wave)| {
        let mut options = Options::new(target);
        options.wave = Some(wave);
        options
    };
    pairs.map(options).collect()
}

/// Each source is translated once, however many targets it is built for.
fn to_spirv(name: &str, text: &str) -> Vec<u8> {
    thread_local!(static MODULES: RefCell<BTreeMap<String, Vec<u8>>> = RefCell::default());
    let translate = || {
        let mut options = Options::new(Target::GFX1100);
        options.emit = Emit::Spirv;
        Compiler::default()
            .compile(&[Input { bytes: text.as_bytes(), path: Some(name.as_ref()) }], &options)
            .unwrap()
            .bytes
    };
    MODULES.with_borrow_mut(|modules| modules.entry(text.into()).or_insert_with(translate).clone())
}

pub struct Built {
    pub bytes: Vec<u8>,
    pub object: CodeObject,
    pub description: Description,
    pub scene: Scene,
}

impl Built {
    /// Each source has a file name that tells its language. The scene is the plain one.
    pub fn new(sources: &[(&str, &str)], options: &Options) -> Self {
        let modules: Vec<_> = sources.iter().map(|(name, text)| to_spirv(name, text)).collect();
        let inputs: Vec<_> = modules.iter().map(|bytes| Input::new(bytes)).collect();
        let output =
            Compiler::default().compile(&inputs, options).unwrap_or_else(|error| panic!("{}: {error}", options.target));
        let (object, description) = (CodeObject::read(&output.bytes).unwrap(), output.pipeline.unwrap());
        assert_eq!(madder_analysis::check(&object), [], "{}", options.target);
        let mut interface = Interface::default();
        modules.iter().for_each(|module| interface.add(module, &BTreeMap::new()).unwrap());
        let work = Work::vertices(Scene::topology(&description), Scene::usual_vertex_count(&description));
        let scene = Scene::invent(&interface, &description, work, [SIDE, SIDE, 1], &[]);
        Self { bytes: output.bytes, object, description, scene }
    }

    pub fn run(&self) -> Result<Outcome, Error> {
        let mut emulator = Emulator::new(&self.object)?;
        emulator.check_races = true;
        self.scene.run(&mut emulator, &self.description)
    }

    /// Checks every pixel of an attachment against a function of its centre, which runs from 0 to 1.
    #[track_caller]
    pub fn expect(&self, attachment: usize, expected: impl Fn(f32, f32) -> [f32; 4]) {
        let label = format!("{} wave{}", self.object.target, self.object.kernels[0].info.wave.lanes());
        let frame = self.run().unwrap_or_else(|error| panic!("{label}: {error}")).frame.unwrap();
        expect_pixels(&frame.colors[attachment], &label, expected);
    }
}

/// The tolerance is that of a colour that is exported as halves.
#[track_caller]
pub fn expect_pixels(pixels: &[[u32; 4]], label: &str, expected: impl Fn(f32, f32) -> [f32; 4]) {
    assert_eq!(pixels.len() as u32, SIDE * SIDE);
    for (index, texel) in (0..).zip(pixels) {
        let [x, y] = [index % SIDE, index / SIDE];
        let (found, expected) =
            (texel.map(f32::from_bits), expected((x as f32 + 0.5) / SIDE as f32, (y as f32 + 0.5) / SIDE as f32));
        let agree = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 2e-3);
        assert!(agree, "{label}: pixel {x}, {y} is {found:?}, not {expected:?}");
    }
}

/// A 64 by 64 image with all its levels, whose texels hold an eighth of their level, and their column and row from 0 to 1.
pub fn numbered_image() -> (madder_emu::ImageLayout, Vec<u8>) {
    use madder_emu::{ImageKind, ImageLayout, Number, TexelFormat};
    let format = TexelFormat { channels: 4, bits: 32, number: Number::Float };
    let level = |level: u32| {
        let side = 64 >> level;
        (0..side * side).flat_map(move |index| {
            [level as f32 / 8.0, (index % side) as f32 / side as f32, (index / side) as f32 / side as f32, 1.0]
        })
    };
    (
        ImageLayout { levels: 7, ..ImageLayout::new(ImageKind::D2, [64, 64, 1], format) },
        (0..7).flat_map(level).flat_map(f32::to_le_bytes).collect(),
    )
}
