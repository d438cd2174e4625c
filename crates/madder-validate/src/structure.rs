//! The rules of structured control flow, for shaders.
//!
//! The specification defines each construct as a set of blocks, and listing those is quadratic in their depth. Here
//! each block gets only its innermost construct, from its dominator's, and each edge is then judged in constant time.

use madder_spirv::grammar::op;

use crate::error::{Result, ensure, fail, refuse};
use crate::graph::{Graph, NONE};
use crate::module::Module;
use crate::stages::RECONVERGES;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Function,
    Selection,
    Switch,
    Case,
    Loop,
    Continue,
}

#[derive(Clone, Copy)]
struct Construct {
    form: Form,
    /// The node with the merge instruction, which for a case or a continue construct is its parent's.
    header: u32,
    /// The innermost loop or continue construct, and the header of the innermost switch within that.
    in_loop: u32,
    in_switch: u32,
    depth: u32,
}

#[derive(Clone, Copy)]
struct Role {
    /// For a header, its merge block and its continue target; for those and for a case, the header.
    merge: u32,
    next: u32,
    merge_of: u32,
    next_of: u32,
    case_of: u32,
    /// The construct that it is entered in, and the one that it ends in, which a header opens.
    outer: u32,
    inner: u32,
    /// For a loop's header, the block that branches back.
    latch: u32,
    falls_into: u32,
    is_fallen_into: bool,
    /// Whether a merge instruction or an earlier choice has named it.
    is_named: bool,
}

const PLAIN: Role = Role {
    merge: NONE,
    next: NONE,
    merge_of: NONE,
    next_of: NONE,
    case_of: NONE,
    outer: 0,
    inner: 0,
    latch: NONE,
    falls_into: NONE,
    is_fallen_into: false,
    is_named: false,
};

#[derive(Default)]
pub struct Structure {
    /// With edges from each header to its merge block and its continue target.
    graph: Graph,
    roles: Vec<Role>,
    /// Each with the node that starts it.
    constructs: Vec<(Construct, u32)>,
}

impl Structure {
    fn role(&mut self, node: u32) -> &mut Role {
        &mut self.roles[node as usize]
    }

    fn construct(&self, index: u32) -> Construct {
        self.constructs[index as usize].0
    }

    fn open(&mut self, form: Form, header: u32, start: u32, parent: u32) -> u32 {
        let (index, mut construct) =
            (self.constructs.len() as u32, Construct { form, header, ..self.construct(parent) });
        match form {
            Form::Loop | Form::Continue => (construct.in_loop, construct.in_switch) = (index, NONE),
            Form::Switch => construct.in_switch = header,
            _ => {}
        }
        construct.depth += u32::from(!matches!(form, Form::Case | Form::Continue));
        self.constructs.push((construct, start));
        index
    }
}

