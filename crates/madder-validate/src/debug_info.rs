//! OpenCL.DebugInfo.100 and NonSemantic.Shader.DebugInfo.100, which number their instructions alike.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{Kind, op};

use crate::error::{Result, among, ensure};
use crate::extended::OPERANDS;
use crate::module::Module;
use crate::traits::*;

const NONE: u32 = 0;
const UNIT: u32 = 1;
const BASIC: u32 = 2;
const VECTOR_TYPE: u32 = 6;
const FUNCTION_TYPE: u32 = 8;
const ENUMERATION: u32 = 9;
const COMPOSITE: u32 = 10;
const MEMBER: u32 = 11;
const INHERITANCE: u32 = 12;
const TEMPLATE: u32 = 14;
const GLOBAL: u32 = 18;
const DECLARATION: u32 = 19;
const DEBUG_FUNCTION: u32 = 20;
const LEXICAL_BLOCK: u32 = 21;
const SCOPE: u32 = 23;
const INLINED_AT: u32 = 25;
const LOCAL: u32 = 26;
const DECLARE: u32 = 28;
const VALUE: u32 = 29;
const OPERATION: u32 = 30;
const EXPRESSION: u32 = 31;
const SOURCE: u32 = 35;
const DEFINITION: u32 = 101;
const CONTINUED: u32 = 102;
const LINE: u32 = 103;
const MATRIX_TYPE: u32 = 108;

/// Whether an instruction belongs in a function, and not among the globals.
pub fn is_local(number: u32) -> bool {
    matches!(number, SCOPE | 24 | DECLARE | VALUE | DEFINITION | LINE | 104)
}

/// Whether an operand of the OpenCL set may name a later id: a composite's members, or a function.
pub fn may_look_ahead(number: u32, word: usize) -> bool {
    number == COMPOSITE && word >= OPERANDS + 9 || number == DEBUG_FUNCTION && word == OPERANDS + 9
}

/// What an operand must be.
#[derive(Clone, Copy)]
enum Need {
    Anything,
    Text,
    /// A literal in the OpenCL set, and a 32-bit constant in the other.
    Number,
    /// An `OpConstant`, or `DebugInfoNone`.
    Size,
    /// An integer constant, or a variable.
    Count,
    /// Any integer, or a variable.
    Index,
    Type,
    Scope,
    Of(&'static [u32]),
    Variable,
    Function,
}

/// The needs of an instruction's operands. The last serves for any more.
#[rustfmt::skip]
fn needs(number: u32, is_opencl: bool) -> &'static [Need] {
    use Need::*;
    const FILE: Need = Of(&[SOURCE]);
    const SIGNATURE: Need = Of(&[FUNCTION_TYPE]);
    const CLASS: Need = Of(&[COMPOSITE]);
    match number {
        UNIT => &[Number, Number, FILE, Number],
        BASIC => &[Text, Size, Number],
        3 | 4 => &[Type, Number],
        5 => &[Type, Count],
        VECTOR_TYPE => &[Of(&[BASIC]), Number],
        7 => &[Text, Type, FILE, Number, Number, Scope],
        FUNCTION_TYPE => &[Number, Type],
        ENUMERATION => &[Text, Type, FILE, Number, Number, Scope, Size, Number, Anything],
        109 | 110 => &[Of(&[BASIC]), Size],
        COMPOSITE => &[
            Text, Number, FILE, Number, Number, Scope, Text, Size, Number,
            Of(&[MEMBER, DEBUG_FUNCTION, DECLARATION, INHERITANCE]),
        ],
        MEMBER if is_opencl => &[Text, Type, FILE, Number, Number, CLASS, Size, Size, Number, Anything],
        MEMBER => &[Text, Type, FILE, Number, Number, Size, Size, Number, Anything],
        INHERITANCE if is_opencl => &[CLASS, CLASS, Size, Size, Number],
        TEMPLATE => &[Of(&[COMPOSITE, DEBUG_FUNCTION]), Of(&[15, 16, 17])],
        GLOBAL => &[Text, Type, FILE, Number, Number, Scope, Text, Variable, Number, Of(&[MEMBER])],
        DECLARATION => &[Text, SIGNATURE, FILE, Number, Number, Scope, Text, Number],
        DEBUG_FUNCTION if is_opencl => {
            &[Text, SIGNATURE, FILE, Number, Number, Scope, Text, Number, Number, Function, Of(&[DECLARATION])]
        }
        DEBUG_FUNCTION => &[Text, SIGNATURE, FILE, Number, Number, Scope, Text, Number, Number, Of(&[DECLARATION])],
        LEXICAL_BLOCK => &[FILE, Number, Number, Scope, Text],
        SCOPE => &[Scope, Of(&[INLINED_AT])],
        INLINED_AT => &[Number, Scope, Of(&[INLINED_AT])],
        LOCAL => &[Text, Type, FILE, Number, Number, Scope, Number],
        DECLARE => &[Of(&[LOCAL]), Variable, Of(&[EXPRESSION]), Anything],
        VALUE => &[Of(&[LOCAL]), Anything, Of(&[EXPRESSION]), Index],
        OPERATION => &[Number],
        EXPRESSION => &[Of(&[OPERATION])],
        SOURCE | CONTINUED | 106 => &[Text],
        DEFINITION => &[Of(&[DEBUG_FUNCTION]), Function],
        LINE => &[FILE, Number],
        105 => &[Text, Number],
        107 => &[Of(&[DEBUG_FUNCTION]), Of(&[UNIT]), Text],
        MATRIX_TYPE => &[Of(&[VECTOR_TYPE]), Number, Anything],
        _ => &[Anything],
    }
}

