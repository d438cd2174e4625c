//! How a hardware stage reaches its resources: user SGPRs, the spill table, and the tables that they point to.

use madder_codegen::{Lanes, Launch};
use madder_ir::{
    Access, Argument, ArgumentKind, Builder, Builtin, DescriptorKind, Kernel, Op, Space, Type, Value, Values, slot,
};
use madder_object::pal::{HardwareStage, UserData};
use madder_target::{Feature, Wave};

use crate::stitch::Body;
use crate::{Description, Options, Result, unsupported};

/// The SGPRs that come before the user's in a merged stage.
const MERGED_SYSTEM_SGPRS: u32 = 8;
const MERGED_SCRATCH_OFFSET: u16 = 5;

/// The descriptors in the driver's table, by position.
#[derive(Clone, Copy)]
pub(crate) enum Ring {
    GraphicsScratch = 0,
    ComputeScratch = 1,
    TessellationFactors = 9,
    Patches = 10,
    Attributes = 11,
    TaskPayloads = 13,
    TaskLaunches = 14,
}

pub(crate) fn sgpr(b: &mut Builder, number: u32) -> Value {
    b.arg(Type::B32, number)
}

pub(crate) fn vgpr(b: &mut Builder, number: u32) -> Value {
    b.arg(Type::B32, 256 + number)
}

pub(crate) fn field(b: &mut Builder, word: Value, start: u32, bits: u32) -> Value {
    let operands = [word, b.u32(start), b.u32(bits)];
    b.emit(Op::UBitField, Type::B32, 0, &operands)
}

/// Reads memory that the driver has filled.
pub(crate) fn load_constant(b: &mut Builder, ty: Type, address: Value, offset: u32) -> Value {
    let offset = b.u32(offset);
    b.load(ty, Access { invariant: true, ..Access::new(Space::Global, 4) }, address, offset)
}

fn widen(b: &mut Builder, low: Value) -> Value {
    let high = b.builtin(Builtin::CodeAddressHigh);
    b.pair(low, high)
}

fn argument_at(kernel: &Kernel, offset: u32) -> Option<&Argument> {
    let after = kernel.arguments.partition_point(|argument| argument.offset <= offset);
    kernel.arguments[..after]
        .last()
        .filter(|argument| offset < (argument.offset + argument.layout.size).next_multiple_of(4))
}

/// The user SGPRs of one hardware stage.
pub(crate) struct UserSgprs<'a> {
    pub description: &'a Description,
    pub hardware: HardwareStage,
    first: u32,
    pub held: Vec<UserData>,
    /// One more than the last entry that is read, and the first that is read from the spill table.
    pub entry_limit: u32,
    pub first_spilled: Option<u32>,
}

impl<'a> UserSgprs<'a> {
    /// Holds `system`, and as many as fit of the entries that the bodies read: tables before push constants.
    pub fn plan(
        hardware: HardwareStage,
        system: &[UserData],
        bodies: &[&Body],
        description: &'a Description,
        options: &Options,
    ) -> Result<Self> {
        let first = if matches!(hardware, HardwareStage::Hs | HardwareStage::Gs) { MERGED_SYSTEM_SGPRS } else { 0 };
        let held = [&[UserData::GlobalTable], system].concat();
        let mut user = UserSgprs { description, hardware, first, held, entry_limit: 0, first_spilled: None };
        if bodies.iter().any(|body| body.survey.reads(slot::VIEW_INDEX)) {
            user.held.push(UserData::ViewId);
        }
        let mut entries = Vec::new();
        for Body { kernel, survey, .. } in bodies {
            for (argument, offset) in
                survey.arguments.iter().filter_map(|&offset| Some((argument_at(kernel, offset)?, offset)))
            {
                entries.push((argument.kind == ArgumentKind::Value, user.entry_of(argument, offset)?));
            }
            if let Some(pushed) = push_constants(kernel).filter(|_| survey.indexes_arguments) {
                let first = user.entry_of(pushed, pushed.offset)?;
                (user.first_spilled, user.entry_limit) =
                    (Some(first), user.entry_limit.max(first + pushed.layout.size.div_ceil(4)));
            }
        }
        entries.sort_unstable();
        entries.dedup();
        user.entry_limit = entries.iter().fold(user.entry_limit, |limit, &(_, entry)| limit.max(entry + 1));
        let most = if hardware == HardwareStage::Cs || options.target.generation() < 9 { 16 } else { 32 };
        if user.first_spilled.is_some() || user.held.len() + entries.len() > most {
            user.held.push(UserData::SpillTable);
            let spilled = entries.split_off(entries.len().min(most - user.held.len()));
            user.first_spilled = spilled.iter().map(|&(_, entry)| entry).chain(user.first_spilled).min();
        }
        user.held.extend(entries.iter().map(|&(_, entry)| UserData::Entry(entry)));
        if options.target.has(Feature::UserSgprInit16Bug) && options.wave == Wave::W32 && hardware != HardwareStage::Vs
        {
            user.held.resize(user.held.len().max(16 - first as usize), UserData::Unused);
        }
        Ok(user)
    }

