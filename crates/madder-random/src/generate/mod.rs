//! Makes a random program whose results the IR fixes completely.
//!
//! The program keeps its state in variables, and stores them all at the end. Each statement and each expression is a
//! node with a seed of its own, so leaving one out changes nothing else: that is how failures are reduced.

mod float;
mod integer;
mod memory;
mod statement;
mod subgroup;

use std::collections::HashSet;

use fastrand::Rng;
use madder_ir::{
    Argument, ArgumentKind, Builder, Builtin, FloatMode, Function, Kernel, Label, Launch, Layout, Module, Type, Value,
    Var,
};

use self::memory::{Memory, TABLE_BYTES};

/// How many `b32` kernel arguments follow the buffers.
const SCALAR_ARGUMENTS: u32 = 6;
const BUFFERS: [&str; 3] = ["input", "own", "common"];

/// A kernel with everything that is needed to launch it.
#[derive(Clone, Debug)]
pub struct Program {
    /// It has one kernel, and is not optimised at all.
    pub module: Module,
    /// The launch, but for the wave size.
    pub launch: Launch,
    /// The contents of each argument: first the buffers, then the values.
    pub arguments: Vec<Vec<u8>>,
    /// The seeds of its nodes, parents first.
    pub(crate) nodes: Vec<u64>,
}

/// What bits mean. A float may be any quiet NaN, so its bits are only looked at through `float_to_bits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Bool,
    Int(Type),
    Float(Type),
    Wide(Type),
}

impl Kind {
    const WORD: Self = Self::Int(Type::B32);

    fn ty(self) -> Type {
        match self {
            Self::Bool => Type::Bool,
            Self::Int(ty) | Self::Float(ty) | Self::Wide(ty) => ty,
        }
    }
}

/// How much a value may differ between work-items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    /// Not at all within a workgroup, so it can decide whether a barrier is reached.
    Group,
    /// Only through control flow or between waves, so a compiler may often keep it in an SGPR.
    Wave,
    Lane,
}

/// What an expression has to be like.
#[derive(Clone, Copy)]
struct Want {
    level: Level,
    depth: u32,
}

impl Want {
    fn deeper(self) -> Self {
        Self { depth: self.depth.saturating_sub(1), ..self }
    }
}

#[derive(Clone, Copy)]
struct Variable {
    var: Var,
    kind: Kind,
    level: Level,
    is_counter: bool,
}

/// A function that later ones may call.
#[derive(Clone)]
struct Callee {
    parameters: Vec<Kind>,
    results: Vec<Kind>,
}

/// What one program concentrates on.
struct Profile {
    kinds: Vec<Kind>,
    depth: u32,
    /// In percent, the share of expressions and conditions that are made from uniform values.
    uniformity: u32,
    uses_memory: bool,
    uses_subgroups: bool,
}

struct Generator<'a> {
    b: Builder,
    rng: Rng,
    omitted: &'a HashSet<u64>,
    nodes: Vec<u64>,
    profile: Profile,
    module: Module,
    callees: Vec<Callee>,
    variables: Vec<Variable>,
    memory: Memory,
    /// The open blocks, each with whether the whole workgroup has to leave it together.
    blocks: Vec<(Label, bool)>,
    /// Whether the whole workgroup is here.
    is_converged: bool,
    is_kernel: bool,
    /// How often the current point may run.
    repetitions: u32,
    /// The seeds of a few expressions that are made again and again, for value numbering and hoisting to find.
    favourites: [u64; 4],
}

impl Program {
    /// The program for `seed`, with about `size` statements.
    pub fn generate(seed: u64, size: u32) -> Self {
        Self::generate_without(seed, size, &HashSet::new())
    }

    /// A size that suits `seed`: most programs are small, and a few are large.
    pub fn size_for(seed: u64) -> u32 {
        [5, 10, 10, 20, 20, 20, 40, 40, 60, 120][(seed % 10) as usize]
    }