impl Module<'_> {
    /// The number of the instruction of this set that defines an id.
    fn debug_number(&self, id: u32, set: u32) -> Option<u32> {
        let inst = self.inst(id);
        let is_extended = among!(inst.opcode(), op: ExtInst ExtInstWithForwardRefsKHR);
        (is_extended && self.sets.get(&inst.word(3)) == self.sets.get(&set)).then(|| inst.word(4))
    }

    pub fn check_debug_info(&mut self, inst: Inst, set: Kind) -> Result {
        let (number, is_opencl) = (inst.word(4), set == Kind::OpenclDebugInfo);
        self.type_named(inst.word(1)).expect(VOID)?;
        let grammar = set.entry(number).map_or(&[][..], |entry| entry.operands());
        let least =
            grammar.iter().filter(|operand| operand.quantifier == madder_spirv::grammar::Quantifier::One).count();
        ensure!(inst.from(OPERANDS).len() >= least, "an operand is missing");
        let needs = needs(number, is_opencl);
        let has_list = grammar.last().is_some_and(|last| last.quantifier == madder_spirv::grammar::Quantifier::Many);
        let known = if has_list || grammar.is_empty() { usize::MAX } else { grammar.len() };
        for (index, &id) in inst.from(OPERANDS).iter().enumerate().take(known) {
            let (def, kind) = (self.def(id), self.debug_number(id, inst.word(3)));
            let (fits, what) = match needs[index.min(needs.len() - 1)] {
                Need::Anything => continue,
                Need::Number if is_opencl => continue,
                Need::Text => (def.is(op::String), "an OpString"),
                Need::Number => (def.is(op::Constant) && self.ty(id).is(U32), "a 32-bit unsigned OpConstant"),
                Need::Size => (def.is_constant() || kind == Some(NONE), "a constant"),
                Need::Count => (
                    def.is_constant() && self.ty(id).is(INTEGER | W32 | W64) || matches!(kind, Some(GLOBAL | LOCAL)),
                    "a count",
                ),
                Need::Index => (self.ty(id).is(INTEGER) || matches!(kind, Some(GLOBAL | LOCAL)), "an index"),
                Need::Type => {
                    let is_type = matches!(kind, Some(NONE | BASIC..=17 | MATRIX_TYPE..));
                    (is_type || number == FUNCTION_TYPE && index == 1 && def.is(op::TypeVoid), "a debug type")
                }
                Need::Scope => {
                    (matches!(kind, Some(UNIT | COMPOSITE | DEBUG_FUNCTION | LEXICAL_BLOCK | 22)), "a scope")
                }
                Need::Of(kinds) => (kind.is_some_and(|kind| kinds.contains(&kind)), "another debug instruction"),
                Need::Variable => {
                    let is_global = number == GLOBAL && (def.is_constant() || kind == Some(NONE));
                    (def.is_variable() || is_global || def.is(op::FunctionParameter), "a variable")
                }
                Need::Function => (def.is(op::Function) || kind == Some(NONE), "a function"),
            };
            ensure!(fits, "%{id} must be {what}");
        }
        let number_at = |index: usize| match is_opencl {
            true => Some(inst.word(OPERANDS + index).into()),
            false => self.known(inst.word(OPERANDS + index)),
        };
        match number {
            VECTOR_TYPE | MATRIX_TYPE => ensure!(matches!(number_at(1), Some(1..=4)), "the count must be 1 to 4"),
            ENUMERATION => {
                let fits =
                    |&[value, name]: &[u32; 2]| self.def(value).is(op::Constant) && self.def(name).is(op::String);
                ensure!(
                    inst.from(OPERANDS + 8).as_chunks().0.iter().all(fits),
                    "an enumerator is a constant and a name"
                );
            }
            LINE => {
                let [first, last, left, right] = [1, 2, 3, 4].map(number_at);
                ensure!((first, left) <= (last, right), "the range ends before it starts");
                self.check_position(inst.word(OPERANDS), first, left)?;
                self.check_position(inst.word(OPERANDS), last, right)?;
            }
            DEFINITION => {
                let is_first = self.block as usize == self.function.blocks.start;
                ensure!(is_first && inst.word(OPERANDS + 1) == self.function.id, "it must start its own function");
            }
            _ => {}
        }
        let file =
            needs.iter().position(|need| matches!(need, Need::Of([SOURCE]))).filter(|_| !matches!(number, UNIT | LINE));
        match file {
            _ if is_opencl => Ok(()),
            Some(at) => self.check_position(inst.word(OPERANDS + at), number_at(at + 1), number_at(at + 2)),
            None => {
                self.note_source(inst);
                Ok(())
            }
        }
    }

    /// Measures the lines of a `DebugSource` or of its continuation.
    fn note_source(&mut self, inst: Inst) {
        let text = match inst.word(4) {
            // Slang gives an empty text where it has none.
            SOURCE if self.inst(inst.word(OPERANDS + 1)).string_bytes(2).next().is_some() => {
                self.last_source = inst.word(2);
                self.inst(inst.word(OPERANDS + 1))
            }
            CONTINUED => self.inst(inst.word(OPERANDS)),
            _ => return,
        };
        let lines = self.source_lines.entry(self.last_source).or_insert_with(|| vec![0]);
        for byte in text.string_bytes(2) {
            lines.last_mut().into_iter().for_each(|length| *length += 1);
            lines.extend((byte == b'\n').then_some(0));
        }
    }

    /// A position counts from 1, and may be just past its line. Zero is no position.
    fn check_position(&self, source: u32, line: Option<u64>, column: Option<u64>) -> Result {
        let (Some(lines), Some(line @ 1..)) = (self.source_lines.get(&source), line) else { return Ok(()) };
        let length = lines.get(line as usize - 1);
        ensure!(
            length.is_some_and(|&length| column <= Some(u64::from(length) + 1)),
            "the position is outside the source's text"
        );
        Ok(())
    }
}