    fn entry_of(&self, argument: &Argument, offset: u32) -> Result<u32> {
        let entry = match argument.kind {
            ArgumentKind::Descriptors { set, .. } => self.description.set_entry(set),
            ArgumentKind::Value => {
                self.description.push_constant_entry.map(|first| first + (offset - argument.offset) / 4)
            }
            _ => None,
        };
        entry.ok_or_else(|| unsupported!("the argument `{}` in a PAL code object", argument.name.escape_debug()))
    }

    /// The first SGPR after them.
    pub fn end(&self) -> u32 {
        self.first + self.held.len() as u32
    }

    /// How the stage starts, if so many SGPRs follow the user's.
    pub fn launch(&self, following: u32, vgprs: u32, lanes: Lanes) -> Launch {
        let sgprs = self.end() + following;
        let scratch = if self.hardware == HardwareStage::Cs { Ring::ComputeScratch } else { Ring::GraphicsScratch };
        let scratch_offset = if self.first > 0 { MERGED_SCRATCH_OFFSET } else { sgprs as u16 };
        Launch {
            sgprs,
            vgprs,
            lanes,
            global_table: self.first as u16,
            scratch_descriptor: 16 * scratch as u32,
            scratch_offset,
        }
    }

    fn register(&self, wanted: UserData) -> Option<u32> {
        self.held.iter().position(|&held| held == wanted).map(|index| self.first + index as u32)
    }

    pub fn read(&self, b: &mut Builder, wanted: UserData) -> Value {
        match (self.register(wanted), wanted) {
            (Some(number), _) => sgpr(b, number),
            (None, UserData::Entry(entry)) => {
                let table = self.address(b, UserData::SpillTable);
                load_constant(b, Type::B32, table, 4 * entry)
            }
            (None, _) => unreachable!("the plan holds {wanted:?} if a stage reads it"),
        }
    }

    pub fn address(&self, b: &mut Builder, wanted: UserData) -> Value {
        let low = self.read(b, wanted);
        widen(b, low)
    }

    /// The descriptor of one of the driver's buffers.
    pub fn ring(&self, b: &mut Builder, ring: Ring) -> Value {
        let table = self.address(b, UserData::GlobalTable);
        load_constant(b, Type::B128, table, 16 * ring as u32)
    }

    /// One of the SGPRs that `first` starts.
    pub fn following(&self, b: &mut Builder, first: UserData, index: u32) -> Value {
        sgpr(b, self.register(first).expect("the plan holds what a stage reads") + index)
    }

    /// How many workgroups a dispatch has along a dimension.
    pub fn workgroup_count(&self, b: &mut Builder, dimension: usize) -> Value {
        if self.held.contains(&UserData::MeshDimensions) {
            return self.following(b, UserData::MeshDimensions, dimension as u32);
        }
        let [low, high] = [0, 1].map(|half| self.following(b, UserData::WorkgroupCounts, half));
        let address = b.pair(low, high);
        load_constant(b, Type::B32, address, 4 * dimension as u32)
    }

    /// What stands for the kernel-argument bytes at an offset.
    pub fn argument(&self, b: &mut Builder, kernel: &Kernel, ty: Type, offset: u32) -> Result<Value> {
        let Some(argument) = argument_at(kernel, offset) else { return Ok(b.undef(ty)) };
        if let ArgumentKind::Descriptors { set, binding, kind, .. } = argument.kind {
            let placed = self.description.descriptor(set, binding).expect("every binding has been given a place");
            let skipped =
                if kind == DescriptorKind::Sampler && placed.kind != kind { DescriptorKind::Image.bytes() } else { 0 };
            let table = self.address(b, UserData::Entry(self.entry_of(argument, offset)?));
            let address = b.binary_imm(Op::IAdd, table, (placed.offset + skipped).into());
            return Ok(b.extract(ty, address, 8 * (offset - argument.offset)));
        }
        let first = self.entry_of(argument, offset)?;
        let dword = |index| match argument_at(kernel, (offset & !3) + 4 * index) {
            Some(_) => self.read(b, UserData::Entry(first + index)),
            None => b.undef(Type::B32),
        };
        Ok(match (0..ty.dwords()).map(dword).collect::<Values>()[..] {
            [dword] => b.extract(ty, dword, 8 * (offset % 4)),
            [low, high] => b.pair(low, high),
            ref dwords => b.vector(dwords),
        })
    }

    /// Where the kernel arguments would start, if the push constants among them were those in the spill table.
    pub fn argument_address(&self, b: &mut Builder, kernel: &Kernel) -> Result<Value> {
        let Some(pushed) = push_constants(kernel) else { return Ok(b.undef(Type::B64)) };
        let (table, entry) = (self.address(b, UserData::SpillTable), self.entry_of(pushed, pushed.offset)?);
        Ok(b.binary_imm(Op::IAdd, table, u64::from(4 * entry).wrapping_sub(pushed.offset.into())))
    }
}

fn push_constants(kernel: &Kernel) -> Option<&Argument> {
    kernel.arguments.iter().find(|argument| argument.kind == ArgumentKind::Value)
}
