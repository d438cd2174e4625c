//! Random shaders must stay valid and give the same results, with all passes and with any of them.
//!
//! `MADDER_SEEDS=10000` makes a longer run.

mod common;

use common::{optimised, options, run};
use fastrand::Rng;
use madder_spirv::binary::to_bytes;
use madder_spirv::text::assemble;
use madder_spirv_opt::{Passes, optimize};

const FUNCTIONS: u32 = 4;

/// Where `break` and `continue` lead.
#[derive(Clone, Default)]
struct Exits {
    leave: Option<String>,
    repeat: Option<String>,
}

/// Writes what a front end would: every value goes through a variable.
struct Writer {
    random: Rng,
    text: String,
    variables: String,
    next_id: u32,
    /// The functions before this one may be called.
    function: u32,
}

impl Writer {
    fn id(&mut self) -> String {
        self.next_id += 1;
        format!("%v{}", self.next_id)
    }

    fn line(&mut self, line: String) {
        self.text += &(line + "\n");
    }

    fn value(&mut self, instruction: String) -> String {
        let id = self.id();
        self.line(format!("{id} = Op{instruction}"));
        id
    }

    fn variable(&mut self, ty: &str, start: &str) -> String {
        let id = self.id();
        self.variables += &format!("{id} = OpVariable %to_{ty} Function {start}\n");
        id
    }

