//! Constants: their specialisation, their values in a function, and their bytes in the module's data.

use madder_ir::{DataPointer, Layout, Op, Space, Type, Value};
use smallvec::SmallVec;

use super::ids::Def;
use super::pointers::widen_address;
use super::types::{Class, MatrixLayout, Number};
use super::{Cx, Span};
use crate::binary::Inst;
use crate::error::{Error, ErrorKind, Result, ensure, invalid, unsupported};
use crate::grammar::{decoration, op};
use crate::text::opcode_name;

/// The most read-only or writable data that a module may have.
const MAX_DATA_BYTES: usize = 1 << 28;

/// How deep constant expressions over addresses may nest.
const MAX_NESTING: u32 = 32;

impl Cx<'_> {
    pub(super) fn declare_constant(&mut self, inst: Inst, offset: usize) -> Result<()> {
        let (index, id, opcode) = (self.ids.type_index(inst.word(1))?, inst.word(2), inst.opcode());
        let (ty, start) = (self.types[index], self.globals.bits.len());
        let (known, later) = (Def::Constant(start as u32), Def::Expression(offset as u32));
        let def = match opcode {
            op::Undef => Def::Undef,
            op::ConstantNull => Def::Null,
            op::ConstantSampler => later,
            _ if ty.class == Class::Refused => Def::Undef,
            op::ConstantTrue | op::ConstantFalse | op::SpecConstantTrue | op::SpecConstantFalse => {
                ensure!((ty.class, ty.number) == (Class::Scalar, Number::Bool), "the type is not Boolean");
                let default = matches!(opcode, op::ConstantTrue | op::SpecConstantTrue);
                let value = self.specialised(inst, index)?.map_or(default, |bits| bits != 0);
                self.globals.bits.push((Type::Bool, value.into()));
                known
            }
            op::Constant | op::SpecConstant => {
                ensure!(
                    ty.class == Class::Scalar && !matches!(ty.number, Number::None | Number::Bool),
                    "the type is not a number"
                );
                ensure!(inst.from(3).len() == ty.scalar.dwords() as usize, "the literal has the wrong width");
                let default = u64::from(inst.word(3)) | u64::from(inst.word(4)) << 32;
                let bits = self.specialised(inst, index)?.unwrap_or(default);
                self.globals.bits.push((ty.scalar, bits & ty.scalar.mask()));
                known
            }
            op::SpecConstantOp => {
                self.ids.declare(id, later, index)?;
                self.note_workgroup_size(id);
                return self.fold_expression(inst);
            }
            _ if inst.from(3).iter().any(|&part| self.needs_code(part)) => later,
            _ => {
                let replicated = !matches!(opcode, op::ConstantComposite | op::SpecConstantComposite)
                    || ty.class == Class::Cooperative;
                let parts = inst.from(3);
                ensure!(parts.len() == if replicated { 1 } else { ty.count as usize }, "wrong number of constituents");
                self.spend(ty.count as usize)?;
                for (position, &part) in (0..ty.count).zip(parts.iter().cycle()) {
                    let member = self.types.member(&ty, position, MatrixLayout::default());
                    let fits = member.is_some_and(|member| self.types.same_shape(member.ty, self.ids.get(part).ty));
                    ensure!(fits, "%{part} has the wrong type");
                    self.append_bits(part)?;
                }
                ensure!(self.globals.bits.len() - start == ty.scalars as usize, "the type is not a composite");
                self.note_workgroup_size(id);
                known
            }
        };
        self.ids.declare(id, def, index).map(|_| ())
    }

    /// Whether an id is a constant whose bits are not known yet.
    pub(super) fn needs_code(&self, id: u32) -> bool {
        matches!(self.ids.get(id).def, Def::Expression(_) | Def::Global(_))
    }

    /// The bits that the options give a specialisation constant.
    fn specialised(&self, inst: Inst, ty: u32) -> Result<Option<u64>> {
        let Some(number) = self.ids.decoration(inst.word(2), decoration::SpecId) else { return Ok(None) };
        let Some((_, text)) = self.options.spec_constants.iter().rfind(|(id, _)| *id == number) else {
            return Ok(None);
        };
        let (kind, width) = (self.types[ty].number, self.types[ty].scalar);
        let fits = |value: &i128| (-i128::from(width.sign_bit())..=width.mask().into()).contains(value);
        let bits = match (text.strip_prefix("0x").or(text.strip_prefix("0X")), kind) {
            (Some(hex), _) => u64::from_str_radix(hex, 16).ok(),
            (_, Number::Bool) => [("false", 0), ("0", 0), ("true", 1), ("1", 1)]
                .iter()
                .find(|known| known.0 == text)
                .map(|known| known.1),
            (_, Number::Int) => text.parse().ok().filter(fits).map(|value| value as u64),
            (_, Number::Encoded(_)) => None,
            _ => text.parse().ok().map(|value| madder_math::float_bits(width, value)),
        };
        let wanted = match kind {
            Number::Bool => "true or false".to_owned(),
            Number::Encoded(_) => "its bits, as 0x...".to_owned(),
            _ => format!("a {}-bit {}", width.bits(), if kind == Number::Int { "integer" } else { "float" }),
        };
        let wrong = || {
            Error::new(
                ErrorKind::Options,
                format_args!("specialisation constant {number} takes {wanted}, not `{text}`"),
            )
        };
        bits.map(Some).ok_or_else(wrong)
    }

    /// Turns an `OpSpecConstantOp` into a plain constant, unless it involves an address or has to be computed.
    fn fold_expression(&mut self, inst: Inst) -> Result<()> {
        let literals = matches!(inst.word(3), op::CompositeExtract | op::CompositeInsert | op::VectorShuffle);
        let operands = inst.from(4).iter().take(if literals {
            1 + usize::from(inst.word(3) != op::CompositeExtract)
        } else {
            usize::MAX
        });
        if operands.copied().any(|id| self.needs_code(id))
            || self.types[self.ids.get(inst.word(2)).ty].class == Class::Pointer
        {
            return Ok(());
        }
        let (span, start) = (self.operand(inst.word(2))?, self.globals.bits.len());
        // The builder does not fold loops or the hardware's approximations. What else it leaves is undefined.
        let is_float = |id: u32| self.types[self.ids.get(id).ty].number == Number::Float;
        let is_computed = |&value: &Value| !matches!(self.b.function()[value].op, Op::Const | Op::Undef);
        if (is_float(inst.word(2)) || is_float(inst.word(4))) && self.pool[span.range()].iter().any(is_computed) {
            return Ok(());
        }
        self.globals
            .bits
            .extend(self.pool[span.range()].iter().map(|&value| (self.b.ty(value), self.b.bits(value).unwrap_or(0))));
        self.ids.get_mut(inst.word(2)).def = Def::Constant(start as u32);
        Ok(())
    }

    /// Emits the code of a constant expression where it is used.
    pub(super) fn emit_expression(&mut self, offset: u32) -> Result<()> {
        let inst = Inst::at(self.words, offset as usize)?;
        let (opcode, operands) = match inst.opcode() {
            op::SpecConstantOp => (inst.word(3), inst.from(4)),
            op::ConstantComposite | op::SpecConstantComposite => (op::CompositeConstruct, inst.from(3)),
            op::ConstantSampler => return self.literal_sampler(inst),
            opcode => return Err(unsupported!("{}", opcode_name(opcode))),
        };
        let is_pure = matches!(
            opcode,
            op::AccessChain..=op::PtrAccessChain | op::InBoundsPtrAccessChain | op::CooperativeMatrixLengthKHR
        ) || opcode_name(opcode).ends_with("AccessChainKHR")
            || (op::VectorExtractDynamic..=op::BitCount).contains(&opcode);
        ensure!(is_pure, "{} cannot make a constant", opcode_name(opcode));
        let mut words =
            SmallVec::<u32, 8>::from([(operands.len() as u32 + 3) << 16 | opcode, inst.word(1), inst.word(2)]);
        words.extend(operands);
        let inner = Inst::at(&words, 0).map_err(|_| invalid!("{} lacks an operand", opcode_name(opcode)))?;
        self.nested(|cx| cx.instruction(inner))
    }

    /// Runs something that may need other constant expressions first.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(unsupported!("constant expressions nested more than {MAX_NESTING} deep"));
        }
        self.nesting += 1;
        let result = work(self);
        self.nesting -= 1;
        result
    }

    /// The scalars of a constant among the constant bits, which are added if it is null or undefined.
    pub(super) fn constant_bits(&mut self, id: u32) -> Result<Span> {
        let entry = *self.ids.get(id);
        let len = self.usable(entry.ty)?.scalars;
        match entry.def {
            Def::Constant(start) => Ok(Span { start, len }),
            Def::Null | Def::Undef => {
                let (start, ty) = (self.globals.bits.len() as u32, self.types[entry.ty]);
                for leaf in self.leaves(entry.ty, MatrixLayout::default())? {
                    self.globals.bits.push((leaf.ty, if leaf.is_short_pointer { Space::Shared.null() } else { 0 }));
                }
                if ty.class == Class::Pointer {
                    self.globals.bits[start as usize].1 = super::types::space_of(ty.count).null();
                }
                Ok(Span { start, len })
            }
            Def::Expression(_) | Def::Global(_) => {
                Err(unsupported!("an address, a sampler or a computed float in the first value of a variable"))
            }
            _ => Err(invalid!("%{id} is not a constant")),
        }
    }

    fn append_bits(&mut self, id: u32) -> Result<()> {
        let (end, span) = (self.globals.bits.len(), self.constant_bits(id)?);
        if self.globals.bits.len() == end {
            self.spend(span.len as usize)?;
            self.globals.bits.extend_from_within(span.range());
        }
        Ok(())
    }

    /// The bits of an id that is a scalar constant.
    #[inline]
    pub(super) fn known(&self, id: u32) -> Option<u64> {
        let entry = self.ids.get(id);
        match entry.def {
            _ if self.types[entry.ty].class != Class::Scalar => None,
            Def::Constant(start) => Some(self.globals.bits[start as usize].1),
            Def::Null => Some(0),
            _ => None,
        }
    }

    /// A constant index that is not negative. Indices are signed, whatever their type.
    pub(super) fn known_index(&self, id: u32) -> Option<u32> {
        let known = self.known(id)?;
        let sign = self.types[self.ids.get(id).ty].scalar.bits() - 1;
        known.try_into().ok().filter(|_| known >> sign == 0)
    }

    pub(super) fn constant_int(&self, id: u32) -> Result<u64> {
        let known = self.known(id).filter(|_| self.types[self.ids.get(id).ty].number == Number::Int);
        known.ok_or_else(|| invalid!("%{id} is not a constant integer"))
    }

    fn data(&mut self, writable: bool) -> &mut Vec<u8> {
        if writable { &mut self.module.writable_data } else { &mut self.module.constant_data }
    }

    /// Adds zeros for a variable to the module's data, and returns their offset.
    pub(super) fn reserve_data(&mut self, layout: Layout, writable: bool) -> Result<u32> {
        let start = self.data(writable).len().next_multiple_of(layout.align as usize);
        if start + layout.size as usize > MAX_DATA_BYTES {
            return Err(unsupported!("more than {MAX_DATA_BYTES} bytes of program-scope data"));
        }
        self.data(writable).resize(start + layout.size as usize, 0);
        Ok(start as u32)
    }

    /// Writes a variable's first value, if it has one, at its offset. Only writable data can hold addresses.
    pub(super) fn fill_data(&mut self, start: u32, initializer: u32, writable: bool) -> Result<()> {
        let entry = *self.ids.get(initializer);
        if initializer == 0 || matches!(entry.def, Def::Undef | Def::Null) {
            return Ok(());
        }
        let leaves = self.leaves(entry.ty, MatrixLayout::default())?;
        let is_computed = writable && self.needs_code(initializer);
        let span = if is_computed {
            self.nested(|cx| cx.operand_of_type(initializer, entry.ty))?
        } else {
            self.constant_bits(initializer)?
        };
        for (leaf, index) in leaves.iter().zip(span.range()) {
            let (at, size) = (start as usize + leaf.offset as usize, leaf.ty.bytes().max(1) as usize);
            let mut bits = if is_computed {
                self.bits_or_relocation(self.pool[index], at as u32)?
            } else {
                self.globals.bits[index].1
            };
            if leaf.is_short_pointer {
                let address = self.b.constant(Type::B32, bits);
                let integer = widen_address(self.b, address);
                bits = self.b.bits(integer).unwrap_or(0);
            }
            let bytes = self.data(writable).get_mut(at..at + size);
            bytes
                .ok_or_else(|| invalid!("%{initializer} does not fit its variable"))?
                .copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        Ok(())
    }

    /// The bits of a scalar that goes to this offset in the writable data; zero for one that the loader must set.
    fn bits_or_relocation(&mut self, value: Value, offset: u32) -> Result<u64> {
        let function = self.b.function();
        let (base, target) = function.split_sum(function.args_of(value, Op::ToGeneric).map_or(value, |args| args[0]));
        match function[base].op {
            Op::Const | Op::Undef => return Ok(self.b.bits(value).unwrap_or(0)),
            Op::DataAddr => {
                self.module.data_pointers.push(DataPointer { offset, to_writable: function[base].attr == 1, target })
            }
            _ => {
                return Err(unsupported!(
                    "a first value that is neither a number nor the address of a global variable"
                ));
            }
        }
        Ok(0)
    }
}
