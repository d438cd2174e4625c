//! A kernel's arguments, and where each kind of memory is: from its `;ARGSTART` block, or from its declarations.

use std::collections::BTreeMap;

use foldhash::HashMap;
use madder_ir::{Argument, ArgumentKind, Layout, Module, Type};

use crate::error::{Place, Result};
use crate::expand::Step;
use crate::metadata::{self, Format, Metadata, Passing};
use crate::mnemonic::{Area, Declaration, Kind};
use crate::operand::Register;
use crate::parse::Instruction;

const ADDRESS: Layout = Layout { size: 8, align: 8 };
const MAX_LDS_BYTES: u32 = 64 << 10;
const MAX_PRIVATE_BYTES: u32 = 1 << 20;
const MAX_ARGUMENT_BYTES: u32 = 1 << 16;
/// Each has a bit in a set of origins.
const MAX_POINTERS: usize = 63;

/// Where some memory starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    /// At the address that is this far into the arguments.
    Argument(u32),
    /// This far into the module's read-only data.
    Data(u32),
    /// At a variable of the module, or with none at the start of LDS.
    Shared(Option<u32>),
    /// At a slot of the function.
    Private(u32),
    /// In the work-item's own area for printf.
    Printf,
    /// At whichever of [`Interface::pointers`] the address came from.
    Pointers,
}

#[derive(Clone, Copy)]
pub struct Region {
    pub base: Base,
    /// The size of a structure, if it holds structures.
    pub stride: Option<u32>,
    /// Its size, if the kernel says.
    pub bytes: Option<u32>,
}

/// What Catalyst's runtime puts in one word of a constant buffer.
#[derive(Clone, Copy)]
pub enum Word {
    /// Part of an argument.
    Value {
        offset: u32,
        ty: Type,
        is_signed: bool,
    },
    /// The start of one of [`Interface::pointers`].
    Pointer(usize),
    /// The LDS address that is this far into the arguments.
    Local(u32),
    Number(u32),
}

#[derive(Default)]
pub struct Interface<'a> {
    pub arguments: Vec<Argument>,
    pub workgroup_size: Option<[u32; 3]>,
    pub regions: HashMap<(Area, u32), Region>,
    pub slots: Vec<Layout>,
    /// Whether `cb0` describes the launch.
    pub is_catalyst: bool,
    /// By constant buffer and position.
    pub words: HashMap<(u32, u32), Word>,
    pub pointers: Vec<Base>,
    pub formats: &'a [Format],
}

/// The words of `cb0` for the start of constant data, and for the start and the size of the area for printf.
const DATA_WORD: u32 = 32;
const PRINTF_WORDS: [u32; 2] = [33, 34];

impl<'a> Interface<'a> {
    pub fn new(
        steps: &[Step],
        metadata: &'a Metadata,
        kernel: Option<&metadata::Kernel>,
        module: &mut Module,
    ) -> Result<Self> {
        let mut interface = Interface { is_catalyst: kernel.is_some(), ..Interface::default() };
        let mut declared = BTreeMap::new();
        for step in steps {
            let (Step::Do(instruction) | Step::Enter(_, Some(instruction))) = *step else { continue };
            if instruction
                .results
                .iter()
                .chain(&instruction.sources)
                .any(|operand| operand.register == Register::Global)
            {
                declared.entry((Area::Global, 0)).or_insert((instruction, None, None));
            }
            match instruction.kind {
                Kind::Declare(Declaration::WorkgroupSize) => {
                    let size = |axis| if axis < instruction.sources.len() { instruction.number(axis) } else { Ok(1) };
                    interface.require_workgroup([size(0)?, size(1)?, size(2)?], instruction.place)?;
                }
                Kind::Declare(Declaration::Raw(area) | Declaration::Structured(area)) => {
                    let (id, stride, bytes) = read_declaration(area, instruction)?;
                    let known = declared.entry((area, id)).or_insert((instruction, stride, bytes));
                    known.2 = known.2.max(bytes);
                }
                _ => {}
            }
        }
        let has_local_pointers = kernel.is_some_and(|kernel| {
            kernel.arguments.iter().any(|argument| matches!(argument.passing, Passing::Local { .. }))
        });
        for ((area, id), (instruction, stride, bytes)) in declared {
            let (place, size) = (instruction.place, bytes.unwrap_or(0));
            let base = match area {
                _ if area == Area::Array || instruction.modifiers.is_private => interface.add_slot(size, place)?,
                Area::Lds => {
                    // Catalyst declares all the LDS there is, and says in its comments how much is used.
                    let used = kernel.map_or(0, |kernel| kernel.lds_bytes.saturating_add(metadata.lds_bytes));
                    let size = if used > 0 || has_local_pointers { used } else { size };
                    place.ensure(size <= MAX_LDS_BYTES, "a workgroup has at most 64 KiB of LDS")?;
                    module.shared.extend((size > 0).then_some(Layout { size, align: 16 }));
                    Base::Shared((size > 0).then(|| module.shared.len() as u32 - 1))
                }
                Area::Constants if let Some(&start) = metadata.sections.get(&Some(id)) => Base::Data(start),
                Area::Uav if kernel.is_some() => Base::Pointers,
                _ if kernel.is_some() => continue,
                _ => {
                    let name = match area {
                        Area::Global => "g".into(),
                        Area::Constants => format!("cb{id}"),
                        _ => format!("{area:?}{id}").to_lowercase(),
                    };
                    let kind =
                        ArgumentKind::Buffer { constant: matches!(area, Area::Srv | Area::Constants), restrict: false };
                    Base::Argument(interface.add_argument(name, kind, ADDRESS, place)?)
                }
            };
            interface.regions.insert((area, id), Region { base, stride, bytes });
        }
        if let Some(kernel) = kernel {
            interface.add_catalyst(kernel, metadata)?;
        }
        Ok(interface)
    }

