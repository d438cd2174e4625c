//! Turns a graph of two-way branches into nested blocks and loops.
//!
//! Nodes are put in an order in which every edge but a loop's back edge points forward and every loop is contiguous:
//! a walk of the dominator tree, as in Ramsey's "Beyond Relooper". A forward edge is then an exit from a block that ends
//! just before its target. Unlike the paper's, each block opens as late as nesting allows. No node is copied, and every
//! lane that is bound for a node arrives before it runs, so lanes reconverge wherever a merge instruction could ask.
//!
//! A loop with several entries first gets a single header that dispatches on a variable.
//!
//! Cost: a few walks of the graph, repeated for each irreducible loop.

use crate::error::{Result, unsupported};

/// No node, position or loop.
pub const NONE: u32 = u32::MAX;

/// Each repair analyses the graph again, so their number is bounded.
const MAX_IRREDUCIBLE_LOOPS: u32 = 256;

/// What a node does before it branches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Something of the caller's, by its own number.
    Given(u32),
    /// Sets a dispatch variable.
    Choose { variable: u32, value: u32 },
    /// Takes the first edge if a dispatch variable has this value.
    Dispatch { variable: u32, value: u32 },
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub role: Role,
    /// Where it goes if its condition holds, and if not. With one edge the second is `NONE`; with none, both are.
    pub next: [u32; 2],
    /// For the header of a loop that the input declares: the node at which that loop's lanes reconverge.
    pub merge: u32,
}

impl Node {
    pub fn new(role: Role, next: [u32; 2]) -> Node {
        Node { role, next, merge: NONE }
    }
}

/// One place in the final order: a node, or the end of a loop's body.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    /// The node, or `NONE` at the end of a loop's body.
    pub node: u32,
    /// Positions to which it branches, as [`Node::next`].
    pub exits: [u32; 2],
    /// For a loop's header the position of its end, and the other way round.
    pub partner: u32,
    /// Whether a block ends just before it.
    pub ends_block: bool,
    /// The first position at which values made here are out of scope.
    pub scope_end: u32,
    /// The outermost block that opens before it, and the outermost that opens before its branch.
    opens: [u32; 2],
    /// The next block inward that opens at the same point as the one that ends here.
    inner: u32,
}

#[derive(Clone, Copy)]
struct Facts {
    /// Index in reverse postorder.
    rank: u32,
    position: u32,
    /// Head of its list of incoming edges.
    incoming: u32,
    is_header: bool,
    /// Header of the innermost loop around it, not counting its own.
    outer: u32,
    /// Union-find link towards the header of the outermost loop found so far.
    collapsed: u32,
    /// Parent in the dominator tree of the graph with inner loops collapsed.
    parent: u32,
    /// First child inside its own loop, and first other child.
    children: [u32; 2],
    sibling: u32,
}

const UNSEEN: Facts = Facts {
    rank: NONE,
    position: NONE,
    incoming: NONE,
    is_header: false,
    outer: NONE,
    collapsed: NONE,
    parent: NONE,
    children: [NONE; 2],
    sibling: NONE,
};

/// A graph, whose entry is node 0, and after [`Structure::solve`] its order.
#[derive(Default)]
pub struct Structure {
    pub nodes: Vec<Node>,
    pub items: Vec<Item>,
    facts: Vec<Facts>,
    by_rank: Vec<u32>,
    /// For edge `2 * node + side`, the next edge with the same target, in falling rank of the source.
    next_incoming: Vec<u32>,
    stack: Vec<(u32, u32)>,
    first_exit: Vec<u32>,
}

impl Structure {
    /// Orders the nodes that can be reached, and returns how many dispatch variables that takes. No edge may lead to
    /// the entry.
    pub fn solve(&mut self) -> Result<u32> {
        for variables in 0..=MAX_IRREDUCIBLE_LOOPS {
            self.rank();
            if let Err(header) = self.find_loops() {
                self.add_dispatch(header, variables);
                continue;
            }
            self.build_tree();
            self.order();
            self.place_blocks();
            return Ok(variables);
        }
        Err(unsupported!("more than {MAX_IRREDUCIBLE_LOOPS} irreducible loops in one function"))
    }

    /// The node's place in the order, or `NONE` if it cannot be reached.
    pub fn position(&self, node: u32) -> u32 {
        self.fact(node).position
    }

    /// The blocks that open before an item or before its branch, outermost first, each as the position of its end.
    pub fn opening(&self, position: u32, before_branch: bool) -> impl Iterator<Item = u32> {
        let some = |end: u32| (end != NONE).then_some(end);
        let first = self.items[position as usize].opens[usize::from(before_branch)];
        std::iter::successors(some(first), move |&end| some(self.items[end as usize].inner))
    }

