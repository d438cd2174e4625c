//! Turns a list of small choices into a launch.

use std::collections::HashMap;
use std::rc::Rc;

use fastrand::Rng;
use madder_emu::Grid;
use madder_float::{Format, Rounding};
use madder_object::{Inputs, KernelInfo};

use super::parameter::{Block, Kind, Number, Parameter};

const INTEGERS: [u64; 16] = [8, 1, 32, 256, 16, 64, 4, 2, 3, 0, 128, 5, 24, 7, 512, 1024];
/// Wide integers are mostly offsets in bytes, which must keep their pointers aligned.
const WIDE_INTEGERS: [u64; 8] = [64, 0, 256, 1024, 128, 16, 32, 4096];
const FLOATS: [f64; 8] = [0.6, 1.3, 0.17, 2.9, 11.3, -0.7, 1.0, 0.0];
const GROUP_COUNTS: [u32; 3] = [1, 2, 3];
/// Workgroups for kernels of one, two and three dimensions.
const WORKGROUPS: [[[u32; 3]; 4]; 3] = [
    [[64, 1, 1], [32, 1, 1], [128, 1, 1], [8, 1, 1]],
    [[8, 8, 1], [64, 1, 1], [16, 16, 1], [1, 64, 1]],
    [[64, 1, 1], [4, 4, 4], [8, 8, 1], [32, 1, 1]],
];

/// How a buffer is filled.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fill {
    /// Floats below one, and integers that are good floats too.
    Plain,
    /// Integers that are safe as indices and counts.
    Small,
    /// Floats of both signs, and any integers.
    Wild,
    Large,
    Bits,
    Ramp,
    Zero,
}

const FILLS: [Fill; 7] = [Fill::Plain, Fill::Small, Fill::Wild, Fill::Large, Fill::Bits, Fill::Ramp, Fill::Zero];

/// What one choice decides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Shape,
    Fill,
    Integer,
    Float,
}

impl Role {
    /// How many alternatives there are. The earlier ones more often make sense.
    pub fn alternatives(self) -> u8 {
        (match self {
            Role::Shape => WORKGROUPS[0].len(),
            Role::Fill => FILLS.len(),
            Role::Integer => INTEGERS.len(),
            Role::Float => FLOATS.len(),
        }) as u8
    }
}

/// Everything that a kernel is given.
#[derive(Clone)]
pub struct Launch {
    pub grid: Grid,
    /// The bytes of each parameter.
    pub contents: Vec<Rc<Vec<u8>>>,
}

/// Makes the launches of one kernel.
pub struct Maker<'a> {
    pub parameters: &'a [Parameter],
    /// The workgroup, three group counts, and for each parameter its fill and its settings.
    pub roles: Vec<Role>,
    info: &'a KernelInfo,
    filled: HashMap<(usize, u8), Rc<Vec<u8>>>,
}

impl<'a> Maker<'a> {
    pub fn new(parameters: &'a [Parameter], info: &'a KernelInfo) -> Self {
        let mut roles = vec![Role::Shape; 4];
        for Parameter { block, .. } in parameters {
            roles.extend((block.settings < block.fields.len()).then_some(Role::Fill));
            let role = |number| if let Number::Float(_) = number { Role::Float } else { Role::Integer };
            roles.extend(block.fields[..block.settings].iter().map(|field| role(field.number)));
        }
        Maker { parameters, roles, info, filled: HashMap::new() }
    }

    pub fn make(&mut self, choices: &[u8]) -> Launch {
        let (grid, mut choices) = (self.grid(&choices[..4]), choices[4..].iter().copied());
        let mut next = || choices.next().unwrap_or(0);
        let mut contents = Vec::new();
        for (index, Parameter { block, .. }) in self.parameters.iter().enumerate() {
            let fill = if block.settings < block.fields.len() { next() } else { 0 };
            let filled = self.filled.entry((index, fill));
            let mut bytes = filled.or_insert_with(|| Rc::new(filled_block(block, pick(&FILLS, fill), index))).clone();
            for (position, field) in block.fields[..block.settings].iter().enumerate() {
                let bits = match field.number {
                    // No two are equal, so that one taken for another shows.
                    Number::Float(format) => {
                        let value = pick(&FLOATS, next());
                        let offset = if value.fract() == 0.0 { 0.0 } else { ((index + position) % 16) as f64 / 97.0 };
                        format.round_f64(value + offset, Rounding::NearestEven)
                    }
                    Number::Int(8) => pick(&WIDE_INTEGERS, next()),
                    _ => pick(&INTEGERS, next()),
                };
                field.write(Rc::make_mut(&mut bytes).as_mut_slice(), bits);
            }
            contents.push(bytes);
        }
        Launch { grid, contents }
    }

