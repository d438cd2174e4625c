//! Reads the text form back. Any word can name a value or a region, and `;` starts a comment.

use std::str::FromStr;

use hashbrown::HashMap;

use crate::{
    Argument, ArgumentKind, AtomicOp, Facts, Function, Inst, Kernel, Layout, LoopHint, Module, Op, ScanKind, Space,
    Type, Value, verify,
};

/// What is wrong with a text, and where.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    /// From 1.
    pub line: usize,
    pub message: String,
}

impl FromStr for Module {
    type Err = ParseError;

    /// The functions of the result pass [`verify`].
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let mut parser = Parser::default();
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            parser.line = index + 1;
            parser.read_line(&mut Words(line)).map_err(|message| ParseError { line: index + 1, message })?;
        }
        parser.finish()
    }
}

/// The rest of a line.
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    fn next(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start();
        let (word, rest) = text.split_at(text.find(|c: char| c.is_whitespace() || c == ';').unwrap_or(text.len()));
        self.0 = rest;
        Some(word).filter(|word| !word.is_empty())
    }

    fn word(&mut self) -> Result<&'a str, String> {
        self.next().ok_or_else(|| "the line ends too soon".into())
    }

    /// Skips `word` if it comes next.
    fn take(&mut self, word: &str) -> bool {
        let mut ahead = Words(self.0);
        let is_next = ahead.next() == Some(word);
        if is_next {
            *self = ahead;
        }
        is_next
    }

    fn number<T: TryFrom<u64>>(&mut self) -> Result<T, String> {
        number(self.word()?)
    }

    fn layout(&mut self) -> Result<Layout, String> {
        let layout = Layout { size: self.number()?, align: self.number()? };
        if layout.align.is_power_of_two() { Ok(layout) } else { Err("an alignment is a power of two".into()) }
    }

    /// A string with the escapes that Rust's `{:?}` writes.
    fn string(&mut self) -> Result<String, String> {
        let mut rest = self.0.trim_start().strip_prefix('"').ok_or("expected a name in quotes")?.chars();
        let mut string = String::new();
        loop {
            string.push(match rest.next().ok_or("the quotes are not closed")? {
                '"' => break,
                '\\' => match rest.next().unwrap_or_default() {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    '0' => '\0',
                    'u' => {
                        let digits: String = rest.by_ref().skip(1).take_while(|&c| c != '}').collect();
                        u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32).ok_or("a bad escape")?
                    }
                    other => other,
                },
                other => other,
            });
        }
        self.0 = rest.as_str();
        Ok(string)
    }

    fn bytes(&mut self, into: &mut Vec<u8>) -> Result<(), String> {
        for pair in self.word()?.as_bytes().chunks(2) {
            let digits = str::from_utf8(pair).ok().filter(|digits| digits.len() == 2);
            into.push(
                digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()).ok_or("expected pairs of hex digits")?,
            );
        }
        Ok(())
    }
}

fn number<T: TryFrom<u64>>(word: &str) -> Result<T, String> {
    let wide = word.strip_prefix("0x").map_or_else(|| word.parse(), |digits| u64::from_str_radix(digits, 16));
    wide.ok().and_then(|wide| wide.try_into().ok()).ok_or_else(|| format!("`{word}` is not a number that fits here"))
}

#[derive(Default)]
struct Parser<'a> {
    module: Module,
    line: usize,
    kernel_lines: Vec<usize>,
    /// For each function, the line of each instruction and then its own.
    lines: Vec<Vec<usize>>,
    names: HashMap<&'a str, Value>,
    /// The open regions, each with the exits that name it.
    open: Vec<(Value, Vec<Value>)>,
}

