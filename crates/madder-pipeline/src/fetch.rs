//! A vertex shader's inputs: its indices, and its attributes, which it loads and decodes itself.

use madder_ir::{Builder, NumberKind, Op, Type, Value, slot};
use madder_object::pal::UserData;

use crate::survey::Survey;
use crate::user_data::{UserSgprs, load_constant};
use crate::{Attribute, Channel, Description, Result, mismatch};

/// Some bits of a vertex that one load brings.
#[derive(Clone, Copy)]
struct Piece {
    slot: u32,
    attribute: Attribute,
    /// The place in the vertex and the size of what is loaded, and the part of that which is wanted.
    offset: u32,
    ty: Type,
    channel: Channel,
}

/// The value of each slot that the shader reads.
pub(crate) struct VertexInputs(Vec<(u32, Value)>);

pub(crate) fn user_data(survey: &Survey) -> Vec<UserData> {
    let mut held = vec![UserData::BaseVertex, UserData::BaseInstance];
    held.extend(survey.reads(slot::DRAW_INDEX).then_some(UserData::DrawIndex));
    held.extend(
        survey.inputs.first().is_some_and(|&(slot, _)| slot < slot::SECONDARY).then_some(UserData::VertexBufferTable),
    );
    held
}

pub(crate) fn needs_instance(survey: &Survey, description: &Description) -> bool {
    survey.reads(slot::INSTANCE_INDEX) || description.buffers.iter().any(|buffer| buffer.per_instance)
}

/// The attribute that fills a slot, and which of its channels of up to 32 bits does.
fn attribute_at(description: &Description, slot: u32) -> Result<(Attribute, Channel)> {
    let spans = |attribute: &&Attribute| {
        attribute.location == slot / 4 || attribute.location + 1 == slot / 4 && attribute.format.bytes() > 16
    };
    let attribute = *description
        .attributes
        .iter()
        .find(spans)
        .ok_or_else(|| mismatch!("it has no attribute at location {}", slot / 4))?;
    let (dword, channels) = (slot - 4 * attribute.location, attribute.format.channels);
    let half_of = |whole: Channel| Channel { start: whole.start + 32 * (dword % 2), bits: whole.bits / 2 };
    Ok((
        attribute,
        if attribute.format.widest_channel() == 64 {
            half_of(channels[dword as usize / 2])
        } else {
            channels[dword as usize]
        },
    ))
}

impl VertexInputs {
    /// `ids` are the vertex's and the instance's, as the hardware counts them.
    pub fn load(
        b: &mut Builder,
        survey: &Survey,
        user: &UserSgprs,
        ids: [Value; 2],
        has_triples: bool,
    ) -> Result<Self> {
        let description = user.description;
        let bases = [UserData::BaseVertex, UserData::BaseInstance].map(|base| user.read(b, base));
        let indices = [0, 1].map(|which| b.iadd(bases[which], ids[which]));
        let (mut values, mut pieces) = (Vec::new(), Vec::new());
        for &(slot, _) in &survey.inputs {
            let value = match slot {
                slot::VERTEX_INDEX | slot::INSTANCE_INDEX => indices[(slot - slot::VERTEX_INDEX) as usize],
                slot::BASE_VERTEX | slot::BASE_INSTANCE => bases[(slot - slot::BASE_VERTEX) as usize],
                slot::DRAW_INDEX => user.read(b, UserData::DrawIndex),
                slot::SECONDARY.. => continue,
                _ => match attribute_at(description, slot)? {
                    (attribute, Channel { bits: 0, .. }) => {
                        let one = if attribute.format.kind() == NumberKind::Float { 1f32.to_bits() } else { 1 };
                        b.u32(if slot % 4 == 3 && attribute.format.widest_channel() < 64 { one } else { 0 })
                    }
                    (attribute, Channel { start, bits }) => {
                        // Nothing outside the attribute is read: it may be past the buffer's end.
                        let unit = attribute.format.alignment();
                        let (offset, ty) = (
                            attribute.offset + start / 8 / unit * unit,
                            Type::with_bits(8 * unit).unwrap_or(Type::B32),
                        );
                        pieces.push(Piece {
                            slot,
                            attribute,
                            offset,
                            ty,
                            channel: Channel { start: start % (8 * unit), bits },
                        });
                        continue;
                    }
                },
            };
            values.push((slot, value));
        }
        pieces.iter_mut().for_each(|piece| piece.widen(description));
        pieces.sort_by_key(|piece| (piece.attribute.buffer, piece.ty, piece.offset));
        let mut rest = &pieces[..];
        while let [first, ..] = rest {
            let (run, dwords) = first_run(rest, has_triples);
            let (binding, table) = (first.attribute.buffer, user.address(b, UserData::VertexBufferTable));
            let per_instance = description.buffer(binding).is_some_and(|buffer| buffer.per_instance);
            let operands = [
                load_constant(b, Type::B128, table, 16 * binding),
                indices[usize::from(per_instance)],
                b.u32(first.offset),
                b.u32(0),
            ];
            let loaded = b.emit(
                Op::BufferLoad,
                Type::with_bits(32 * dwords).filter(|_| dwords > 1).unwrap_or(first.ty),
                0,
                &operands,
            );
            for piece in rest.split_off(..run).unwrap_or_default() {
                let part = b.extract(piece.ty, loaded, 8 * (piece.offset - first.offset));
                let dword = b.resize(Type::B32, part, false);
                values.push((piece.slot, piece.attribute.format.decode(b, dword, piece.channel)));
            }
        }
        values.sort_unstable_by_key(|&(slot, _)| slot);
        Ok(VertexInputs(values))
    }

    pub fn get(&self, b: &mut Builder, slot: u32) -> Value {
        self.0
            .binary_search_by_key(&slot, |&(slot, _)| slot)
            .map_or_else(|_| b.undef(Type::B32), |index| self.0[index].1)
    }
}

impl Piece {
    /// Takes the whole dword where the attribute is made of them.
    fn widen(&mut self, description: &Description) {
        let stride = description.buffer(self.attribute.buffer).map_or(0, |buffer| buffer.stride);
        if (self.attribute.offset | self.attribute.format.bytes() | stride).is_multiple_of(4) {
            self.channel.start += 8 * (self.offset % 4);
            (self.offset, self.ty) = (self.offset & !3, Type::B32);
        }
    }
}

/// How many of the pieces one load can bring, and how many dwords it has.
fn first_run(pieces: &[Piece], has_triples: bool) -> (usize, u32) {
    let first = pieces[0];
    let within = |bytes: u32| {
        let is_near = |piece: &&Piece| {
            (piece.attribute.buffer, piece.ty) == (first.attribute.buffer, first.ty)
                && piece.offset < first.offset + bytes
        };
        let run = pieces.iter().take_while(is_near).count();
        (run, (pieces[run - 1].offset - first.offset) / 4 + 1)
    };
    match within(if first.ty == Type::B32 { 16 } else { 1 }) {
        (_, 3) if !has_triples => within(8),
        run => run,
    }
}
