//! Decides which functions stay real functions.
//!
//! Everything is inlined unless that would make the kernel far larger than its source. Then the functions that are
//! called from several places stay if they are larger than a threshold, which is lowered until the whole is small.
//! The optimiser of SPIR-V asks the same question of its own functions. Cost: a few walks over the call graph.

use madder_ir::{Function, Module, Op, Value};

/// How large a kernel may get by inlining, in IR instructions.
#[derive(Clone, Copy, Debug)]
pub struct InlineBudget {
    /// Inline everything if the result is at most this, plus `growth` times the source.
    pub base: u64,
    pub growth: u64,
    /// A function with more dwords of arguments or of results is always inlined.
    pub max_passed_dwords: u32,
    /// A larger function stays, even if the whole would be small.
    pub max_callee: u64,
    /// So does one whose copies after the first would be larger than this.
    pub max_added: u64,
    /// Whether a function that stays may call others.
    pub allows_nesting: bool,
}

impl InlineBudget {
    /// Leaves no calls.
    pub const EVERYTHING: InlineBudget = InlineBudget {
        base: u64::MAX,
        growth: 0,
        max_passed_dwords: 0,
        max_callee: u64::MAX,
        max_added: u64::MAX,
        allows_nesting: true,
    };
}

/// Once there are calls anyway, the aim is this fraction of the budget.
const SHARE_WITH_CALLS: u64 = 4;
const THRESHOLDS: [u64; 6] = [16_384, 4096, 1024, 256, 64, 0];

#[derive(Clone, Debug, Default)]
struct Node {
    /// The function that each of its calls names.
    callees: Vec<u32>,
    own_size: u64,
    is_outlined: bool,
    passed_dwords: u32,
    /// The plan that last reached it.
    plan: u32,
    call_sites: u32,
    /// With its callees inlined.
    size: u64,
    stays: bool,
}

/// A module's calls, and what has been decided for one of its kernels.
#[derive(Debug, Default)]
pub struct CallGraph {
    nodes: Vec<Node>,
    plan: u32,
    /// What the kernel reaches, callees first.
    pub reachable: Vec<u32>,
}

impl CallGraph {
    pub(crate) fn begin_module(&mut self, module: &Module) {
        self.plan = 0;
        self.nodes.clear();
        for function in &module.functions {
            self.add_function(function.insts.len(), function.is_outlined, Vec::new());
        }
        for (caller, function) in module.functions.iter().enumerate().filter(|_| module.functions.len() > 1) {
            for call in function.values().filter(|&value| function[value].op == Op::Call) {
                let callee = function[call].target();
                self.nodes[caller].callees.push(callee.0);
                self.nodes[callee.index()].passed_dwords = passed_dwords(function, call);
            }
        }
    }

    /// Adds the function with the next number. `callees` has an entry for each call. One that is outlined stays.
    pub fn add_function(&mut self, size: usize, is_outlined: bool, callees: Vec<u32>) {
        self.nodes.push(Node { own_size: size as u64, is_outlined, callees, ..Node::default() });
    }

    /// How many calls of a function the kernel reaches.
    pub fn call_sites(&self, function: usize) -> u32 {
        self.nodes[function].call_sites
    }

    /// Whether a function that the kernel reaches is not to be inlined.
    #[inline]
    pub fn stays(&self, function: usize) -> bool {
        self.nodes[function].stays
    }

    pub(crate) fn has_calls(&self, function: usize) -> bool {
        !self.nodes[function].callees.is_empty()
    }

    /// Decides for what `kernel` reaches.
    pub fn plan(&mut self, kernel: u32, budget: InlineBudget) {
        self.find_reachable(kernel);
        let source: u64 = self.reachable.iter().map(|&index| self.nodes[index as usize].own_size).sum();
        let allowed = budget.base + budget.growth * source;
        if self.size_with(u64::MAX, budget) > allowed {
            THRESHOLDS.iter().any(|&threshold| self.size_with(threshold, budget) <= allowed / SHARE_WITH_CALLS);
        }
        if !budget.allows_nesting {
            self.inline_into_callees();
        }
    }

    fn inline_into_callees(&mut self) {
        let mut is_nested = vec![false; self.nodes.len()];
        for caller in self.reachable.iter().rev().map(|&index| index as usize) {
            let node = &mut self.nodes[caller];
            if is_nested[caller] || node.stays {
                node.stays &= !is_nested[caller];
                node.callees.iter().for_each(|&callee| is_nested[callee as usize] = true);
            }
        }
    }

    fn find_reachable(&mut self, kernel: u32) {
        self.plan += 1;
        self.reachable.clear();
        self.nodes[kernel as usize].call_sites = 0;
        let mut path = vec![(kernel, 0)];
        while let Some((caller, next)) = path.pop() {
            let Some(&callee) = self.nodes[caller as usize].callees.get(next) else {
                self.reachable.push(caller);
                continue;
            };
            path.push((caller, next + 1));
            let node = &mut self.nodes[callee as usize];
            if node.plan != self.plan {
                (node.plan, node.call_sites) = (self.plan, 0);
                path.push((callee, 0));
            }
            node.call_sites += 1;
        }
    }

    /// Lets the shared functions above `threshold` stay, and returns the size of them and the kernel.
    fn size_with(&mut self, threshold: u64, budget: InlineBudget) -> u64 {
        let mut total = 0u64;
        for index in self.reachable.iter().map(|&index| index as usize) {
            let callees = self.nodes[index].callees.iter().map(|&callee| &self.nodes[callee as usize]);
            let own = self.nodes[index].own_size;
            let size =
                callees.filter(|callee| !callee.stays).fold(own, |size, callee| size.saturating_add(callee.size));
            let node = &mut self.nodes[index];
            node.size = size;
            let is_too_large = size > threshold && node.call_sites > 1
                || size > budget.max_callee
                || size.saturating_mul(node.call_sites.saturating_sub(1).into()) > budget.max_added;
            node.stays = (is_too_large || node.is_outlined)
                && node.call_sites > 0
                && node.passed_dwords <= budget.max_passed_dwords;
            if node.stays || node.call_sites == 0 {
                total = total.saturating_add(size);
            }
        }
        total
    }
}

fn passed_dwords(function: &Function, call: Value) -> u32 {
    let dwords = |value: Value| function[value].ty.dwords();
    function.operands(call).iter().copied().map(dwords).sum::<u32>().max(function.outputs(call).map(dwords).sum())
}
