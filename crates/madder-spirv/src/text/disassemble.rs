//! Words to text: a whole module, or one instruction for a message.

use super::{Context, Number, opcode_name};
use crate::binary::{Header, Inst, instructions};
use crate::error::{Place, Result};
use crate::grammar::{Category, Kind, Pattern, op};

/// The module as text that assembles to the same instructions.
pub fn disassemble(words: &[u32]) -> Result<String> {
    let mut text = format!("; SPIR-V\n; Version: 1.{}\n", Header::read(words)?.minor_version);
    let mut context = Context::default();
    for item in instructions(words) {
        let (_, inst) = item?;
        text += &show(&context, inst);
        text.push('\n');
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
            let mut text = show(&context, inst);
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
fn show(context: &Context, inst: Inst) -> String {
    let (mut text, mut pattern, mut at) = (opcode_name(inst.opcode()), Pattern::default(), 1);
    if let Some(entry) = Kind::Opcode.entry(inst.opcode()) {
        pattern.start(entry);
    }
    while let Some(&word) = inst.words().get(at) {
        let kind = pattern.next();
        if kind == Some(Kind::IdResult) {
            text.insert_str(0, &format!("%{word} = "));
            at += 1;
            continue;
        }
        let shown = kind
            .and_then(|kind| operand(context, inst, at, kind).zip(context.pass_operand(inst, at, kind, &mut pattern)));
        let (shown, next) = shown.unwrap_or_else(|| (format!("!{word}"), at + 1));
        text.push(' ');
        text += &shown;
        at = next;
    }
    text
}

/// The text of the operand at word `at`.
fn operand(context: &Context, inst: Inst, at: usize, kind: Kind) -> Option<String> {
    let word = inst.word(at);
    Some(match (kind.category(), kind) {
        (Category::Id, _) => format!("%{word}"),
        (Category::BitEnum, _) if word != 0 => {
            let bits = (0..32).map(|bit| 1 << bit).filter(|bit| word & bit != 0);
            bits.map(|bit| Some(kind.entry(bit)?.name())).collect::<Option<Vec<_>>>()?.join("|")
        }
        (Category::BitEnum | Category::ValueEnum, _) => kind.entry(word)?.name().to_owned(),
        (_, Kind::LiteralString) => format!("\"{}\"", inst.string(at).replace('\\', "\\\\").replace('"', "\\\"")),
        (_, Kind::LiteralContextDependentNumber) => {
            let number = context.numbers.get(&inst.word(1))?;
            number
                .show(inst.from(at).get(..number.words())?.iter().rfold(0, |bits, &word| bits << 32 | u64::from(word)))
        }
        (_, Kind::LiteralExtInstInteger) => {
            context.extended(inst).map_or_else(|| word.to_string(), |entry| entry.name().to_owned())
        }
        (_, Kind::LiteralSpecConstantOpInteger) => Kind::Opcode.entry(word)?.name().to_owned(),
        (_, Kind::LiteralFloat) => Number::F32.show(word.into()),
        _ => word.to_string(),
    })
}
