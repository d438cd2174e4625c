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
