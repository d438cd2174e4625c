//! Images and texel buffers.

use madder_ir::{AtomicOp, Detail, ImageAccess, ImageDim, ImageFlags, Op, Scope, Value};
use madder_isa::Opcode::{self, *};
use madder_isa::{Dim, Flags, Memory};
use madder_target::Feature;
use smallvec::SmallVec;

use super::Selector;
use super::emit::{DISCARD, Loc};
use crate::mir::File;
use crate::paths::Path;

const ALL_CHANNELS: u8 = 0b1111;
/// The word and the bit of WRITE_COMPRESS_ENABLE in an image's descriptor.
const COMPRESSED_WRITES: (usize, u32) = (6, 21);

/// No `op` means compare and exchange.
fn atomic_opcode(op: Option<AtomicOp>) -> Opcode {
    use AtomicOp::*;
    match op {
        None => IMAGE_ATOMIC_CMPSWAP,
        Some(Exchange) => IMAGE_ATOMIC_SWAP,
        Some(IAdd) => IMAGE_ATOMIC_ADD,
        Some(ISub) => IMAGE_ATOMIC_SUB,
        Some(SMin) => IMAGE_ATOMIC_SMIN,
        Some(UMin) => IMAGE_ATOMIC_UMIN,
        Some(SMax) => IMAGE_ATOMIC_SMAX,
        Some(UMax) => IMAGE_ATOMIC_UMAX,
        Some(And) => IMAGE_ATOMIC_AND,
        Some(Or) => IMAGE_ATOMIC_OR,
        Some(Xor) => IMAGE_ATOMIC_XOR,
        Some(other) => unreachable!("the IR has no {other:?} atomic on images"),
    }
}

/// The mnemonics say what an address holds, in a fixed order.
fn sample_opcode(ImageAccess { flags, detail, .. }: ImageAccess) -> Opcode {
    if detail.contains(Detail::QUERY) {
        return IMAGE_GET_LOD;
    }
    let level = match () {
        () if detail.contains(Detail::BIAS) => "_b",
        () if detail.contains(Detail::IMPLICIT) => "",
        () if flags.contains(ImageFlags::GRADIENTS) => "_d",
        () if flags.contains(ImageFlags::LEVEL) => "_l",
        () => "_lz",
    };
    let part = |is_present: bool, suffix| if is_present { suffix } else { "" };
    let parts = [
        if flags.contains(ImageFlags::GATHER) { "image_gather4" } else { "image_sample" },
        part(flags.contains(ImageFlags::COMPARE), "_c"),
        level,
        part(detail.contains(Detail::LEAST_LEVEL), "_cl"),
        part(flags.contains(ImageFlags::OFFSET), "_o"),
    ];
    Opcode::from_name(&parts.concat()).expect("the IR allows only the combinations that have an opcode")
}

/// Turns an access to an image of one dimension into one to its only row. Returns whether it asks for sizes, which
/// then have a height among them.
fn add_second_dimension(op: Op, access: &mut ImageAccess, address: &mut SmallVec<Loc, 4>) -> bool {
    access.dim = match access.dim {
        ImageDim::D1 => ImageDim::D2,
        ImageDim::D1Array => ImageDim::D2Array,
        _ => return false,
    };
    if op == Op::ImageSize {
        return true;
    }
    let has = |flag| access.flags.contains(flag);
    let before = [has(ImageFlags::OFFSET), access.detail.contains(Detail::BIAS), has(ImageFlags::COMPARE)];
    let first = before.into_iter().filter(|&is_present| is_present).count();
    let gradients = 2 * usize::from(has(ImageFlags::GRADIENTS));
    let row = if op == Op::ImageSample { 0.5f32.to_bits() } else { 0 };
    address.insert(first + gradients + 1, row.into());
    (0..gradients).rev().for_each(|gradient| address.insert(first + gradient + 1, Loc::Const(0)));
    false
}

