//! Runs one SPIR-V instruction as compiled code on the emulator.

use std::collections::BTreeSet;

use madder::{Compiler, Input, Options, Target};
use madder_emu::{Emulator, Grid};
use madder_ir::Type;
use madder_math::{Conversion, Environment, Function, Number, Precision, Role, Rounding, Types};
use madder_object::CodeObject;
use madder_spirv::grammar::Kind;

/// Each call has this many 64-bit slots: three for operands, and then two for results.
const SLOTS: usize = 5;
const FIRST_RESULT: usize = 3;
const WORKGROUP: usize = 64;

/// An extended instruction set, and with it the kind of module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Set {
    Opencl,
    Glsl,
}

const OPENCL: [&str; 3] = [
    r#"OpCapability Addresses
    OpCapability Kernel
    %set = OpExtInstImport "OpenCL.std"
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %main "main" %ids"#,
    "%to_slot = OpTypePointer CrossWorkgroup %u64
    %signature = OpTypeFunction %void %to_slot
    %main = OpFunction %void None %signature
    %data = OpFunctionParameter %to_slot",
    "OpInBoundsPtrAccessChain %to_slot %data",
];

const GLSL: [&str; 3] = [
    r#"OpCapability Shader
    %set = OpExtInstImport "GLSL.std.450"
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main" %ids %data
    OpExecutionMode %main LocalSize 64 1 1
    OpExecutionMode %main SignedZeroInfNanPreserve 64
    OpDecorate %slots ArrayStride 8
    OpDecorate %block Block
    OpMemberDecorate %block 0 Offset 0
    OpDecorate %data DescriptorSet 0
    OpDecorate %data Binding 0"#,
    "%slots = OpTypeRuntimeArray %u64
    %block = OpTypeStruct %slots
    %to_block = OpTypePointer StorageBuffer %block
    %to_slot = OpTypePointer StorageBuffer %u64
    %data = OpVariable %to_block StorageBuffer
    %signature = OpTypeFunction %void
    %main = OpFunction %void None %signature",
    "OpAccessChain %to_slot %data %slot0",
];

/// A kernel in which each work-item applies one instruction to its own operands.
pub struct Kernel {
    object: CodeObject,
    results: usize,
}

/// The instruction, which reads `%x0` to `%x2`, and stores any second result in `%second`.
struct Operation {
    text: String,
    decorations: String,
    operands: Vec<Number>,
    results: Vec<Number>,
}

impl Kernel {
    /// None if the set has no such function.
    pub fn of_function(
        function: Function,
        ty: Type,
        environment: Environment,
        set: Set,
        target: Target,
    ) -> Option<Kernel> {
        let signature = function.signature();
        let number = |role: &Role| match (role, signature.types) {
            (Role::Same, Types::Floats | Types::Single) => Number::Float(ty),
            _ => Number::Unsigned(role.ty(ty)),
        };
        let [mut operands, results] =
            [signature.operands, signature.results].map(|roles| roles.iter().map(number).collect::<Vec<_>>());
        if function == Function::Nan {
            operands[0] = Number::Unsigned(ty);
        }
        let (opcode, name) = instruction(function, environment.precision, set)?;
        let listed: String = (0..operands.len()).map(|index| format!(" %x{index}")).collect();
        let second = if results.len() > 1 { " %second" } else { "" };
        let text = format!("{opcode} {} {name}{listed}{second}", type_id(results[0]));
        let mut options = Options::new(target);
        options.math.flush_denormals = environment.float_mode.flush_f32;
        options.math.exact_divide_sqrt = environment.exact_divide_sqrt;
        options.math.relaxed_functions = environment.precision == Precision::Relaxed;
        Some(Operation { text, decorations: String::new(), operands, results }.compile(set, &options))
    }

