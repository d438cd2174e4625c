//! Catalyst's printf.
//!
//! Its code gives each work-item an area whose first word counts the words in use, and appends records to that. They
//! are the same as HSA's, so here the area is private memory, and goes to the host's buffer when the kernel ends.

use madder_ir::{Access, Builder, IntCond, Layout, LoopHint, Op, Space, Type, Value};

use crate::emit::Cx;
use crate::interface::Base;
use crate::metadata::Format;

/// The size of an area; a power of two.
pub const AREA_WORDS: u32 = 256;

fn load(b: &mut Builder, area: Value, offset: Value) -> Value {
    b.load(Type::B32, Access::new(Space::Private, 4), area, offset)
}

/// Where the last whole record ends. One that did not fit has been cut short.
fn end_of_records(b: &mut Builder, area: Value, formats: &[Format]) -> Value {
    let [zero, first] = [0, 4].map(|number| b.u32(number));
    let count = load(b, area, zero);
    let count = b.binary_imm(Op::UMin, count, AREA_WORDS.into());
    let (used, done) = (b.binary_imm(Op::Shl, count, 2), b.begin_block());
    let start = b.begin_loop(LoopHint::DontUnroll, &[], &[first])[0];
    let is_last = b.icmp(IntCond::UGE, start, used);
    b.exit_if(is_last, done, &[start]);
    let id = load(b, area, start);
    let size = formats.iter().fold(b.u32(4 * AREA_WORDS), |other, format| {
        let (is_it, size) = (b.icmp_imm(IntCond::EQ, id, format.id.into()), b.u32(4 * format.words));
        b.select(is_it, size, other)
    });
    let end = b.iadd(start, size);
    let is_cut = b.icmp(IntCond::UGT, end, used);
    b.exit_if(is_cut, done, &[start]);
    b.end_loop(&[end]);
    b.end_block(&[]).first().copied().unwrap_or(first)
}

impl Cx<'_> {
    pub fn begin_printf(&mut self) {
        if !self.interface.formats.is_empty() {
            self.printf_slot = self.b.new_slot(Layout { size: 4 * AREA_WORDS + 16, align: 16 });
            let ((space, area), [zero, one]) = (self.base(Base::Printf), [0, 1].map(|number| self.b.u32(number)));
            self.b.store(Access::new(space, 4), area, zero, one);
        }
    }

    pub fn end_printf(&mut self) {
        if self.interface.formats.is_empty() {
            return;
        }
        let (_, area) = self.base(Base::Printf);
        let end = end_of_records(self.b, area, self.interface.formats);
        let (bytes, zero) = (self.b.binary_imm(Op::ISub, end, 4), self.b.u32(0));
        let has_any = self.b.icmp(IntCond::NE, bytes, zero);
        self.b.if_then(has_any, |b| {
            b.append_to_printf_buffer(bytes, |b, records| {
                let done = b.begin_block();
                let offset = b.begin_loop(LoopHint::DontUnroll, &[], &[zero])[0];
                let next = b.binary_imm(Op::IAdd, offset, 4);
                let word = load(b, area, next);
                b.store(Access::new(Space::Global, 4), records, offset, word);
                let is_last = b.icmp(IntCond::UGE, next, bytes);
                b.exit_if(is_last, done, &[]);
                b.end_loop(&[next]);
                b.end_block(&[]);
            });
        });
    }
}
