//! The fixed-function tessellator.
//!
//! Its points are those of Direct3D 11's rules, which Vulkan allows. Which of them a triangle joins is left open there,
//! and is this emulator's own choice.

use std::collections::BTreeSet;

/// Coordinates are in fixed point.
const STEPS: f64 = 65536.0;

type Point = [f64; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Domain {
    Isolines,
    Triangles,
    Quads,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spacing {
    Equal,
    Odd,
    Even,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Tessellator {
    pub domain: Domain,
    pub spacing: Spacing,
    /// The greatest level.
    pub most: f32,
    pub makes_points: bool,
    /// Triangles wind counter-clockwise, with `v` going down.
    pub is_reversed: bool,
}

impl Spacing {
    /// Where an edge is cut, from 0 to 1.
    fn cuts(self, level: f64) -> Vec<f64> {
        if self == Self::Equal {
            let count = level.ceil() as u32;
            return (0..=count).map(|cut| f64::from(cut) / f64::from(count)).collect();
        }
        // Each half of the edge blends between two whole numbers of segments; in the fewer, one cut is doubled.
        let odd = u32::from(self == Self::Odd);
        let half = if odd == 1 { (level.min(63.0) + 1.0) / 2.0 } else { level.max(2.0) / 2.0 };
        let (fewer, more) = (half.floor() as u32, half.ceil() as u32);
        let doubled = match fewer - odd {
            _ if fewer == more => u32::MAX,
            0 => 0,
            count => 2 * (count - (1 << count.ilog2())) + 1,
        };
        let cut = |index: u32| {
            let among_fewer = f64::from(index - u32::from(index > doubled)) / f64::from(2 * fewer - odd);
            among_fewer + half.fract() * (f64::from(index) / f64::from(2 * more - odd) - among_fewer)
        };
        let first_half: Vec<_> = (0..more).map(cut).collect();
        first_half
            .iter()
            .copied()
            .chain((odd == 0).then_some(0.5))
            .chain(first_half.iter().rev().map(|at| 1.0 - at))
            .collect()
    }
}

/// Fills the strip between two rows of points that run the same way.
fn stitch(outer: &[Point], inner: &[Point], triangles: &mut Vec<[Point; 3]>) {
    let (mut i, mut j) = (0, 0);
    while i + 1 < outer.len() || j + 1 < inner.len() {
        let outer_lags = (2 * i + 1) * (inner.len() + 1) <= (2 * j + 3) * (outer.len() - 1);
        if j + 1 == inner.len() || i + 1 < outer.len() && outer_lags {
            triangles.push([outer[i], outer[i + 1], inner[j]]);
            i += 1;
        } else {
            triangles.push([outer[i], inner[j + 1], inner[j]]);
            j += 1;
        }
    }
}

/// The points along one side of a triangle that lies `depth` of the way to the middle of a side.
fn triangle_side(side: usize, depth: f64, cuts: &[f64]) -> Vec<Point> {
    let away = depth * 2.0 / 3.0;
    let point = |cut: &f64| {
        let mut weights = [away, 1.0 - cut - away / 2.0, cut - away / 2.0];
        weights.rotate_right(side);
        [weights[0], weights[1]]
    };
    cuts.iter().map(point).collect()
}

fn triangles(outer: &[Vec<f64>], inner: &[f64]) -> Vec<[Point; 3]> {
    let (mut triangles, segments) = (Vec::new(), inner.len() - 1);
    let mut ring = [0, 1, 2].map(|side| triangle_side(side, 0.0, &outer[side]));
    for depth in 1..=segments / 2 {
        let next = [0, 1, 2].map(|side| triangle_side(side, inner[depth], &inner[depth..=segments - depth]));
        (0..3).for_each(|side| stitch(&ring[side], &next[side], &mut triangles));
        ring = next;
    }
    triangles.extend((segments % 2 == 1).then(|| ring.map(|side| side[0])));
    triangles
}

fn quads(outer: &[Vec<f64>], across: &[f64], down: &[f64]) -> Vec<[Point; 3]> {
    let is_whole = across.len() == 2;
    let [us, vs] = [across, down].map(|cuts| if is_whole { cuts } else { &cuts[1..cuts.len() - 1] });
    let mut triangles = Vec::new();
    for (&[left, right], &[top, bottom]) in us.array_windows().flat_map(|u| vs.array_windows().map(move |v| (u, v))) {
        triangles
            .extend([[[left, top], [right, top], [left, bottom]], [[right, top], [right, bottom], [left, bottom]]]);
    }
    for side in (0..4).filter(|_| !is_whole) {
        let row = |cuts: &[f64], level: f64| {
            let mut points: Vec<_> =
                cuts.iter().map(|&cut| if side % 2 == 0 { [level, cut] } else { [cut, level] }).collect();
            if side % 3 == 0 {
                points.reverse();
            }
            points
        };
        let (along, toward) = if side % 2 == 0 { (vs, us) } else { (us, vs) };
        let (edge, level) = if side < 2 { (0.0, toward[0]) } else { (1.0, toward[toward.len() - 1]) };
        stitch(&row(&outer[side], edge), &row(along, level), &mut triangles);
    }
    triangles
}

impl Tessellator {
    /// How many levels a patch has in the ring: the outer ones and then the inner. Isolines have theirs swapped.
    pub fn factors(&self) -> usize {
        2 + 2 * self.domain as usize
    }

    /// The coordinates of each primitive's corners.
    pub fn primitives(&self, factors: [f32; 6]) -> Vec<Vec<[f32; 2]>> {
        let (outer, inner) = factors[..self.factors()].split_at(2 + self.domain as usize);
        if !outer.iter().all(|&level| level > 0.0) {
            return Vec::new();
        }
        let bounded = |level: f32| f64::from(level.max(1.0).min(self.most));
        let cuts = |level: f32| self.spacing.cuts(bounded(level));
        let is_whole = outer.iter().chain(inner).all(|&level| cuts(level).len() == 2);
        let inner_cuts =
            |index: usize| self.spacing.cuts(bounded(inner[index]).max(if is_whole { 1.0 } else { 1.0 + 1.0 / STEPS }));
        let edges: Vec<_> = outer.iter().copied().map(cuts).collect();
        let wound = |[a, b, c]: [Point; 3]| if self.is_reversed { vec![a, c, b] } else { vec![a, b, c] };
        let primitives: Vec<Vec<Point>> = match self.domain {
            Domain::Isolines => {
                let rows = Spacing::Equal.cuts(bounded(outer[1]));
                let line = |&v: &f64| edges[0].array_windows().map(move |&[from, to]| vec![[from, v], [to, v]]);
                rows[..rows.len() - 1].iter().flat_map(line).collect()
            }
            Domain::Triangles => triangles(&edges, &inner_cuts(0)).into_iter().map(wound).collect(),
            Domain::Quads => quads(&edges, &inner_cuts(0), &inner_cuts(1)).into_iter().map(wound).collect(),
        };
        let fixed = |point: &Point| point.map(|at| (at * STEPS).round() as u32);
        let float = |point: [u32; 2]| point.map(|at| (f64::from(at) / STEPS) as f32);
        if self.makes_points {
            let points: BTreeSet<_> = primitives.iter().flatten().map(fixed).collect();
            return points.into_iter().map(|point| vec![float(point)]).collect();
        }
        primitives.iter().map(|corners| corners.iter().map(fixed).map(float).collect()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn triangles_tile_the_domain_with_one_winding() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..600 {
            let (domain, whole) = [(Domain::Triangles, 0.5), (Domain::Quads, 1.0)][round % 2];
            let spacing = [Spacing::Equal, Spacing::Odd, Spacing::Even][round % 3];
            let factors = [(); 6].map(|()| if random.bool() { 1.0 } else { 0.5 + 9.0 * random.f32() });
            let tessellator = Tessellator { domain, spacing, most: 64.0, makes_points: false, is_reversed: false };
            let area = |p: &Vec<[f32; 2]>| {
                ((p[1][0] - p[0][0]) * (p[2][1] - p[0][1]) - (p[1][1] - p[0][1]) * (p[2][0] - p[0][0])) / 2.0
            };
            let areas: Vec<_> = tessellator.primitives(factors).iter().map(area).collect();
            assert!(areas.iter().all(|&area| area > -1e-4), "{tessellator:?} {factors:?}");
            assert!((areas.iter().sum::<f32>() - whole).abs() < 1e-3, "{tessellator:?} {factors:?}");
        }
    }
}