impl<'a> Parser<'a> {
    fn read_line(&mut self, words: &mut Words<'a>) -> Result<(), String> {
        let Some(first) = words.next() else { return Ok(()) };
        let module = &mut self.module;
        let (kernel, function) = (module.kernels.last_mut(), module.functions.last_mut());
        let (kernel, function) =
            (kernel.ok_or("this belongs in a kernel"), function.ok_or("this belongs in a function"));
        match first {
            "shared" => module.shared.push(words.layout()?),
            "constant_data" => words.bytes(&mut module.constant_data)?,
            "writable_data" => words.bytes(&mut module.writable_data)?,
            "data_pointer" => module.data_pointers.push(crate::DataPointer {
                offset: words.number()?,
                to_writable: words.take("writable"),
                target: words.number()?,
            }),
            "printf_format" => module.printf_formats.push(words.string()?),
            "kernel" => {
                module.kernels.push(Kernel { name: words.string()?, function: words.number()?, ..Kernel::default() });
                self.kernel_lines.push(self.line);
            }
            "workgroup_size" => kernel?.workgroup_size = Some([words.number()?, words.number()?, words.number()?]),
            "uniform_workgroups" => kernel?.uniform_workgroups = true,
            "flush_f32" => kernel?.float_mode.flush_f32 = true,
            "flush_f16_f64" => kernel?.float_mode.flush_f16_f64 = true,
            "argument" => kernel?.arguments.push(read_argument(words)?),
            "function" => {
                module.functions.push(Function { name: words.string()?, ..Function::default() });
                self.lines.push(vec![self.line]);
                self.names.clear();
                self.open.clear();
            }
            "slot" => function?.slots.push(words.layout()?),
            _ => {
                let mut function = std::mem::take(function?);
                self.read_instruction(&mut function, first, words)?;
                self.module.functions.pop();
                self.module.functions.push(function);
            }
        }
        words.next().map_or(Ok(()), |word| Err(format!("unexpected `{word}`")))
    }

    fn read_instruction(
        &mut self,
        function: &mut Function,
        first: &'a str,
        words: &mut Words<'a>,
    ) -> Result<(), String> {
        let value = Value(function.insts.len() as u32);
        let name = words.take("=").then_some(first);
        let mut ty = Type::Void;
        if name.is_some_and(|name| !name.starts_with('^')) {
            let word = words.word()?;
            ty = Type::ALL.into_iter().find(|ty| ty.name() == word).ok_or_else(|| format!("`{word}` is not a type"))?;
        }
        let mut inst = read_operation(if name.is_some() { words.word()? } else { first }, ty)?;
        match inst.op {
            Op::Const => {
                let bits = words.number::<u64>()?;
                if bits & !ty.mask() != 0 {
                    return Err("the constant does not fit its type".into());
                }
                inst.args[..2].copy_from_slice(&[Value(bits as u32), Value((bits >> 32) as u32)]);
            }
            Op::Arg | Op::KernelArg | Op::SlotAddr | Op::SharedAddr => inst.args[0] = Value(words.number()?),
            Op::Call => inst.args[2] = Value(words.number()?),
            _ => self.link(function, &mut inst, words)?,
        }
        let operands =
            std::iter::from_fn(|| words.next()).map(|name| self.lookup(name)).collect::<Result<Vec<_>, _>>()?;
        let count = inst.op.arity().or((inst.op == Op::CompareExchange).then_some(4));
        if count.is_some_and(|count| count != operands.len()) || inst.op == Op::ExitIf && operands.is_empty() {
            return Err(format!("`{}` has the wrong number of operands", inst.op.name()));
        }
        match inst.op.arity() {
            Some(arity) => inst.args[..arity].copy_from_slice(&operands),
            None => set_list(function, &mut inst, &operands),
        }
        function.facts.push(inst.constant().map_or(Facts::any(ty), Facts::exactly));
        function.insts.push(inst);
        self.lines.last_mut().into_iter().for_each(|lines| lines.insert(value.index(), self.line));
        match name.and_then(|name| self.names.insert(name, value)) {
            Some(_) => Err(format!("`{first}` is defined twice")),
            None => Ok(()),
        }
    }

    /// Fills in the fields that follow from the nesting.
    fn link(&mut self, function: &mut Function, inst: &mut Inst, words: &mut Words) -> Result<(), String> {
        let value = Value(function.insts.len() as u32);
        match inst.op {
            Op::Block | Op::Loop => self.open.push((value, Vec::new())),
            Op::Exit | Op::ExitIf => {
                let block = self.lookup(words.word()?)?;
                let place = self.open.binary_search_by_key(&block, |open| open.0).ok();
                let place = place.filter(|_| function[block].op == Op::Block).ok_or("it names no open block")?;
                self.open[place].1.push(value);
                inst.args[2] = block;
            }
            Op::End | Op::Repeat => {
                let (opens, field) = if inst.op == Op::End { (Op::Block, 0) } else { (Op::Loop, 2) };
                let innermost = self.open.pop().filter(|open| function[open.0].op == opens);
                let (opener, exits) = innermost.ok_or("it does not close the innermost region")?;
                function.insts[opener.index()].args[field] = value;
                inst.args[2] = opener;
                set_list(function, inst, &exits);
            }
            Op::Param | Op::Result => {
                let previous = function.insts.last().ok_or("nothing has these outputs")?;
                let owner = if previous.op == inst.op { previous.args[0] } else { Value(value.0 - 1) };
                if !matches!((function[owner].op, inst.op), (Op::Loop, Op::Param) | (Op::End | Op::Call, Op::Result)) {
                    return Err("nothing has these outputs".into());
                }
                inst.args[..2].copy_from_slice(&[owner, Value(value.0 - owner.0 - 1)]);
            }
            _ => {}
        }
        Ok(())
    }

