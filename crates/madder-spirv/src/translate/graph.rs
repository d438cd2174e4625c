//! Makes the graph of a function's blocks for the structuriser.
//!
//! Constant branches are resolved, a switch becomes a chain of tests, and branches skip blocks that do nothing. That
//! includes the blocks in which clang ends lifetimes and then switches on a variable that was just set.

use madder_ir::{IntCond, Value};

use super::ids::Def;
use super::scan::Function;
use super::structure::{Node, Role, Structure};
use super::types::Class;
use super::values::Want;
use super::{Cx, NONE, Span};
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::grammar::op;
use crate::text::opcode_name;

/// How many blocks one branch may skip.
const MAX_SKIPPED: usize = 16;

/// One step of a switch: the cases that share a target.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub selector: u32,
    cases: Span,
}

/// Node `n` is the function's block `n`; the tests follow the blocks.
#[derive(Default)]
pub struct Graph {
    pub structure: Structure,
    pub tests: Vec<Test>,
    /// Targets and values.
    cases: Vec<(u32, u64)>,
    blocks: Span,
}

impl<'a> Cx<'a> {
    /// Builds and orders the graph. Returns how many dispatch variables it needs.
    pub(super) fn order_blocks(&mut self, function: &Function) -> Result<u32> {
        self.graph.blocks = function.blocks;
        self.graph.tests.clear();
        self.graph.cases.clear();
        self.graph.structure.nodes.clear();
        self.graph.structure.nodes.extend((0..function.blocks.len).map(|node| Node::new(Role::Given(node), [NONE; 2])));
        for step in [Self::pin_loops, Self::connect] {
            for (node, block) in (0..).zip(function.blocks.range()) {
                let offset = self.scan.blocks[block].end as usize;
                step(self, node, Inst::at(self.words, offset)?).map_err(|error| self.placed(error, offset))?;
            }
        }
        self.graph.structure.solve()
    }

    fn node_of(&self, label: u32) -> Result<u32> {
        let Span { start, len } = self.graph.blocks;
        match self.ids.get(label).def {
            Def::Label(block) if block > start && block < start + len => Ok(block - start),
            _ => Err(invalid!("%{label} is not a block that can be branched to")),
        }
    }

    fn block_mut(&mut self, node: u32) -> &mut super::scan::Block {
        &mut self.scan.blocks[(self.graph.blocks.start + node) as usize]
    }