    fn fact(&self, node: u32) -> &Facts {
        &self.facts[node as usize]
    }

    fn fact_mut(&mut self, node: u32) -> &mut Facts {
        &mut self.facts[node as usize]
    }

    fn rank(&mut self) {
        self.facts.clear();
        self.facts.resize(self.nodes.len(), UNSEEN);
        self.by_rank.clear();
        self.stack.clear();
        self.stack.push((0, 2));
        // The second edge is followed first, which puts the first edge's side earlier.
        while let Some((node, sides)) = self.stack.pop() {
            self.fact_mut(node).rank = 0;
            if sides == 0 {
                self.by_rank.push(node);
                continue;
            }
            self.stack.push((node, sides - 1));
            let next = self.nodes[node as usize].next[sides as usize - 1];
            if next != NONE && self.fact(next).rank == NONE {
                self.stack.push((next, 2));
            }
        }
        self.by_rank.reverse();
        self.next_incoming.resize(2 * self.nodes.len(), NONE);
        for (rank, &node) in self.by_rank.iter().enumerate() {
            self.facts[node as usize].rank = rank as u32;
            for (edge, next) in (2 * node..).zip(self.nodes[node as usize].next).filter(|&(_, next)| next != NONE) {
                self.next_incoming[edge as usize] = std::mem::replace(&mut self.facts[next as usize].incoming, edge);
            }
        }
    }

    fn incoming(&self, node: u32) -> impl Iterator<Item = u32> {
        let some = |edge: u32| (edge != NONE).then_some(edge);
        std::iter::successors(some(self.fact(node).incoming), move |&edge| some(self.next_incoming[edge as usize]))
    }

    /// Pushes the sources of the edges into `node` whose rank passes the test.
    fn push_sources(&mut self, node: u32, wanted: impl Fn(u32) -> bool) {
        let mut stack = std::mem::take(&mut self.stack);
        stack.extend(
            self.incoming(node).map(|edge| (edge / 2, 0)).filter(|&(source, _)| wanted(self.fact(source).rank)),
        );
        self.stack = stack;
    }

    fn representative(&mut self, node: u32) -> u32 {
        let mut top = node;
        while self.fact(top).collapsed != NONE {
            top = self.fact(top).collapsed;
        }
        let mut at = node;
        while at != top {
            at = std::mem::replace(&mut self.fact_mut(at).collapsed, top);
        }
        top
    }

    /// Tarjan's loop finder, innermost first. Fails with the header of a loop that has another entry.
    fn find_loops(&mut self) -> std::result::Result<(), u32> {
        for rank in (0..self.by_rank.len() as u32).rev() {
            let header = self.by_rank[rank as usize];
            self.push_sources(header, |source| source >= rank);
            self.fact_mut(header).is_header = !self.stack.is_empty();
            while let Some((node, _)) = self.stack.pop() {
                let node = self.representative(node);
                if self.fact(node).rank < rank {
                    return Err(header);
                }
                if node != header {
                    (self.fact_mut(node).outer, self.fact_mut(node).collapsed) = (header, header);
                    self.push_sources(node, |_| true);
                }
            }
        }
        Ok(())
    }

    /// Sends every entry into the cycles through `header`, and their back edges, through a chain of dispatch nodes.
    fn add_dispatch(&mut self, header: u32, variable: u32) {
        let floor = self.fact(header).rank;
        let (mut reaches, mut inside) = (vec![false; self.nodes.len()], vec![false; self.nodes.len()]);
        self.stack.clear();
        self.stack.push((header, 0));
        while let Some((node, _)) = self.stack.pop() {
            if !std::mem::replace(&mut reaches[node as usize], true) {
                self.push_sources(node, |source| source >= floor);
            }
        }
        let mut work = vec![header];
        while let Some(node) = work.pop() {
            if node != NONE && reaches[node as usize] && !std::mem::replace(&mut inside[node as usize], true) {
                work.extend(self.nodes[node as usize].next);
            }
        }
        let redirected = |node: u32| -> Vec<u32> {
            self.incoming(node).filter(|edge| node == header || !inside[*edge as usize / 2]).collect()
        };
        let members = self.by_rank.iter().filter(|&&node| inside[node as usize]);
        let entries: Vec<_> = members.map(|&node| (node, redirected(node))).filter(|(_, e)| !e.is_empty()).collect();

        let dispatch = self.nodes.len() as u32;
        for (index, &(entry, _)) in entries.iter().enumerate() {
            let otherwise = if index + 1 < entries.len() { self.nodes.len() as u32 + 1 } else { NONE };
            self.nodes.push(Node::new(Role::Dispatch { variable, value: entry }, [entry, otherwise]));
        }
        for (entry, edges) in entries {
            for edge in edges {
                self.nodes[edge as usize / 2].next[edge as usize % 2] = self.nodes.len() as u32;
                self.nodes.push(Node::new(Role::Choose { variable, value: entry }, [dispatch, NONE]));
            }
        }
    }

