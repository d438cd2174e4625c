//! Shows that a launch does something undefined, by running variants of the kernel that mean the
//! same wherever it is defined.

use madder_spirv::binary::{HEADER_WORDS, Inst, instructions};
use madder_spirv::grammar::{glsl, memory_access, op, opencl};

/// The word of the header that is above every id.
const BOUND: usize = 3;

/// `rewrite` gives what replaces an instruction, and may take new ids from the bound.
fn rewritten(words: &[u32], mut rewrite: impl FnMut(Inst, &mut u32) -> Vec<Vec<u32>>) -> Vec<u32> {
    let mut module = words[..HEADER_WORDS].to_vec();
    for (_, inst) in instructions(words).flatten() {
        for mut replacement in rewrite(inst, &mut module[BOUND]) {
            replacement[0] = (replacement.len() as u32) << 16 | replacement[0] & 0xffff;
            module.extend(replacement);
        }
    }
    module
}

/// Makes every load and store volatile. Variables then stay in memory, where the emulator sees how they are used.
pub fn with_variables_in_memory(words: &[u32]) -> Vec<u32> {
    rewritten(words, |inst, _| {
        let mut words = inst.words().to_vec();
        if let Some((_, mask)) =
            [(op::Load, 4), (op::Store, 3)].into_iter().find(|&(opcode, _)| opcode == inst.opcode())
        {
            words.resize(words.len().max(mask + 1), 0);
            words[mask] |= memory_access::Volatile;
        }
        vec![words]
    })
}

/// Puts the bounds of each `clamp` in order.
pub fn with_ordered_clamps(words: &[u32]) -> Vec<u32> {
    rewritten(words, |inst, bound| match *inst.words() {
        [first, ty, result, set, opencl::fclamp, x, low, high] if inst.opcode() == op::ExtInst => {
            *bound += 2;
            let [least, most] = [*bound - 2, *bound - 1];
            vec![
                vec![first, ty, least, set, opencl::fmin, low, high],
                vec![first, ty, most, set, opencl::fmax, low, high],
                vec![first, ty, result, set, opencl::fclamp, x, least, most],
            ]
        }
        _ => vec![inst.words().to_vec()],
    })
}

/// Makes a shader divide by one in the place of zero, and keeps its angles small enough for Vulkan's sine.
pub fn with_guarded_operands(words: &[u32]) -> Vec<u32> {
    let (mut set, mut float, mut limit) = (0, 0, 0);
    rewritten(words, |inst, bound| {
        let mut ids = || [(); 4].map(|()| std::mem::replace(bound, *bound + 1));
        match (inst.opcode(), inst.words()) {
            (op::ExtInstImport, &[_, id, ..]) if inst.string(2) == "GLSL.std.450" => set = id,
            (op::TypeFloat, &[_, id, 32]) => {
                (float, [limit, ..]) = (id, ids());
                return vec![inst.words().to_vec(), vec![op::Constant, float, limit, 100f32.to_bits()]];
            }
            (op::UDiv | op::SDiv | op::UMod | op::SMod | op::SRem, &[first, ty, result, x, divisor]) if set != 0 => {
                let [zero, ones, one, guarded] = ids();
                return vec![
                    vec![op::ISub, ty, zero, divisor, divisor],
                    vec![op::Not, ty, ones, zero],
                    vec![op::SNegate, ty, one, ones],
                    vec![op::ExtInst, ty, guarded, set, glsl::UMax, divisor, one],
                    vec![first, ty, result, x, guarded],
                ];
            }
            (op::ExtInst, &[first, ty, result, _, function @ (glsl::Sin | glsl::Cos), angle]) if ty == float => {
                let [least, guarded, ..] = ids();
                return vec![
                    vec![op::FNegate, ty, least, limit],
                    vec![first, ty, guarded, set, glsl::NClamp, angle, least, limit],
                    vec![first, ty, result, set, function, guarded],
                ];
            }
            _ => {}
        }
        vec![inst.words().to_vec()]
    })
}

/// Shrinks the large `f32` constants with which hashes make noise out of the last bits of their operands.
pub fn with_small_constants(words: &[u32]) -> Vec<u32> {
    const LARGE: f32 = 16.0;
    let mut floats = Vec::new();
    rewritten(words, |inst, _| {
        let mut words = inst.words().to_vec();
        match (inst.opcode(), &mut words[..]) {
            (op::TypeFloat, &mut [_, id, 32]) => floats.push(id),
            (op::Constant, [_, ty, _, bits]) if floats.contains(ty) && f32::from_bits(*bits).abs() > LARGE => {
                let value = f32::from_bits(*bits);
                *bits = (value.abs().log2() / 4.0).copysign(value).to_bits();
            }
            _ => {}
        }
        vec![words]
    })
}

/// Makes a shader divide floats by one in the place of zero.
pub fn with_guarded_float_divisors(words: &[u32]) -> Vec<u32> {
    let mut set = 0;
    rewritten(words, |inst, bound| match (inst.opcode(), inst.words()) {
        (op::FDiv, &[first, ty, result, x, divisor]) if set != 0 => {
            let [sign, size, zero, one, lack, guarded] = [(); 6].map(|()| std::mem::replace(bound, *bound + 1));
            vec![
                vec![op::ExtInst, ty, sign, set, glsl::FSign, divisor],
                vec![op::ExtInst, ty, size, set, glsl::FAbs, sign],
                vec![op::FSub, ty, zero, size, size],
                vec![op::ExtInst, ty, one, set, glsl::Exp2, zero],
                vec![op::FSub, ty, lack, one, size],
                vec![op::FAdd, ty, guarded, divisor, lack],
                vec![first, ty, result, x, guarded],
            ]
        }
        (opcode, words) => {
            if opcode == op::ExtInstImport && inst.string(2) == "GLSL.std.450" {
                set = words[1];
            }
            vec![words.to_vec()]
        }
    })
}