    fn pick<'a>(&mut self, choices: &'a str) -> &'a str {
        self.random.choice(choices.split(' ').collect::<Vec<_>>()).unwrap()
    }

    fn small(&mut self) -> String {
        if self.random.u8(..6) > 0 {
            return format!("%c{}", self.random.u8(..4));
        }
        let any = self.expression(0);
        self.value(format!("BitwiseAnd %uint {any} %c3"))
    }

    /// A pointer to a `uint`.
    fn place(&mut self) -> String {
        let function = self.function;
        match self.random.u8(..10) {
            0 => "%private".into(),
            1 => {
                let index = self.value("Load %uint %index".into());
                self.value(format!("AccessChain %to_word %buffer %c0 {index}"))
            }
            2 => self.value(format!("AccessChain %to_uint %record{function} %c0")),
            3..=5 => {
                let (member, index) = (self.random.u8(1..3), self.small());
                self.value(format!("AccessChain %to_uint %record{function} %c{member} {index}"))
            }
            _ => format!("%{}{function}", self.pick("a b out")),
        }
    }

    fn vector(&mut self) -> String {
        let pointer = self.value(format!("AccessChain %to_vector %record{} %c1", self.function));
        let mut vector = self.value(format!("Load %vector {pointer}"));
        for _ in 0..self.random.u8(..4) {
            let ([a, b, c, d], x) = ([(); 4].map(|()| self.random.u8(..8)), self.expression(0));
            let other = self.value(format!("CompositeConstruct %vector {x} %c{a} {x} %c{b}"));
            vector = match self.random.u8(..3) {
                0 => self.value(format!("VectorShuffle %vector {vector} {other} {a} {b} {c} {d}")),
                1 => self.value(format!("CompositeInsert %vector {x} {vector} {}", a % 4)),
                _ => self.value(format!("IAdd %vector {vector} {other}")),
            };
        }
        vector
    }

    fn expression(&mut self, depth: u32) -> String {
        match self.random.u8(..if depth == 0 { 4 } else { 13 }) {
            0 => format!("%c{}", self.random.u8(..9)),
            1 => format!("%{}", self.pick("c1 spec twice")),
            2..=4 => {
                let place = self.place();
                self.value(format!("Load %uint {place}"))
            }
            5 if self.function > 0 => {
                let (callee, x) = (self.random.u32(..self.function), self.expression(depth - 1));
                self.value(format!("FunctionCall %uint %f{callee} {x} %b{}", self.function))
            }
            6 => {
                let (vector, index) = (self.vector(), self.random.u8(..4));
                self.value(format!("CompositeExtract %uint {vector} {index}"))
            }
            7 => {
                let (test, x, y) = (self.condition(), self.expression(depth - 1), self.expression(depth - 1));
                self.value(format!("Select %uint {test} {x} {y}"))
            }
            8 => {
                let name = self.pick("UDiv UMod SDiv SMod ShiftLeftLogical ShiftRightLogical ShiftRightArithmetic");
                let (x, count) = (self.expression(depth - 1), self.random.u8(1..7));
                self.value(format!("{name} %uint {x} %c{count}"))
            }
            _ => {
                let name = self.pick("IAdd IAdd ISub IMul BitwiseAnd BitwiseOr BitwiseXor");
                let (x, y) = (self.expression(depth - 1), self.expression(depth - 1));
                self.value(format!("{name} %uint {x} {y}"))
            }
        }
    }

    fn condition(&mut self) -> String {
        if self.random.u8(..6) == 0 {
            return self.pick("%true %false").into();
        }
        let (name, x, y) =
            (self.pick("INotEqual ULessThan SLessThan UGreaterThanEqual"), self.expression(1), self.expression(0));
        let test = self.value(format!("{name} %bool {x} {y}"));
        if self.random.bool() { test } else { self.value(format!("LogicalNot %bool {test}")) }
    }

    /// Writes a block's label and its statements, and goes on to `next` unless they leave.
    fn body(&mut self, label: &str, depth: u32, exits: &Exits, next: &str) {
        self.line(format!("{label} = OpLabel"));
        (0..self.random.u8(..3)).for_each(|_| self.statement(depth, exits));
        let target = match self.random.u8(..12) {
            0 if self.function < FUNCTIONS => {
                let result = self.expression(1);
                return self.line(format!("OpReturnValue {result}"));
            }
            1 => exits.leave.as_deref(),
            2 => exits.repeat.as_deref(),
            _ => None,
        };
        self.line(format!("OpBranch {}", target.unwrap_or(next)));
    }

    fn statement(&mut self, depth: u32, exits: &Exits) {
        let [first, second, third, merge] = [(); 4].map(|()| self.id());
        match self.random.u8(..if depth == 0 { 5 } else { 10 }) {
            0 => {
                let (vector, whole) = (self.vector(), self.value(format!("Load %record %record{}", self.function)));
                let changed = self.value(format!("CompositeInsert %record {vector} {whole} 1"));
                return self.line(format!("OpStore %record{} {changed}", self.function));
            }
            1..=4 => {
                let (value, place) = (self.expression(2), self.place());
                return self.line(format!("OpStore {place} {value}"));
            }
            5 | 6 => {
                let (test, other) = (self.condition(), if self.random.bool() { &second } else { &merge });
                self.line(format!("OpSelectionMerge {merge} None\nOpBranchConditional {test} {first} {other}"));
                [&first, other]
                    .into_iter()
                    .filter(|&arm| *arm != merge)
                    .for_each(|arm| self.body(arm, depth - 1, exits, &merge));
            }
            7 => {
                let (selector, exits) = (self.small(), Exits { leave: Some(merge.clone()), ..exits.clone() });
                self.line(format!("OpSelectionMerge {merge} None\nOpSwitch {selector} {third} 0 {first} 2 {second}"));
                let after_first = if self.random.bool() { &second } else { &merge };
                for (case, next) in [(&first, after_first), (&second, &merge), (&third, &merge)] {
                    self.body(case, depth - 1, &exits, next);
                }
            }
            _ => self.repetition(depth, [&first, &second, &third, &merge]),
        }
        self.line(format!("{merge} = OpLabel"));
    }

    fn repetition(&mut self, depth: u32, [header, body, next, merge]: [&String; 4]) {
        let (counter, limit, control) = (self.variable("uint", ""), self.small(), self.pick("None Unroll Unroll"));
        let test = |this: &mut Self, stay: &str| {
            let count = this.value(format!("Load %uint {counter}"));
            let test = this.value(format!("ULessThan %bool {count} {limit}"));
            format!("OpBranchConditional {test} {stay} {merge}")
        };
        self.line(format!("OpStore {counter} %c0\nOpBranch {header}\n{header} = OpLabel"));
        let tests_first = self.random.bool();
        self.expression(1);
        let enter = if tests_first { test(self, body) } else { format!("OpBranch {body}") };
        self.line(format!("OpLoopMerge {merge} {next} {control}\n{enter}"));
        self.body(body, depth - 1, &Exits { leave: Some(merge.clone()), repeat: Some(next.clone()) }, next);
        self.line(format!("{next} = OpLabel"));
        self.expression(1);
        let count = self.value(format!("Load %uint {counter}"));
        let more = self.value(format!("IAdd %uint {count} %c1"));
        self.line(format!("OpStore {counter} {more}"));
        let again = if tests_first { format!("OpBranch {header}") } else { test(self, header) };
        self.line(again);
    }

    /// The last is `main`, which adds what it has made to the buffer.
    fn function(&mut self, number: u32) -> String {
        self.function = number;
        let local =
            |name: &str, ty: &str, start: &str| format!("%{name}{number} = OpVariable %to_{ty} Function {start}\n");
        self.variables = local("a", "uint", "") + &local("b", "uint", "%c2") + &local("record", "record", "%zeros");
        let head = if number < FUNCTIONS {
            format!(
                "%f{number} = OpFunction %uint None %function\n%x{number} = OpFunctionParameter %uint\n%out{number} = OpFunctionParameter %to_uint"
            )
        } else {
            self.variables += &local("out", "uint", "%c1");
            self.line(format!("%x{number} = OpLoad %uint %index"));
            "%main = OpFunction %void None %procedure".into()
        };
        self.line(format!("OpStore %a{number} %x{number}"));
        (0..3).for_each(|_| self.statement(3, &Exits::default()));
        let result = self.expression(3);
        if number < FUNCTIONS {
            self.line(format!("OpReturnValue {result}"));
        } else {
            let call = self.value(format!("FunctionCall %uint %f{} {result} %a{number}", FUNCTIONS - 1));
            for (row, value) in
                [call, self.value(format!("Load %uint %a{number}")), self.expression(1)].iter().enumerate()
            {
                let start = self.value(format!("IMul %uint %c5 %c{}", row + 1));
                let index = self.value(format!("IAdd %uint {start} %x{number}"));
                let place = self.value(format!("AccessChain %to_word %buffer %c0 {index}"));
                self.line(format!("OpStore {place} {value}"));
            }
            self.line("OpReturn".into());
        }
        format!("{head}\n{} = OpLabel\n{}{}OpFunctionEnd\n", self.id(), self.variables, std::mem::take(&mut self.text))
    }
}