    /// None if no instruction converts so.
    pub fn of_conversion(from: Number, to: Number, how: Conversion, target: Target) -> Option<Kernel> {
        use Number::{E4M3, E5M2, Signed, Unsigned};
        let opcode = match (from, to) {
            (Signed(_), Unsigned(_)) if how.saturate => "OpSatConvertSToU",
            (Unsigned(_), Signed(_)) if how.saturate => "OpSatConvertUToS",
            _ if type_id(from) == type_id(to) => return None,
            (Signed(_), Signed(_) | Unsigned(_)) => "OpSConvert",
            (Unsigned(_), Signed(_) | Unsigned(_)) => "OpUConvert",
            (Signed(_), _) => "OpConvertSToF",
            (Unsigned(_), _) => "OpConvertUToF",
            (_, Signed(_)) => "OpConvertFToS",
            (_, Unsigned(_)) => "OpConvertFToU",
            _ => "OpFConvert",
        };
        let rounding = how.rounding.map(|rounding| match rounding {
            Rounding::NearestEven => "FPRoundingMode RTE",
            Rounding::TowardPositive => "FPRoundingMode RTP",
            Rounding::TowardNegative => "FPRoundingMode RTN",
            Rounding::TowardZero => "FPRoundingMode RTZ",
        });
        let saturation = match to {
            Signed(_) | Unsigned(_) if how.saturate => Some("SaturatedConversion"),
            E4M3 | E5M2 if how.saturate => Some("SaturatedToLargestFloat8NormalConversionEXT"),
            _ => None,
        };
        let decorations =
            rounding.into_iter().chain(saturation).map(|text| format!("OpDecorate %y0 {text}\n")).collect();
        let text = format!("{opcode} {} %x0", type_id(to));
        Some(
            Operation { text, decorations, operands: vec![from], results: vec![to] }
                .compile(Set::Opencl, &Options::new(target)),
        )
    }

    /// The results of each call.
    pub fn run(&self, calls: &[Vec<u64>]) -> Vec<Vec<u64>> {
        let count = calls.len().next_multiple_of(WORKGROUP);
        let mut slots = vec![[[0; 8]; SLOTS]; count];
        for (slots, operands) in slots.iter_mut().zip(calls) {
            slots.iter_mut().zip(operands).for_each(|(slot, operand)| *slot = operand.to_le_bytes());
        }
        let mut emulator = Emulator::new(&self.object).expect("the target is emulated");
        let data = emulator.allocate("data", slots.into_flattened().into_flattened()).expect("the calls fit in memory");
        let launched = emulator.launch("main", &Grid::linear(count as u32, WORKGROUP as u32), &[data.argument()]);
        launched.unwrap_or_else(|error| panic!("{error}"));
        let results =
            |slots: &[[u8; 8]]| slots[FIRST_RESULT..][..self.results].iter().copied().map(u64::from_le_bytes).collect();
        emulator.contents(data).as_chunks().0.chunks(SLOTS).take(calls.len()).map(results).collect()
    }
}

/// The opcode for a function, and what comes between its type and its operands.
fn instruction(function: Function, precision: Precision, set: Set) -> Option<(&'static str, String)> {
    use Function::*;
    let name = match (set, function) {
        (Set::Opencl, _) if precision == Precision::Half => format!("half_{}", function.name()),
        (_, Divide) => return Some(("OpFDiv", String::new())),
        (_, Modulo) => return Some(("OpFMod", String::new())),
        (_, QuantizeToF16) => return Some(("OpQuantizeToF16", String::new())),
        (Set::Glsl, Fmod) => return Some(("OpFRem", String::new())),
        (Set::Opencl, _) => function.name().into(),
        (Set::Glsl, Fract | Round | Pow) => return None,
        (Set::Glsl, Fraction) => "Fract".into(),
        (Set::Glsl, Rint) => "RoundEven".into(),
        (Set::Glsl, Powr) => "Pow".into(),
        (Set::Glsl, Rsqrt) => "InverseSqrt".into(),
        (Set::Glsl, Sign | Mix) => format!("F{function:?}"),
        (Set::Glsl, Fmin | Fmax | Fclamp) => format!("N{}", &function.name()[1..]),
        (Set::Glsl, _) => format!("{function:?}"),
    };
    let entries = if set == Set::Opencl { Kind::Opencl } else { Kind::Glsl }.entries();
    let entry = entries.iter().find(|entry| entry.name().eq_ignore_ascii_case(&name))?;
    Some(("OpExtInst", format!("%set {}", entry.name())))
}

