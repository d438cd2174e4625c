//! The host's buffer for printf. It starts with two words: the bytes of records so far, and the room for them.

use super::Builder;
use crate::{Access, Builtin, IntCond, LoopHint, Op, Scope, Space, Type, Value};

const HEADER_BYTES: u64 = 8;

impl Builder {
    /// Reserves `bytes` for records, and gives `write` their global address. Returns zero, or -1 if the buffer is full.
    pub fn append_to_printf_buffer(&mut self, bytes: Value, write: impl FnOnce(&mut Builder, Value)) -> Value {
        let plain = Access::new(Space::Global, 4);
        let (shared, buffer) = (Access { scope: Scope::Device, ..plain }, self.builtin(Builtin::PrintfBuffer));
        let [zero, four, failure] = [0, 4, u32::MAX].map(|number| self.u32(number));
        let (room, used) = (self.load(Type::B32, plain, buffer, four), self.load(Type::B32, shared, buffer, zero));
        let done = self.begin_block();
        let reserved = self.begin_block();
        let start = self.begin_loop(LoopHint::DontUnroll, &[], &[used])[0];
        let end = self.iadd(start, bytes);
        let is_full = self.icmp(IntCond::UGT, end, room);
        self.exit_if(is_full, done, &[failure]);
        let found = self.compare_exchange(shared, buffer, zero, end, start);
        let succeeded = self.icmp(IntCond::EQ, found, start);
        self.exit_if(succeeded, reserved, &[start]);
        self.end_loop(&[found]);
        let start = self.end_block(&[]).first().copied().unwrap_or(zero);
        let start = self.resize(Type::B64, start, false);
        let record = self.iadd(buffer, start);
        let record = self.binary_imm(Op::IAdd, record, HEADER_BYTES);
        write(self, record);
        self.end_block(&[zero]).first().copied().unwrap_or(zero)
    }
}