    fn lookup(&self, name: &str) -> Result<Value, String> {
        self.names.get(name).copied().ok_or_else(|| format!("`{name}` is not defined yet"))
    }

    fn finish(self) -> Result<Module, ParseError> {
        let module = self.module;
        let error = |line, message: &str| Err(ParseError { line, message: message.into() });
        for (kernel, &line) in module.kernels.iter().zip(&self.kernel_lines) {
            if kernel.function as usize >= module.functions.len() {
                return error(line, "the kernel's function does not exist");
            }
        }
        for (function, lines) in module.functions.iter().zip(&self.lines) {
            for (inst, &line) in function.insts.iter().zip(lines) {
                match inst.op {
                    Op::Block if inst.args[0] == Value::NONE => return error(line, "the block is never closed"),
                    Op::Call if inst.target().index() >= module.functions.len() => {
                        return error(line, "no such function");
                    }
                    Op::SharedAddr if inst.number() as usize >= module.shared.len() => {
                        return error(line, "no such variable");
                    }
                    _ => {}
                }
            }
            if function.insts.is_empty() {
                return error(lines[0], "the function is empty");
            } else if let Err(broken) = verify(function) {
                return error(lines[broken.value.index()], broken.rule);
            }
        }
        Ok(module)
    }
}

fn set_list(function: &mut Function, inst: &mut Inst, list: &[Value]) {
    inst.args[..2].copy_from_slice(&[Value(function.lists.len() as u32), Value(list.len() as u32)]);
    function.lists.extend(list);
}

/// `operation` or `operation[attribute]`.
fn read_operation(word: &str, ty: Type) -> Result<Inst, String> {
    let (name, attr) = word.strip_suffix(']').and_then(|word| word.split_once('[')).unwrap_or((word, "0"));
    let op = *Op::ALL.iter().find(|op| op.name() == name).ok_or_else(|| format!("`{name}` is not an operation"))?;
    let attr = number::<u16>(attr)?;
    let below = |field: u16, count: usize| usize::from(field) < count;
    let is_valid = match op {
        _ if op.accesses_memory() => below(attr >> 9, AtomicOp::ALL.len()),
        Op::Reduce => {
            below(attr & 15, AtomicOp::ALL.len()) && below(attr >> 4 & 3, ScanKind::ALL.len()) && attr >> 6 <= 6
        }
        Op::ToGeneric | Op::FromGeneric | Op::InSpace => below(attr, Space::ALL.len()),
        Op::Loop => below(attr, LoopHint::ALL.len()),
        _ => true,
    };
    let has_result = !matches!(op.effect(), crate::Effect::Control | crate::Effect::Writes) && op != Op::Nop
        || matches!(op, Op::Param | Op::Result | Op::Atomic | Op::CompareExchange | Op::ImageAtomic | Op::Clock);
    if !is_valid {
        Err(format!("{attr:#x} is not an attribute of `{name}`"))
    } else if has_result != (ty != Type::Void) {
        Err(format!("`{name}` has {} result", if has_result { "a" } else { "no" }))
    } else {
        Ok(Inst::bare(op, ty, attr))
    }
}

fn read_argument(words: &mut Words) -> Result<Argument, String> {
    let (name, offset, layout) = (words.string()?, words.number()?, words.layout()?);
    let kind = match words.word()? {
        "value" => ArgumentKind::Value,
        "buffer" => ArgumentKind::Buffer { constant: words.take("constant"), restrict: words.take("restrict") },
        "dynamic_shared" => ArgumentKind::DynamicShared { pointee_align: words.number()? },
        "descriptors" => ArgumentKind::Descriptors {
            set: words.number()?,
            binding: words.number()?,
            kind: *crate::DescriptorKind::ALL
                .get(words.number::<usize>()?)
                .ok_or("no kind of descriptor has this number")?,
            count: words.number()?,
        },
        "image" => ArgumentKind::Image,
        "sampler" => ArgumentKind::Sampler,
        other => return Err(format!("`{other}` is not a kind of argument")),
    };
    Ok(Argument { name, kind, offset, layout })
}
