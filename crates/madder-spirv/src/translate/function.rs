//! Emits functions: their regions, their blocks and the branches between them.

use madder_ir::{IntCond, Label, LoopHint, Type, Value, Var};

use super::ids::Id;
use super::outline::{OUTLINED, Outlined};
use super::pointers::Target;
use super::scan::{Block, Function};
use super::signature::Environment;
use super::structure::{Item, Role};
use super::values::Want;
use super::variables::Plan;
use super::{Cx, NONE, Span, some};
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid};
use crate::grammar::op;

/// The state of the function being emitted.
#[derive(Default)]
pub struct Frame {
    pub function: Function,
    pub environment: Environment,
    pub pointers: Vec<Target>,
    /// The scalars of the variables that need no merging; `Value::NONE` until they are stored.
    pub cells: Vec<Value>,
    pub plan: Plan,
    /// The ids of the pointers whose variables the caller gets back.
    pub written_back: Vec<u32>,
    /// The functions that are called, in the order of their numbers.
    pub called: Vec<u32>,
    pub outlined: Vec<Outlined>,
    /// For each phi of the module, its variables in the function being emitted.
    phis: Vec<Span>,
    /// For each position, the block that ends there.
    labels: Vec<Option<Label>>,
    dispatch: Vec<Var>,
    carried: Vec<Var>,
}

impl Frame {
    pub fn reset(&mut self) {
        self.environment = Environment::default();
        self.pointers.clear();
        self.called.clear();
        self.outlined.clear();
    }
}

