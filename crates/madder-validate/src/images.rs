//! The rules for image types and image instructions.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{
    Kind, capability as cap, decoration as dec, dim, image_format as format, image_operands as extra, op,
    storage_class as sc,
};

use crate::error::{Result, among, ensure, fail, refuse};
use crate::module::{Module, Ty};
use crate::stages::FRAGMENT;
use crate::traits::*;

/// The operands of an `OpTypeImage`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Image {
    texel: u32,
    dim: u32,
    depth: u32,
    arrayed: u32,
    multisampled: u32,
    sampled: u32,
    format: u32,
}

impl Image {
    fn of(inst: Inst) -> Image {
        let [texel, dim, depth, arrayed, multisampled, sampled, format] = std::array::from_fn(|at| inst.word(at + 2));
        Image { texel, dim, depth, arrayed, multisampled, sampled, format }
    }

    /// The coordinates of a texel within a layer.
    fn axes(&self) -> u32 {
        match self.dim {
            dim::Dim1D | dim::Buffer => 1,
            dim::Dim3D | dim::Cube => 3,
            _ => 2,
        }
    }

    fn has_levels(&self) -> bool {
        self.dim <= dim::Cube && self.multisampled == 0
    }

    /// The kind and width of scalar that its format holds, if it has one.
    fn format_traits(&self) -> Want {
        match self.format {
            format::Unknown => ANY,
            format::R64i => SINT | W64,
            format::R64ui => UINT | W64,
            format::Rgba32i..=format::R8i => SINT | W32,
            format::Rgba32ui.. => UINT | W32,
            _ => FLOAT,
        }
    }
}

/// What an instruction that reaches texels does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    /// Samples at an implicit level, or at an explicit one.
    Implicit,
    Explicit,
    Fetch,
    Gather,
    Read,
    Write,
}