    /// The header of the innermost loop that holds `node`.
    fn loop_of(&self, node: u32) -> u32 {
        if self.fact(node).is_header { node } else { self.fact(node).outer }
    }

    /// The nearest common ancestor in the tree built so far.
    fn meet(&self, mut a: u32, mut b: u32) -> u32 {
        while a != b {
            if self.fact(a).rank < self.fact(b).rank {
                std::mem::swap(&mut a, &mut b);
            }
            a = self.fact(a).parent;
        }
        a
    }

    /// Finds each node's parent: its dominator, or the header of the outermost loop that is left on the way to it.
    fn build_tree(&mut self) {
        for rank in 1..self.by_rank.len() as u32 {
            let node = self.by_rank[rank as usize];
            let forward = || self.incoming(node).map(|edge| edge / 2).filter(|&source| self.fact(source).rank < rank);
            let mut parent = forward().reduce(|a, b| self.meet(a, b)).expect("a reached node has a forward edge");
            let mut around = self.loop_of(parent);
            while around != self.fact(node).outer && around != NONE {
                // A declared loop keeps what comes before its merge, such as the code ahead of a `break`.
                let merge = self.nodes[around as usize].merge;
                if merge != NONE && merge != node && forward().all(|source| self.is_in_loop(source, around)) {
                    break;
                }
                (parent, around) = (around, self.fact(around).outer);
            }
            (self.fact_mut(node).parent, self.fact_mut(node).outer) = (parent, around);
        }
        for rank in (1..self.by_rank.len()).rev() {
            let node = self.by_rank[rank];
            let Facts { parent, outer, .. } = *self.fact(node);
            let first = &mut self.fact_mut(parent).children[usize::from(outer != parent)];
            self.fact_mut(node).sibling = std::mem::replace(first, node);
        }
    }

    fn is_in_loop(&self, node: u32, header: u32) -> bool {
        let mut around = self.loop_of(node);
        while around != NONE && self.fact(around).rank > self.fact(header).rank {
            around = self.fact(around).outer;
        }
        around == header
    }

    fn order(&mut self) {
        self.items.clear();
        self.stack.push((0, NONE));
        while let Some((node, partner)) = self.stack.pop() {
            let position = self.items.len() as u32;
            let (exits, opens) = ([NONE; 2], [NONE; 2]);
            self.items.push(Item { node, exits, partner, ends_block: false, scope_end: NONE, opens, inner: NONE });
            if node == NONE {
                self.items[partner as usize].partner = position;
                continue;
            }
            self.fact_mut(node).position = position;
            let Facts { sibling, children: [inside, after], is_header, .. } = *self.fact(node);
            let visit = |node: u32| (node != NONE).then_some((node, NONE));
            let pending = [visit(sibling), visit(after), is_header.then_some((NONE, position)), visit(inside)];
            self.stack.extend(pending.into_iter().flatten());
        }
    }

    /// Gives a block to each target that is not simply fallen into. Point `2 * p` is before item `p`, and the next
    /// point is before its branch.
    fn place_blocks(&mut self) {
        self.first_exit.clear();
        self.first_exit.resize(self.items.len(), NONE);
        // The stack holds the outermost regions that have ended, as the points of their start and end.
        for position in 0..self.items.len() as u32 {
            let Item { node, partner, .. } = self.items[position as usize];
            let first_exit = self.first_exit[position as usize];
            if first_exit != NONE {
                let start = self.enclose(2 * first_exit + 1, 2 * position);
                let outermost = &mut self.items[start as usize / 2].opens[start as usize % 2];
                let inner = std::mem::replace(outermost, position);
                (self.items[position as usize].inner, self.items[position as usize].ends_block) = (inner, true);
            }
            if node == NONE {
                self.enclose(2 * partner, 2 * position + 2);
                continue;
            }
            let exits = self.nodes[node as usize].next.map(|next| match next {
                NONE => NONE,
                _ if self.position(next) <= position => self.items[self.position(next) as usize].partner,
                _ => self.position(next),
            });
            self.items[position as usize].exits = exits;
            for exit in exits.into_iter().filter(|&exit| exit != NONE && exit != position + 1) {
                self.first_exit[exit as usize] = self.first_exit[exit as usize].min(position);
            }
        }
        self.find_scopes();
    }

