//! Checks that a function keeps the IR's rules: nesting, scope and types.

use crate::{Function, Op, Space, Type, Value};

/// The first broken rule in a function.
#[derive(Debug, thiserror::Error)]
#[error("{value} ({op}) in function {function:?}: {rule}")]
pub struct VerifyError {
    pub function: String,
    pub value: Value,
    pub op: &'static str,
    pub rule: &'static str,
}

/// Checks a function in one walk.
pub fn verify(function: &Function) -> Result<(), VerifyError> {
    let mut walk = Walk {
        function,
        open: Vec::new(),
        region_of: Vec::new(),
        closed: vec![false; function.insts.len()],
        reachable: true,
    };
    let error = |value: Value, rule| VerifyError {
        function: function.name.clone(),
        value,
        op: function[value].op.name(),
        rule,
    };
    for value in function.values() {
        walk.step(value).map_err(|rule| error(value, rule))?;
    }
    match (walk.open.last(), function.values().next_back()) {
        (Some(&region), _) => Err(error(region, "a region is never closed")),
        (None, Some(last)) if walk.reachable => Err(error(last, "control falls out of the function")),
        _ => Ok(()),
    }
}

struct Walk<'a> {
    function: &'a Function,
    open: Vec<Value>,
    region_of: Vec<Option<Value>>,
    closed: Vec<bool>,
    reachable: bool,
}

fn require(holds: bool, rule: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(rule) }
}

impl Walk<'_> {
    fn step(&mut self, value: Value) -> Result<(), &'static str> {
        let function = self.function;
        let inst = &function[value];
        let is_filler = inst.op.is_constant() || inst.op == Op::Nop;
        self.region_of.push(self.open.last().copied().filter(|_| !is_filler));
        if is_filler {
            return Ok(());
        }
        require(self.reachable != (inst.op == Op::End), "only `end` may follow, and must follow, a jump")?;
        // An exit can carry the `undef` of a variable that was declared after it.
        let is_undef = |operand: Value| function.insts.get(operand.index()).is_some_and(|inst| inst.op == Op::Undef);
        for &operand in function.operands(value).iter().filter(|&&operand| !is_undef(operand)) {
            require(operand < value && function[operand].ty != Type::Void, "an operand is not an earlier value")?;
            let region = self.region_of[operand.index()];
            require(region.is_none_or(|region| !self.closed[region.index()]), "an operand's region has closed")?;
        }
        let receivers = match inst.op {
            Op::Block | Op::Loop => {
                self.open.push(value);
                value
            }
            Op::End | Op::Repeat => {
                require(self.open.pop() == Some(inst.target()), "it does not close the innermost region")?;
                let opener = &function[inst.target()];
                let (op, closer) =
                    if inst.op == Op::End { (Op::Block, opener.args[0]) } else { (Op::Loop, opener.target()) };
                require(opener.op == op && closer == value, "its region names another end")?;
                self.closed[inst.target().index()] = true;
                inst.target()
            }
            Op::Exit | Op::ExitIf => {
                let block = inst.target();
                require(
                    block < value && function[block].op == Op::Block && !self.closed[block.index()],
                    "it names no open block",
                )?;
                require(
                    function.exits(function.end_of(block)).binary_search(&value).is_ok(),
                    "its block does not list it",
                )?;
                function.end_of(block)
            }
            _ => Value::NONE,
        };
        self.reachable = !matches!(inst.op, Op::Exit | Op::Repeat | Op::Return);
        require(inst.op != Op::Return || self.open.is_empty(), "it returns from inside a region")?;
        if matches!(inst.op, Op::Loop | Op::Repeat | Op::Exit | Op::ExitIf) {
            let carried = function.carried(value).iter().map(|&carried| function[carried].ty);
            require(
                carried.eq(function.outputs(receivers).map(|output| function[output].ty)),
                "it carries the wrong types",
            )?;
        }
        require(is_well_typed(function, value), "its types do not fit the operation")
    }
}

