//! Cooperative matrices. One is a grid of 16x16 tiles, row by row, and its scalars are this lane's share of each tile.

use madder_ir::{Builder, Builtin, DotFlags, Layout, MatrixKind, MatrixProduct, Op, Type, Value, Values};
use madder_math::Number as Kind;

use super::composite::regroup;
use super::pointers::{Place, Pointer};
use super::types::{Class, Leaf, Ty};
use super::{Cx, Span};
use crate::binary::Inst;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::grammar::cooperative_operands::SaturatingAccumulationKHR;
use crate::grammar::{self, cooperative_layout, cooperative_use, op, scope};

const TILE: u32 = 16;
const MAX_SIDE: u64 = 256;
const SINGLE: Kind = Kind::Float(Type::B32);
const HALF: Kind = Kind::Float(Type::B16);

/// What a cooperative matrix type says.
#[derive(Clone, Copy, Debug)]
struct Tiles {
    rows: u32,
    columns: u32,
    role: u32,
    /// The bits of a position in a line that the lane's number gives.
    lane_bits: &'static [u32],
    halves_per_register: usize,
    has_unsigned_bytes: bool,
}

impl Tiles {
    /// How many elements of one tile a lane holds.
    fn share(&self) -> u32 {
        TILE >> self.lane_bits.len()
    }

    fn scalars(&self) -> u32 {
        self.rows * self.columns * self.share()
    }

    /// The positions in its line of a lane's elements, without the bits that the lane gives.
    fn positions(&self) -> impl Iterator<Item = u32> {
        (0..TILE).filter(|position| self.lane_bits.iter().all(|bit| position >> bit & 1 == 0))
    }

    /// How many of a lane's elements lie side by side in their line.
    fn run(&self) -> u32 {
        self.lane_bits.iter().fold(TILE, |run, bit| run.min(1 << bit))
    }

    /// This lane's line, and the position there of its first element.
    fn origin(&self, b: &mut Builder) -> [Value; 2] {
        let (lane, one) = (b.builtin(Builtin::LaneId), b.u32(1));
        let position = (TILE.ilog2()..).zip(self.lane_bits).fold(b.u32(0), |position, (from, &to)| {
            let from = b.u32(from);
            let bit = b.emit(Op::UBitField, Type::B32, 0, &[lane, from, one]);
            let placed = b.binary_imm(Op::Shl, bit, to.into());
            b.or(position, placed)
        });
        [b.binary_imm(Op::And, lane, (TILE - 1).into()), position]
    }
}

/// A tile's elements as the registers of a matrix product.
fn pack(b: &mut Builder, elements: &[Value], is_spread: bool) -> Value {
    let words = match is_spread {
        true => elements.iter().map(|&element| b.convert(Op::AnyExt, Type::B32, element)).collect(),
        false => regroup(b, elements, Type::B32),
    };
    b.vector(&words)
}

fn unpack(b: &mut Builder, tile: Value, width: Type, is_spread: bool) -> Values {
    let words = regroup(b, &[tile], Type::B32);
    if is_spread { words.iter().map(|&word| b.extract(width, word, 0)).collect() } else { regroup(b, &words, width) }
}

/// Tiles whose sum is this one. Where bytes can only be signed, an unsigned `x` is `(x - 128) + 64 + 64`.
fn terms(b: &mut Builder, tile: Value, is_split: bool) -> Values {
    if !is_split {
        return Values::from([tile]);
    }
    let words = regroup(b, &[tile], Type::B32);
    let lowered: Values = words.iter().map(|&word| b.binary_imm(Op::Xor, word, 0x8080_8080)).collect();
    let quarter = std::iter::repeat_n(b.u32(0x4040_4040), words.len()).collect::<Values>();
    [&lowered, &quarter, &quarter].into_iter().map(|words| b.vector(words)).collect()
}