    /// Records a region, widened to hold every region that it overlaps, and returns its start.
    fn enclose(&mut self, mut start: u32, end: u32) -> u32 {
        while let Some((inner_start, _)) = self.stack.pop_if(|(_, inner_end)| *inner_end > start) {
            start = start.min(inner_start);
        }
        self.stack.push((start, end));
        start
    }

    fn find_scopes(&mut self) {
        let mut open = std::mem::take(&mut self.first_exit);
        open.clear();
        for position in 0..self.items.len() as u32 {
            while open.pop_if(|end| *end <= position).is_some() {}
            open.extend(self.opening(position, false));
            let item = &mut self.items[position as usize];
            if item.node != NONE && item.partner != NONE {
                open.push(item.partner + 1);
            }
            item.scope_end = open.last().copied().unwrap_or(NONE);
            open.extend(self.opening(position, true));
        }
        self.first_exit = open;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The given nodes that a walk of the graph visits, when branches are decided at random.
    fn walk_graph(nodes: &[Node], seed: u64) -> Vec<u32> {
        let (mut rng, mut trace, mut at) = (fastrand::Rng::with_seed(seed), Vec::new(), 0);
        while at != NONE && trace.len() < 100 {
            trace.push(at);
            let next = nodes[at as usize].next;
            at = next[usize::from(next[1] != NONE && rng.bool())];
        }
        trace
    }

    /// The same for the nested form, in which an exit must name an open block.
    fn walk_nested(structure: &Structure, seed: u64) -> Vec<u32> {
        let (mut rng, mut trace, mut at) = (fastrand::Rng::with_seed(seed), Vec::new(), 0);
        let (mut open, mut chosen) = (Vec::new(), [NONE; 32]);
        let (mut repeating, mut exited) = (false, false);
        while at != NONE && trace.len() < 100 {
            let item = structure.items[at as usize];
            if !std::mem::take(&mut repeating) {
                if item.ends_block && !exited {
                    assert_eq!(open.pop(), Some((at, false)));
                }
                open.extend(structure.opening(at, false).map(|end| (end, false)));
            }
            if item.node == NONE {
                assert_eq!(open.pop(), Some((at, true)));
                (at, repeating) = (item.partner, true);
                continue;
            }
            open.extend((item.partner != NONE).then_some((item.partner, true)));
            open.extend(structure.opening(at, true).map(|end| (end, false)));
            let two_way = item.exits[1] != NONE;
            let mut second = false;
            match structure.nodes[item.node as usize].role {
                Role::Given(number) => {
                    trace.push(number);
                    second = two_way && rng.bool();
                }
                Role::Choose { variable, value } => chosen[variable as usize] = value,
                Role::Dispatch { variable, value } => second = two_way && chosen[variable as usize] != value,
            }
            let exit = item.exits[usize::from(second)];
            exited = exit != NONE && exit != at + 1;
            if exited {
                open.truncate(open.iter().rposition(|&block| block == (exit, false)).expect("the block is open"));
            }
            at = exit;
        }
        trace
    }

    #[test]
    fn random_graphs_keep_their_paths() {
        let (mut rng, mut structure) = (fastrand::Rng::with_seed(7), Structure::default());
        for _ in 0..20_000 {
            let count = rng.u32(2..16);
            let mut node = |number: u32| {
                let edges = [0, 1, 1, 2, 2, 2, 2, 2][rng.usize(..8)];
                let mut target = || if number + 1 < count && rng.bool() { number + 1 } else { rng.u32(1..count) };
                let next = [0, 1].map(|side| if side < edges { target() } else { NONE });
                Node { role: Role::Given(number), next, merge: if rng.bool() { rng.u32(1..count) } else { NONE } }
            };
            let nodes: Vec<Node> = (0..count).map(&mut node).collect();
            structure.nodes.clone_from(&nodes);
            structure.solve().unwrap();
            for seed in 0..4 {
                assert_eq!(walk_nested(&structure, seed), walk_graph(&nodes, seed), "{nodes:?}");
            }
        }
    }

    #[test]
    fn only_a_declared_loop_keeps_the_code_before_a_break() {
        let edges = [[1, NONE], [2, 1], [3, NONE], [NONE, NONE]];
        for (merge, order) in [(3, [0, 1, 2, NONE, 3]), (NONE, [0, 1, NONE, 2, 3])] {
            let mut structure = Structure::default();
            structure.nodes.extend((0..).zip(edges).map(|(number, next)| Node::new(Role::Given(number), next)));
            structure.nodes[1].merge = merge;
            structure.solve().unwrap();
            assert_eq!(structure.items.iter().map(|item| item.node).collect::<Vec<_>>(), order);
        }
    }
}