fn type_id(number: Number) -> String {
    match number {
        Number::Signed(ty) | Number::Unsigned(ty) => format!("%u{}", ty.bits()),
        Number::Float(ty) => format!("%f{}", ty.bits()),
        other => format!("%{other:?}"),
    }
}

fn declaration(number: Number) -> String {
    let (id, bits) = (type_id(number), number.ty().bits());
    match number {
        Number::Signed(_) | Number::Unsigned(_) => format!("{id} = OpTypeInt {bits} 0\n"),
        Number::Float(_) => format!("{id} = OpTypeFloat {bits}\n"),
        Number::BFloat16 => format!("{id} = OpTypeFloat 16 BFloat16KHR\n"),
        small => format!("{id} = OpTypeFloat 8 Float8{small:?}EXT\n"),
    }
}

impl Operation {
    fn compile(self, set: Set, options: &Options) -> Kernel {
        let text = self.module(set);
        let compiled = Compiler::default().compile(&[Input::new(text.as_bytes())], options);
        let bytes = compiled.unwrap_or_else(|error| panic!("{}: {error}", self.text)).bytes;
        Kernel { object: CodeObject::read(&bytes).expect("madder reads its own objects"), results: self.results.len() }
    }

    fn module(&self, set: Set) -> String {
        let Operation { text, decorations, operands, results } = self;
        let [header, function, access] = if set == Set::Opencl { OPENCL } else { GLSL };
        let integers = Types::Integers.widths().iter().map(|&ty| Number::Unsigned(ty));
        let types: BTreeSet<_> = integers.chain(operands.iter().chain(results).copied()).map(declaration).collect();
        let slots = (0..=SLOTS).map(|slot| format!("%slot{slot} = OpConstant %u32 {slot}\n"));
        let declarations: String = types.into_iter().chain(slots).collect();
        let (id, second) = (if set == Set::Opencl { "%u64" } else { "%u32" }, type_id(results[results.len() - 1]));
        let mut body = String::new();
        for slot in 0..SLOTS {
            body += &format!("%index{slot} = OpIAdd %u32 %first %slot{slot}\n%at{slot} = {access} %index{slot}\n");
        }
        for (index, &number) in operands.iter().enumerate() {
            body += &format!(
                "%wide{index} = OpLoad %u64 %at{index}
                %bits{index} = OpUConvert %u{} %wide{index}
                %x{index} = OpBitcast {} %bits{index}\n",
                number.ty().bits(),
                type_id(number)
            );
        }
        body += &format!("%y0 = {text}\n%y1 = OpLoad {second} %second\n");
        for (index, (slot, number)) in (FIRST_RESULT..).zip(results).enumerate() {
            body += &format!(
                "%bits{slot} = OpBitcast %u{} %y{index}
                %wide{slot} = OpUConvert %u64 %bits{slot}
                OpStore %at{slot} %wide{slot}\n",
                number.ty().bits()
            );
        }
        format!(
            "{header}
            OpDecorate %ids BuiltIn GlobalInvocationId
            {decorations}{declarations}
            %void = OpTypeVoid
            %three = OpTypeVector {id} 3
            %to_ids = OpTypePointer Input %three
            %to_second = OpTypePointer Function {second}
            %ids = OpVariable %to_ids Input
            {function}
            %entry = OpLabel
            %second = OpVariable %to_second Function
            %all = OpLoad %three %ids
            %x = OpCompositeExtract {id} %all 0
            %id = OpUConvert %u32 %x
            %first = OpIMul %u32 %id %slot{SLOTS}
            {body}
            OpReturn
            OpFunctionEnd"
        )
    }
}
