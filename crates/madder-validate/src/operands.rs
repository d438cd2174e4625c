//! Checks an instruction's words against the grammar, and that each id may be used where it is.

use madder_spirv::binary::Inst;
use madder_spirv::grammar::{Category, Entry, Kind, Operand, Quantifier, Shape, capability, op};

use crate::error::{Result, among, ensure, fail, refuse};
use crate::module::{Def, Module, Set, class};
use crate::traits::*;

const ANY_IDS: &[Operand] = &[Operand { kind: Kind::IdRef, quantifier: Quantifier::Many }];

/// Whether an instruction only says something about its operands.
fn is_annotation(opcode: u32) -> bool {
    matches!(opcode, op::Source..=op::Line | op::Decorate..=op::GroupMemberDecorate)
        || among!(opcode, op: DecorateId DecorateString MemberDecorateString MemberDecorateIdEXT)
}

/// Whether an instruction's operand may be a type.
fn takes_type(opcode: u32, word: usize) -> bool {
    crate::read::class_of(opcode) == class::TYPE
        || among!(opcode, op: TypeForwardPointer SizeOf Function ExecutionModeId AsmINTEL ConstantSizeOfEXT)
        || among!(opcode, op: CooperativeMatrixLengthKHR CooperativeMatrixLengthNV BufferPointerEXT AbortKHR)
        || opcode == op::SpecConstantOp && word == 4
        || Kind::Opcode.entry(opcode).is_some_and(|entry| entry.name().starts_with("Untyped"))
}

/// An opcode's operands: its result, then the ids that it always has, and then the rest.
#[derive(Clone, Copy)]
pub struct Operands {
    pub result_word: u8,
    ids: u8,
    rest: &'static [Operand],
}

impl Operands {
    pub fn of(entry: &Entry) -> Operands {
        let result_word = Shape::of(entry.value()).result_word;
        let rest = &entry.operands()[result_word.into()..];
        let ids = rest.iter().take_while(|it| it.kind == Kind::IdRef && it.quantifier == Quantifier::One).count();
        Operands { result_word, ids: ids as u8, rest: &rest[ids..] }
    }
}

