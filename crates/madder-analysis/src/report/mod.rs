//! One page of HTML that needs nothing else: the figures as JSON, and a script that draws only what is in view.

use madder_object::{CodeObject, SourceFile};
use serde::Serialize;

use crate::blocks::Block;
use crate::flow::Functions;
use crate::live::{Holder, Pressure};
use crate::occupancy::Resident;
use crate::{KernelStats, Mix};

/// A kernel and the functions that it calls. What there is one of for each instruction is in columns, which are smaller.
#[derive(Default, Serialize)]
struct Kernel {
    stats: KernelStats,
    advice: String,
    steps: Vec<(u32, u32)>,
    /// Where its object's files start among the report's.
    first_file: usize,
    text: Vec<String>,
    address: Vec<u64>,
    kind: Vec<&'static str>,
    file: Vec<u32>,
    /// Zero if it has none.
    line: Vec<u32>,
    vgprs: Vec<u32>,
    sgprs: Vec<u32>,
    blocks: Vec<Block>,
    /// The name of each function, after its first block.
    functions: Vec<(usize, String)>,
    peak: usize,
    holders: Vec<Holder>,
}

#[derive(Serialize)]
struct Report<'a> {
    title: &'a str,
    files: Vec<&'a SourceFile>,
    kernels: Vec<Kernel>,
}

impl Kernel {
    fn of(kernel: &madder_object::Kernel, object: &CodeObject, functions: &Functions) -> Kernel {
        let stats = KernelStats::of(kernel, functions, object.target);
        let steps = Resident { info: &kernel.info, target: object.target }.vgpr_steps();
        let mut page = Kernel { advice: stats.next_wave.to_string(), stats, steps, ..Kernel::default() };
        for function in functions.reachable_from(kernel.entry) {
            let (pressure, first, first_block) = (Pressure::of(function), page.text.len(), page.blocks.len());
            if page.vgprs.get(page.peak).is_none_or(|&most| pressure.most().vgprs > most) {
                (page.peak, page.holders) = (first + pressure.peak, pressure.holders(function, &object.lines));
            }
            for (line, live) in function.lines.iter().zip(&pressure.live) {
                let place = object.lines.at(line.address);
                page.text.push(line.text(object.target, function.wave));
                page.address.push(line.address);
                page.kind.push(Mix::default().counter(&line.decoded).0);
                page.file.push(place.map_or(0, |place| place.file));
                page.line.push(place.map_or(0, |place| place.line));
                page.vgprs.push(live.vgprs);
                page.sgprs.push(live.sgprs);
            }
            page.functions.push((first_block, function.symbol.name.clone()));
            page.blocks.extend(function.blocks().into_iter().map(|Block { lines, taken, next }| Block {
                lines: first + lines.start..first + lines.end,
                taken: taken.map(|block| first_block + block),
                next: next.map(|block| first_block + block),
            }));
        }
        page
    }
}

/// A report on some code objects, such as those of one program for several targets.
pub fn report(title: &str, objects: &[CodeObject]) -> String {
    let mut report = Report { title, files: Vec::new(), kernels: Vec::new() };
    for object in objects {
        let (files, functions): (Vec<&SourceFile>, _) =
            (object.lines.files.iter().collect(), Functions::decode(object));
        if !report.files.ends_with(&files) {
            report.files.extend(&files);
        }
        let first_file = report.files.len() - files.len();
        report.kernels.extend(
            object.kernels.iter().map(|kernel| Kernel { first_file, ..Kernel::of(kernel, object, &functions) }),
        );
    }
    // With no `<` in it, nothing in the data can end its element.
    let data = serde_json::to_string(&report).expect("plain data always encodes").replace('<', "\\u003c");
    format!(include_str!("page.html"), style = include_str!("page.css"), script = include_str!("page.js"), data = data)
}
