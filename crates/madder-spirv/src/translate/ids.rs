//! What is known of each id, and its decorations.

use super::{NONE, Span, some};
use crate::error::{Result, ensure, invalid};
use crate::grammar::Kind;

/// What an id names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Def {
    Nothing,
    /// Something that is never a value, such as a string.
    Other,
    /// A type, whose index is in `ty`.
    Type,
    /// An extended instruction set, if it is a known one.
    Import(Option<Kind>),
    /// A set whose instructions can be dropped.
    NonSemantic,
    /// A constant, by where its scalars start among the constant bits.
    Constant(u32),
    Null,
    Undef,
    /// A constant that needs code, such as an address, by the offset of its instruction.
    Expression(u32),
    /// A variable outside the functions, by its index.
    Global(u32),
    Function(u32),
    /// A block, by its index in the scan.
    Label(u32),
    /// The result of an instruction in a function.
    Local,
    /// A loaded built-in, computed only as far as it is used.
    Builtin(u32),
}

/// How much of its variable a pointer stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Whole,
    Part,
    /// The variable as another type.
    Cast,
}

#[derive(Clone, Copy, Debug)]
pub struct Id {
    pub def: Def,
    /// The index of its type.
    pub ty: u32,
    /// The clock at which `span` stops being usable.
    pub visible_until: u32,
    /// Its scalars in the pool.
    pub span: Span,
    /// What else is known of a pointer, as an index in the frame.
    pub pointer: u32,
    /// The first variable that carries its scalars out of their region, or `WANTED` until it is defined.
    pub carrier: u32,
    /// The block that defines it.
    pub block: u32,
    /// The variable that it points into, as an index in the scan.
    pub root: u32,
    pub view: View,
    decorations: u32,
}

impl Id {
    pub const WANTED: u32 = NONE - 1;
}

const UNDEFINED: Id = Id {
    def: Def::Nothing,
    ty: 0,
    visible_until: 0,
    span: Span { start: 0, len: 0 },
    pointer: NONE,
    carrier: NONE,
    block: NONE,
    root: NONE,
    view: View::Whole,
    decorations: NONE,
};

/// `OpName`, filed among the decorations.
pub const NAME: u32 = NONE;

#[derive(Clone, Copy, Debug)]
pub struct Decoration {
    pub kind: u32,
    /// The member of a structure, or `NONE`.
    pub member: u32,
    /// The first parameter; for a name or a linkage, the offset of the instruction.
    pub value: u32,
}

#[derive(Default)]
pub struct Ids {
    /// By id, its place in `entries`. Ids may be few and far between, and the first entry stands for all others.
    places: Vec<u32>,
    entries: Vec<Id>,
    /// Each with the index of the next one of its id.
    decorations: Vec<(Decoration, u32)>,
}

impl Ids {
    pub fn reset(&mut self, bound: u32) {
        self.places.clear();
        self.places.resize(bound as usize, 0);
        self.entries.clear();
        self.entries.push(UNDEFINED);
        self.decorations.clear();
    }

    /// An id out of range reads as undefined.
    #[inline]
    pub fn get(&self, id: u32) -> &Id {
        &self.entries[self.places.get(id as usize).map_or(0, |&place| place as usize)]
    }

    /// For an id that is known to be in range.
    #[inline]
    pub fn get_mut(&mut self, id: u32) -> &mut Id {
        self.entry(id).expect("the id is in range")
    }

    #[inline]
    fn entry(&mut self, id: u32) -> Option<&mut Id> {
        let place = self.places.get_mut(id as usize)?;
        if *place == 0 {
            *place = self.entries.len() as u32;
            self.entries.push(UNDEFINED);
        }
        Some(&mut self.entries[*place as usize])
    }

    #[inline]
    pub fn declare(&mut self, id: u32, def: Def, ty: u32) -> Result<&mut Id> {
        let entry = self.entry(id).filter(|_| id != 0);
        let entry = entry.ok_or_else(|| invalid!("%{id} is outside the id bound"))?;
        ensure!(entry.def == Def::Nothing, "%{id} is defined twice");
        (entry.def, entry.ty) = (def, ty);
        Ok(entry)
    }

    /// The index of the type that an id names.
    #[inline]
    pub fn type_index(&self, id: u32) -> Result<u32> {
        let entry = self.get(id);
        ensure!(entry.def == Def::Type, "%{id} is not a type");
        Ok(entry.ty)
    }

    /// An id past the table is defined nowhere, so its decorations are dropped.
    pub fn decorate(&mut self, id: u32, decoration: Decoration) {
        let index = self.decorations.len() as u32;
        if let Some(entry) = self.entry(id) {
            let next = std::mem::replace(&mut entry.decorations, index);
            self.decorations.push((decoration, next));
        }
    }

    /// Those of the id and of its members.
    #[inline]
    pub fn decorations(&self, id: u32) -> impl Iterator<Item = Decoration> {
        let link = |index: u32| some(index).map(|index| self.decorations[index as usize]);
        std::iter::successors(link(self.get(id).decorations), move |&(_, next)| link(next)).map(|(found, _)| found)
    }

    /// The parameter of a decoration of the id itself.
    #[inline]
    pub fn decoration(&self, id: u32, kind: u32) -> Option<u32> {
        self.decorations(id).find(|found| found.kind == kind && found.member == NONE).map(|found| found.value)
    }

    pub fn has(&self, id: u32, kind: u32) -> bool {
        self.decoration(id, kind).is_some()
    }

    pub fn has_attribute(&self, id: u32, attribute: u32) -> bool {
        let kind = crate::grammar::decoration::FuncParamAttr;
        self.decorations(id).any(|found| (found.kind, found.value) == (kind, attribute))
    }
}
