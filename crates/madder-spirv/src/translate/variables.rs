//! Gives Function and Private variables a home: SSA values, a private slot, or read-only data.
//!
//! Unoptimised input keeps everything in variables, so most of the work is saved here. A variable that is written in
//! one block and read only within that block's scope is a plain array of values, and the builder never sees it.

use madder_ir::{Access, Layout, Space, Value, Var};

use super::pointers::{Place, Pointer};
use super::scan::{Function, Use};
use super::{Cx, NONE, Span, some};
use crate::error::{Result, unsupported};
use crate::grammar::decoration;

/// The IR takes private and shared addresses to fit in 24 bits.
const MAX_VARIABLE_BYTES: u32 = 1 << 22;

/// Where a root is used in the function being emitted, by position.
#[derive(Clone, Copy, Debug)]
struct Life {
    first: u32,
    last: u32,
    last_write: u32,
    is_read: bool,
    /// Whether its first use makes every earlier value irrelevant.
    starts_afresh: bool,
    /// Its builder variables, if it has any.
    variables: Span,
    /// The last loop that carries it.
    listed_by: u32,
}

const UNUSED: Life = Life {
    first: NONE,
    last: 0,
    last_write: 0,
    is_read: false,
    starts_afresh: false,
    variables: Span { start: 0, len: 0 },
    listed_by: NONE,
};

#[derive(Default)]
pub struct Plan {
    lives: Vec<Life>,
    /// The roots written, in order of position, and where each position's start.
    writes: Vec<u32>,
    first_writes: Vec<u32>,
}

impl Plan {
    fn note(&mut self, root: u32, position: u32, reads: bool, writes: bool, afresh: bool) {
        let life = &mut self.lives[root as usize];
        if life.first == NONE {
            (life.first, life.last_write, life.starts_afresh) = (position, position, afresh);
        }
        life.last = position;
        life.is_read |= reads;
        if writes {
            life.last_write = position;
            self.writes.push(root);
        }
    }
}

