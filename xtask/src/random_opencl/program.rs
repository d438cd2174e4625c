//! Random OpenCL C programs whose results are fully defined.

use fastrand::Rng;

use super::types::{Class, Type, UINT};

pub const WORKGROUP: u32 = 64;
pub const WORK_ITEMS: u32 = 2 * WORKGROUP;
pub const INPUT_WORDS: u32 = 256;
pub const TABLE_LENGTH: u32 = 13;
/// The words of the output that a work-item uses as memory. Its variables' hashes follow them.
pub const OWN_WORDS: u32 = 8;
pub const WORDS_PER_ITEM: u32 = 32;
/// Each has a word to itself after the work-items' words, so that their order does not matter.
const ATOMICS: [&str; 5] = ["add", "xor", "or", "max", "sub"];
pub const OUTPUT_WORDS: u32 = WORK_ITEMS * WORDS_PER_ITEM + ATOMICS.len() as u32;

/// What every file starts with.
pub const PRELUDE: &str = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF
constant ushort table[13] = {3, 65535, 0, 40000, 17, 256, 1, 999, 32768, 12345, 64, 7, 51966};
#define PARAMETERS global uint *out, global const uint *in, uint u0, uint u1
";
const SHARED_PARAMETERS: &str = "global uint *own, global const uint *in, uint u0, uint u1, uint lid";

#[derive(Clone)]
pub struct Line {
    pub text: String,
    /// Whether the program is still well defined without it.
    pub is_optional: bool,
}

/// Some functions, of which the last is the program. `@` stands for a suffix that makes their names unique.
#[derive(Clone)]
pub struct Program {
    pub lines: Vec<Line>,
    pub has_barriers: bool,
    /// The values of `u0` and `u1`.
    pub arguments: [u32; 2],
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    /// Whether it is computed from what all work-items agree on.
    pub is_uniform: bool,
    is_writable: bool,
}

#[derive(Clone)]
pub struct Array {
    /// An element, with `#` for the index.
    pub pattern: String,
    pub ty: Type,
    pub length: u32,
}

/// What a statement can refer to.
#[derive(Clone, Default)]
pub struct Scope {
    pub variables: Vec<Variable>,
    pub arrays: Vec<Array>,
    /// The statements that leave from here.
    jumps: Vec<String>,
    loop_depth: u32,
    /// Whether all work-items get here together, in a program with barriers.
    may_wait: bool,
}

pub struct Generator {
    pub rng: Rng,
    pub scope: Scope,
    /// Whether the expression being made may use only uniform values.
    pub is_uniform: bool,
    lines: Vec<Line>,
    /// Each helper's name, and the type that it takes and gives.
    helpers: Vec<(String, Type)>,
    names: u32,
    has_barriers: bool,
}

impl Program {
    pub fn generate(seed: u64) -> Program {
        let mut rng = Rng::with_seed(seed);
        let (has_barriers, arguments) = (rng.u8(..16) == 0, [rng.u32(..), rng.u32(..9)]);
        let (scope, lines, helpers) = Default::default();
        let mut generator = Generator { rng, scope, is_uniform: false, lines, helpers, names: 0, has_barriers };
        (0..generator.pick(&[0, 0, 1, 2])).for_each(|_| generator.helper());
        generator.main_function();
        Program { lines: generator.lines, has_barriers, arguments }
    }

    /// The functions, with the program as `programNUMBER`.
    pub fn functions(&self, number: usize) -> String {
        self.lines.iter().map(|line| line.text.replace('@', &number.to_string()) + "\n").collect()
    }
}

impl Generator {
    fn line(&mut self, text: impl Into<String>) {
        self.lines.push(Line { text: text.into(), is_optional: false });
    }

