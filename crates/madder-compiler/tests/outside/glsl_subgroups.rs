//! GLSL: subgroup operations, with some lanes inactive.

use madder_emu::Grid;

use crate::harness::*;

const EXTENSIONS: &str = "KHR_shader_subgroup_vote KHR_shader_subgroup_ballot KHR_shader_subgroup_arithmetic \
    KHR_shader_subgroup_shuffle KHR_shader_subgroup_shuffle_relative KHR_shader_subgroup_clustered \
    KHR_shader_subgroup_quad KHR_shader_subgroup_rotate EXT_shader_explicit_arithmetic_types \
    EXT_shader_subgroup_extended_types_int8 EXT_shader_subgroup_extended_types_int64 \
    EXT_shader_subgroup_extended_types_float16 AMD_shader_ballot";

/// What one lane can see.
struct View<'a> {
    lane: usize,
    /// The `x` of every lane of its subgroup, and the lanes that are active.
    x: &'a [u32],
    active: Vec<usize>,
}

impl View<'_> {
    fn values(&self, wanted: impl Fn(usize) -> bool) -> impl Iterator<Item = u32> {
        self.active.iter().filter(move |&&lane| wanted(lane)).map(|&lane| self.x[lane])
    }

    fn all(&self) -> impl Iterator<Item = u32> {
        self.values(|_| true)
    }

    fn before(&self) -> impl Iterator<Item = u32> {
        self.values(|lane| lane < self.lane)
    }
}

type Case = (&'static str, fn(&View) -> u32);

/// Evaluates each expression of `x`, a 16-bit number, in the lanes where `x % modulus != 1`.
#[track_caller]
fn check(modulus: u32, cases: &[Case]) {
    let store = |(n, case): (usize, &Case)| format!("results[id][{n}] = uint({});\n", case.0);
    let source = format!(
        "layout(binding = 0) buffer In {{ uint numbers[]; }};
        layout(binding = 1) buffer Out {{ uint results[][{}]; }};
        void main() {{ uint x = numbers[id], lane = gl_SubgroupInvocationID; if (x % {modulus} != 1) {{ {} }} }}",
        cases.len(),
        cases.iter().enumerate().map(store).collect::<String>()
    );
    let numbers: Vec<u32> = noise(128).iter().map(|n| n >> 16).collect();
    crate::shader(EXTENSIONS, &source).run_by_wave(Grid::linear(128, 64), |lanes| {
        let mut expected = Vec::new();
        for x in numbers.chunks(lanes as usize) {
            for lane in 0..x.len() {
                let view = View { lane, x, active: (0..x.len()).filter(|&lane| x[lane] % modulus != 1).collect() };
                expected
                    .extend(cases.iter().map(|case| if x[lane] % modulus != 1 { case.1(&view) } else { 0xcdcd_cdcd }));
            }
        }
        vec![input(&numbers), output(expected)]
    });
}

#[test]
fn reductions_and_scans_skip_inactive_lanes() {
    check(
        3,
        &[
            ("subgroupAdd(x)", |v| v.all().sum()),
            ("subgroupMin(int(x) - 999)", |v| v.all().min().unwrap().wrapping_sub(999)),
            ("subgroupInclusiveXor(x)", |v| v.before().fold(v.x[v.lane], |all, x| all ^ x)),
            ("subgroupExclusiveMax(x)", |v| v.before().max().unwrap_or(0)),
            ("subgroupExclusiveMul(x | 1)", |v| v.before().fold(1, |all, x| all.wrapping_mul(x | 1))),
            ("subgroupExclusiveAdd(float(x))", |v| v.before().sum()),
            ("subgroupMax(float16_t(x % 2000))", |v| v.all().map(|x| x % 2000).max().unwrap()),
            ("subgroupAdd(uint8_t(x))", |v| v.all().sum::<u32>() % 256),
            ("subgroupExclusiveAdd(uint64_t(x) << 24) >> 24", |v| v.before().sum()),
            ("subgroupAdd(double(x))", |v| v.all().sum()),
            ("subgroupClusteredOr(x, 8)", |v| v.values(|lane| lane / 8 == v.lane / 8).fold(0, |all, x| all | x)),
            ("subgroupClusteredAnd(x > 9000, 2)", |v| v.values(|lane| lane / 2 == v.lane / 2).all(|x| x > 9000).into()),
        ],
    );
}

#[test]
fn votes_and_ballots_skip_inactive_lanes() {
    check(
        2,
        &[
            ("subgroupElect()", |v| (v.lane == v.active[0]).into()),
            ("subgroupAll(x % 2 == 0)", |_| 1),
            ("subgroupAny(x < 2000)", |v| v.all().any(|x| x < 2000).into()),
            ("subgroupAllEqual(uvec2(x % 2, gl_SubgroupID))", |_| 1),
            ("subgroupAllEqual(x)", |_| 0),
            ("subgroupBroadcastFirst(x)", |v| v.x[v.active[0]]),
            ("subgroupBallotBitCount(subgroupBallot(x > 9000))", |v| v.all().filter(|&x| x > 9000).count() as u32),
            ("subgroupBallotInclusiveBitCount(subgroupBallot(true))", |v| v.before().count() as u32 + 1),
            ("subgroupBallotFindMSB(subgroupBallot(true))", |v| *v.active.last().unwrap() as u32),
            ("subgroupInverseBallot(uvec4(0xf0, 0xf00, 0, 0))", |v| matches!(v.lane, 4..8 | 40..44).into()),
            ("subgroupBallotBitCount(gl_SubgroupGtMask)", |v| (v.x.len() - 1 - v.lane) as u32),
            ("mbcntAMD(0xfffffffffffffffeul)", |v| v.lane.saturating_sub(1) as u32),
        ],
    );
}

#[test]
fn shuffles_read_the_lane_that_they_name() {
    check(
        1,
        &[
            ("subgroupBroadcast(x, 19)", |v| v.x[19]),
            ("subgroupShuffle(x, x % gl_SubgroupSize)", |v| v.x[v.x[v.lane] as usize % v.x.len()]),
            ("subgroupShuffleXor(x, gl_SubgroupSize / 2)", |v| v.x[v.lane ^ (v.x.len() / 2)]),
            ("subgroupShuffleXor(uint64_t(x) << 20, 5) >> 20", |v| v.x[v.lane ^ 5]),
            ("subgroupShuffleUp(x, 3) * uint(lane >= 3)", |v| v.lane.checked_sub(3).map_or(0, |lane| v.x[lane])),
            ("subgroupShuffleDown(x, 1) * uint(lane < 31)", |v| if v.lane < 31 { v.x[v.lane + 1] } else { 0 }),
            ("subgroupRotate(x, 7)", |v| v.x[(v.lane + 7) % v.x.len()]),
            ("subgroupClusteredRotate(x, 1, 16)", |v| v.x[v.lane / 16 * 16 + (v.lane + 1) % 16]),
            ("subgroupQuadBroadcast(x, 2)", |v| v.x[v.lane / 4 * 4 + 2]),
            ("subgroupQuadSwapDiagonal(x > 30000)", |v| (v.x[v.lane ^ 3] > 30000).into()),
            ("swizzleInvocationsAMD(x, uvec4(1, 1, 3, 0))", |v| v.x[v.lane / 4 * 4 + [1, 1, 3, 0][v.lane % 4]]),
            ("swizzleInvocationsMaskedAMD(x, uvec3(28, 1, 16))", |v| v.x[(v.lane & 60 | 1) ^ 16]),
            ("writeInvocationAMD(x, 7u, 9)", |v| if v.lane == 9 { 7 } else { v.x[v.lane] }),
        ],
    );
}