impl Module<'_> {
    /// Reading has found that the instruction is long enough for the operands that it always has.
    #[inline]
    pub fn check_operands(&mut self, inst: Inst, Operands { result_word, ids, rest }: Operands) -> Result {
        if result_word == 2 {
            self.use_type(inst.word(1))?;
        }
        let (first, mut end) = (usize::from(result_word + 1), usize::from(result_word + 1 + ids));
        for at in first..end {
            self.use_id(inst, at)?;
        }
        if rest.first().is_some_and(|next| end < inst.words().len() || next.quantifier == Quantifier::One) {
            end = self.walk(inst, end, rest)?;
        }
        ensure!(end == inst.words().len(), "the instruction has words after its last operand");
        Ok(())
    }

    #[inline]
    fn use_type(&self, id: u32) -> Result {
        let def = self.def(id);
        ensure!(def.class & class::TYPE != 0 && def.offset < self.offset, "%{id} is not a type here");
        Ok(())
    }

    /// Returns the word after the operands. The grammar bounds how deep this nests.
    fn walk(&mut self, inst: Inst, mut at: usize, operands: &[Operand]) -> Result<usize> {
        for operand in operands {
            if at == inst.words().len() {
                refuse!(operand.quantifier == Quantifier::One, "an operand of kind {} is missing", operand.kind.name());
                continue;
            }
            loop {
                match operand.kind {
                    Kind::IdResult | Kind::LiteralInteger | Kind::LiteralFloat => at += 1,
                    Kind::IdResultType => {
                        self.use_type(inst.word(at))?;
                        at += 1;
                    }
                    Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics => {
                        self.use_id(inst, at)?;
                        at += 1;
                    }
                    Kind::LiteralExtInstInteger => return self.walk_extended(inst),
                    kind => at = self.walk_other(inst, at, kind)?,
                }
                if operand.quantifier != Quantifier::Many || at == inst.words().len() {
                    break;
                }
            }
        }
        Ok(at)
    }

    fn walk_extended(&mut self, inst: Inst) -> Result<usize> {
        let (set, number) = (self.sets.get(&inst.word(3)).copied(), inst.word(4));
        match set {
            // Later versions of the non-semantic sets add instructions and operands.
            Some(set) if set.is_non_semantic() => self.walk(inst, 5, ANY_IDS),
            Some(Set::Known(kind)) => {
                let Some(entry) = kind.entry(number) else { fail!("the set has no instruction {number}") };
                self.check_enabled(entry, entry.name())?;
                self.walk(inst, 5, entry.operands())
            }
            _ => Ok(inst.words().len()),
        }
    }

    fn walk_other(&mut self, inst: Inst, mut at: usize, kind: Kind) -> Result<usize> {
        let (word, one) = (inst.word(at), |kind| Operand { kind, quantifier: Quantifier::One });
        match kind {
            Kind::LiteralString => {
                let end = inst.after_string(at);
                ensure!(end <= inst.words().len(), "a string has no end");
                Ok(end)
            }
            Kind::LiteralContextDependentNumber => self.walk_number(inst, at, inst.word(1)),
            Kind::PairLiteralIntegerIdRef => {
                at = self.walk_number(inst, at, self.expect(inst.word(1), INTEGER)?.id)?;
                self.walk(inst, at, &[one(Kind::IdRef)])
            }
            Kind::PairIdRefIdRef => self.walk(inst, at, &[one(Kind::IdRef); 2]),
            Kind::PairIdRefLiteralInteger => self.walk(inst, at, &[one(Kind::IdRef), one(Kind::LiteralInteger)]),
            Kind::LiteralSpecConstantOpInteger => {
                let entry = Kind::Opcode.entry(word).filter(|_| self.can_specialise(word));
                let Some(entry) = entry else { fail!("{} cannot make a constant in this module", opcode_name(word)) };
                let end = self.walk(inst, at + 1, &entry.operands()[2..])?;
                self.check_specialised(inst).map(|()| end)
            }
            _ => {
                let is_mask = kind.category() == Category::BitEnum;
                let mut left = Some(word).filter(|&word| word != 0 || !is_mask);
                at += 1;
                while let Some(bits) = left {
                    let value = if is_mask { 1 << bits.trailing_zeros() } else { bits };
                    let entry = self.enumerant(inst.opcode(), kind, value)?;
                    at = self.walk(inst, at, entry.operands())?;
                    left = Some(bits ^ value).filter(|&bits| bits != 0);
                }
                Ok(at)
            }
        }
    }

    /// The entry of an enumerant that may be used here. The last few are remembered.
    #[inline]
    fn enumerant(&mut self, opcode: u32, kind: Kind, value: u32) -> Result<&'static Entry> {
        let (key, place) = ((opcode, kind, value), (opcode ^ value) as usize % self.enumerants.len());
        if let Some((_, entry)) = self.enumerants[place].filter(|known| known.0 == key) {
            return Ok(entry);
        }
        let Some(entry) = kind.entry(value) else { fail!("{value} is not a {}", kind.name()) };
        self.check_enumerant(opcode, kind, entry)?;
        self.enumerants[place] = Some((key, entry));
        Ok(entry)
    }

    fn walk_number(&self, inst: Inst, at: usize, ty: u32) -> Result<usize> {
        let ty = self.type_named(ty);
        ty.expect(NUMBER | SCALAR)?;
        let (end, spare) = (at + ty.width.div_ceil(32) as usize, ty.width.wrapping_neg() % 32);
        ensure!(end <= inst.words().len(), "a literal is shorter than its type");
        let top = inst.word(end - 1) << spare;
        let extended = if ty.is(SINT) { (top as i32 >> spare) as u32 } else { top >> spare };
        ensure!(extended == inst.word(end - 1), "a literal's high bits must be zero, or copies of its sign");
        Ok(end)
    }

    /// Most operands are plain values from earlier in a block that dominates this one.
    #[inline(always)]
    fn use_id(&mut self, inst: Inst, at: usize) -> Result {
        let def = self.def(inst.word(at));
        let is_plain = def.ty != 0
            && def.offset < self.offset
            && def.class & (class::GLOBAL_VARIABLE | class::RESTRICTED) == 0
            && (def.block == self.block || def.block == 0 || self.dominates(def.block, self.block));
        if is_plain { Ok(()) } else { self.use_any_id(inst, at) }
    }

    fn use_any_id(&mut self, inst: Inst, at: usize) -> Result {
        let (id, def) = (inst.word(at), *self.def(inst.word(at)));
        if def.offset.wrapping_sub(1) >= self.offset - 1 {
            self.check_forward(inst, at, &def)?;
        }
        if def.ty == 0 {
            self.check_untyped(inst, at, &def)?;
        } else if def.block != self.block && def.block != 0 && self.block != 0 && inst.opcode() != op::Phi {
            ensure!(self.dominates(def.block, self.block), "the definition of %{id} does not dominate this use");
        }
        if def.class & class::GLOBAL_VARIABLE != 0 && self.block != 0 && def.mark != self.function.blocks.start as u32 {
            self.def_mut(id).mark = self.function.blocks.start as u32;
            self.uses.push(id);
            self.check_global_use(id)?;
        }
        if def.class & class::RESTRICTED != 0 { self.check_restricted(inst, at, &def) } else { Ok(()) }
    }

    /// Whether an instruction is from a set that only describes the program.
    fn is_description(&self, inst: Inst) -> bool {
        among!(inst.opcode(), op: ExtInst ExtInstWithForwardRefsKHR)
            && (self.def(inst.word(2)).class & class::NON_SEMANTIC != 0
                || self.sets.get(&inst.word(3)) == Some(&Set::Known(Kind::OpenclDebugInfo)))
    }

    fn check_forward(&self, inst: Inst, at: usize, def: &Def) -> Result {
        let (id, opcode) = (inst.word(at), inst.opcode());
        ensure!(def.offset != 0, "%{id} is never defined");
        let is_allowed = match opcode {
            op::Branch | op::Phi | op::SelectionMerge | op::LoopMerge | op::TypeForwardPointer => true,
            op::BranchConditional | op::Switch | op::GroupDecorate | op::GroupMemberDecorate => at > 1,
            op::EntryPoint | op::ExecutionMode | op::ExecutionModeId | op::ExtInstWithForwardRefsKHR => true,
            op::Source | op::Line => false,
            op::ExtInst => {
                let is_debug_info = self.sets.get(&inst.word(3)) == Some(&Set::Known(Kind::OpenclDebugInfo));
                is_debug_info && crate::debug_info::may_look_ahead(inst.word(4), at)
            }
            op::TypeArray..=op::TypeFunction => def.class & class::FORWARD_POINTER != 0,
            op::ConditionalEntryPointINTEL | op::ConditionalCapabilityINTEL | op::ConditionalExtensionINTEL => true,
            op::GraphEntryPointARM => true,
            _ => is_annotation(opcode) || def.is(op::Function),
        };
        ensure!(is_allowed, "%{id} is used before it is defined");
        Ok(())
    }

    /// An operand that is not a value.
    fn check_untyped(&self, inst: Inst, at: usize, def: &Def) -> Result {
        let opcode = inst.opcode();
        let is_allowed = match opcode {
            op::Phi..=op::Switch => def.is(op::Label),
            op::ExtInst | op::ExtInstWithForwardRefsKHR => at == 3 || self.is_description(inst),
            _ if among!(self.inst(inst.word(at)).opcode(), op: ConstantStringAMDX SpecConstantStringAMDX) => true,
            op::Load | op::Store if def.is(op::AliasScopeListDeclINTEL) => true,
            _ if def.class & class::TYPE != 0 => is_annotation(opcode) || takes_type(opcode, at),
            _ => is_annotation(opcode) || opcode >= 4096 && !def.is(op::Label),
        };
        ensure!(is_allowed, "%{} cannot be an operand here", inst.word(at));
        Ok(())
    }

    fn check_restricted(&self, inst: Inst, at: usize, def: &Def) -> Result {
        let (id, opcode, ty) = (inst.word(at), inst.opcode(), &self.types[def.ty as usize]);
        if def.class & class::NON_SEMANTIC != 0 {
            let is_allowed = self.is_description(inst) || opcode == op::Name;
            ensure!(is_allowed, "only a non-semantic instruction may use %{id}");
            return Ok(());
        }
        let is_allowed = match u32::from(def.opcode) {
            op::Function => {
                among!(opcode, op: FunctionCall EntryPoint ExecutionMode ExecutionModeId) && at <= 3
                    || matches!(opcode, op::EnqueueKernel..=op::GetKernelMaxNumSubgroups | 4096..)
            }
            op::TypeFunction => {
                among!(opcode, op: Function AsmINTEL)
                    || opcode == op::TypePointer && self.has(capability::FunctionPointersINTEL)
            }
            op::DecorationGroup => return self.check_group_use(inst, at),
            op::SampledImage if self.options.before_hlsl_legalization => true,
            op::SampledImage => {
                ensure!(self.block == 0 || def.block == self.block, "%{id} must be used in the block that makes it");
                matches!(opcode, op::SampledImage..=op::ImageQueryLod | op::CopyObject | 4096..)
                    || matches!(opcode, op::ImageSparseSampleImplicitLod..=op::ImageSparseDrefGather)
                    || opcode == op::Store && self.has(capability::BindlessTextureNV)
            }
            _ if ty.traits & POINTER != 0 => match opcode {
                op::ImageTexelPointer..=op::InBoundsAccessChain | op::AtomicLoad..=op::AtomicXor => true,
                op::FunctionCall | op::CopyObject | op::ArrayLength | op::ExtInst | op::EntryPoint => true,
                op::AtomicFlagTestAndSet | op::AtomicFlagClear => true,
                op::ReturnValue | op::PtrAccessChain | op::PtrEqual..=op::PtrDiff | op::Select | op::Phi => {
                    self.allows_variable_pointer(ty.storage)
                }
                op::Variable | op::UntypedPtrAccessChainKHR => self.allows_variable_pointer(ty.storage),
                _ => opcode >= 4096,
            },
            _ => among!(opcode, op: CopyObject Store FConvert UConvert SConvert),
        };
        if !is_allowed && !is_annotation(opcode) && !self.is_description(inst) {
            let reason = match ty.traits & POINTER != 0 {
                true => ": it is a logical pointer",
                false if ty.holds & self.limited != 0 => ": its narrow type may only be moved and converted",
                false => "",
            };
            fail!("{} cannot use %{id}{reason}", opcode_name(opcode));
        }
        Ok(())
    }

    fn check_group_use(&self, inst: Inst, at: usize) -> Result {
        let is_allowed = at == 1 && among!(inst.opcode(), op: Name Decorate GroupDecorate GroupMemberDecorate);
        ensure!(is_allowed || self.is_description(inst), "the decoration group %{} cannot be used here", inst.word(at));
        Ok(())
    }
}