impl Module<'_> {
    pub fn check_image_type(&self, inst: Inst) -> Result {
        if inst.opcode() == op::TypeSampledImage {
            self.type_named(inst.word(2)).expect(IMAGE)?;
            let image = Image::of(self.inst(inst.word(2)));
            refuse!(image.sampled == 2 || self.minor_version >= 6 && image.dim == dim::Buffer, "it cannot be sampled");
            return Ok(());
        }
        let (image, texel) = (Image::of(inst), self.type_named(inst.word(2)));
        ensure!(texel.is(VOID) || texel.is(NUMBER | SCALAR), "the sampled type must be void or a number");
        refuse!(
            texel.is(INT | W64) && !self.has(cap::Int64ImageEXT),
            "64-bit texels need the capability Int64ImageEXT"
        );
        ensure!(
            image.depth.max(image.sampled) <= 2 && image.arrayed.max(image.multisampled) <= 1,
            "a flag is too large"
        );
        if among!(image.dim, dim: SubpassData TileImageDataEXT) {
            ensure!(image.sampled == 2 && image.format == format::Unknown, "an attachment has Sampled 2 and no format");
            let is_tile = image.dim == dim::TileImageDataEXT;
            refuse!(is_tile && (image.depth != 0 || texel.is(VOID)), "a tile image has a sampled type and no depth");
            refuse!(image.arrayed != 0 && (is_tile || self.is_vulkan()), "an attachment is not arrayed");
        } else if image.multisampled == 1 && image.sampled == 2 {
            ensure!(self.has(cap::StorageImageMultisample), "it needs the capability StorageImageMultisample");
        }
        if self.is_opencl() {
            let is_plain = texel.is(VOID) && image.multisampled == 0 && image.sampled == 0 && inst.words().len() == 10;
            ensure!(is_plain, "in OpenCL, an image is void, has MS and Sampled 0, and has an access qualifier");
            refuse!(image.arrayed == 1 && image.dim > dim::Dim2D, "in OpenCL, only 1D and 2D images are arrayed");
        }
        if self.is_vulkan() {
            ensure!(
                texel.is(F32) || texel.is(INTEGER | W32 | W64),
                "in Vulkan, a texel has 32-bit or integer channels"
            );
            ensure!(image.sampled != 0 && image.dim != dim::Rect, "in Vulkan, Sampled is 1 or 2, and Dim is not Rect");
            let traits = image.format_traits();
            texel.expect(if traits & INT != 0 { traits | INT } else { traits })?;
        }
        Ok(())
    }

    /// The image type of a value that is an image or a sampled image, as wanted.
    fn image(&self, id: u32, want: Want) -> Result<Image> {
        let ty = self.expect(id, want)?;
        Ok(Image::of(self.inst(if ty.is(IMAGE) { ty.id } else { ty.element })))
    }

    pub fn check_image(&self, inst: Inst) -> Result {
        let (opcode, result) = (inst.opcode(), self.type_named(inst.word(1)));
        match opcode {
            op::SampledImage => {
                let (image, declared) = (self.image(inst.word(3), IMAGE)?, Image::of(self.inst(result.element)));
                ensure!(Image { depth: declared.depth, ..image } == declared, "the image must be of the result's type");
                refuse!(image.dim == dim::SubpassData, "an attachment cannot be sampled");
                Ok(())
            }
            op::Image => {
                ensure!(self.ty(inst.word(3)).element == result.id, "the result must be the operand's image type");
                Ok(())
            }
            op::ImageTexelPointer => self.check_texel_pointer(inst, self.expect(inst.word(3), TYPED)?.element, 4),
            op::ImageQueryFormat..=op::ImageQuerySamples => self.check_query(inst, result),
            _ => self.check_texel_access(inst),
        }
    }

    /// The coordinate is at word `at`, and the sample follows it.
    pub fn check_texel_pointer(&self, inst: Inst, image_type: u32, at: usize) -> Result {
        self.type_named(image_type).expect(IMAGE)?;
        let (image, result) = (Image::of(self.inst(image_type)), self.type_named(inst.word(1)));
        let has_vectors = self.has(cap::AtomicFloat16VectorNV);
        let fits =
            result.element == image.texel || result.is(UNTYPED) || has_vectors && self.element(result).is(VECTOR);
        ensure!(result.storage == sc::Image && fits, "the result must be an Image pointer to the sampled type");
        refuse!(among!(image.dim, dim: SubpassData TileImageDataEXT), "an attachment has no texel pointers");
        let count = if image.dim == dim::Cube { 3 } else { image.axes() + image.arrayed };
        // `spirv-val` lets the untyped form have more.
        let (given, is_untyped) = (self.ty(inst.word(at)).count, inst.opcode() != op::ImageTexelPointer);
        ensure!(given == count || is_untyped && given > count, "the coordinate must have {count} components");
        ensure!(
            image.multisampled != 0 || self.known(inst.word(at + 1)) == Some(0),
            "the sample must be the constant 0"
        );
        let is_atomic = among!(image.format, format: R64i R64ui R32f R32i R32ui)
            || has_vectors && among!(image.format, format: Rg16f Rgba16f);
        refuse!(self.is_vulkan() && !is_atomic, "in Vulkan, this format has no atomics");
        Ok(())
    }

    fn check_query(&self, inst: Inst, result: &Ty) -> Result {
        let (opcode, image) = (inst.opcode(), self.image(inst.word(3), ANY)?);
        let is_texture = image.sampled == 1 || !self.is_vulkan();
        let is_allowed = match opcode {
            op::ImageQuerySizeLod => image.has_levels() && is_texture,
            op::ImageQuerySize => image.dim <= dim::Buffer && !(image.has_levels() && image.sampled == 1),
            op::ImageQueryLevels => image.dim <= dim::Cube && is_texture,
            op::ImageQuerySamples => image.dim == dim::Dim2D && image.multisampled == 1,
            op::ImageQueryLod => {
                self.check_derivative()?;
                image.dim <= dim::Cube && self.ty(inst.word(4)).count >= image.axes()
            }
            _ => image.dim != dim::TileImageDataEXT,
        };
        ensure!(is_allowed, "the query does not apply to this image");
        let count = image.arrayed + if image.dim == dim::Cube { 2 } else { image.axes() };
        let is_size = among!(opcode, op: ImageQuerySize ImageQuerySizeLod);
        refuse!(is_size && result.count != count, "the result must have {count} components");
        Ok(())
    }

    fn check_texel_access(&self, inst: Inst) -> Result {
        let name = Kind::Opcode.entry(inst.opcode()).map_or("", |entry| entry.name());
        let endings = [
            ("ImplicitLod", Action::Implicit),
            ("ExplicitLod", Action::Explicit),
            ("Fetch", Action::Fetch),
            ("Gather", Action::Gather),
            ("Read", Action::Read),
        ];
        let action = endings.iter().find(|(ending, _)| name.ends_with(ending)).map_or(Action::Write, |found| found.1);
        let (compares, projects) = (name.contains("Dref"), name.contains("Proj"));
        let samples = matches!(action, Action::Implicit | Action::Explicit | Action::Gather);
        let first = if action == Action::Write { 1 } else { 3 };
        let image = self.image(inst.word(first), if samples { SAMPLED_IMAGE } else { IMAGE })?;

        let is_marked = |kind| [3, 4].iter().any(|&word| self.is_decorated(self.origin(inst.word(first), word), kind));
        let marks = [dec::WeightTextureQCOM, dec::BlockMatchTextureQCOM, dec::BlockMatchSamplerQCOM];
        refuse!(marks.into_iter().any(is_marked), "the image is only for QCOM's image processing");

        let mut texel = if action == Action::Write { self.ty(inst.word(3)) } else { self.type_named(inst.word(1)) };
        if name.contains("Sparse") {
            let &[code, inner] = self.members(texel) else { fail!("the result must be a code and a texel") };
            self.type_named(code).expect(INTEGER)?;
            texel = self.type_named(inner);
        }
        texel.expect(match action {
            Action::Implicit | Action::Explicit if compares => NUMBER | SCALAR,
            Action::Read if self.is_opencl() && image.depth != 0 => FLOAT | SCALAR,
            Action::Read if !self.is_vulkan() && !self.is_opencl() => NUMBERS,
            Action::Write => NUMBERS,
            _ => NUMBER | VECTOR | N4,
        })?;
        let is_untyped = self.type_named(image.texel).is(VOID) && !compares;
        ensure!(is_untyped || texel.scalar == image.texel, "the texel must be of the image's sampled type");

        let is_storage = matches!(action, Action::Read | Action::Write);
        let kinds = match action {
            Action::Fetch => INT,
            _ if is_storage || action == Action::Explicit && !compares && !projects => INT | FLOAT,
            _ => FLOAT,
        };
        let count =
            if is_storage && image.dim == dim::Cube { 3 } else { image.axes() + image.arrayed + u32::from(projects) };
        let coordinate = self.expect(inst.word(first + 1), kinds | PLAIN | W32)?;
        ensure!(coordinate.count >= count, "the coordinate must have at least {count} components");
        let is_allowed = match action {
            Action::Fetch => image.dim != dim::Cube && image.sampled == 1,
            Action::Gather => among!(image.dim, dim: Dim2D Cube Rect),
            _ if is_storage => image.sampled != 1 && image.dim != dim::TileImageDataEXT,
            _ => !projects || image.arrayed == 0 && among!(image.dim, dim: Dim1D Dim2D Dim3D Rect),
        };
        ensure!(is_allowed && !(samples && image.multisampled != 0), "the instruction does not apply to this image");
        if action == Action::Implicit {
            self.check_derivative()?;
        }
        if is_storage {
            self.check_storage_access(inst, &image, action)?;
        }
        if compares {
            self.expect(inst.word(5), F32)?;
            refuse!(self.is_vulkan() && image.dim == dim::Dim3D, "in Vulkan, a 3D image has no depth comparison");
        } else if action == Action::Gather {
            self.expect(inst.word(5), I32 | if self.is_vulkan() { CONSTANT } else { 0 })?;
        }
        let has_third = compares || matches!(action, Action::Gather | Action::Write);
        self.check_extras(inst.from(first + 2 + usize::from(has_third)), &image, action, texel)
    }

    fn check_storage_access(&self, inst: Inst, image: &Image, action: Action) -> Result {
        if image.dim == dim::SubpassData {
            ensure!(inst.opcode() == op::ImageRead, "an attachment can only be read");
            let coordinate = self.inst(inst.word(4));
            let is_zero = among!(coordinate.opcode(), op: ConstantNull ConstantComposite)
                && coordinate.from(3).iter().all(|&id| self.known(id) == Some(0));
            ensure!(is_zero, "an attachment is read at the constant coordinate (0, 0)");
            return self.only_in(FRAGMENT, "a subpass input");
        }
        let without_format = if action == Action::Read {
            cap::StorageImageReadWithoutFormat
        } else {
            cap::StorageImageWriteWithoutFormat
        };
        let needs = [
            (image.dim == dim::Dim1D, cap::Image1D),
            (image.dim == dim::Rect, cap::ImageRect),
            (image.dim == dim::Buffer, cap::ImageBuffer),
            (image.dim == dim::Cube && image.arrayed == 1, cap::ImageCubeArray),
            (image.multisampled == 1 && image.arrayed == 1, cap::ImageMSArray),
            (image.format == format::Unknown && self.is_vulkan(), without_format),
        ];
        match needs.iter().find(|&&(applies, needed)| applies && image.sampled == 2 && !self.has(needed)) {
            Some(&(_, needed)) => fail!("the access needs the capability {}", Kind::Capability.show(needed)),
            None => Ok(()),
        }
    }

    /// The mask of image operands, and the ids after it.
    fn check_extras(&self, words: &[u32], image: &Image, action: Action, texel: &Ty) -> Result {
        let (mask, mut ids) = (words.first().copied().unwrap_or(0), words.iter().skip(1).copied());
        let has = |bits| mask & bits != 0;
        ensure!(
            has(extra::Sample) == (image.multisampled != 0),
            "Sample goes with a multisampled image, and only then"
        );
        let offsets = extra::Offset | extra::ConstOffset | extra::ConstOffsets | extra::Offsets;
        ensure!((mask & offsets).count_ones() <= 1 && !(has(extra::Lod) && has(extra::Grad)), "two operands conflict");
        refuse!(
            self.is_opencl() && (has(extra::ConstOffset) || action == Action::Write && !words.is_empty()),
            "OpenCL lacks it"
        );
        if self.is_vulkan() && image.format_traits() & INT != 0 {
            let is_signed = has(extra::SignExtend) || !has(extra::ZeroExtend) && texel.is(SINT);
            ensure!(is_signed == (image.format_traits() & SINT != 0), "the access and the format differ in signedness");
        }
        let is_amd_gather = action == Action::Gather && self.has(cap::ImageGatherBiasLodAMD);
        let is_storage = matches!(action, Action::Read | Action::Write);
        let (axes, is_flat) = (count_bit(image.axes()), image.dim != dim::Cube);
        for bit in (0..32).map(|bit| 1 << bit).filter(|&bit| has(bit)) {
            let (is_allowed, want) = match bit {
                extra::Bias => ((action == Action::Implicit || is_amd_gather) && image.has_levels(), F32),
                extra::Lod if action == Action::Explicit || is_amd_gather => (image.has_levels(), F32),
                extra::Lod => {
                    let takes_level = action == Action::Fetch || is_storage && self.has(cap::ImageReadWriteLodAMD);
                    (takes_level && image.has_levels(), I32)
                }
                extra::Grad => {
                    self.expect(ids.next().unwrap_or(0), FLOATS | W32 | axes)?;
                    (action == Action::Explicit, FLOATS | W32 | axes)
                }
                extra::ConstOffset => (is_flat, INTS | W32 | axes | CONSTANT),
                extra::Offset => {
                    let is_free = self.options.before_hlsl_legalization || self.options.allow_offset_texture_operand;
                    (is_flat && (is_free || !self.is_vulkan() || action == Action::Gather), INTS | W32 | axes)
                }
                extra::ConstOffsets => {
                    let is_four = self.ty(ids.clone().next().unwrap_or(0)).count == 4;
                    (is_flat && is_four && action == Action::Gather, ARRAY | INT | W32 | N2 | CONSTANT)
                }
                extra::Sample => (true, I32),
                extra::MinLod => ((action == Action::Implicit || has(extra::Grad)) && image.has_levels(), F32),
                extra::MakeTexelAvailable | extra::MakeTexelVisible => {
                    self.check_memory_scope(ids.clone().next().unwrap_or(0))?;
                    let wanted = if bit == extra::MakeTexelVisible { Action::Read } else { Action::Write };
                    (action == wanted && has(extra::NonPrivateTexel), ANY)
                }
                extra::SignExtend | extra::ZeroExtend if action != Action::Write => {
                    texel.expect(if bit == extra::ZeroExtend { UINT } else { INT })?;
                    continue;
                }
                _ => continue,
            };
            ensure!(is_allowed, "the image operand {} does not apply here", Kind::ImageOperands.show(bit));
            self.expect(ids.next().unwrap_or(0), want)?;
        }
        Ok(())
    }
}