impl Module<'_> {
    fn label(&self, node: u32) -> u32 {
        self.blocks[self.function.blocks.start + node as usize].label
    }

    pub fn check_structure(&mut self) -> Result {
        let mut structure = std::mem::take(&mut self.flow.structure);
        self.find_headers(&mut structure)?;
        structure.constructs.clear();
        let function = Construct { form: Form::Function, header: NONE, in_loop: NONE, in_switch: NONE, depth: 0 };
        structure.constructs.push((function, 0));
        for step in [Self::place_block, Self::check_edges, Self::check_header] {
            for index in (0..structure.graph.postorder.len()).rev() {
                let node = structure.graph.postorder[index];
                let end = self.blocks[self.function.blocks.start + node as usize].end;
                step(self, &mut structure, node).map_err(|fault| fault.at(end))?;
            }
        }
        self.flow.structure = structure;
        Ok(())
    }

    fn find_headers(&self, s: &mut Structure) -> Result {
        s.roles.clear();
        s.roles.resize(self.function.blocks.len(), PLAIN);
        s.graph.successors.clear();
        for (node, block) in (0..).zip(&self.blocks[self.function.blocks.clone()]) {
            let inst = self.inst_at(block.merge);
            let target = |word| self.node_of(inst.word(word)).map_err(|fault| fault.at(block.merge));
            let merge = if block.merge != 0 { target(1)? } else { NONE };
            let next = if inst.opcode() == op::LoopMerge { target(2)? } else { NONE };
            (s.role(node).merge, s.role(node).next) = (merge, next);
            if merge != NONE {
                let other = std::mem::replace(&mut s.role(merge).merge_of, node);
                ensure!(other == NONE, "%{} is the merge block of two headers", inst.word(1));
            }
            let declared = [merge, next].into_iter().filter(|&target| target != NONE);
            s.graph.successors.push(declared.chain(self.flow.graph.successors.of(node).iter().copied()));
        }
        s.graph.solve();
        Ok(())
    }

    fn terminator(&self, node: u32) -> u32 {
        self.inst_at(self.blocks[self.function.blocks.start + node as usize].end).opcode()
    }

    fn place_block(&self, s: &mut Structure, node: u32) -> Result {
        let (role, parent) = (*s.role(node), s.graph[node].parent);
        let outer = match parent {
            NONE => 0,
            _ if role.merge_of == parent => s.role(parent).outer,
            _ if role.next_of == parent => s.open(Form::Continue, parent, node, s.roles[parent as usize].inner),
            _ if role.case_of == parent => s.open(Form::Case, parent, node, s.roles[parent as usize].inner),
            _ => s.role(parent).inner,
        };
        let limit = self.options.limits.control_flow_nesting_depth;
        ensure!(s.construct(outer).depth <= limit, "control flow nests more than {limit} deep");
        let form = match (role.merge, role.next) {
            (NONE, _) => Form::Function,
            (_, NONE) if self.terminator(node) == op::Switch => Form::Switch,
            (_, NONE) => Form::Selection,
            _ => Form::Loop,
        };
        let inner = if form == Form::Function { outer } else { s.open(form, node, node, outer) };
        (s.role(node).outer, s.role(node).inner) = (outer, inner);
        let check_owned = |s: &Structure, target: u32, what: &str| {
            ensure!(s.graph[target].parent == node, "the header must dominate its {what} %{}", self.label(target));
            Ok(())
        };
        if role.merge != NONE {
            check_owned(s, role.merge, "merge block")?;
        }
        if role.next != NONE && role.next != node {
            check_owned(s, role.next, "continue target")?;
            s.role(role.next).next_of = node;
        }
        for &case in self.flow.graph.successors.of(node).iter().filter(|&&to| form == Form::Switch && to != role.merge)
        {
            check_owned(s, case, "case")?;
            s.role(case).case_of = node;
        }
        Ok(())
    }

    fn check_edges(&self, s: &mut Structure, node: u32) -> Result {
        let (role, targets) = (*s.role(node), self.flow.graph.successors.of(node));
        [role.merge, role.next].into_iter().filter(|&to| to != NONE).for_each(|to| s.role(to).is_named = true);
        let terminator = self.terminator(node);
        if targets.len() > 1 || terminator == op::Switch {
            let fresh = targets.iter().filter(|&&to| !std::mem::replace(&mut s.role(to).is_named, true)).count();
            let is_selection = role.merge != NONE && role.next == NONE;
            ensure!(is_selection || terminator != op::Switch && fresh < 2, "a choice needs an OpSelectionMerge");
        }
        let (here, start) = s.constructs[role.inner as usize];
        let around = s.constructs.get(here.in_loop as usize).map(|found| found.0);
        let continues = around.is_some_and(|around| around.form == Form::Continue);
        refuse!(continues && targets.is_empty() && role.merge == NONE, "a continue construct must reach its back edge");
        for &target in targets {
            let (to, label) = (*s.role(target), self.label(target));
            if s.graph[target].finish >= s.graph[node].finish {
                ensure!(to.next != NONE, "a back edge must lead to a loop's header, and %{label} is none");
                let is_inside =
                    around.is_some_and(|around| around.header == target) && (continues || to.next == target);
                ensure!(is_inside, "only its continue construct may branch back to %{label}");
                let other = std::mem::replace(&mut s.role(target).latch, node);
                ensure!(other == NONE || other == node, "the loop %{label} has more than one back edge");
            } else if to.merge_of != NONE && to.merge_of == s.graph[target].parent {
                let is_loop_exit = around.is_some_and(|around| around.header == to.merge_of);
                let is_allowed = is_loop_exit || [here.header, here.in_switch].contains(&to.merge_of);
                ensure!(is_allowed, "the branch to %{label} leaves more constructs than it may");
                let is_last = targets.contains(&to.merge_of);
                refuse!(
                    is_loop_exit && continues && !is_last,
                    "only the back-edge block may leave a continue construct"
                );
            } else if to.next_of != NONE {
                let is_own = around.is_some_and(|around| around.header == to.next_of);
                ensure!(is_own, "only its own loop may branch to the continue target %{label}");
            } else if to.case_of != NONE && to.case_of != node {
                ensure!(here.form == Form::Case && here.header == to.case_of, "the branch enters the case %{label}");
                let other = std::mem::replace(&mut s.role(start).falls_into, target);
                let is_second = std::mem::replace(&mut s.role(target).is_fallen_into, true);
                ensure!(other == target || other == NONE && !is_second, "cases fall through only one to one");
            } else if to.case_of == NONE && to.outer != role.inner {
                fail!("the branch to %{label} leaves or enters a construct other than by its ends");
            }
        }
        Ok(())
    }

    fn check_header(&self, s: &mut Structure, node: u32) -> Result {
        let role = *s.role(node);
        refuse!(role.next != NONE && role.latch == NONE, "the loop has no back edge");
        if self.function.stages & RECONVERGES != 0 {
            let is_join = self.flow.graph.predecessors.of(node).chunk_by(u32::eq).count() > 1;
            let is_declared = [role.next, role.merge_of, role.next_of, role.case_of] != [NONE; 4];
            refuse!(is_join && !is_declared, "under maximal reconvergence, %{} cannot be a join", self.label(node));
        }
        if role.merge == NONE || self.terminator(node) != op::Switch {
            return Ok(());
        }
        let (&default, cases) = self.flow.graph.successors.of(node).split_first().expect("a switch has a default");
        let falls_into = |case: u32| if case == role.merge { NONE } else { s.roles[case as usize].falls_into };
        let is_listed = cases.contains(&default);
        let mut runs = cases.chunk_by(u32::eq).map(|run| run[0]).peekable();
        while let Some(case) = runs.next() {
            let mut target = falls_into(case);
            if target == default && !is_listed {
                target = falls_into(default);
            }
            let is_next = target == NONE || runs.peek() == Some(&target);
            ensure!(is_next, "the case %{} must be listed just before the one that it falls into", self.label(case));
        }
        Ok(())
    }
}