    /// A launch with plain buffers, if `values` are as many as the numbers that are passed by value.
    pub fn with_values(&mut self, grid: Grid, values: &[f64]) -> Option<Launch> {
        let (mut contents, mut values) = (self.make(&vec![0; self.roles.len()]).contents, values.iter());
        for (parameter, bytes) in self.parameters.iter().zip(&mut contents).filter(|pair| pair.0.kind == Kind::Value) {
            for field in &parameter.block.fields {
                let bits = match (field.number, *values.next()?) {
                    (Number::Float(format), value) => format.round_f64(value, Rounding::NearestEven),
                    (_, value) => value as i64 as u64,
                };
                field.write(Rc::make_mut(bytes).as_mut_slice(), bits);
            }
        }
        values.next().is_none().then_some(Launch { grid, contents })
    }

    /// Only the dimensions that the kernel looks at are used; work-items that it cannot tell apart would race.
    fn grid(&self, choices: &[u8]) -> Grid {
        let reads_group = Inputs::WORKGROUP_ID.map(|input| self.info.inputs.contains(input));
        let workgroups = &WORKGROUPS[usize::from(self.info.workitem_id_dimensions) - 1];
        let local = self.info.required_workgroup_size.unwrap_or(pick(workgroups, choices[0]));
        let count = |axis: usize| if reads_group[axis] { pick(&GROUP_COUNTS, choices[1 + axis]) } else { 1 };
        Grid { dimensions: 3, global: [0, 1, 2].map(|axis| local[axis] * count(axis)), local, offset: [0; 3] }
    }

    /// The grid and the settings of a launch, for a report.
    pub fn describe(&self, launch: &Launch) -> String {
        let describe = |(Parameter { kind, block }, bytes): (&Parameter, &Rc<Vec<u8>>)| {
            let shown = if block.settings == 0 { block.fields.len().min(2) } else { block.settings };
            let numbers = block.fields[..shown].iter().map(|field| match field.number {
                Number::Float(format) => format!("{:.3}", format.to_f64(field.read(bytes))),
                _ => field.read(bytes).to_string(),
            });
            let numbers = numbers.collect::<Vec<_>>().join(",");
            if *kind == Kind::Value { numbers } else { format!("[{numbers}]") }
        };
        let values: Vec<_> = self.parameters.iter().zip(&launch.contents).map(describe).collect();
        format!("global {:?}, local {:?}: {}", launch.grid.global, launch.grid.local, values.join(" "))
    }
}

fn pick<T: Copy>(alternatives: &[T], choice: u8) -> T {
    alternatives[usize::from(choice) % alternatives.len()]
}

fn filled_block(block: &Block, fill: Fill, seed: usize) -> Vec<u8> {
    let (mut bytes, mut rng) = (vec![0; block.size as usize], Rng::with_seed(seed as u64));
    if fill != Fill::Zero {
        (0..)
            .zip(&block.fields)
            .for_each(|(index, field)| field.write(&mut bytes, random(field.number, fill, index, &mut rng)));
    }
    bytes
}

fn random(number: Number, fill: Fill, index: u64, rng: &mut Rng) -> u64 {
    let bits = rng.u64(..);
    match (number, fill) {
        (Number::Float(format), _) => random_float(format, fill, rng),
        (Number::Fraction(_), _) | (Number::Int(1), Fill::Plain) | (Number::Int(_), Fill::Wild) => bits,
        // A moderate number as a half, a bfloat and a float, and at any multiple of two bytes.
        (_, Fill::Plain | Fill::Wild) => {
            let signs = if fill == Fill::Wild { rng.u64(..) & 0x8000_8000 } else { 0 };
            ((bits & 0x03ff_03ff_03ff_03ff) + 0x3c80_3c80_3c80_3c80 + 0x0100_0000) | signs
        }
        (_, Fill::Small) => bits % 8,
        (_, Fill::Large) => bits % 256,
        (_, Fill::Bits) => bits % 2,
        (_, Fill::Ramp | Fill::Zero) => index % 1024,
    }
}

fn random_float(format: Format, fill: Fill, rng: &mut Rng) -> u64 {
    let exponent = match fill {
        Fill::Wild => rng.i32(-3..2),
        Fill::Large => rng.i32(0..5),
        _ => rng.i32(-3..0),
    };
    let is_negative = matches!(fill, Fill::Wild | Fill::Bits) && rng.bool();
    let magnitude =
        ((format.bias() + exponent) as u64) << format.fraction_bits() | rng.u64(..) & format.fraction_mask();
    if is_negative { format.neg(magnitude) } else { magnitude }
}
