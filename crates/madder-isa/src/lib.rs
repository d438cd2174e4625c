//! AMD GPU instructions: what each opcode does to registers, and its bytes and text.
//!
//! An [`Inst`] is an [`Opcode`] with physical operands in the order that its [`Format`] documents. [`encode`] chooses
//! the encoding, [`decode`] reverses it, [`Inst::display`] prints LLVM's syntax, and [`parse`] reads it.
//!
//! ```
//! use madder_isa::{Inst, Opcode, Operand, Reg};
//! use madder_target::{Target, Wave};
//!
//! let sources = [Reg::v(1).into(), Operand::f32(2.0), Reg::v(0).into()];
//! let fma = Inst::new(Opcode::V_FMA_F32, &[Reg::v(0)], &sources);
//! let mut code = Vec::new();
//! madder_isa::encode(&fma, Target::GFX1100, Wave::W32, &mut code)?;
//! let decoded = madder_isa::decode(&code, Target::GFX1100).unwrap();
//! assert_eq!(decoded.display(Target::GFX1100, Wave::W32).to_string(), "v_fmac_f32_e32 v0, 2.0, v1");
//! # Ok::<(), madder_isa::EncodeError>(())
//! ```

mod access;
mod coherence;
mod decode;
mod dual;
mod encode;
pub mod gaps;
mod immediate;
mod info;
mod inst;
pub mod layout;
mod operand;
mod select;
mod shape;
mod table;
mod text;
mod validate;
mod wait;

pub use access::{Accesses, RegSet};
pub use coherence::{Coherence, Scope};
pub use decode::{DecodeError, Decoded, decode};
pub use dual::dual_pair;
pub use encode::{encode, encode_dual};
pub use immediate::{AluDelay, DelayAlu, DepCtr, Message, Waitcnt};
pub use info::{Accepts, Class, Format, Latency, Memory, OpInfo, OperandInfo, OperandList, Props};
pub use inst::{Dim, Dpp8, Dpp16, Extra, Flags, Image, Inst, Omod, Part, Rest, Sdwa};
pub use layout::Encoding;
pub use operand::{Operand, OperandType, Reg, RegRange, is_inline_constant};
pub use table::{Name, Opcode};
pub use text::{ParseError, Parsed, parse};
pub use validate::EncodeError;
pub use wait::{Counter, Wait};