pub(crate) fn is_well_typed(function: &Function, value: Value) -> bool {
    use Op::*;
    use Type::*;
    let inst = &function[value];
    let ty = inst.ty;
    let types: smallvec::SmallVec<Type, 4> =
        function.operands(value).iter().map(|&operand| function[operand].ty).collect();
    let all = |wanted: Type| types.iter().all(|&ty| ty == wanted);
    let from = types.first().copied().unwrap_or(Void);
    let is_int = |ty: Type| (B8..=B64).contains(&ty);
    let is_float = |ty: Type| (B16..=B64).contains(&ty);
    let is_word = |ty: Type| matches!(ty, B32 | B64);
    let address = || Space::from_attr(inst.attr & 3).address_type();
    match inst.op {
        Copy => all(ty),
        IAdd | ISub | IMul | UMulHi | SMulHi | UDiv | SDiv | URem | SRem | UMin | UMax | SMin | SMax
        | ReadFirstLane | Reduce => is_int(ty) && all(ty),
        And | Or | Xor => (Bool..=B64).contains(&ty) && all(ty),
        Shl | LShr | AShr | ReadLane | Shuffle => is_int(ty) && types[..] == [ty, B32],
        UMul24 | SMul24 | UAddSat | SAddSat | USubSat | SSubSat | BitCount | BitReverse | LeadingZeros
        | TrailingZeros | UBitField | SBitField | FunnelShr | Dot4 | FDot2 => ty == B32 && all(ty),
        Cube => ty == B32 && all(ty) && inst.attr < 4,
        ICmp => ty == Bool && from <= B64 && all(from),
        Select => types[..] == [Bool, ty, ty],
        ZExt | SExt => from < ty && ty <= B64,
        AnyExt => from.is_narrow() && ty == B32,
        Extract => {
            ty >= B8
                && ty < from
                && u32::from(inst.attr) % ty.bits().min(32) == 0
                && u32::from(inst.attr) + ty.bits() <= from.bits()
        }
        Pair => ty <= B64 && all(from) && ty.bits() == 2 * from.bits(),
        Vector => all(B32) && ty.dwords() as usize == types.len(),
        FAdd | FMul | Fma | FNeg | FAbs | FMin | FMax | FFloor | FCeil | FTrunc | FRoundEven | FFract | FRcp | FRsq
        | FSqrt => is_float(ty) && all(ty),
        FDiv | FrexpMantissa | PackedAdd | PackedMul | PackedFma | PackedMin | PackedMax => is_word(ty) && all(ty),
        FExp2 | FLog2 | FSinTurns | FCosTurns => matches!(ty, B16 | B32) && all(ty),
        Ldexp => is_word(ty) && types[..] == [ty, B32],
        FCmp | FClass => ty == Bool && is_float(from) && all(from),
        FConvert => matches!((from, ty), (B16 | B64, B32) | (B32, B16 | B64)),
        FNarrowTowardZero => (from, ty) == (B32, B16),
        FToU | FToS | FrexpExponent => is_word(from) && ty == B32,
        UToF | SToF => from == B32 && is_word(ty),
        ToGeneric => (from, ty) == (address(), B64),
        FromGeneric => (from, ty) == (B64, address()),
        InSpace => (from, ty) == (B64, Bool),
        Load | Store => types[..2] == [address(), B32] && function.accessed_type(value) >= B8,
        Atomic | CompareExchange => {
            types[..2] == [address(), B32] && is_word(ty) && types[2..].iter().all(|&data| data == ty)
        }
        ImageLoad | ImageSize => ty == B128 && is_image_access(&types, 1),
        ImageSample => ty == B128 && is_image_access(&types, 2) && types[1] == B128,
        ImageStore => is_image_access(&types, 2) && (B32..=B128).contains(&types[1]),
        ImageAtomic => {
            is_word(ty) && is_image_access(&types, 2) && [1, 2].map(|n| n * ty.bits()).contains(&types[1].bits())
        }
        MatrixMulAdd => ty >= B64 && from >= B32 && types[1..] == [from, ty],
        Ballot => from == Bool && is_word(ty),
        CountBelowLane => (from, ty) == (B64, B32),
        Builtin => crate::Builtin::ALL.get(usize::from(inst.attr)).is_some_and(|builtin| builtin.ty() == ty),
        SlotAddr => (inst.number() as usize) < function.slots.len(),
        KernelArg => is_int(ty) && inst.number().is_multiple_of(ty.bytes().min(4)),
        ExitIf => from == Bool,
        Param | Result => inst.args[0].0.checked_add(inst.args[1].0) == Some(value.0 - 1),
        _ => true,
    }
}

fn is_image_access(operands: &[Type], first_address: usize) -> bool {
    operands.len() > first_address
        && matches!(operands[0], Type::B128 | Type::B256)
        && operands[first_address..].iter().all(|&ty| ty == Type::B32)
}
