//! A function's graph of blocks and its dominators, and the rules for branches and phis.
//!
//! Dominators are found as in Lengauer and Tarjan's simple algorithm, which has no quadratic case.

use std::ops::Range;

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{capability, loop_control as control, op};

use crate::error::{Result, among, ensure, refuse};
use crate::module::Module;
use crate::traits::*;

pub const NONE: u32 = u32::MAX;

/// A list for each node.
#[derive(Default)]
pub struct Lists {
    starts: Vec<u32>,
    items: Vec<u32>,
}

impl Lists {
    #[inline]
    pub fn of(&self, node: u32) -> &[u32] {
        &self.items[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn clear(&mut self) {
        self.starts.clear();
        self.starts.push(0);
        self.items.clear();
    }

    pub fn push(&mut self, list: impl IntoIterator<Item = u32>) {
        self.items.extend(list);
        self.starts.push(self.items.len() as u32);
    }

    /// Becomes, for each node, the nodes whose lists have it, in rising order.
    fn invert(&mut self, other: &Lists) {
        self.starts.clear();
        self.starts.resize(other.len() + 2, 0);
        other.items.iter().for_each(|&target| self.starts[target as usize + 2] += 1);
        (2..self.starts.len()).for_each(|index| self.starts[index] += self.starts[index - 1]);
        self.items.resize(other.items.len(), 0);
        for source in 0..other.len() as u32 {
            for &target in other.of(source) {
                self.items[self.starts[target as usize + 1] as usize] = source;
                self.starts[target as usize + 1] += 1;
            }
        }
        self.starts.pop();
    }
}

#[derive(Clone, Copy)]
pub struct Node {
    /// Its immediate dominator.
    pub parent: u32,
    /// Its place in preorder, and in postorder; `NONE` if it cannot be reached.
    number: u32,
    pub finish: u32,
    /// The start and the size of its interval in a walk of the dominator tree.
    enter: u32,
    size: u32,
    /// The paper's: the number of its semidominator, its links in the forest, and those of its bucket.
    semi: u32,
    ancestor: u32,
    best: u32,
    bucket: u32,
    next: u32,
}

/// A graph whose entry is node 0.
#[derive(Default)]
pub struct Graph {
    pub successors: Lists,
    pub predecessors: Lists,
    pub nodes: Vec<Node>,
    preorder: Vec<u32>,
    pub postorder: Vec<u32>,
    stack: Vec<(u32, u32)>,
}

impl std::ops::Index<u32> for Graph {
    type Output = Node;

    fn index(&self, node: u32) -> &Node {
        &self.nodes[node as usize]
    }
}

impl std::ops::IndexMut<u32> for Graph {
    fn index_mut(&mut self, node: u32) -> &mut Node {
        &mut self.nodes[node as usize]
    }
}

impl Graph {
    fn search(&mut self) {
        let (parent, number, finish, semi, ancestor, best, bucket, next) = [NONE; 8].into();
        self.nodes.clear();
        let unseen = Node { parent, number, finish, enter: 0, size: 0, semi, ancestor, best, bucket, next };
        self.nodes.resize(self.successors.len(), unseen);
        self.preorder.clear();
        self.postorder.clear();
        self.stack.push((0, 0));
        while let Some((node, edge)) = self.stack.pop() {
            if edge == 0 {
                let (number, parent) = (self.preorder.len() as u32, self.stack.last().map_or(NONE, |top| top.0));
                self[node] = Node { parent, number, semi: number, best: node, size: 1, ..unseen };
                self.preorder.push(node);
            }
            let Some(&target) = self.successors.of(node).get(edge as usize) else {
                self[node].finish = self.postorder.len() as u32;
                self.postorder.push(node);
                continue;
            };
            self.stack.push((node, edge + 1));
            if self[target].number == NONE {
                self.stack.push((target, 0));
            }
        }
    }

    /// The node with the least semidominator on the forest's path to `node`. Compresses the path.
    fn evaluate(&mut self, node: u32) -> u32 {
        let mut at = node;
        while self[at].ancestor != NONE && self[self[at].ancestor].ancestor != NONE {
            self.stack.push((at, 0));
            at = self[at].ancestor;
        }
        while let Some((at, _)) = self.stack.pop() {
            let above = self[self[at].ancestor];
            if self[above.best].semi < self[self[at].best].semi {
                self[at].best = above.best;
            }
            self[at].ancestor = above.ancestor;
        }
        self[node].best
    }

    /// Finds the predecessors and the dominators, given the successors.
    pub fn solve(&mut self) {
        self.predecessors.invert(&self.successors);
        self.search();
        for index in (1..self.preorder.len()).rev() {
            let (node, parent) = (self.preorder[index], self[self.preorder[index]].parent);
            for edge in 0..self.predecessors.of(node).len() {
                let source = self.predecessors.of(node)[edge];
                if self[source].number != NONE {
                    let best = self.evaluate(source);
                    self[node].semi = self[node].semi.min(self[best].semi);
                }
            }
            let semi = self.preorder[self[node].semi as usize];
            (self[node].next, self[node].ancestor) = (std::mem::replace(&mut self[semi].bucket, node), parent);
            let mut waiting = std::mem::replace(&mut self[parent].bucket, NONE);
            while waiting != NONE {
                let best = self.evaluate(waiting);
                self[waiting].parent = if self[best].semi < self[waiting].semi { best } else { parent };
                waiting = self[waiting].next;
            }
        }
        let preorder = std::mem::take(&mut self.preorder);
        for &node in &preorder[1..] {
            if self[node].parent != preorder[self[node].semi as usize] {
                self[node].parent = self[self[node].parent].parent;
            }
        }
        for &node in preorder[1..].iter().rev() {
            let Node { parent, size, .. } = self[node];
            (self[node].enter, self[parent].size) = (self[parent].size, self[parent].size + size);
        }
        preorder[1..].iter().for_each(|&node| self[node].enter += self[self[node].parent].enter);
        self.preorder = preorder;
    }

    pub fn interval(&self, node: u32) -> Range<u32> {
        self[node].enter..self[node].enter + self[node].size
    }
}

/// The current function's graphs, whose nodes count from its first block.
#[derive(Default)]
pub struct Flow {
    pub graph: Graph,
    pub structure: crate::structure::Structure,
    /// For each block, the last block that it precedes and the last phi that has named it.
    marks: Vec<[u32; 2]>,
    /// The block whose predecessors are marked, and how many it has.
    marked: (u32, usize),
}

impl<'a> Module<'a> {
    /// Whether the first block dominates the second. Everything does so if the second cannot be reached.
    #[inline]
    pub fn dominates(&self, first: u32, second: u32) -> bool {
        let (outer, inner) = (self.blocks.get(first as usize), &self.blocks[second as usize].dominates);
        inner.is_empty() || outer.is_some_and(|outer| outer.dominates.contains(&inner.start))
    }

    /// The node of one of the current function's labels.
    pub fn node_of(&self, label: u32) -> Result<u32> {
        let (def, blocks) = (self.def(label), &self.function.blocks);
        ensure!(def.is(op::Label) && blocks.contains(&(def.index as usize)), "%{label} is no block of this function");
        Ok(def.index - blocks.start as u32)
    }

    /// The labels that a terminator names, a switch's default first.
    fn targets(&self, terminator: Inst<'a>) -> impl Iterator<Item = u32> + use<'a> {
        let (words, step) = match terminator.opcode() {
            op::Branch => (terminator.from(1), 1),
            op::BranchConditional => (&terminator.words()[2..4], 1),
            op::Switch => (terminator.from(2), 1 + self.ty(terminator.word(1)).width.div_ceil(32).max(1) as usize),
            _ => (&[][..], 1),
        };
        words.iter().copied().step_by(step)
    }

    pub fn analyse_function(&mut self) -> Result {
        let (blocks, mut graph) = (self.function.blocks.clone(), std::mem::take(&mut self.flow.graph));
        graph.successors.clear();
        for block in &self.blocks[blocks.clone()] {
            let mut add = |label| {
                graph.successors.items.push(self.node_of(label)?);
                ensure!(label != self.blocks[blocks.start].label, "a function's first block cannot be branched to");
                Ok(())
            };
            self.targets(self.inst_at(block.end)).try_for_each(&mut add).map_err(|fault| fault.at(block.end))?;
            graph.successors.push([]);
        }
        graph.solve();
        for (node, block) in (0..).zip(&mut self.blocks[blocks.clone()]) {
            let (parent, interval) = (graph[node].parent, graph.interval(node));
            ensure!(parent == NONE || parent < node, "the block %{} comes before its dominator", block.label);
            block.dominates = blocks.start as u32 + interval.start..blocks.start as u32 + interval.end;
        }
        self.flow.graph = graph;
        self.flow.marks.resize(self.flow.marks.len().max(blocks.len()), [0; 2]);
        if self.is_shader() { self.check_structure() } else { Ok(()) }
    }

    pub fn check_phi(&mut self, inst: Inst) -> Result {
        let (ty, first) = (*self.type_named(inst.word(1)), self.function.blocks.start as u32);
        refuse!(ty.is(VOID), "an OpPhi cannot be void");
        let is_handle = ty.is(SAMPLED_IMAGE) || self.is_shader() && ty.is(IMAGE | SAMPLER);
        let takes_handles = self.options.before_hlsl_legalization || self.has(capability::BindlessTextureNV);
        refuse!(is_handle && !takes_handles, "an OpPhi cannot choose an image or a sampler");
        if self.flow.marked.0 != self.block {
            let sources = self.flow.graph.predecessors.of(self.block - first);
            sources.iter().for_each(|&source| self.flow.marks[source as usize][0] = self.block);
            self.flow.marked = (self.block, sources.chunk_by(u32::eq).count());
        }
        let count = self.flow.marked.1;
        ensure!(inst.from(3).len() == 2 * count, "the OpPhi needs one value for each of {count} predecessors");
        for &[value, label] in inst.from(3).as_chunks().0 {
            self.expect_type(value, ty.id)?;
            let node = self.node_of(label)?;
            let [precedes, named_by] =
                std::mem::replace(&mut self.flow.marks[node as usize], [self.block, self.offset]);
            ensure!(precedes == self.block && named_by != self.offset, "%{label} is not another predecessor");
            let home = self.def(value).block;
            let is_visible = home == 0 || self.dominates(home, first + node) || !self.is_reachable();
            ensure!(is_visible, "the definition of %{value} does not dominate %{label}");
        }
        Ok(())
    }

    fn is_reachable(&self) -> bool {
        !self.blocks[self.block as usize].dominates.is_empty()
    }

    /// Merge instructions and terminators.
    pub fn check_control(&self, inst: Inst) -> Result {
        let result = self.ty(self.function.id);
        let terminator = || self.inst_at(self.blocks[self.block as usize].end).opcode();
        match inst.opcode() {
            op::SelectionMerge => {
                self.node_of(inst.word(1))?;
                ensure!(among!(terminator(), op: BranchConditional Switch), "a selection needs a choice of branches");
            }
            op::LoopMerge => {
                let ([merge, next], mask) = ([self.node_of(inst.word(1))?, self.node_of(inst.word(2))?], inst.word(3));
                ensure!(among!(terminator(), op: Branch BranchConditional), "a loop's header must end in a branch");
                refuse!(merge == next, "a loop's merge block cannot be its continue target");
                refuse!(inst.word(1) == self.blocks[self.block as usize].label, "a loop cannot merge at its header");
                let unrolls = mask & (control::Unroll | control::PeelCount | control::PartialCount) != 0;
                refuse!(unrolls && mask & control::DontUnroll != 0, "DontUnroll contradicts another loop control");
                let earlier = mask & (control::DependencyLength | control::MinIterations | control::MaxIterations);
                let multiple = inst.word(4 + earlier.count_ones() as usize);
                refuse!(mask & control::IterationMultiple != 0 && multiple == 0, "IterationMultiple cannot be zero");
            }
            op::BranchConditional => {
                self.expect(inst.word(1), BOOLEAN)?;
                ensure!(matches!(inst.words().len(), 4 | 6), "a branch has two weights or none");
                let must_differ = self.minor_version >= 6 || self.function.stages & crate::stages::RECONVERGES != 0;
                refuse!(must_differ && inst.word(2) == inst.word(3), "the two targets must differ");
            }
            op::Switch => {
                self.expect(inst.word(1), INTEGER)?;
                let limit = self.options.limits.switch_branches;
                ensure!(self.targets(inst).count() - 1 <= limit as usize, "a switch has at most {limit} cases");
            }
            op::Return => ensure!(result.is(VOID), "the function must return a value"),
            op::ReturnValue => {
                refuse!(result.is(VOID), "the function returns nothing");
                self.expect_type(inst.word(1), result.id)?;
            }
            _ => {}
        }
        Ok(())
    }
}
