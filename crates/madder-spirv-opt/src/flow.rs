//! Puts a function's blocks in order, and finds their dominators and the constructs that hold them.
//!
//! Leaves the blocks in reverse postorder, with each construct in one piece before its merge block. Blocks that cannot
//! be reached are dropped, or emptied if a construct names them. Each phi then has one value for each predecessor.

use madder_spirv::grammar::op;
use madder_validate::graph::{Graph, Lists, NONE};

use crate::module::{Block, Function, Id, Module};

#[derive(Clone, Copy, Default)]
pub struct Position {
    /// The innermost header whose construct holds the block, other than itself; or `NONE`.
    pub header: u32,
    /// Whether it is in a continue construct, at any depth.
    pub is_continuing: bool,
    /// The header that names it as its merge block or its continue target; or `NONE`.
    pub owner: u32,
    pub is_merge: bool,
    pub is_continue_target: bool,
}

#[derive(Default)]
pub struct Flow {
    pub graph: Graph,
    pub positions: Vec<Position>,
    /// The dominator tree in preorder. A block follows all its predecessors but those that close loops.
    pub walk: Vec<u32>,
    edges: Lists,
    marks: Vec<u32>,
}

impl Module {
    /// The labels that a terminator or a merge instruction names.
    pub fn targets(&self, id: Id) -> impl Iterator<Item = Id> {
        self.ids(id).filter(|&arg| self[arg].op == op::Label)
    }

    /// The index of the block that an operand names.
    #[inline]
    pub fn block_named(&self, id: Id, index: usize) -> u32 {
        self[self.arg(id, index)].block
    }
}

fn postorder(edges: &Lists) -> Vec<u32> {
    let (mut order, mut is_seen, mut stack) =
        (Vec::with_capacity(edges.count()), vec![false; edges.count()], Vec::with_capacity(edges.count()));
    stack.push((0, 0));
    is_seen[0] = true;
    while let Some((node, edge)) = stack.pop() {
        let Some(&target) = edges.of(node).iter().rev().nth(edge) else {
            order.push(node);
            continue;
        };
        stack.push((node, edge + 1));
        if !std::mem::replace(&mut is_seen[target as usize], true) {
            stack.push((target, 0));
        }
    }
    order
}

impl Flow {
    #[inline]
    pub fn dominates(&self, above: u32, below: u32) -> bool {
        self.is_reached(above)
            && self.is_reached(below)
            && self.graph.interval(above).contains(&self.graph.interval(below).start)
    }

    #[inline]
    pub fn is_reached(&self, block: u32) -> bool {
        self.graph.nodes.get(block as usize).is_some_and(|node| node.finish != NONE)
    }

    /// Whether a header's merge block is entered only from the header, or plainly from the construct's own level.
    pub fn has_plain_exits(&self, m: &Module, blocks: &[Block], header: u32) -> bool {
        let is_plain = |&source: &u32| {
            let block = &blocks[source as usize];
            source == header || self.positions[source as usize].header == header && m[block.end].op == op::Branch
        };
        let merge = m.block_named(blocks[header as usize].merge, 0);
        merge == NONE || self.graph.predecessors.of(merge).iter().all(is_plain)
    }

    pub fn arrange(&mut self, m: &mut Module, function: &mut Function) {
        if function.blocks.len() > 1 {
            self.sort(m, &mut function.blocks);
        }
        self.update(m, function);
    }

    /// The same for blocks that are still in order, and can all still be reached.
    pub fn update(&mut self, m: &mut Module, function: &Function) {
        (0..).zip(&function.blocks).for_each(|(index, block)| m[block.label].block = index);
        self.marks.clear();
        self.marks.resize(function.blocks.len(), NONE);
        self.graph.successors.clear();
        for (index, block) in (0..).zip(&function.blocks) {
            let is_new = |&target: &u32| std::mem::replace(&mut self.marks[target as usize], index) != index;
            self.graph.successors.push(m.targets(block.end).map(|label| m[label].block).filter(is_new));
        }
        self.graph.solve();
        self.place(m, &function.blocks);
        for index in 0..function.blocks.len() as u32 {
            self.repair_phis(m, &function.blocks, index);
            function.blocks[index as usize].insts().for_each(|id| m[id].block = index);
        }
    }

