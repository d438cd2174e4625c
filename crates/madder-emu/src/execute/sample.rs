//! The image instructions that go through a sampler: what their addresses hold.

use madder_isa::{Dim, Flags, Inst, Props};

use super::Machine;
use crate::alu::Ty;
use crate::error::Trap;
use crate::image::{ImageView, Lookup, SamplerWords, Texel, Texture};
use crate::wave::{Lanes, lanes_of};

#[derive(Clone, Copy)]
pub(super) struct Sampling {
    result: Outcome,
    detail: Detail,
    has_least_detail: bool,
}

#[derive(Clone, Copy)]
enum Outcome {
    Blend,
    Gather,
    Level,
}

/// Where the level of detail comes from.
#[derive(Clone, Copy)]
enum Detail {
    Zero,
    Given,
    Gradients,
    /// The differences between the lanes of a quad, active or not.
    Quad,
}

/// The column, the row and the plane that an address of this shape starts with.
pub(super) fn position(dim: Dim, address: &[u32]) -> [u32; 3] {
    let count = if dim == Dim::D2Msaa { 2 } else { dim.coordinates().into() };
    let coordinate = |index: usize| address.get(index).copied().filter(|_| index < count).unwrap_or(0);
    if dim == Dim::D1Array { [coordinate(0), 0, coordinate(1)] } else { [0, 1, 2].map(coordinate) }
}

impl Sampling {
    pub fn prepare(inst: &Inst) -> Option<Self> {
        let words: Vec<_> = inst.info().name.split('_').skip(1).collect();
        let has = |word| words.contains(&word);
        let result = match words[..] {
            _ if has("cd") || has("g16") => return None,
            ["sample", ..] => Outcome::Blend,
            ["gather4", ..] => Outcome::Gather,
            ["get", "lod"] => Outcome::Level,
            _ => return None,
        };
        let named = [("lz", Detail::Zero), ("l", Detail::Given), ("d", Detail::Gradients)]
            .into_iter()
            .find(|named| has(named.0));
        Some(Self { result, detail: named.map_or(Detail::Quad, |named| named.1), has_least_detail: has("cl") })
    }

    /// `address` is an offset, a bias, a reference, gradients, coordinates and a level, or those that it has of them.
    pub fn execute(
        self,
        inst: &Inst,
        machine: &mut Machine,
        view: &ImageView,
        sampler: SamplerWords,
        mut address: &[Lanes<u32>],
        texels: &mut Lanes<Texel>,
    ) -> Result<(), Trap> {
        if view.layout.kind.is_multisampled() {
            return Err(Trap::new("a multisampled image cannot be sampled"));
        }
        let (dim, axes) = (inst.image().dim, usize::from(inst.image().dim.gradients()));
        let mut take = |props: Props, count: usize| {
            address.split_off(..if inst.info().has(props) { count } else { 0 }).unwrap_or_default()
        };
        let [offsets, bias, reference] =
            [Props::IMAGE_OFFSET, Props::IMAGE_BIAS, Props::IMAGE_COMPARE].map(|props| take(props, 1).first());
        let gradients = take(Props::IMAGE_GRADIENTS, 2 * axes);
        let at = |lane: usize| {
            let words = [0, 1, 2].map(|index| address.get(index).map_or(0, |register| register[lane]));
            position(dim, &words).map(f32::from_bits)
        };
        let is_unnormalised = inst.flags.contains(Flags::UNORM) || sampler.is_unnormalised();
        let mut texture = Texture { view, sampler, memory: machine.memory, is_unnormalised, borders: 0 };
        for lane in lanes_of(machine.wave.exec()) {
            let float = |register: Option<&Lanes<u32>>| {
                register.map_or(0.0, |register| f64::from(f32::from_bits(register[lane])))
            };
            let given_gradient =
                |first: usize| [0, 1, 2].map(|axis| float(gradients.get(first + axis).filter(|_| axis < axes)));
            let first = lane & !3;
            let detail = match self.detail {
                Detail::Zero => 0.0,
                Detail::Given => float(address.last()),
                Detail::Gradients => texture.detail([0, axes].map(given_gradient)),
                Detail::Quad => {
                    texture.detail([1, 2].map(|step| texture.difference(at(lane), at(first), at(first + step))))
                }
            };
            let lookup = Lookup {
                at: at(lane),
                offsets: [0, 8, 16]
                    .map(|shift| Ty::Signed(6).value(offsets.map_or(0, |packed| packed[lane] >> shift).into()) as i64),
                detail: detail + float(bias),
                least_detail: float(address.last().filter(|_| self.has_least_detail)),
                reference: reference.map(|register| f32::from_bits(register[lane])),
            };
            let texel = match self.result {
                Outcome::Blend => texture.sample(&lookup),
                Outcome::Gather => texture.gather(&lookup, inst.image().dmask.trailing_zeros() as usize & 3),
                Outcome::Level => Ok(texture.query(&lookup)),
            };
            texels[lane] = texel.map_err(|trap| trap.in_lane(lane))?;
        }
        if let Some(trace) = &mut machine.trace {
            trace.extend(std::iter::repeat_n(crate::Event::Border, texture.borders));
        }
        Ok(())
    }
}