impl Cx<'_> {
    pub(super) fn plan_variables(&mut self, function: &Function) -> Result<()> {
        let mut plan = std::mem::take(&mut self.frame.plan);
        plan.lives.resize(self.scan.roots.len(), UNUSED);
        plan.lives[function.roots.range()].fill(UNUSED);
        plan.writes.clear();
        plan.first_writes.clear();
        // What the caller hands over is set at the start, and may be read at every return.
        let parameters =
            self.scan.parameters[function.parameters.range()].iter().filter_map(|&id| some(self.ids.get(id).root));
        for root in parameters.chain(self.scan.implicit[function.implicit.range()].iter().map(|&(root, _)| root)) {
            plan.lives[root as usize] = Life { first: 0, is_read: true, starts_afresh: true, ..UNUSED };
        }
        let mut loops_end = 0;
        for (position, item) in (0..).zip(&self.graph.structure.items) {
            plan.first_writes.push(plan.writes.len() as u32);
            loops_end = some(item.partner).map_or(loops_end, |end| end.max(loops_end));
            let once = position >= loops_end;
            for &found in self.block_at(item.node).map_or(&[][..], |block| &self.scan.uses[block.uses.range()]) {
                match found {
                    Use::Read(root) => plan.note(root, position, true, false, once),
                    Use::Write(root) => plan.note(root, position, false, true, once),
                    Use::Replace(root) => plan.note(root, position, false, true, true),
                    Use::Pass(argument) => {
                        let argument = self.scan.arguments[argument as usize];
                        if let Some((root, parameter)) = some(argument.root).zip(self.parameter_root(argument)) {
                            plan.note(root, position, true, self.writes_back(parameter), once);
                        }
                    }
                    Use::Call(callee) => {
                        for &(root, written) in
                            &self.scan.implicit[self.scan.functions[callee as usize].implicit.range()]
                        {
                            plan.note(root, position, true, written, once);
                        }
                    }
                }
            }
        }
        let writes = plan.writes.len();
        self.frame.plan = plan;
        self.spend(writes)
    }

    /// Whether every use follows the first within its scope, and needs no earlier value.
    fn is_scoped(&self, life: &Life) -> bool {
        life.starts_afresh && life.last < self.graph.structure.items[life.first as usize].scope_end
    }

    /// Lists the variables that the loop between two positions must carry.
    pub(super) fn list_carried(&mut self, header: u32, end: u32, carried: &mut Vec<Var>) -> Result<()> {
        let plan = &self.frame.plan;
        let writes = plan.first_writes[header as usize] as usize..plan.first_writes[end as usize] as usize;
        self.spend(writes.len() / 8)?;
        for index in writes {
            let root = self.frame.plan.writes[index] as usize;
            let life = self.frame.plan.lives[root];
            if life.listed_by != header && !(life.first >= header && self.is_scoped(&life)) {
                self.frame.plan.lives[root].listed_by = header;
                carried.extend(life.variables.range().map(|var| Var(var as u32)));
            }
        }
        Ok(())
    }

    /// Builder variables for the scalars of a type.
    pub(super) fn new_variables(&mut self, ty: u32) -> Result<Span> {
        let mut span = Span::default();
        for width in self.widths(ty)? {
            span = Span { start: self.b.new_var(width).0 - span.len, len: span.len + 1 };
        }
        Ok(span)
    }

    pub(super) fn set_variables(&mut self, first: u32, values: Span) {
        (first..).zip(&self.pool[values.range()]).for_each(|(var, &value)| self.b.set(Var(var), value));
    }

    pub(super) fn asked_alignment(&self, id: u32) -> Option<u32> {
        let by_id = || self.known(self.ids.decoration(id, decoration::AlignmentId)?)?.try_into().ok();
        self.ids.decoration(id, decoration::Alignment).or_else(by_id).filter(|align| align.is_power_of_two())
    }

    /// The size and alignment of a variable in shared or private memory. Generous alignment lets accesses merge.
    pub(super) fn variable_layout(&self, id: u32, pointee: u32) -> Result<Layout> {
        let Layout { size, align } = self.usable(pointee)?.layout;
        if size > MAX_VARIABLE_BYTES {
            return Err(unsupported!("the variable {}, of more than {MAX_VARIABLE_BYTES} bytes", self.describe(id)));
        }
        let asked = self.asked_alignment(id);
        Ok(Layout { size, align: align.max(asked.unwrap_or(1).min(4096)).max(1 << size.clamp(1, 16).ilog2()) })
    }

    /// Gives a root its own storage, and defines its id as the pointer to it.
    pub(super) fn allocate(&mut self, root: u32) -> Result<Pointer> {
        let id = self.scan.roots[root as usize].id;
        let pointee = self.types[self.ids.get(id).ty].element;
        let life = self.frame.plan.lives[root as usize];
        let pointer = if let Some(constant) = self.scan.table(root) {
            self.table_pointer(constant, pointee)?
        } else if !self.scan.is_promoted(root) {
            let layout = self.variable_layout(id, pointee)?;
            let slot = self.b.new_slot(layout);
            let base = self.b.slot_addr(slot);
            self.pointer_to(pointee, Access::new(Space::Private, layout.align), base)
        } else if !life.is_read || life.last_write == life.first && self.is_scoped(&life) {
            let (first, scalars) = (self.frame.cells.len(), self.usable(pointee)?.scalars as usize);
            self.spend(scalars)?;
            self.frame.cells.resize(first + scalars, Value::NONE);
            Pointer::at(Place::Cells(first as u32), pointee)
        } else {
            let variables = self.new_variables(pointee)?;
            self.frame.plan.lives[root as usize].variables = variables;
            Pointer::at(Place::Variables(variables.start), pointee)
        };
        self.define_pointer(id, pointer)?;
        Ok(pointer)
    }

    /// Allocates a variable and stores its first value, if it has one.
    pub(super) fn start_variable(&mut self, root: u32, initializer: u32) -> Result<()> {
        let pointer = self.allocate(root)?;
        if initializer != 0 && self.scan.table(root).is_none() {
            self.store_id(&pointer, initializer)?;
        }
        Ok(())
    }

    pub(super) fn table_pointer(&mut self, constant: u32, pointee: u32) -> Result<Pointer> {
        let layout = self.variable_layout(constant, pointee)?;
        let offset = match self.globals.tables.get(&constant) {
            Some(&offset) => offset,
            None => {
                let offset = self.reserve_data(layout, false)?;
                self.fill_data(offset, constant, false)?;
                offset
            }
        };
        self.globals.tables.insert(constant, offset);
        Ok(self.data_pointer(pointee, offset, layout.align, false))
    }
}