impl Selector<'_> {
    /// Notes which channels of each texel are read.
    pub(super) fn plan_channels(&mut self, order: &[Value]) {
        let function = self.function;
        for &user in order {
            for &texel in function.operands(user).iter().filter(|&&operand| function[operand].op.accesses_image()) {
                let Some(first) = (function[user].op == Op::Extract).then_some(function[user].attr / 32) else {
                    self.state.values[texel.index()].channels = ALL_CHANNELS;
                    continue;
                };
                self.state.values[texel.index()].channels |= ((1 << function[user].ty.dwords()) - 1) << first;
            }
        }
    }

    pub(super) fn select_image(&mut self, value: Value) -> Loc {
        let (inst, operands) = (&self.function[value], self.function.operands(value));
        let mut access = ImageAccess::from_attr(inst.attr);
        let is_buffer = access.dim == ImageDim::Buffer;
        let mut address = &operands[if matches!(inst.op, Op::ImageLoad | Op::ImageSize) { 1 } else { 2 }..];
        if let [rest @ .., level] = address
            && access.flags.contains(ImageFlags::LEVEL)
            && inst.op != Op::ImageSize
            && self.function.constant(*level) == Some(0)
        {
            (address, access.flags) = (rest, access.flags - ImageFlags::LEVEL);
        }
        let mut parts: SmallVec<Loc, 4> = address.iter().map(|&part| self.loc(part)).collect();
        let is_for_pal = self.linkage.launch.is_some();
        let skips_height = is_for_pal
            && self.target.has(Feature::OneDimensionBug)
            && add_second_dimension(inst.op, &mut access, &mut parts);
        parts.iter_mut().for_each(|part| *part = self.in_vgprs(*part, 1));
        let (address, mut descriptor) = (self.join(&parts), self.loc(operands[0]));
        let reads = matches!(inst.op, Op::ImageLoad | Op::ImageSample);
        if is_for_pal && reads && !is_buffer && self.target.has(Feature::CompressedImageReadBug) {
            descriptor = self.without_compressed_writes(descriptor);
        }
        let level = usize::from(access.flags.contains(ImageFlags::LEVEL));
        let last = match inst.op {
            Op::ImageSample => self.loc(operands[1]),
            _ if is_buffer => Loc::Const(0),
            _ => Loc::None,
        };

        let data_len = self.function[operands[1]].ty.dwords() as usize;
        let (result, dmask) = match inst.op {
            Op::ImageStore => {
                let opcodes =
                    [BUFFER_STORE_FORMAT_X, BUFFER_STORE_FORMAT_XY, BUFFER_STORE_FORMAT_XYZ, BUFFER_STORE_FORMAT_XYZW];
                let opcode = if is_buffer { opcodes[data_len - 1] } else { [IMAGE_STORE, IMAGE_STORE_MIP][level] };
                let data = self.map_parts(self.loc(operands[1]), data_len, |this, part| {
                    if this.is_vector(part) { part } else { this.op(V_MOV_B32, [part]) }
                });
                (self.op(opcode, [address, descriptor, data, last]), (1 << data_len) - 1)
            }
            Op::ImageAtomic => {
                let op = (data_len == inst.ty.dwords() as usize).then_some(access.atomic);
                let opcode = if is_buffer { Path::Buffer.atomic(op, inst.ty, true) } else { atomic_opcode(op) };
                let (def, data) = self.tied_to_data(self.loc(operands[1]), data_len);
                let def = if self.source.uses.of(value) == 0 { DISCARD } else { def };
                self.op_to(opcode, def, [address, descriptor, data, last]);
                (self.slice(def, 0, inst.ty.dwords() as usize), (1 << data_len) - 1)
            }
            _ => {
                let gathers = access.flags.contains(ImageFlags::GATHER);
                let channels = match self.state.values[value.index()].channels {
                    _ if inst.op == Op::ImageSample && access.detail.contains(Detail::QUERY) => 0b11,
                    wanted if wanted == 0 || gathers || skips_height => ALL_CHANNELS,
                    wanted if is_buffer => u8::MAX >> wanted.leading_zeros(),
                    wanted => wanted,
                };
                let len = channels.count_ones() as usize;
                let opcode = match inst.op {
                    // Without the other forms, the plain one takes the first level.
                    Op::ImageSample if access.flags.is_empty() && access.detail.is_empty() => {
                        self.first_available(&[IMAGE_SAMPLE_LZ, IMAGE_SAMPLE])
                    }
                    Op::ImageSample => sample_opcode(access),
                    Op::ImageSize => IMAGE_GET_RESINFO,
                    _ if is_buffer => {
                        [BUFFER_LOAD_FORMAT_X, BUFFER_LOAD_FORMAT_XY, BUFFER_LOAD_FORMAT_XYZ, BUFFER_LOAD_FORMAT_XYZW]
                            [len - 1]
                    }
                    _ => [IMAGE_LOAD, IMAGE_LOAD_MIP][level],
                };
                let packed = self.new_loc(File::Vector, len);
                self.op_to(opcode, packed, [address, descriptor, Loc::None, last]);
                let order = if skips_height { [0, 2, 1, 3] } else { [0, 1, 2, 3] };
                let texel = order.map(|channel| match (channels & ((1 << channel) - 1)).count_ones() {
                    before if channels >> channel & 1 != 0 => self.part(packed, before as usize),
                    _ => Loc::Const(0),
                });
                (self.join(&texel), if gathers { 1 << access.channel } else { channels })
            }
        };
        let cache_flags = match inst.op {
            Op::ImageAtomic => self.cache_flags(Memory::Atomic, Scope::Device),
            _ if !access.flags.contains(ImageFlags::COHERENT) => Flags::empty(),
            op => self.cache_flags(if op == Op::ImageLoad { Memory::Load } else { Memory::Store }, Scope::Device),
        };
        // From GFX12 on only the instructions that take a sampler have this flag.
        let is_in_texels = inst.op != Op::ImageSample && !self.target.has(Feature::SplitCounters);
        let machine = self.last();
        if is_buffer {
            machine.flags |= Flags::IDXEN;
        } else {
            *machine = machine.with_image(Dim::ALL[access.dim as usize], dmask);
            machine.flags.set(Flags::UNORM, is_in_texels);
        }
        machine.flags |= cache_flags;
        if inst.op == Op::ImageStore {
            self.mark_narrow_store();
        }
        result
    }

    fn without_compressed_writes(&mut self, descriptor: Loc) -> Loc {
        let mut words: [Loc; 8] = std::array::from_fn(|word| self.part(descriptor, word));
        let (word, bit) = COMPRESSED_WRITES;
        words[word] = self.word_op(Op::And, words[word], (!(1u32 << bit)).into());
        self.join(&words)
    }
}
