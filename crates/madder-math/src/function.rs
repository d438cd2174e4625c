//! The functions of scalars, with their names and signatures.

use madder_ir::Type;

/// The types that a function is defined for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Types {
    /// `b16`, `b32` and `b64` floats.
    Floats,
    /// `b32` floats.
    Single,
    /// Integers of 8 to 64 bits.
    Integers,
    /// Integers of 8 to 32 bits.
    Short,
    /// `b32` integers.
    Word,
}

impl Types {
    /// The widths, narrowest first.
    pub fn widths(self) -> &'static [Type] {
        match self {
            Types::Floats => &[Type::B16, Type::B32, Type::B64],
            Types::Integers => &[Type::B8, Type::B16, Type::B32, Type::B64],
            Types::Short => &[Type::B8, Type::B16, Type::B32],
            Types::Single | Types::Word => &[Type::B32],
        }
    }
}

/// How the type of an operand or a result follows from that of the first operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Same,
    /// A signed `b32` integer.
    Int,
    /// An integer of twice the width.
    Wide,
}

impl Role {
    /// Its type, given that of the first operand.
    pub fn ty(self, first: Type) -> Type {
        match self {
            Role::Same => first,
            Role::Int => Type::B32,
            Role::Wide => Type::with_bits(2 * first.bits()).unwrap_or(Type::Void),
        }
    }
}

/// What a function takes and gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature {
    pub types: Types,
    pub operands: &'static [Role],
    /// A second result is what OpenCL stores through a pointer.
    pub results: &'static [Role],
}