    /// The text form, without the instructions that nothing needs.
    pub fn live_text(&self) -> String {
        let (mut module, mut builder) = (self.module.clone(), Builder::default());
        builder.verbatim = true;
        for function in &mut module.functions {
            let (mut uses, mut replay) = (madder_ir::Uses::default(), madder_opt::Replay::default());
            let original = function.clone();
            uses.count(&original);
            replay.begin(&original);
            original.slots.iter().for_each(|&slot| _ = builder.new_slot(slot));
            let source = madder_opt::Source { function: &original, uses: &uses, constant_data: &[] };
            for value in source.needed() {
                replay.copy(&mut builder, source, value);
            }
            let results = replay.results(&mut builder, &original);
            builder.finish(&results, function);
            function.name = original.name;
        }
        module.to_string()
    }

    pub(crate) fn generate_without(seed: u64, size: u32, omitted: &HashSet<u64>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let local = [[32, 1, 1], [64, 1, 1], [40, 1, 1], [12, 6, 1], [4, 4, 3], [7, 1, 1], [96, 1, 1]][rng.usize(..7)];
        let groups = rng.u32(1..=2);
        let global = [local[0] * groups, local[1], local[2]];
        let launch = Launch { dimensions: 3, global, local, offset: [5, 0, 0], wave_size: 32, step_limit: 50_000_000 };
        let float_mode = FloatMode { flush_f32: rng.u8(..4) == 0, flush_f16_f64: rng.u8(..8) == 0 };
        let workgroup_size = rng.bool().then_some(local);
        let mut generator = Generator {
            b: Builder::default(),
            profile: Profile::choose(&mut rng),
            favourites: [(); 4].map(|()| rng.u64(..)),
            rng: rng.fork(),
            omitted,
            nodes: Vec::new(),
            module: Module { constant_data: random_bytes(&mut rng, TABLE_BYTES), ..Module::default() },
            callees: Vec::new(),
            variables: Vec::new(),
            memory: Memory::default(),
            blocks: Vec::new(),
            is_converged: false,
            is_kernel: false,
            repetitions: 1,
        };
        generator.b.verbatim = true;
        for _ in 0..rng.u32(..6).saturating_sub(3) {
            generator.callee(size / 6);
        }
        let items = local.iter().product();
        let (own_bytes, common_bytes) = generator.kernel(size, items, groups);
        let mut arguments = Vec::from([TABLE_BYTES, own_bytes, common_bytes].map(|size| random_bytes(&mut rng, size)));
        arguments.extend((0..SCALAR_ARGUMENTS).map(|_| random_bytes(&mut rng, 4)));
        let Generator { mut module, nodes, .. } = generator;
        let function = module.functions.len() as u32 - 1;
        let signature = signature(rng.bool());
        module.kernels.push(Kernel {
            shader: None,
            name: "random".into(),
            function,
            arguments: signature,
            workgroup_size,
            uniform_workgroups: true,
            float_mode,
        });
        Self { module, launch, arguments, nodes }
    }
}

fn signature(restrict: bool) -> Vec<Argument> {
    let argument = |name, kind, offset, size| Argument { name, kind, offset, layout: Layout { size, align: size } };
    let buffer = ArgumentKind::Buffer { constant: false, restrict };
    let buffers = BUFFERS.into_iter().zip(0..).map(|(name, index)| argument(name.into(), buffer, 8 * index, 8));
    let scalars =
        (0..SCALAR_ARGUMENTS).map(|index| argument(format!("k{index}"), ArgumentKind::Value, scalar_offset(index), 4));
    buffers.chain(scalars).collect()
}

fn scalar_offset(index: u32) -> u32 {
    8 * BUFFERS.len() as u32 + 4 * index
}

