//! Leaves a function one return, outside every construct, so that a shader stays structured when it is inlined.
//!
//! The body goes in a switch with one case, and a return becomes a break. From a loop or another switch it can break
//! only one level at a time, so it sets a flag that a new merge block tests. Those new edges pass by definitions, so the
//! values that leave such a construct go through variables, which promotion takes out again.

use hashbrown::HashMap;
use madder_spirv::grammar::op;
use madder_validate::graph::NONE;

use crate::module::{Block, Function, Id, Module, among};
use crate::{Optimiser, Passes};

impl Module {
    pub fn is_return(&self, id: Id) -> bool {
        among!(self[id].op, op: Return ReturnValue)
    }

    /// Each operand of an instruction, with the block in which it is needed.
    fn needs(&self, id: Id) -> impl Iterator<Item = (Id, u32)> {
        let block =
            move |index: usize| if self[id].op == op::Phi { self.block_named(id, index | 1) } else { self[id].block };
        self.ids(id)
            .enumerate()
            .filter(|&(_, arg)| self[arg].op != op::Label)
            .map(move |(index, arg)| (arg, block(index)))
    }

    /// Makes a load of each of a block's phis, and a store in each predecessor.
    fn demote_phis(&mut self, function: &mut Function, at: usize) {
        let phis = std::mem::take(&mut function.blocks[at].phis);
        for &phi in &phis {
            let variable = *function.variables.push_mut(self.add_variable(self[phi].ty));
            for index in (0..self.args(phi).len()).step_by(2) {
                let (source, store) =
                    (self.block_named(phi, index + 1), self.add_store(0, variable, self.arg(phi, index)));
                self[store].block = source;
                function.blocks[source as usize].body.push(store);
            }
            self.rewrite(phi, op::Load, &[variable], &[]);
        }
        function.blocks[at].body.splice(..0, phis);
    }

    /// Passes through a variable each value that is needed at or after the `limit` of its block.
    fn demote_values(&mut self, function: &mut Function, limits: &[u32]) {
        let escapes =
            |m: &Module, value: Id, at: u32| limits.get(m[value].block as usize).is_some_and(|&limit| at >= limit);
        let (mut variables, mut loads) = (HashMap::new(), Vec::new());
        for id in function.insts().collect::<Vec<_>>() {
            for index in 0..self.args(id).len() {
                let (value, is_phi) = (self.arg(id, index), self[id].op == op::Phi);
                let at = if is_phi { self.block_named(id, index | 1) } else { self[id].block };
                if self[value].op != op::Label && at != NONE && escapes(self, value, at) {
                    let variable = *variables
                        .entry(value)
                        .or_insert_with(|| *function.variables.push_mut(self.add_variable(self[value].ty)));
                    let load = self.add_load(id, variable);
                    self.set_arg(id, index, load);
                    loads.push((if is_phi { function.blocks[at as usize].end } else { id }, load));
                }
            }
        }
        loads.sort_unstable();
        for block in &mut function.blocks {
            let old = std::mem::take(&mut block.body);
            for &id in block.phis.iter().chain(&old).chain([&block.end]) {
                let own = loads[loads.partition_point(|pair| pair.0 < id)..].iter().take_while(|pair| pair.0 == id);
                block.body.extend(own.map(|pair| pair.1));
                block.body.extend((self[id].op != op::Phi && id != block.end).then_some(id));
                block.body.extend(variables.get(&id).map(|&variable| self.add_store(id, variable, id)));
            }
        }
    }
}