    fn find_edges(&mut self, m: &Module, blocks: &[Block], follows_merges: bool) {
        self.edges.clear();
        for block in blocks {
            // Edges are searched last first, so that the merge block comes last, after the continue target.
            let named = if follows_merges { [m.arg(block.merge, 1), m.arg(block.merge, 0)] } else { [0; 2] };
            let labels = m.targets(block.end).chain(named.into_iter().filter(|&label| label != 0));
            self.edges.push(labels.map(|label| m[label].block));
        }
    }

    fn sort(&mut self, m: &mut Module, blocks: &mut Vec<Block>) {
        (0..).zip(&*blocks).for_each(|(index, block)| m[block.label].block = index);
        self.find_edges(m, blocks, false);
        let mut order = postorder(&self.edges);
        let mut is_reached = vec![false; blocks.len()];
        order.iter().for_each(|&block| is_reached[block as usize] = true);
        for &header in order.iter().filter(|_| order.len() < is_reached.len()) {
            let Block { label: header_label, merge, .. } = blocks[header as usize];
            for (index, label) in [m.arg(merge, 0), m.arg(merge, 1)].into_iter().enumerate() {
                if label == 0 || is_reached[m[label].block as usize] {
                    continue;
                }
                if m.traits.is_shader {
                    let end = match index {
                        0 => m.add(op::Unreachable, 0, &[], &[]),
                        _ => m.add(op::Branch, 0, &[header_label], &[]),
                    };
                    blocks[m[label].block as usize] = Block { label, end, ..Block::default() };
                } else {
                    // In a kernel, a merge instruction is only a hint.
                    blocks[header as usize].merge = 0;
                }
            }
        }
        if m.traits.is_shader {
            self.find_edges(m, blocks, true);
            order = postorder(&self.edges);
        }
        blocks.iter().for_each(|block| m[block.label].block = NONE);
        *blocks = order.iter().rev().map(|&block| std::mem::take(&mut blocks[block as usize])).collect();
    }

    fn place(&mut self, m: &Module, blocks: &[Block]) {
        let positions = &mut self.positions;
        positions.clear();
        positions.resize(blocks.len(), Position { owner: NONE, ..Position::default() });
        let mut header = NONE;
        for (index, block) in (0..).zip(blocks) {
            let merge_of = |header: u32| blocks.get(header as usize).map_or(0, |block| block.merge);
            while header != NONE && m.block_named(merge_of(header), 0) <= index {
                header = positions[header as usize].header;
            }
            let is_inherited = positions.get(header as usize).is_some_and(|outer| outer.is_continuing);
            positions[index as usize].header = header;
            positions[index as usize].is_continuing =
                is_inherited || header != NONE && m.block_named(merge_of(header), 1) <= index;
            if block.merge != 0 {
                if let Some(merge) = positions.get_mut(m.block_named(block.merge, 0) as usize) {
                    (merge.is_merge, merge.owner) = (true, index);
                }
                if let Some(target) = positions.get_mut(m.block_named(block.merge, 1) as usize) {
                    target.is_continue_target = true;
                    target.is_continuing |= m.arg(block.merge, 1) == block.label;
                    target.owner = if target.owner == NONE { index } else { target.owner };
                }
                header = if m.traits.is_shader { index } else { NONE };
            }
        }
        self.walk.clear();
        self.walk.resize(self.graph.postorder.len(), 0);
        self.graph.postorder.iter().for_each(|&block| self.walk[self.graph.interval(block).start as usize] = block);
    }

    /// Gives each phi its values in the order of the predecessors.
    fn repair_phis(&mut self, m: &mut Module, blocks: &[Block], block: u32) {
        let sources = self.graph.predecessors.of(block);
        for &phi in &blocks[block as usize].phis {
            self.marks.clear();
            self.marks.extend(sources.iter().flat_map(|&source| [0, blocks[source as usize].label]));
            for &[value, label] in m.args(phi).as_chunks().0 {
                let source = m[m.resolve(label)].block;
                if let Some(at) = sources.binary_search(&source).ok().filter(|_| self.is_reached(source)) {
                    self.marks[2 * at] = value;
                }
            }
            for value in self.marks.iter_mut().filter(|value| **value == 0) {
                *value = m.undefined(m[phi].ty);
            }
            if m.args(phi) != self.marks {
                m.rewrite(phi, op::Phi, &self.marks, &[]);
            }
        }
    }
}