/// Bits that are often at the edge of something.
fn awkward_bits(rng: &mut Rng, ty: Type) -> u64 {
    let power = 1u64 << rng.u32(..ty.bits().min(64));
    let bits = match rng.u8(..12) {
        0 | 1 => rng.u64(..3),
        2 => rng.u64(..70),
        3 => rng.u64(..18).wrapping_neg(),
        4 => power,
        5 => power - 1,
        6 => power.wrapping_neg(),
        7 => ty.sign_bit().wrapping_add(rng.u64(..3)).wrapping_sub(1),
        8 => [0xff, 0xffff, 0xff00, 0xff_ffff, 0xffff_0000, 0xffff_ffff, 8, 16, 24, 31, 32][rng.usize(..11)],
        9 => rng.u64(..) >> rng.u32(..64),
        _ => rng.u64(..),
    };
    bits & ty.mask()
}

fn random_bytes(rng: &mut Rng, size: u32) -> Vec<u8> {
    let word = |rng: &mut Rng| if rng.bool() { rng.u32(..) } else { awkward_bits(rng, Type::B32) as u32 };
    (0..size / 4).flat_map(|_| word(rng).to_le_bytes()).collect()
}

impl Profile {
    fn choose(rng: &mut Rng) -> Self {
        use Type::*;
        let integers = [B8, B16, B32, B64, B64].map(Kind::Int);
        let others =
            [Kind::Bool, Kind::Float(B16), Kind::Float(B32), Kind::Float(B64), Kind::Wide(B96), Kind::Wide(B128)];
        let chosen = integers.into_iter().chain(others).filter(|_| rng.bool());
        Self {
            kinds: chosen.chain([Kind::WORD; 2]).collect(),
            depth: rng.u32(1..=4),
            uniformity: [0, 20, 50, 90][rng.usize(..4)],
            uses_memory: rng.u8(..4) != 0,
            uses_subgroups: rng.bool(),
        }
    }
}

