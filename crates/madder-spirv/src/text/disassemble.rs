//! Words to text: a whole module, or one instruction for a message.

use super::{Context, Names, Number, opcode_name};
use crate::binary::{Header, Inst, instructions};
use crate::error::{Place, Result};
use crate::grammar::{Category, Kind, Pattern, op};

/// The column at which opcodes start.
const OPCODE_COLUMN: usize = 15;

/// The module as text that assembles to the same instructions, with ids as numbers.
pub fn disassemble(words: &[u32]) -> Result<String> {
    disassemble_with(words, &Names::default())
}

/// The same with ids by their names, which assembling numbers afresh.
pub fn disassemble_with(words: &[u32], names: &Names) -> Result<String> {
    let Header { minor_version, generator, bound } = Header::read(words)?;
    let (tool, release) = (generator >> 16, generator & 0xffff);
    let mut text =
        format!("; SPIR-V\n; Version: 1.{minor_version}\n; Generator: {tool}; {release}\n; Bound: {bound}\n");
    let mut context = Context::default();
    for item in instructions(words) {
        let (_, inst) = item?;
        let line = show(&context, names, inst);
        let before = if line.starts_with('%') { line.find('=').map_or(0, |at| at + 2) } else { 0 };
        text.extend([&" ".repeat(OPCODE_COLUMN.saturating_sub(before)), &line, "\n"]);
        context.observe(inst);
    }
    Ok(text)
}

/// Describes the instruction at `offset`. Reads the module up to there, so it is meant for errors.
pub fn place(words: &[u32], offset: usize) -> Place {
    let all = || instructions(words).flatten();
    let string = |opcode, id| all().find(|(_, i)| i.opcode() == opcode && i.word(1) == id).map(|(_, i)| i.string(2));
    let (mut context, mut function, mut line) = (Context::default(), None, None);
    for (at, inst) in all() {
        match inst.opcode() {
            op::Function => function = Some(inst.word(2)),
            op::Line => line = Some(inst),
            op::NoLine | op::Label | op::FunctionEnd => line = None,
            _ => {}
        }
        if at == offset {
            let mut text = show(&context, &Names::default(), inst);
            if text.len() > 200 {
                text.replace_range(text.floor_char_boundary(200).., "...");
            }
            let source =
                |line: Inst| Some(format!("{}:{}:{}", string(op::String, line.word(1))?, line.word(2), line.word(3)));
            let function = function.map(|id| string(op::Name, id).unwrap_or_else(|| format!("%{id}")));
            return Place::Instruction { offset, text, function, source: line.and_then(source) };
        }
        context.observe(inst);
    }
    Place::Module
}

/// Words that fit no operand come out raw, as `!N`.
fn show(context: &Context, names: &Names, inst: Inst) -> String {
    let (mut text, mut pattern, mut at) = (opcode_name(inst.opcode()), Pattern::default(), 1);
    if let Some(entry) = Kind::Opcode.entry(inst.opcode()) {
        pattern.start(entry);
    }
    while let Some(&word) = inst.words().get(at) {
        let kind = pattern.next();
        if kind == Some(Kind::IdResult) {
            text.insert_str(0, &format!("%{} = ", names.get(word)));
            at += 1;
            continue;
        }
        let shown = kind.and_then(|kind| {
            operand(context, names, inst, at, kind).zip(context.pass_operand(inst, at, kind, &mut pattern))
        });
        let (shown, next) = shown.unwrap_or_else(|| (format!("!{word}"), at + 1));
        text.push(' ');
        text += &shown;
        at = next;
    }
    text
}

/// The text of the operand at word `at`.
fn operand(context: &Context, names: &Names, inst: Inst, at: usize, kind: Kind) -> Option<String> {
    let word = inst.word(at);
    Some(match (kind.category(), kind) {
        (Category::Id, _) => format!("%{}", names.get(word)),
        (Category::BitEnum, _) if word != 0 => {
            let bits = (0..32).map(|bit| 1 << bit).filter(|bit| word & bit != 0);
            bits.map(|bit| Some(kind.entry(bit)?.name())).collect::<Option<Vec<_>>>()?.join("|")
        }
        (Category::BitEnum | Category::ValueEnum, _) => kind.entry(word)?.name().to_owned(),
        (_, Kind::LiteralString) => format!("\"{}\"", inst.string(at).replace('\\', "\\\\").replace('"', "\\\"")),
        (_, Kind::LiteralContextDependentNumber) => context.literal(inst, at)?,
        (_, Kind::LiteralExtInstInteger) => {
            // `spirv-as` does not know DebugPrintf by name.
            let is_printf = context.imports.get(&inst.word(3)) == Some(&Kind::DebugPrintf);
            context
                .extended(inst)
                .filter(|_| !is_printf)
                .map_or_else(|| word.to_string(), |entry| entry.name().to_owned())
        }
        (_, Kind::LiteralSpecConstantOpInteger) => Kind::Opcode.entry(word)?.name().to_owned(),
        (_, Kind::LiteralFloat) => Number::F32.show(word.into()),
        _ => word.to_string(),
    })
}