impl Cx<'_> {
    /// The shape that an `OpTypeCooperativeMatrixKHR` declares, if it is one that can be compiled.
    fn declared_tiles(&self, inst: Inst) -> Result<Tiles> {
        let layout = self.options.fragments;
        let layout = layout.ok_or_else(|| unsupported!("cooperative matrices, on a processor with no matrix unit"))?;
        let [holder, rows, columns, role] = [3, 4, 5, 6].map(|word| self.constant_int(inst.word(word)));
        let (rows, columns, role) = (rows?, columns?, role? as u32);
        if holder? != scope::Subgroup.into() {
            return Err(unsupported!("a cooperative matrix whose scope is not the subgroup"));
        }
        if ![rows, columns].iter().all(|side| (1..=MAX_SIDE).contains(side) && side.is_multiple_of(TILE.into())) {
            return Err(unsupported!(
                "a {rows}x{columns} cooperative matrix; each side must be a multiple of {TILE}, up to {MAX_SIDE}"
            ));
        }
        ensure!(role <= cooperative_use::MatrixAccumulatorKHR, "{role} is not a use of a matrix");
        Ok(Tiles {
            rows: rows as u32 / TILE,
            columns: columns as u32 / TILE,
            role,
            lane_bits: if role == cooperative_use::MatrixAccumulatorKHR { layout.sum_bits } else { layout.factor_bits },
            halves_per_register: layout.halves_per_register,
            has_unsigned_bytes: layout.has_unsigned_bytes,
        })
    }

    /// The type is like a vector of this lane's elements.
    pub(super) fn cooperative_type(&self, inst: Inst, offset: usize) -> Result<Ty> {
        let (count, element) = (self.declared_tiles(inst)?.scalars(), self.ids.type_index(inst.word(2))?);
        let inner = *self.usable(element)?;
        ensure!(inner.class == Class::Scalar && inner.scalar >= Type::B8, "the components are not numbers");
        Ok(Ty {
            class: Class::Cooperative,
            scalars: count,
            shape: super::types::mix(inner.shape, count),
            layout: Layout { size: inner.layout.size * count, align: 4 },
            element,
            count,
            stride: inner.layout.size,
            declaration: offset as u32,
            ..inner
        })
    }

    fn tiles(&self, ty: u32) -> Result<Tiles> {
        let ty = self.usable(ty)?;
        ensure!(ty.class == Class::Cooperative, "%{} is not a cooperative matrix type", ty.id);
        self.declared_tiles(Inst::at(self.words, ty.declaration as usize)?)
    }

    /// Refuses a conversion that would have to move elements between lanes.
    pub(super) fn check_same_tiles(&self, inst: Inst) -> Result<()> {
        let [from, to] = [self.tiles(self.ids.get(inst.word(3)).ty)?, self.tiles(self.result_type(inst))?];
        if from.role != to.role {
            return Err(unsupported!("a conversion between the uses of cooperative matrices"));
        }
        Ok(())
    }

    pub(super) fn cooperative_length(&mut self, inst: Inst) -> Result<()> {
        let length = self.tiles(self.ids.type_index(inst.word(3))?)?.scalars();
        let length = self.b.u32(length);
        self.define_integer(inst, length)
    }

    /// `OpCooperativeMatrixLoadKHR` and `OpCooperativeMatrixStoreKHR`.
    pub(super) fn move_matrix(&mut self, inst: Inst) -> Result<()> {
        let loads = inst.opcode() == op::CooperativeMatrixLoadKHR;
        let (pointer, operands) = if loads { (inst.word(3), inst.from(4)) } else { (inst.word(1), inst.from(3)) };
        let ty = self.ids.get(inst.word(2)).ty;
        let (tiles, width) = (self.tiles(ty)?, self.types[ty].scalar);
        let &[order, stride, ref memory_operands @ ..] = operands else {
            return Err(invalid!("the stride is missing"));
        };
        let is_row_major = match self.constant_int(order)? as u32 {
            cooperative_layout::RowMajorKHR => true,
            cooperative_layout::ColumnMajorKHR => false,
            other => return Err(unsupported!("the layout {}", grammar::Kind::CooperativeMatrixLayout.show(other))),
        };
        let (mut start, stride) =
            (self.qualified(pointer, self.types[ty].element, memory_operands)?.0, self.dword(stride)?);
        ensure!(start.target.place == Place::Memory, "%{pointer} has no address");
        let stride = self.b.binary_imm(Op::IMul, stride, self.usable(start.target.pointee)?.layout.size.into());
        // Vulkan has both the pointer and the stride be multiples of 16 bytes.
        let align = if self.globals.physical { width.bytes() } else { 16 };
        start.align(align);
        let step = |cx: &mut Self, pointer: &mut Pointer, [lines, elements]: [Value; 2], multiple: u32| {
            let (kept, bytes) = (pointer.target.access.align_log2, cx.b.imul(lines, stride));
            cx.advance_by(pointer, bytes, 1, true);
            cx.advance_by(pointer, elements, width.bytes(), true);
            pointer.target.access.align_log2 = kept;
            pointer.misalign((align | (multiple * width.bytes())).into());
        };
        let is_along = is_row_major == (tiles.role == cooperative_use::MatrixAKHR);
        let [line, position] = tiles.origin(self.b);
        let run = if is_along { tiles.run() } else { 1 };
        step(self, &mut start, if is_along { [line, position] } else { [position, line] }, run);

        let leaves: Vec<_> = (0..run).map(|index| Leaf::new(width, index * width.bytes())).collect();
        let mut stored = if loads { Span::default() } else { self.operand_of_type(inst.word(2), ty)? };
        let first = self.pool.len();
        self.spend(8 * tiles.scalars() as usize)?;
        for tile in 0..tiles.rows * tiles.columns {
            let (row, column) = (tile / tiles.columns * TILE, tile % tiles.columns * TILE);
            let (lines, elements) = if is_row_major { (row, column) } else { (column, row) };
            for position in tiles.positions().step_by(run as usize) {
                let distance = if is_along { [lines, elements + position] } else { [lines + position, elements] };
                let (mut pointer, counts) = (start, distance.map(|count| self.b.u32(count)));
                step(self, &mut pointer, counts, distance[1]);
                if loads {
                    self.load_leaves(&pointer, &leaves);
                } else {
                    self.store_leaves(&pointer, &leaves, stored.part(0, run));
                    stored.start += run;
                }
            }
        }
        if loads { self.define_from(inst.word(2), first) } else { Ok(()) }
    }

    /// The instruction for an `OpCooperativeMatrixMulAddKHR`, with the kinds of number that it takes and gives.
    fn choose_product(kinds: [Kind; 4], sum: &Tiles) -> Result<(MatrixProduct, [Kind; 2])> {
        let [a, b, addend, result] = kinds;
        let is_integer = |kind| matches!(kind, Kind::Signed(_) | Kind::Unsigned(_));
        let mut flags = DotFlags::empty();
        if kinds.into_iter().all(is_integer) && [a, b, result].map(Kind::ty) == [Type::B8, Type::B8, Type::B32] {
            flags.set(DotFlags::FIRST_SIGNED, a == Kind::Signed(Type::B8) || !sum.has_unsigned_bytes);
            flags.set(DotFlags::SECOND_SIGNED, b == Kind::Signed(Type::B8) || !sum.has_unsigned_bytes);
            return Ok((MatrixProduct { kind: MatrixKind::I32I8, flags }, [a, result]));
        }
        // Halves hold every 8-bit float.
        let widened = |kind| if matches!(kind, Kind::E4M3 | Kind::E5M2) { HALF } else { kind };
        let (factor, is_narrow) = (widened(a), sum.halves_per_register > 0 && [addend, result] == [widened(a); 2]);
        let kind = match (factor, is_narrow) {
            _ if widened(b) != factor || is_integer(addend) || is_integer(result) || result.ty() == Type::B64 => None,
            (HALF, true) => Some(MatrixKind::F16F16),
            (HALF, false) => Some(MatrixKind::F32F16),
            (Kind::BFloat16, true) => Some(MatrixKind::Bf16Bf16),
            (Kind::BFloat16, false) => Some(MatrixKind::F32Bf16),
            _ => None,
        };
        let refusal =
            || unsupported!("a matrix product of these types; factors are 8-bit integers or 8- or 16-bit floats");
        Ok((
            MatrixProduct { kind: kind.ok_or_else(refusal)?, flags },
            [factor, if is_narrow { factor } else { SINGLE }],
        ))
    }

    pub(super) fn multiply_matrices(&mut self, inst: Inst) -> Result<()> {
        let ids = [3, 4, 5, 2].map(|word| inst.word(word));
        let [a, b, sum, result] = ids.map(|id| self.tiles(self.ids.get(id).ty));
        let (a, b, sum, result) = (a?, b?, sum?, result?);
        let shapes = [a, b, sum, result].map(|tiles| (tiles.rows, tiles.columns, tiles.role));
        let (m, n, k) = (a.rows, b.columns, a.columns);
        ensure!(shapes == [(m, k, 0), (k, n, 1), (m, n, 2), (m, n, 2)], "the matrices do not fit each other");
        let lanes = self.frame.environment.workgroup_size.map(|size| size.iter().product::<u32>());
        if let Some(lanes) = lanes.filter(|lanes| !lanes.is_multiple_of(self.options.wave_size)) {
            return Err(unsupported!("a matrix product in a workgroup of {lanes}, which does not fill its waves"));
        }
        let mut kinds = [SINGLE; 4];
        for (index, kind) in kinds.iter_mut().enumerate() {
            *kind = self.kind_of(ids[index], inst.word(6) >> index & 1 != 0)?;
        }
        let (product, [factor_kind, sum_kind]) = Self::choose_product(kinds, &sum)?;
        let is_spread = sum_kind.ty() == Type::B16 && sum.halves_per_register == 1;
        self.spend((m * n * k * TILE) as usize)?;

        // Only the last addition saturates, so the product is made from zero first.
        let saturates = product.kind == MatrixKind::I32I8 && inst.word(6) & SaturatingAccumulationKHR != 0;
        let is_split = [0, 1].map(|index| kinds[index] == Kind::Unsigned(Type::B8) && !sum.has_unsigned_bytes);
        let (mut operands, mut addends) = ([Values::new(), Values::new(), Values::new()], Values::new());
        for (index, (tiles, kind)) in [(a, factor_kind), (b, factor_kind), (sum, sum_kind)].into_iter().enumerate() {
            let mut elements = self.list(ids[index], super::values::Want::Any)?;
            self.convert_all(&mut elements, kinds[index], kind);
            if saturates && index == 2 {
                addends = elements.iter_mut().map(|element| std::mem::replace(element, self.b.u32(0))).collect();
            }
            let shares = elements.chunks(tiles.share() as usize);
            operands[index] = shares.map(|share| pack(self.b, share, is_spread && index == 2)).collect();
        }
        let mut elements = Values::new();
        for (tile, &addend) in (0..).zip(&operands[2]) {
            let total = (0..k).fold(addend, |total, step| {
                let (left, right) =
                    (operands[0][(tile / n * k + step) as usize], operands[1][(step * n + tile % n) as usize]);
                let (lefts, rights) = (terms(self.b, left, is_split[0]), terms(self.b, right, is_split[1]));
                let pairs = lefts.iter().flat_map(|&left| rights.iter().map(move |&right| [left, right]));
                pairs.fold(total, |total, [left, right]| {
                    self.b.emit(Op::MatrixMulAdd, self.b.ty(total), product.to_attr(), &[left, right, total])
                })
            });
            elements.extend(unpack(self.b, total, sum_kind.ty(), is_spread));
        }
        let add = if sum_kind == Kind::Signed(Type::B32) { Op::SAddSat } else { Op::UAddSat };
        elements.iter_mut().zip(addends).for_each(|(element, addend)| *element = self.b.binary(add, *element, addend));
        self.convert_all(&mut elements, sum_kind, kinds[3]);
        self.define_values(inst.word(2), &elements)
    }
}