impl Cx<'_> {
    /// Emits the kernels, and then every function that emitted code calls.
    pub(super) fn emit_functions(&mut self) -> Result<()> {
        self.frame.phis.resize(self.scan.phis.len(), Span::default());
        self.b.reset();
        for kernel in 0..self.globals.entries.len() {
            self.emit_function(self.globals.entries[kernel].function, Some(kernel))?;
        }
        while let Some(&function) = self.frame.called.get(self.module.functions.len() - self.globals.entries.len()) {
            match function.checked_sub(OUTLINED) {
                Some(index) => self.module.functions.push(self.frame.outlined[index as usize].body.clone()),
                None => self.emit_function(function, None)?,
            }
        }
        Ok(())
    }

    fn emit_function(&mut self, index: u32, kernel: Option<usize>) -> Result<()> {
        let function = self.scan.functions[index as usize];
        let results = self.emit_body(function, kernel).map_err(|error| self.placed(error, function.offset as usize))?;
        let mut emitted = self.spare_functions.pop().unwrap_or_default();
        self.b.finish(&results, &mut emitted);
        match kernel {
            Some(kernel) => emitted.name += &self.module.kernels[kernel].name,
            None => {
                emitted.name =
                    self.name_of(function.id).unwrap_or_else(|| format!("function{}", self.module.functions.len()))
            }
        }
        self.module.functions.push(emitted);
        Ok(())
    }

    fn emit_body(&mut self, function: Function, kernel: Option<usize>) -> Result<madder_ir::Values> {
        ensure!(function.blocks.len > 0, "the entry point has no body");
        let environment = kernel.map(|kernel| self.globals.entries[kernel].environment).or(function.environment);
        (self.frame.function, self.frame.environment) = (function, environment.unwrap_or_default());
        (self.b.workgroup_size, self.b.float_mode) =
            (self.frame.environment.workgroup_size, self.frame.environment.float_mode);
        self.pool.clear();
        self.frame.pointers.clear();
        self.frame.cells.clear();
        self.frame.written_back.clear();

        let dispatches = self.order_blocks(&function)?;
        let (start, count) = (self.function_end, self.graph.structure.items.len() as u32);
        // Several entry points may name one function, so emitting counts too.
        self.spend((self.scan.blocks[function.blocks.range().end - 1].end - function.offset) as usize)?;
        (self.clock, self.scope_end, self.function_end) = (start, start + count, start + count);
        self.frame.dispatch.clear();
        self.frame.dispatch.extend((0..dispatches).map(|_| self.b.new_var(Type::B32)));
        self.frame.labels.resize(self.frame.labels.len().max(count as usize), None);
        self.plan_crossings(&function)?;
        self.plan_variables(&function)?;
        match kernel {
            Some(kernel) => self.receive_kernel_arguments(kernel).and_then(|()| self.open_interface(kernel))?,
            None => self.receive_arguments()?,
        }

        let done = self.b.begin_block();
        for position in 0..count {
            let item = self.graph.structure.items[position as usize];
            (self.clock, self.scope_end) = (start + position, start + item.scope_end.min(count));
            self.emit_item(position, item, done)?;
        }
        Ok(self.b.end_block(&[]))
    }

    /// Asks for variables for the phis, and for the ids that are used where their values are out of scope.
    fn plan_crossings(&mut self, function: &Function) -> Result<()> {
        let structure = &self.graph.structure;
        let tests = (function.blocks.len..).zip(&self.graph.tests).map(|(node, test)| (test.selector, node));
        let crossings = self.scan.crossings[function.crossings.range()].iter();
        for (id, node) in crossings.map(|&(id, block)| (id, block - function.blocks.start)).chain(tests) {
            let home = self.ids.get(id).block.wrapping_sub(function.blocks.start);
            if home < function.blocks.len
                && let (Some(made), Some(used)) = (some(structure.position(home)), some(structure.position(node)))
                && used >= structure.items[made as usize].scope_end
            {
                self.ids.get_mut(id).carrier = Id::WANTED;
            }
        }
        let blocks = &self.scan.blocks[function.blocks.range()];
        for phi in blocks[0].phis.range().start..blocks[blocks.len() - 1].phis.range().end {
            let (offset, id) = self.scan.phis[phi];
            let variables = self.new_variables(self.ids.get(id).ty);
            self.frame.phis[phi] = variables.map_err(|error| self.placed(error, offset as usize))?;
        }
        Ok(())
    }

    /// The block of the input that a node stands for.
    pub(super) fn block_at(&self, node: u32) -> Option<&Block> {
        self.scan.blocks[self.frame.function.blocks.range()].get(node as usize)
    }

    fn open_blocks(&mut self, position: u32, before_branch: bool) {
        for end in self.graph.structure.opening(position, before_branch) {
            self.frame.labels[end as usize] = Some(self.b.begin_block());
        }
    }

    fn emit_item(&mut self, position: u32, item: Item, done: Label) -> Result<()> {
        if item.ends_block {
            self.b.end_block(&[]);
        }
        self.open_blocks(position, false);
        if item.node == NONE {
            self.b.end_loop(&[]);
            return Ok(());
        }
        if item.partner != NONE {
            self.begin_loop(position, item)?;
        }
        let condition = if self.b.is_reachable() { self.emit_node(item, done)? } else { None };
        let [taken, otherwise] = item.exits;
        // The farther target gets the conditional exit, so that the nearer can be fallen into.
        let leaving = condition.map(|condition| if taken > otherwise { condition } else { self.b.not(condition) });
        self.open_blocks(position, true);
        let label = |end: u32| self.frame.labels[end as usize].expect("an exit's block is open");
        if let Some(leaving) = leaving {
            self.b.exit_if(leaving, label(taken.max(otherwise)), &[]);
        }
        if let Some(nearer) = some(taken.min(otherwise)).filter(|&nearer| nearer != position + 1) {
            self.b.exit(label(nearer), &[]);
        }
        Ok(())
    }

    fn begin_loop(&mut self, position: u32, item: Item) -> Result<()> {
        let mut carried = std::mem::take(&mut self.frame.carried);
        carried.clear();
        self.list_carried(position, item.partner, &mut carried)?;
        let block = self.block_at(item.node).copied();
        let phis = match (block, self.graph.structure.nodes[item.node as usize].role) {
            (Some(block), _) => block.phis.range(),
            // Any block of an irreducible loop can be entered from its header.
            _ => {
                carried.extend(&self.frame.dispatch);
                let blocks = &self.scan.blocks[self.frame.function.blocks.range()];
                blocks[0].phis.range().start..blocks[blocks.len() - 1].phis.range().end
            }
        };
        carried.extend(self.frame.phis[phis].iter().flat_map(|span| span.range()).map(|var| Var(var as u32)));
        self.spend(carried.len())?;
        self.b.begin_loop(block.map_or(LoopHint::None, |block| block.hint), &carried, &[]);
        self.frame.carried = carried;
        Ok(())
    }

    /// Emits all but the node's branch, and returns the condition if it has two ways.
    fn emit_node(&mut self, item: Item, done: Label) -> Result<Option<Value>> {
        let two_way = item.exits[1] != NONE;
        match self.graph.structure.nodes[item.node as usize].role {
            Role::Choose { variable, value } => {
                let value = self.b.u32(value);
                self.b.set(self.frame.dispatch[variable as usize], value);
                Ok(None)
            }
            _ if !two_way && self.block_at(item.node).is_none() => Ok(None),
            Role::Dispatch { variable, value } => {
                Ok(Some(self.b.icmp_imm(IntCond::EQ, self.b.get(self.frame.dispatch[variable as usize]), value.into())))
            }
            Role::Given(node) => match self.block_at(node) {
                Some(&block) => {
                    let mut offset = block.start as usize;
                    self.emit_block(&block, item, done, &mut offset).map_err(|error| self.placed(error, offset))
                }
                None => self.test(self.graph.tests[(node - self.frame.function.blocks.len) as usize]).map(Some),
            },
        }
    }

    fn emit_block(&mut self, block: &Block, item: Item, done: Label, offset: &mut usize) -> Result<Option<Value>> {
        for phi in block.phis.range() {
            let first = self.pool.len();
            for var in self.frame.phis[phi].range().map(|var| Var(var as u32)) {
                let value = self.b.get(var);
                self.pool.push(value);
                let dead = self.b.undef(self.b.ty(value));
                self.b.set(var, dead);
            }
            self.define_from(self.scan.phis[phi].1, first)?;
        }
        while *offset < block.end as usize {
            let inst = Inst::at(self.words, *offset)?;
            self.b.at(self.options.first_position.filter(|_| self.is_line(inst)).map(|first| first + *offset as u32));
            self.instruction(inst)?;
            *offset += inst.words().len();
        }
        // Each phi has variables of its own, so those of every successor can be set before the branch.
        let mut next = block.copies;
        while let Some(index) = some(next) {
            let copy = self.scan.copies[index as usize];
            let (phi_offset, phi) = self.scan.phis[copy.phi as usize];
            let values = self.operand_of_type(copy.value, self.ids.get(phi).ty);
            let values = values.map_err(|error| self.placed(error, phi_offset as usize))?;
            self.set_variables(self.frame.phis[copy.phi as usize].start, values);
            next = copy.next;
        }
        let terminator = Inst::at(self.words, *offset)?;
        match item.exits {
            [NONE, _] => self.emit_return(terminator, done).map(|()| None),
            [_, NONE] => Ok(None),
            _ => self.scalar(terminator.word(1), Want::Bool).map(Some),
        }
    }

    fn is_line(&self, inst: Inst) -> bool {
        const DEBUG_LINE: u32 = 103;
        let is_debug_line =
            || inst.word(4) == DEBUG_LINE && self.ids.get(inst.word(3)).def == super::ids::Def::NonSemantic;
        inst.opcode() == op::Line || inst.opcode() == op::ExtInst && is_debug_line()
    }

    /// Leaves the function. Reaching `OpUnreachable` does so too, with any value.
    fn emit_return(&mut self, terminator: Inst, done: Label) -> Result<()> {
        let result = self.frame.function.result;
        match terminator.opcode() {
            op::Kill | op::TerminateInvocation => self.fragment_instruction(terminator)?,
            op::EmitMeshTasksEXT => self.emitting_instruction(terminator)?,
            _ => {}
        }
        let span = match terminator.opcode() {
            op::ReturnValue => self.operand_of_type(terminator.word(1), result)?,
            op::Return if self.types[result].scalars != 0 => return Err(invalid!("the function must return a value")),
            _ => self.undefined(result)?,
        };
        let mut values = madder_ir::Values::from(&self.pool[span.range()]);
        for index in 0..self.frame.written_back.len() {
            let pointer = self.pointer(self.frame.written_back[index])?;
            let span = self.load(&pointer)?;
            values.extend(&self.pool[span.range()]);
        }
        self.b.exit_without_variables(done, &values);
        Ok(())
    }
}