fn shader(seed: u64) -> Vec<u32> {
    let mut writer =
        Writer { random: Rng::with_seed(seed), text: String::new(), variables: String::new(), next_id: 0, function: 0 };
    let functions: String = (0..=FUNCTIONS).map(|number| writer.function(number)).collect();
    assemble(&(include_str!("common/head.spvasm").to_owned() + &functions)).unwrap()
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("MADDER_SEEDS").map_or(150, |count| count.parse().unwrap())
}

#[test]
fn results_do_not_change() {
    for seed in seeds() {
        let (words, mut random) = (shader(seed), Rng::with_seed(seed));
        // For `madder opt`, should this one fail.
        std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/random.spv"), to_bytes(&words)).unwrap();
        let (expected, some) = (run(&words), Passes::from_bits_truncate(random.u64(..)));
        for passes in [Passes::PERFORMANCE, Passes::SIZE, Passes::all(), some, Passes::PERFORMANCE - some] {
            let result =
                optimize(&words, &options(passes)).unwrap_or_else(|error| panic!("seed {seed}, {passes:?}: {error}"));
            assert!(run(&result) == expected, "seed {seed}, {passes:?}");
        }
        let twice = optimised(&optimised(&words, some), Passes::PERFORMANCE);
        assert!(run(&twice) == expected, "seed {seed}, after {some:?}");
    }
}

#[test]
fn a_damaged_module_that_is_not_validated_causes_no_panic() {
    let mut unchecked = options(Passes::all() - Passes::STRIP_DEBUG);
    (unchecked.validate, unchecked.validate_output) = (false, false);
    let mut accepted = 0;
    for seed in seeds() {
        let (words, mut random) = (shader(seed), Rng::with_seed(seed));
        for _ in 0..10 {
            let (mut damaged, at) = (words.clone(), random.usize(5..words.len()));
            damaged[at] = if random.bool() { words[at] ^ 1 << random.u8(..6) } else { words[random.usize(..at)] };
            let outcome = std::panic::catch_unwind(|| optimize(&damaged, &unchecked).is_ok());
            accepted += usize::from(outcome.unwrap_or_else(|_| panic!("seed {seed}, word {at}")));
        }
    }
    assert!(accepted > 0, "every module was refused before any pass ran");
}