    /// The values and labels of a switch's cases.
    fn cases(&self, switch: Inst<'a>) -> Result<impl Iterator<Item = (u64, u32)> + use<'a>> {
        let selector = &self.types[self.ids.get(switch.word(1)).ty];
        ensure!(selector.class == Class::Scalar, "the selector is not an integer");
        let (width, mask) = (selector.scalar.dwords() as usize, selector.scalar.mask());
        ensure!(switch.from(3).len().is_multiple_of(width + 1), "the cases have the wrong width");
        let value = move |words: &[u32]| words.iter().rfold(0, |bits, &word| bits << 32 | u64::from(word)) & mask;
        Ok(switch.from(3).chunks(width + 1).map(move |case| (value(&case[..width]), case[width])))
    }

    /// Keeps loops' headers and merges from being skipped. That would fuse nested loops, or change where lanes meet.
    fn pin_loops(&mut self, node: u32, terminator: Inst<'a>) -> Result<()> {
        let mut labels = smallvec::SmallVec::<u32, 4>::new();
        match terminator.opcode() {
            op::Branch => labels.push(terminator.word(1)),
            op::BranchConditional => labels.extend([terminator.word(2), terminator.word(3)]),
            op::Switch => labels.extend(self.cases(terminator)?.map(|(_, label)| label).chain([terminator.word(2)])),
            _ => {}
        }
        for label in labels {
            let target = self.node_of(label)?;
            self.block_mut(target).passable &= target > node;
        }
        let merge = self.block_mut(node).merge;
        if merge != 0 && !self.globals.physical {
            let merge = self.node_of(merge)?;
            self.block_mut(merge).passable = false;
            self.graph.structure.nodes[node as usize].merge = merge;
        }
        Ok(())
    }

    /// The label that a terminator picks, if it has no choice or its operand has these bits.
    fn decide(&self, terminator: Inst<'a>, operand: Option<u64>) -> Result<Option<u32>> {
        Ok(match (terminator.opcode(), operand.or_else(|| self.known(terminator.word(1)))) {
            (op::Branch, _) => Some(terminator.word(1)),
            (op::BranchConditional, Some(bits)) => Some(terminator.word(if bits != 0 { 2 } else { 3 })),
            (op::Switch, Some(bits)) => Some(
                self.cases(terminator)?.find(|&(value, _)| value == bits).map_or(terminator.word(2), |case| case.1),
            ),
            _ => None,
        })
    }

    /// Where a branch from `source` to `label` ends up; `NONE` if that is declared unreachable.
    fn follow(&mut self, source: u32, label: u32) -> Result<u32> {
        let ((root, constant), mut node) = (self.block_mut(source).sets, self.node_of(label)?);
        for _ in 0..MAX_SKIPPED {
            let block = *self.block_mut(node);
            if !block.passable {
                break;
            }
            let terminator = Inst::at(self.words, block.end as usize)?;
            if terminator.opcode() == op::Unreachable {
                return Ok(NONE);
            }
            let operand = self.known(constant).filter(|_| root != NONE && block.loads == (root, terminator.word(1)));
            let Some(label) = self.decide(terminator, operand)? else { break };
            node = self.node_of(label)?;
        }
        Ok(node)
    }

    fn connect(&mut self, node: u32, terminator: Inst<'a>) -> Result<()> {
        self.graph.structure.nodes[node as usize].next = match (self.decide(terminator, None)?, terminator.opcode()) {
            (Some(label), _) => [self.follow(node, label)?, NONE],
            (_, op::BranchConditional) => {
                two_way(self.follow(node, terminator.word(2))?, self.follow(node, terminator.word(3))?)
            }
            (_, op::Switch) => [self.add_tests(node, terminator)?, NONE],
            (
                _,
                op::Return
                | op::ReturnValue
                | op::Unreachable
                | op::Kill
                | op::TerminateInvocation
                | op::EmitMeshTasksEXT,
            ) => [NONE; 2],
            (_, opcode) => return Err(unsupported!("{}", opcode_name(opcode))),
        };
        Ok(())
    }

    /// Returns the first node of the chain.
    fn add_tests(&mut self, node: u32, switch: Inst<'a>) -> Result<u32> {
        let (first, mut otherwise) = (self.graph.cases.len(), self.follow(node, switch.word(2))?);
        for (value, label) in self.cases(switch)? {
            let target = self.follow(node, label)?;
            if target != otherwise && target != NONE {
                self.graph.cases.push((target, value));
            }
        }
        let Graph { structure, tests, cases, .. } = &mut *self.graph;
        cases[first..].sort_unstable();
        let mut end = cases.len();
        for group in cases[first..].chunk_by(|a, b| a.0 == b.0).rev() {
            let number = structure.nodes.len() as u32;
            structure.nodes.push(Node::new(Role::Given(number), two_way(group[0].0, otherwise)));
            tests.push(Test { selector: switch.word(1), cases: Span::between(end - group.len(), end) });
            (otherwise, end) = (number, end - group.len());
        }
        Ok(otherwise)
    }

    /// Whether the selector has one of a test's values.
    pub(super) fn test(&mut self, test: Test) -> Result<Value> {
        let selector = self.scalar(test.selector, Want::Int)?;
        let mut holds = self.b.bool(false);
        for &(_, value) in &self.graph.cases[test.cases.range()] {
            let equal = self.b.icmp_imm(IntCond::EQ, selector, value);
            holds = self.b.or(holds, equal);
        }
        Ok(holds)
    }
}

fn two_way(taken: u32, otherwise: u32) -> [u32; 2] {
    if taken == NONE || taken == otherwise { [otherwise, NONE] } else { [taken, otherwise] }
}