impl Optimiser<'_> {
    /// Needs the flow. Returns whether it has succeeded: an image or a pointer cannot go through a variable.
    pub fn merge_returns(&mut self, function: &mut Function) -> bool {
        let stores_handles = self.has(Passes::LEGALISE);
        let (m, flow, blocks) = (&mut *self.m, &self.flow, &function.blocks);
        let returns: Vec<usize> = (0..blocks.len()).filter(|&at| m.is_return(blocks[at].end)).collect();
        if returns.iter().all(|&at| returns.len() == 1 && flow.positions[at].header == NONE) {
            return true;
        }
        // For each block, the header of the outermost construct that it can break from.
        let mut breaks = vec![NONE; blocks.len()];
        for (at, header) in
            flow.positions.iter().map(|position| position.header).enumerate().filter(|pair| pair.1 != NONE)
        {
            let is_loop =
                |header: u32| blocks.get(header as usize).is_some_and(|block| m[block.merge].op == op::LoopMerge);
            let (outer, is_switch) = (breaks[header as usize], m[blocks[header as usize].end].op == op::Switch);
            breaks[at] = if is_loop(header) || is_switch && !is_loop(outer) { header } else { outer };
        }
        let mut is_left = vec![false; blocks.len()];
        for mut header in returns.iter().map(|&at| breaks[at]) {
            while header != NONE && !std::mem::replace(&mut is_left[header as usize], true) {
                header = breaks[header as usize];
            }
        }
        let left: Vec<(usize, usize)> = (0..blocks.len())
            .filter(|&at| is_left[at])
            .map(|at| (at, m.block_named(blocks[at].merge, 0) as usize))
            .collect();
        let mut limits = vec![NONE; blocks.len()];
        for (at, header) in
            flow.positions.iter().map(|position| position.header).enumerate().filter(|pair| pair.1 != NONE)
        {
            limits[at] = if is_left[header as usize] {
                m.block_named(blocks[header as usize].merge, 0)
            } else {
                limits[header as usize]
            };
        }
        let result = m[function.id].ty;
        let escapes = |&(value, at): &(Id, u32)| limits.get(m[value].block as usize).is_some_and(|&limit| at >= limit);
        let escaping = function.insts().flat_map(|id| m.needs(id)).filter(escapes).map(|(value, _)| value);
        let mut demoted = escaping.chain(left.iter().flat_map(|&(_, merge)| blocks[merge].phis.iter().copied()));
        let has_result = m[result].op != op::TypeVoid;
        if !stores_handles && (has_result && !m.is_data(result) || !demoted.all(|value| m.is_data(m[value].ty))) {
            return false;
        }
        drop(demoted);
        if !left.is_empty() {
            left.iter().for_each(|&(_, merge)| m.demote_phis(function, merge));
            m.demote_values(function, &limits);
        }
        self.redirect_returns(function, &returns, &breaks, &left);
        self.arrange(function);
        true
    }

    /// `left` has the header and the merge block of each construct that a return leaves.
    fn redirect_returns(
        &mut self,
        function: &mut Function,
        returns: &[usize],
        breaks: &[u32],
        left: &[(usize, usize)],
    ) {
        let (m, blocks) = (&mut *self.m, &mut function.blocks);
        let (ty, beside) = (m[function.id].ty, blocks[returns[returns.len() - 1]].end);
        let result = (m[ty].op != op::TypeVoid).then(|| *function.variables.push_mut(m.add_variable(ty)));
        let value = result.map(|variable| m.add_load(beside, variable));
        let end =
            m.add_beside(beside, if value.is_some() { op::ReturnValue } else { op::Return }, 0, value.as_slice(), &[]);
        let last = Block { body: value.into_iter().collect(), ..m.add_block(end) };
        let mut exits: HashMap<u32, Id> = HashMap::from([(NONE, last.label)]);
        blocks.push(last);

        let flag = (!left.is_empty()).then(|| {
            let no = m.boolean(false);
            let flag = *function.variables.push_mut(m.add_variable(m[no].ty));
            blocks[0].body.push(m.add_store(0, flag, no));
            flag
        });
        for (&(header, merge), flag) in left.iter().zip(flag.into_iter().cycle()) {
            let (label, has_returned) = (blocks[merge].label, m.add_load(beside, flag));
            let end =
                m.add_beside(beside, op::BranchConditional, 0, &[has_returned, exits[&breaks[header]], label], &[]);
            let test = Block { body: vec![has_returned], ..m.add_block(end) };
            let sources =
                self.flow.graph.predecessors.of(merge as u32).iter().filter(|&&source| (source as usize) < merge);
            for id in sources.map(|&source| blocks[source as usize].end).chain([blocks[header].merge]) {
                m.map_ids(id, |_, arg| if arg == label { test.label } else { arg });
            }
            exits.insert(header as u32, test.label);
            blocks.push(test);
        }
        for &at in returns {
            let Block { body, end, .. } = &mut blocks[at];
            body.extend(result.map(|variable| m.add_store(*end, variable, m.arg(*end, 0))));
            if let Some(flag) = flag.filter(|_| breaks[at] != NONE) {
                let yes = m.boolean(true);
                body.push(m.add_store(*end, flag, yes));
            }
            m.rewrite(*end, op::Branch, &[exits[&breaks[at]]], &[]);
        }
        if m.traits.is_shader {
            let zero = m.unsigned(0);
            let end = m.add_beside(blocks[0].end, op::Switch, 0, &[zero, blocks[0].label], &[]);
            let merge = m.add_beside(end, op::SelectionMerge, 0, &[exits[&NONE]], &[0]);
            let entry = Block { body: std::mem::take(&mut blocks[0].body), merge, ..m.add_block(end) };
            blocks.insert(0, entry);
        }
    }
}