impl Generator<'_> {
    /// Runs `build` on a seed of its own, unless that node is to be left out.
    fn node<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let seed = self.rng.u64(..);
        self.seeded_node(seed, build)
    }

    fn seeded_node<T>(&mut self, seed: u64, build: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (!self.omitted.contains(&seed)).then(|| {
            self.nodes.push(seed);
            let outer = std::mem::replace(&mut self.rng, Rng::with_seed(seed));
            let result = build(self);
            self.rng = outer;
            result
        })
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn any_kind(&mut self) -> Kind {
        self.profile.kinds[self.rng.usize(..self.profile.kinds.len())]
    }

    fn any_level(&mut self) -> Level {
        if self.rng.u32(..100) < self.profile.uniformity {
            self.pick(&[Level::Group, Level::Wave])
        } else {
            Level::Lane
        }
    }

    fn want(&mut self, level: Level) -> Want {
        Want { level, depth: self.rng.u32(1..=self.profile.depth) }
    }

    fn expression(&mut self, kind: Kind, want: Want) -> Value {
        let fresh = self.rng.u64(..);
        let seed = if self.one_in(12) { self.favourites[fresh as usize % 4] ^ u64::from(want.depth) } else { fresh };
        let level = if self.one_in(4) { want.level.min(self.any_level()) } else { want.level };
        let want = Want { level, ..want };
        let simplest = self.leaf(kind, level);
        let build = |this: &mut Self| match kind {
            _ if this.one_in(10) => {
                let operands = [Kind::Bool, kind, kind].map(|kind| this.expression(kind, want.deeper()));
                this.b.select(operands[0], operands[1], operands[2])
            }
            Kind::Bool => this.boolean(want.deeper()),
            Kind::Int(ty) => this.integer(ty, want.deeper()),
            Kind::Float(ty) => this.float(ty, want.deeper()),
            Kind::Wide(ty) => this.wide(ty, want.deeper()),
        };
        if want.depth == 0 || self.one_in(6) { simplest } else { self.seeded_node(seed, build).unwrap_or(simplest) }
    }

    fn word(&mut self, want: Want) -> Value {
        self.expression(Kind::WORD, want)
    }

    /// A variable, a value of the launch or a constant.
    fn leaf(&mut self, kind: Kind, level: Level) -> Value {
        let fits = |variable: &&Variable| variable.kind == kind && variable.level <= level;
        let variables: Vec<Var> = self.variables.iter().filter(fits).map(|variable| variable.var).collect();
        match self.rng.u8(..8) {
            0 | 1 => self.constant(kind),
            2 if kind == Kind::WORD => self.launch_value(level),
            _ if variables.is_empty() => self.constant(kind),
            _ => {
                let var = self.pick(&variables);
                self.b.get(var)
            }
        }
    }

    fn constant(&mut self, kind: Kind) -> Value {
        match kind {
            Kind::Float(ty) => self.float_constant(ty),
            Kind::Wide(ty) => {
                let words: Vec<_> = (0..ty.dwords()).map(|_| self.constant(Kind::WORD)).collect();
                self.b.vector(&words)
            }
            _ => {
                let bits = awkward_bits(&mut self.rng, kind.ty());
                self.b.constant(kind.ty(), bits)
            }
        }
    }

    fn launch_value(&mut self, level: Level) -> Value {
        use Builtin::*;
        let builtin = match level {
            Level::Lane if self.rng.bool() => self.pick(&[LocalIdX, LocalIdX, LocalIdY, LocalIdZ, LaneId]),
            _ if self.is_kernel && !self.one_in(3) => {
                return self.b.kernel_arg(Type::B32, scalar_offset(self.rng.u32(..SCALAR_ARGUMENTS)));
            }
            _ => self.pick(&[GroupIdX, GroupIdX, GroupIdZ, GroupSizeY, GroupCountX, GlobalOffsetX, GridDimensions]),
        };
        let value = self.b.builtin(builtin);
        self.b.extract(Type::B32, value, 0)
    }

    fn declare(&mut self, kind: Kind, level: Level, value: Value) -> Variable {
        let variable = Variable { var: self.b.new_var(kind.ty()), kind, level, is_counter: false };
        self.b.set(variable.var, value);
        self.variables.push(variable);
        variable
    }

    /// Declares variables that start with data from the input.
    fn declare_some(&mut self, count: u32) {
        for _ in 0..count {
            let (kind, level) = (self.any_kind(), self.any_level());
            let fallback = self.constant(kind);
            let value = self.node(|this| this.input(kind, level)).unwrap_or(fallback);
            self.declare(kind, level, value);
        }
    }

    fn finish_function(&mut self, results: &[Value]) {
        let mut function = Function::default();
        self.b.finish(results, &mut function);
        function.name = format!("f{}", self.module.functions.len());
        self.module.functions.push(function);
        self.variables.clear();
    }

    fn callee(&mut self, size: u32) {
        let [parameters, results]: [Vec<_>; 2] =
            [(); 2].map(|()| (0..self.rng.u32(..4)).map(|_| self.any_kind()).collect());
        let first = self.receive_memory();
        for (position, &kind) in (first..).zip(&parameters) {
            let value = self.b.arg(kind.ty(), position);
            self.declare(kind, Level::Lane, value);
        }
        self.declare_some(3);
        self.add_private_arrays();
        self.repetitions = 16;
        self.in_block(false, |this, _| this.statements(size));
        let values: Vec<_> =
            results.iter().map(|&kind| self.expression(kind, Want { level: Level::Lane, depth: 2 })).collect();
        self.finish_function(&values);
        self.callees.push(Callee { parameters, results });
    }

    /// Returns the sizes of the two writable buffers.
    fn kernel(&mut self, size: u32, items: u32, groups: u32) -> (u32, u32) {
        (self.is_kernel, self.is_converged, self.repetitions) = (true, true, 1);
        let count = 2 + self.pick(&[4, 4, 12, 12, 30, 60, 150]).min(4 * size);
        let sizes = self.set_up_memory(items, groups, count);
        self.declare_some(count);
        self.initialise_memory();
        self.statements(size);
        self.store_results();
        self.finish_function(&[]);
        sizes
    }
}
