//! A graph of blocks, and its dominators.
//!
//! They are found as in Lengauer and Tarjan's simple algorithm, which has no quadratic case.

use std::ops::Range;

/// No node.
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
        &self.items[self.range(node)]
    }

    #[inline]
    fn range(&self, node: u32) -> Range<usize> {
        self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize
    }

    /// The number of nodes.
    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn clear(&mut self) {
        self.starts.clear();
        self.starts.push(0);
        self.items.clear();
    }

    /// Adds to the list that the next `push` ends.
    pub fn add(&mut self, item: u32) {
        self.items.push(item);
    }

    #[inline]
    pub fn push(&mut self, list: impl IntoIterator<Item = u32>) {
        list.into_iter().for_each(|item| self.items.push(item));
        self.starts.push(self.items.len() as u32);
    }

    /// Becomes, for each node, the nodes whose lists have it, in rising order.
    fn invert(&mut self, other: &Lists) {
        self.starts.clear();
        self.starts.resize(other.count() + 2, 0);
        other.items.iter().for_each(|&target| self.starts[target as usize + 2] += 1);
        (2..self.starts.len()).for_each(|index| self.starts[index] += self.starts[index - 1]);
        self.items.resize(other.items.len(), 0);
        for source in 0..other.count() as u32 {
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

    #[inline]
    fn index(&self, node: u32) -> &Node {
        &self.nodes[node as usize]
    }
}

impl std::ops::IndexMut<u32> for Graph {
    #[inline]
    fn index_mut(&mut self, node: u32) -> &mut Node {
        &mut self.nodes[node as usize]
    }
}

impl Graph {
    fn search(&mut self) {
        let (parent, number, finish, semi, ancestor, best, bucket, next) = [NONE; 8].into();
        self.nodes.clear();
        let unseen = Node { parent, number, finish, enter: 0, size: 0, semi, ancestor, best, bucket, next };
        self.nodes.resize(self.successors.count(), unseen);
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
            let mut least = self[parent].number;
            for edge in self.predecessors.range(node) {
                let source = self.predecessors.items[edge];
                least = least.min(match self[source].number as usize {
                    number if number <= index || number == NONE as usize => number as u32,
                    _ => {
                        let best = self.evaluate(source);
                        self[best].semi
                    }
                });
            }
            (self[node].semi, self[node].ancestor) = (least, parent);
            // A parent that is the semidominator is the dominator too.
            if let semi = self.preorder[least as usize]
                && semi != parent
            {
                self[node].next = std::mem::replace(&mut self[semi].bucket, node);
            }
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
        // Until it is known, `enter` is the distance back from the end of the parent's interval.
        for index in 0..preorder.len() - 1 {
            let node = self.postorder[index];
            let Node { parent, size, .. } = self[node];
            self[parent].size += size;
            self[node].enter = self[parent].size - 1;
        }
        preorder[1..]
            .iter()
            .for_each(|&node| self[node].enter = self.interval(self[node].parent).end - self[node].enter);
        self.preorder = preorder;
    }

    /// Holds the starts of the intervals of the nodes that this one dominates. The starts put each node after its
    /// predecessors, but for those that close loops.
    #[inline]
    pub fn interval(&self, node: u32) -> Range<u32> {
        self[node].enter..self[node].enter + self[node].size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The nodes that can be reached without passing `closed`.
    fn reached(edges: &[Vec<u32>], closed: u32) -> Vec<bool> {
        let (mut seen, mut pending) = (vec![false; edges.len()], vec![0]);
        while let Some(node) = pending.pop() {
            if node != closed && !std::mem::replace(&mut seen[node as usize], true) {
                pending.extend(&edges[node as usize]);
            }
        }
        seen
    }

    #[test]
    fn a_node_dominates_what_cannot_be_reached_without_it() {
        let (mut random, mut graph) = (fastrand::Rng::with_seed(1), Graph::default());
        for _ in 0..2000 {
            let count = random.u32(1..24);
            let edges: Vec<Vec<u32>> =
                (0..count).map(|_| (0..random.u32(1..4)).map(|_| random.u32(..count)).collect()).collect();
            graph.successors.clear();
            edges.iter().for_each(|list| graph.successors.push(list.iter().copied()));
            graph.solve();
            let live = reached(&edges, NONE);
            for above in (0..count).filter(|&node| live[node as usize]) {
                let without = reached(&edges, above);
                for below in (0..count).filter(|&node| live[node as usize]) {
                    let dominates = graph.interval(above).contains(&graph.interval(below).start);
                    assert_eq!(dominates, !without[below as usize], "{above} and {below} in {edges:?}");
                }
            }
        }
    }
}