macro_rules! functions {
    ($($types:ident $operands:tt -> $results:tt { $($(#[$doc:meta])* $function:ident $name:literal,)* })*) => {
        /// A function of scalars. Unless it says otherwise, it is the one of the same name in OpenCL.std.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Function { $($($(#[$doc])* $function,)*)* }

        impl Function {
            /// Every function.
            pub const ALL: &[Function] = &[$($(Function::$function,)*)*];

            /// Its name, which is that in the grammar of OpenCL.std if it is there.
            pub fn name(self) -> &'static str {
                match self { $($(Function::$function => $name,)*)* }
            }

            /// The function of this name. A `half_` or `native_` prefix is a [`Precision`](crate::Precision), and
            /// no part of the name.
            pub fn named(name: &str) -> Option<Function> {
                match name {
                    $($($name => Some(Function::$function),)*)*
                    "fmax_common" => Some(Function::Fmax),
                    "fmin_common" => Some(Function::Fmin),
                    _ => None,
                }
            }

            /// What it takes and gives.
            pub fn signature(self) -> Signature {
                use Role::*;
                match self {
                    $($(Function::$function)|* => {
                        Signature { types: Types::$types, operands: &$operands, results: &$results }
                    })*
                }
            }
        }
    };
}

functions! {
    Floats [Same] -> [Same] {
        Acos "acos", Acosh "acosh", Acospi "acospi", Asin "asin", Asinh "asinh", Asinpi "asinpi",
        Atan "atan", Atanh "atanh", Atanpi "atanpi", Cbrt "cbrt", Ceil "ceil", Cos "cos", Cosh "cosh", Cospi "cospi",
        Degrees "degrees", Erf "erf", Erfc "erfc", Exp "exp", Exp2 "exp2", Exp10 "exp10", Expm1 "expm1",
        Fabs "fabs", Floor "floor", Lgamma "lgamma", Log "log", Log2 "log2", Log10 "log10", Log1p "log1p",
        Logb "logb", Radians "radians", Recip "recip", Rsqrt "rsqrt", Sign "sign", Sin "sin", Sinh "sinh",
        Sinpi "sinpi", Sqrt "sqrt", Tan "tan", Tanh "tanh", Tanpi "tanpi", Tgamma "tgamma", Trunc "trunc",
        /// Also GLSL's `Round` and `RoundEven`.
        Rint "rint",
        /// Halves go away from zero.
        Round "round",
        /// GLSL's `Fract`.
        Fraction "fraction",
        /// The operand is an integer of the result's width.
        Nan "nan",
    }
    Floats [Same, Same] -> [Same] {
        Atan2 "atan2", Atan2pi "atan2pi", Copysign "copysign", Fdim "fdim", Hypot "hypot", Maxmag "maxmag",
        Minmag "minmag", Nextafter "nextafter", Pow "pow", Remainder "remainder", Step "step",
        /// Also `OpFDiv`.
        Divide "divide",
        /// Also GLSL's `FMax` and `NMax`.
        Fmax "fmax",
        /// Also GLSL's `FMin` and `NMin`.
        Fmin "fmin",
        /// Also `OpFRem`: the remainder with the sign of the dividend.
        Fmod "fmod",
        /// `OpFMod`: the remainder with the sign of the divisor.
        Modulo "modulo",
        /// Also GLSL's `Pow`.
        Powr "powr",
    }
    Floats [Same, Same, Same] -> [Same] {
        Fma "fma", Mad "mad", Mix "mix", Smoothstep "smoothstep",
        /// Also GLSL's `FClamp` and `NClamp`.
        Fclamp "fclamp",
    }
    Floats [Same, Int] -> [Same] { Ldexp "ldexp", Pown "pown", Rootn "rootn", }
    Floats [Same] -> [Int] { Ilogb "ilogb", }
    Floats [Same] -> [Same, Same] { Fract "fract", Modf "modf", Sincos "sincos", }
    Floats [Same] -> [Same, Int] { Frexp "frexp", LgammaR "lgamma_r", }
    Floats [Same, Same] -> [Same, Int] { Remquo "remquo", }
    Single [Same] -> [Same] {
        /// `OpQuantizeToF16`.
        QuantizeToF16 "quantize_to_f16",
    }
    Integers [Same] -> [Same] {
        SAbs "s_abs", UAbs "u_abs", Clz "clz", Ctz "ctz", Popcount "popcount",
        /// GLSL's, as are the next three.
        SSign "s_sign",
        FindILsb "find_i_lsb", FindSMsb "find_s_msb", FindUMsb "find_u_msb",
    }
    Integers [Same, Same] -> [Same] {
        SAbsDiff "s_abs_diff", UAbsDiff "u_abs_diff", SAddSat "s_add_sat", UAddSat "u_add_sat",
        SSubSat "s_sub_sat", USubSat "u_sub_sat", SHadd "s_hadd", UHadd "u_hadd", SRhadd "s_rhadd", URhadd "u_rhadd",
        SMax "s_max", UMax "u_max", SMin "s_min", UMin "u_min", SMulHi "s_mul_hi", UMulHi "u_mul_hi", Rotate "rotate",
    }
    Integers [Same, Same, Same] -> [Same] {
        SClamp "s_clamp", UClamp "u_clamp", SMadHi "s_mad_hi", UMadHi "u_mad_hi",
        SMadSat "s_mad_sat", UMadSat "u_mad_sat",
        /// Serves floats too.
        Bitselect "bitselect",
    }
    Short [Same, Same] -> [Wide] { SUpsample "s_upsample", UUpsample "u_upsample", }
    Word [Same, Same] -> [Same] { SMul24 "s_mul24", UMul24 "u_mul24", }
    Word [Same, Same, Same] -> [Same] { SMad24 "s_mad24", UMad24 "u_mad24", }
}

impl Function {
    /// Whether it can be called with operands of these widths.
    pub fn accepts(self, operands: &[Type]) -> bool {
        let signature = self.signature();
        operands.len() == signature.operands.len()
            && signature.types.widths().contains(&operands[0])
            && signature.operands.iter().zip(operands).all(|(role, &ty)| role.ty(operands[0]) == ty)
    }
}