    fn optional(&mut self, text: String) {
        self.lines.push(Line { text, is_optional: true });
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn declare(&mut self, name: &str, ty: Type, is_uniform: bool, is_writable: bool) {
        self.scope.variables.push(Variable { name: name.into(), ty, is_uniform, is_writable });
    }

    fn start_function(&mut self, header: String) {
        self.line(header);
        self.scope = Scope::default();
        for (name, is_uniform) in [("u0", true), ("u1", true), ("lid", false)] {
            self.declare(name, UINT, is_uniform, false);
        }
    }

    fn helper(&mut self) {
        let (name, ty) = (self.name("helper@_"), self.any_type());
        let attribute = self.pick(&["", "", "__attribute__((noinline)) "]);
        self.start_function(format!("{attribute}{ty} {name}({SHARED_PARAMETERS}, {ty} x, {ty} *p) {{"));
        self.declare("x", ty, false, true);
        self.declare("(*p)", ty, false, true);
        self.variable();
        self.scope.jumps.push("return x;".into());
        self.statements(4);
        let result = self.expression(ty, 2);
        self.line(format!("return {result};\n}}"));
        self.helpers.push((name, ty));
    }

    fn main_function(&mut self) {
        self.start_function("PROGRAM void program@(PARAMETERS, uint lid, uint group, local uint *shared) {".into());
        self.line(format!("global uint *own = out + (group * {WORKGROUP} + lid) * {WORDS_PER_ITEM};"));
        self.declare("group", UINT, true, false);
        (0..self.rng.u8(3..9)).for_each(|_| self.variable());
        (0..self.rng.u8(..3)).for_each(|_| self.aggregate());
        self.scope.may_wait = self.has_barriers;
        if !self.has_barriers {
            self.scope.jumps.push("goto done;".into());
        }
        let size = self.rng.u32(6..22);
        self.statements(size);
        if self.has_barriers {
            self.exchange();
        }
        self.line("done:;");
        let variables = self.scope.variables.iter().filter(|variable| variable.is_writable);
        let mut results: Vec<_> = variables.map(|variable| (variable.name.clone(), variable.ty, 1)).collect();
        results.extend(self.scope.arrays.iter().map(|array| (array.pattern.replace('#', "i"), array.ty, array.length)));
        for (index, (value, ty, length)) in results.into_iter().enumerate() {
            let bits = if ty.is_float() { Self::float_bits(&value, ty) } else { value };
            let lane = |lane| if ty.lanes == 1 { bits.clone() } else { format!("{bits}.s{lane}") };
            let steps: String = (0..ty.lanes).map(|index| format!("h = h * 31 + (ulong){}; ", lane(index))).collect();
            let steps = if length == 1 { steps } else { format!("for (int i = 0; i < {length}; i++) {{ {steps}}} ") };
            let word = OWN_WORDS + index as u32 % (WORDS_PER_ITEM - OWN_WORDS);
            self.optional(format!("{{ ulong h = 0; {steps}own[{word}] += (uint)h + (uint)(h >> 32) * 3; }}"));
        }
        self.line("}");
    }

    fn variable(&mut self) {
        let (name, ty, is_uniform) = (self.name("v"), self.any_type(), self.rng.u8(..4) == 0);
        let integer = if ty.is_float() { ty.with_class(Class::Signed) } else { ty };
        let (start, pointer) =
            (if is_uniform { "u1" } else { "lid" }, format!("(global const {} *)in", integer.scalar()));
        let place = format!("{pointer} + {start} + {}", self.rng.u8(..48));
        let loaded = if ty.lanes == 1 { format!("*({place})") } else { format!("vload{}(0, {place})", ty.lanes) };
        let scale = if ty.is_float() { " * 0x1p-27f" } else { "" };
        self.line(format!("{ty} {name} = convert_{ty}({loaded}){scale};"));
        self.declare(&name, ty, is_uniform, true);
    }

    fn aggregate(&mut self) {
        let (name, ty, length) = (self.name("a"), self.any_type(), self.pick(&[2, 3, 4, 4, 7, 8, 20]));
        let (narrow, value) = (Type { bits: self.pick(&[8, 16]), ..self.integer_type() }, self.expression(ty, 1));
        let array = |pattern: String, ty, length| Array { pattern, ty, length };
        let arrays = match self.rng.u8(..4) {
            0 => {
                self.line(format!("struct {{ {narrow} n; {ty} e; }} {name}[{length}] = {{{{1, {value}}}}};"));
                let [to, from] = [(); 2].map(|()| self.index(length, 0));
                self.optional(format!("{name}[{to}] = {name}[{from}];"));
                vec![array(format!("{name}[#].n"), narrow, length), array(format!("{name}[#].e"), ty, length)]
            }
            1 => {
                self.line(format!(
                    "union {{ uint w[4]; {narrow} n[{}]; }} {name} = {{{{u0, lid, in[lid]}}}};",
                    128 / narrow.bits
                ));
                vec![array(format!("{name}.w[#]"), UINT, 4), array(format!("{name}.n[#]"), narrow, 128 / narrow.bits)]
            }
            _ => {
                self.line(format!("{ty} {name}[{length}];"));
                self.line(format!(
                    "for (int i = 0; i < {length}; i++) {name}[i] = i & 1 ? {value} : ({ty})(({})i);",
                    ty.scalar()
                ));
                vec![array(format!("{name}[#]"), ty, length)]
            }
        };
        self.scope.arrays.extend(arrays);
    }

    fn statements(&mut self, mut size: u32) {
        while size > 0 {
            let part = if size > 1 && self.rng.u8(..3) == 0 { self.rng.u32(2..=size) } else { 1 };
            if part == 1 {
                self.simple_statement()
            } else {
                self.compound_statement(part - 1)
            }
            size -= part;
        }
    }

    fn target(&mut self, like: Option<Type>) -> Option<Variable> {
        let fits = |variable: &&Variable| variable.is_writable && like.is_none_or(|ty| ty == variable.ty);
        self.rng.choice(self.scope.variables.iter().filter(fits).collect::<Vec<_>>()).cloned()
    }

    /// A condition on which all work-items often agree.
    fn branch_condition(&mut self) -> String {
        self.is_uniform = self.rng.u8(..4) == 0;
        let condition = self.condition(2);
        self.is_uniform = false;
        condition
    }

    fn simple_statement(&mut self) {
        let Variable { name, ty, is_uniform, .. } = self.target(None).expect("every function has a variable");
        let (depth, helper) = (self.rng.u32(1..4), self.rng.choice(self.helpers.clone()));
        let text = match (self.rng.u8(..16), helper) {
            (0..3, _) => {
                let (ty, element) = self.element(1);
                format!("{element} = {};", self.expression(ty, depth))
            }
            (3 | 4, _) if !self.scope.jumps.is_empty() => {
                let jump = self.scope.jumps
                    [self.rng.usize(..self.scope.jumps.len()).max(self.rng.usize(..self.scope.jumps.len()))]
                .clone();
                format!("if ({} && {}) {jump}", self.branch_condition(), self.condition(0))
            }
            (5 | 6, Some((helper, ty))) => {
                let [x, y] = [(); 2].map(|()| self.expression(ty, 1));
                let result = self.target(Some(ty)).map_or(String::new(), |variable| format!("{} = ", variable.name));
                let seen = if ty.is_float() { "t > 1" } else { "t" };
                let seen = if ty.lanes > 1 { format!("({seen}).s1") } else { seen.into() };
                format!(
                    "{{ {ty} t = {y}; {result}{helper}(own, in, u0, u1, lid, {x}, &t); own[0] ^= (uint)({seen}); }}"
                )
            }
            (7, _) => {
                let other = self.target(Some(ty)).map_or(name.clone(), |variable| variable.name);
                format!("*({} ? &{name} : &{other}) = {};", self.condition(1), self.expression(ty, depth))
            }
            (8, _) if ty.lanes > 1 => {
                format!("{name}.s{} = {};", self.rng.u32(..ty.lanes), self.expression(ty.scalar(), depth))
            }
            (9, _) if self.scope.variables.iter().any(|variable| variable.name == "group") => {
                let which = self.rng.usize(..ATOMICS.len());
                let word = WORK_ITEMS * WORDS_PER_ITEM + which as u32;
                format!("atomic_{}(out + {word}, {});", ATOMICS[which], self.expression(UINT, depth))
            }
            (10..13, _) if self.scope.may_wait => return self.exchange(),
            _ => {
                self.is_uniform = is_uniform;
                let value = self.expression(ty, depth);
                self.is_uniform = false;
                format!("{name} {} {value};", self.pick(if ty.is_float() { &["=", "+="] } else { &["=", "^="] }))
            }
        };
        self.optional(text);
    }

    /// Passes values between the work-items of a group.
    fn exchange(&mut self) {
        let (wait, given) = ("barrier(CLK_LOCAL_MEM_FENCE);", self.expression(UINT, 2));
        let added = match self.rng.bool() {
            true => format!("atomic_add(shared + {}, {}); {wait} ", self.index(WORKGROUP, 1), self.expression(UINT, 1)),
            false => String::new(),
        };
        let (word, index) = (self.rng.u32(..OWN_WORDS), self.index(WORKGROUP, 1));
        self.optional(format!("shared[lid] = {given}; {wait} {added}own[{word}] += shared[{index}]; {wait}"));
    }

    fn compound_statement(&mut self, size: u32) {
        let outer = self.scope.clone();
        self.scope.may_wait = false;
        let (first, second) = (size.div_ceil(2), size / 2);
        match self.rng.u8(..10) {
            0..4 if outer.loop_depth < 2 => self.counted_loop(size, outer.may_wait),
            4 if outer.loop_depth < 2 => {
                // A loop with two ways in.
                let ([turns, top, middle], [enters, repeats]) =
                    (["n", "top", "middle"].map(|prefix| self.name(prefix)), [(); 2].map(|()| self.branch_condition()));
                self.scope.loop_depth += 1;
                self.line(format!("{{ int {turns} = 0; if ({enters}) goto {middle};\n{top}:;"));
                self.statements(first);
                self.line(format!("{middle}:;"));
                self.statements(second);
                self.line(format!("if (++{turns} < 3 && {repeats}) goto {top}; }}"));
            }
            5 => {
                let selector = self.expression(UINT, 1);
                self.line(format!("switch ({selector} % 7) {{"));
                self.scope.jumps.push("break;".into());
                let mut labels = ["case 0", "case 1: case 5", "case 2", "case 6", "default"];
                self.rng.shuffle(&mut labels);
                for label in &labels[..size.min(5) as usize] {
                    self.line(format!("{label}:;"));
                    self.statements((size / 5).max(1));
                    if self.rng.u8(..3) > 0 {
                        self.optional("break;".into());
                    }
                }
                self.line("}");
            }
            6 => {
                let label = self.name("after");
                self.scope.jumps.push(format!("goto {label};"));
                self.statements(size);
                self.line(format!("{label}:;"));
            }
            kind => {
                let condition = self.branch_condition();
                self.line(format!("if ({condition}) {{"));
                self.statements(first);
                if kind != 7 {
                    self.line("} else {");
                }
                self.statements(second);
                self.line("}");
            }
        }
        self.scope = outer;
    }

    fn counted_loop(&mut self, size: u32, may_wait: bool) {
        let counter = self.name("i");
        let (count, is_uniform) = match self.rng.u8(..if may_wait { 2 } else { 4 }) {
            0 => (self.rng.u8(1..6).to_string(), true),
            1 => ("u1 % 5".into(), true),
            _ => (format!("{} % 5", self.expression(UINT, 1)), false),
        };
        let (hint, tests_last) = (self.pick(&["", "", "", "_Pragma(\"unroll\") "]), self.rng.u8(..4) == 0);
        self.line(format!("{{ uint {counter} = 0, {counter}n = {count};"));
        self.line(if tests_last {
            "do {".into()
        } else {
            format!("{hint}for (; {counter} < {counter}n; {counter}++) {{")
        });
        self.declare(&counter, UINT, is_uniform, false);
        self.scope.loop_depth += 1;
        self.scope.may_wait = may_wait;
        if !may_wait {
            self.scope.jumps.extend(["break;".into(), "continue;".into()]);
        }
        self.statements(size);
        self.line(if tests_last { format!("}} while (++{counter} < {counter}n);") } else { "}".into() });
        self.line(format!("own[1] += {counter}; }}"));
    }
}
