//! A function's basic blocks, and their graph as DOT.

use std::fmt::Write;
use std::ops::Range;

use madder_object::CodeObject;
use serde::Serialize;

use crate::flow::{Function, Functions};

/// Instructions that always run together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Block {
    pub lines: Range<usize>,
    /// The blocks that it branches to, and that it falls into.
    pub taken: Option<usize>,
    pub next: Option<usize>,
}

impl Function<'_> {
    pub(crate) fn blocks(&self) -> Vec<Block> {
        let starts_block = |&index: &usize| {
            index == 0 || !self.predecessors(index).eq([index - 1]) || self.branch_target(index - 1).is_some()
        };
        let starts: Vec<usize> = (0..self.lines.len()).filter(starts_block).collect();
        let block = |(number, &start): (usize, &usize)| {
            let end = starts.get(number + 1).copied().unwrap_or(self.lines.len());
            let taken = self.branch_target(end - 1).and_then(|target| starts.binary_search(&target).ok());
            let next = (end < self.lines.len() && self.lines[end - 1].falls_through()).then_some(number + 1);
            Block { lines: start..end, taken, next }
        };
        starts.iter().enumerate().map(block).collect()
    }
}

/// Text for a quoted string of DOT, which also reads escapes and HTML's entities.
fn escaped(text: &str) -> String {
    crate::printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

fn write_graph(out: &mut String, object: &CodeObject) -> std::fmt::Result {
    writeln!(out, "digraph {{\n  node [shape=box, fontname=monospace];")?;
    for (address, function) in &Functions::decode(object).0 {
        writeln!(out, "  subgraph cluster_{address:x} {{\n    label=\"{}\";", escaped(&function.symbol.name))?;
        let blocks = function.blocks();
        let start = |block: usize| function.lines[blocks[block].lines.start].address;
        for (number, block) in blocks.iter().enumerate() {
            write!(out, "    b{0:x} [label=\".L{0:x}:\\l", start(number))?;
            let mut last = None;
            for line in &function.lines[block.lines.clone()] {
                if let Some(place) = object.lines.at(line.address).filter(|&place| last.replace(place) != Some(place)) {
                    write!(out, "; {}\\l", escaped(&crate::source::name_of(&object.lines, place)))?;
                }
                write!(out, "  {}\\l", escaped(&line.text(object.target, function.wave)))?;
            }
            writeln!(out, "\"];")?;
            for (target, style) in [(block.taken, ""), (block.next, " [style=dashed]")] {
                target.iter().try_for_each(|&target| {
                    writeln!(out, "    b{:x} -> b{:x}{style};", start(number), start(target))
                })?;
            }
        }
        writeln!(out, "  }}")?;
    }
    writeln!(out, "}}")
}

/// The control-flow graph of every function, for Graphviz. An edge that only falls through is dashed.
pub fn dot(object: &CodeObject) -> String {
    let mut text = String::new();
    write_graph(&mut text, object).expect("a string takes any text");
    text
}