    fn require_workgroup(&mut self, size: [u32; 3], place: Place) -> Result<()> {
        self.workgroup_size = Some(size);
        let items = size.iter().fold(1u32, |product, &size| product.saturating_mul(size));
        place.ensure((1..=1024).contains(&items), "a workgroup has 1 to 1024 work-items")
    }

    fn add_slot(&mut self, size: u32, place: Place) -> Result<Base> {
        let total = self.slots.iter().fold(size, |total, slot| total.saturating_add(slot.size));
        place.ensure(
            total <= MAX_PRIVATE_BYTES && self.slots.len() < 1024,
            "a work-item has at most 1 MiB of private memory, in 1024 arrays",
        )?;
        self.slots.push(Layout { size: size.max(16), align: 16 });
        Ok(Base::Private(self.slots.len() as u32 - 1))
    }

    /// Returns its offset.
    fn add_argument(&mut self, name: String, kind: ArgumentKind, layout: Layout, place: Place) -> Result<u32> {
        let offset =
            self.arguments.last().map_or(0, |last| last.offset + last.layout.size).next_multiple_of(layout.align);
        place.ensure(offset + layout.size <= MAX_ARGUMENT_BYTES, "the arguments are larger than 64 KiB")?;
        self.arguments.push(Argument { name, kind, offset, layout });
        Ok(offset)
    }

    fn add_pointer(&mut self, base: Base) -> Word {
        self.pointers.push(base);
        Word::Pointer(self.pointers.len() - 1)
    }

    fn add_catalyst(&mut self, kernel: &metadata::Kernel, metadata: &'a Metadata) -> Result<()> {
        kernel.workgroup_size.map(|size| self.require_workgroup(size, kernel.place)).transpose()?;
        for metadata::Argument { name, passing, home: (buffer, start) } in &kernel.arguments {
            let mut add = |kind, layout| self.add_argument(name.clone(), kind, layout, kernel.place);
            let word = match *passing {
                Passing::Value { size, align, is_signed } => {
                    let offset = add(ArgumentKind::Value, Layout { size, align })?;
                    let ty = Type::with_bits(8 * size.min(4)).unwrap_or(Type::B32);
                    let word =
                        |at: u32| ((*buffer, (start + at) / 4), Word::Value { offset: offset + at, ty, is_signed });
                    self.words.extend((0..size).step_by(4).map(word));
                    continue;
                }
                Passing::Global { is_constant: constant, is_restrict: restrict } => {
                    let offset = add(ArgumentKind::Buffer { constant, restrict }, ADDRESS)?;
                    self.add_pointer(Base::Argument(offset))
                }
                Passing::Local { align } => Word::Local(add(
                    ArgumentKind::DynamicShared { pointee_align: align },
                    Layout { size: 4, align: 4 },
                )?),
                Passing::Constants(id) => {
                    let base = Base::Argument(add(ArgumentKind::Buffer { constant: true, restrict: false }, ADDRESS)?);
                    self.regions.insert((Area::Constants, id), Region { base, stride: None, bytes: None });
                    Word::Number(0)
                }
            };
            self.words.insert((*buffer, start / 4), word);
        }
        let data = metadata.sections.get(&None).map_or(Word::Number(0), |&start| self.add_pointer(Base::Data(start)));
        let printf = match metadata.formats[..] {
            [] => [Word::Number(0); 2],
            _ => [self.add_pointer(Base::Printf), Word::Number(crate::printf::AREA_WORDS)],
        };
        self.words.extend(
            [(DATA_WORD, data)]
                .into_iter()
                .chain(PRINTF_WORDS.into_iter().zip(printf))
                .map(|(at, word)| ((0, at), word)),
        );
        self.formats = &metadata.formats;
        kernel.place.ensure(self.pointers.len() <= MAX_POINTERS, "a kernel has at most 63 pointers")
    }
}

/// The id, the stride and the size in bytes.
fn read_declaration(area: Area, instruction: &Instruction) -> Result<(u32, Option<u32>, Option<u32>)> {
    let (modifiers, is_structured) =
        (instruction.modifiers, matches!(instruction.kind, Kind::Declare(Declaration::Structured(_))));
    let stride = is_structured.then(|| instruction.number(0)).transpose()?;
    instruction
        .place
        .ensure(stride.is_none_or(|stride| stride.is_multiple_of(4)), "a structure is a whole number of words")?;
    let bytes = match (area, stride, instruction.sources.first().map(|operand| (operand.register, operand.index))) {
        (Area::Constants, _, Some((Register::Constants(id), Some(count))))
        | (Area::Array, _, Some((Register::Array(id), Some(count)))) => {
            return Ok((id, None, Some(count.saturating_mul(16))));
        }
        (Area::Constants | Area::Array, ..) => {
            return Err(instruction.sources[0]
                .place
                .error("expected a register with its size, as in `cb0[4]` or `x0[4]`"));
        }
        (Area::Lds, Some(stride), _) => Some(stride.saturating_mul(instruction.number(1)?)),
        (Area::Lds, None, _) => Some(instruction.number(0)?),
        _ => modifiers.is_private.then_some(modifiers.length),
    };
    Ok((modifiers.id.unwrap_or(0), stride, bytes))
}
