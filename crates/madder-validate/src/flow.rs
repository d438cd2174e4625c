//! The rules for branches, phis and dominance.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{capability, loop_control as control, op};

use crate::error::{Result, among, ensure, refuse};
use crate::graph::{Graph, NONE};
use crate::module::Module;
use crate::traits::*;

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
                graph.successors.add(self.node_of(label)?);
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
