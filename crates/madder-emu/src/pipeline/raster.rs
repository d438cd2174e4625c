//! Clips primitives, and finds the samples that they cover.
//!
//! Corners are rounded to 256ths of a pixel for coverage, with the top-left rule. Weights come from the exact corners.

use madder_object::pal::registers::pa_cl_vs_out_cntl;

use super::outputs::{Primitive, Vertex};
use super::{Drawing, Result};

const SUBPIXELS: i64 = 256;
/// How many viewports from the middle a corner may lie before it is clipped.
const GUARD_BAND: f64 = 64.0;

type Triple = [f64; 3];

fn dot(a: Triple, b: Triple) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Triple, b: Triple) -> Triple {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// What varies across a primitive.
pub(super) struct Surface {
    /// For each corner, its weight divided by the clip coordinate `w`, as a function of `x`, `y` and 1.
    planes: [Triple; 3],
    /// The corners' clip coordinates.
    z: Triple,
    w: Triple,
    pub is_front: bool,
}

/// A point of a surface.
pub(super) struct Place {
    /// The weights of the second and the third corner.
    pub perspective: [f64; 2],
    pub linear: [f64; 2],
    pub depth: f64,
    pub w: f64,
}

impl Surface {
    pub fn at(&self, [x, y]: [f64; 2]) -> Place {
        let weights = self.planes.map(|plane| dot(plane, [x, y, 1.0]));
        let w = 1.0 / dot(weights, [1.0; 3]);
        Place {
            perspective: [1, 2].map(|corner| weights[corner] * w),
            linear: [1, 2].map(|corner| weights[corner] * self.w[corner]),
            depth: dot(weights, self.z),
            w,
        }
    }
}

/// A convex polygon on the screen.
struct Shape {
    outline: Vec<[f64; 2]>,
    surface: Surface,
}

/// Keeps the part of a polygon or a line where a plane is not negative. Points are weights of the primitive's corners.
fn clip(points: &[Triple], plane: Triple) -> Vec<Triple> {
    let mut kept = Vec::new();
    for (index, &point) in points.iter().enumerate() {
        let next = points[(index + 1) % points.len()];
        let (here, there) = (dot(point, plane), dot(next, plane));
        kept.extend((here >= 0.0).then_some(point));
        if (here >= 0.0) != (there >= 0.0) && (points.len() > 2 || index == 0) {
            let share = here / (here - there);
            kept.push([0, 1, 2].map(|corner| point[corner] + share * (next[corner] - point[corner])));
        }
    }
    kept
}

/// Whether a triangle of either winding covers a point.
fn covers(corners: [[i64; 2]; 3], [x, y]: [i64; 2]) -> bool {
    let side = |[ax, ay]: [i64; 2], [bx, by]: [i64; 2], [x, y]: [i64; 2]| (bx - ax) * (y - ay) - (by - ay) * (x - ax);
    let [a, mut b, mut c] = corners;
    if side(a, b, c) < 0 {
        (b, c) = (c, b);
    }
    let is_inside = |(from, to): ([i64; 2], [i64; 2])| {
        let is_top_or_left = to[1] < from[1] || to[1] == from[1] && to[0] > from[0];
        side(from, to, [x, y]) + i64::from(is_top_or_left) > 0
    };
    side(a, b, c) != 0 && [(a, b), (b, c), (c, a)].into_iter().all(is_inside)
}

impl Drawing<'_, '_> {
    /// What is left of a primitive after clipping and culling.
    fn shape(&self, primitive: &Primitive) -> Option<Shape> {
        let (corners, distances) = (&primitive.corners, self.registers.word(pa_cl_vs_out_cntl::ADDRESS));
        let of_corners = |value: &dyn Fn(&Vertex) -> f32| {
            [0, 1, 2].map(|index| f64::from(value(corners[index.min(corners.len() - 1)])))
        };
        let [x, y, z, w] = [0, 1, 2, 3].map(|axis| of_corners(&|vertex| vertex.position[axis]));
        let enabled = |first: usize| {
            (0..8)
                .filter(move |index| distances >> (first + index) & 1 != 0)
                .map(|index| of_corners(&|vertex| vertex.distances[index]))
        };
        let is_finite = [x, y, z, w].into_iter().chain(enabled(0)).flatten().all(f64::is_finite);
        if !is_finite || enabled(8).any(|distances| distances.iter().all(|&distance| distance < 0.0)) {
            return None;
        }
        let mix = |a: Triple, factor: f64, b: Triple| [0, 1, 2].map(|corner| a[corner] * factor + b[corner]);
        let reach = w.map(|w| w * if corners.len() == 1 { 1.0 } else { GUARD_BAND });
        let sides =
            [z, mix(z, -1.0, w), mix(x, 1.0, reach), mix(x, -1.0, reach), mix(y, 1.0, reach), mix(y, -1.0, reach)];
        let mut points = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]][..corners.len()].to_vec();
        if primitive.is_rectangle {
            points.insert(2, [-1.0, 1.0, 1.0]);
        }
        let points = sides.into_iter().chain(enabled(0)).fold(points, |points, plane| clip(&points, plane));

        let [width, height, _] = self.frame.extents().map(|extent| f64::from(extent) / 2.0);
        let (x, y) = (mix(x, 1.0, w).map(|x| x * width), mix(y, 1.0, w).map(|y| y * height));
        let outline: Vec<_> = points.iter().map(|&point| [x, y].map(|axis| dot(point, axis) / dot(point, w))).collect();
        if !outline.iter().flatten().all(|at| at.abs() < 4.0 * GUARD_BAND * width.max(height)) {
            return None;
        }
        let (outline, planes, is_front) = match (corners.len(), &outline[..]) {
            (1, &[centre]) => point(centre, f64::from(corners[0].point_size), w[0]),
            (2, &[from, to]) => {
                line([from, to], [0, 1].map(|end| points[end].map(|weight| weight / dot(points[end], w))))
            }
            (3, [_, _, _, ..]) => {
                let [a, b, c] = [0, 1, 2].map(|corner| [x[corner], y[corner], w[corner]]);
                let determinant = dot(a, cross(b, c));
                (
                    outline,
                    [cross(b, c), cross(c, a), cross(a, b)].map(|plane| plane.map(|term| term / determinant)),
                    determinant < 0.0,
                )
            }
            _ => return None,
        };
        planes
            .iter()
            .flatten()
            .all(|term| term.is_finite())
            .then_some(Shape { outline, surface: Surface { planes, z, w, is_front } })
    }

    pub(super) fn rasterise(&mut self, primitive: &Primitive) -> Result<()> {
        let Some(Shape { outline, surface }) = self.shape(primitive) else { return Ok(()) };
        let outline: Vec<_> =
            outline.iter().map(|point| point.map(|at| (at * SUBPIXELS as f64).round_ties_even() as i64)).collect();
        let (extents, positions) = (self.frame.extents(), self.frame.sample_positions());
        let [columns, rows] = [0, 1].map(|axis| {
            let pixels = || outline.iter().map(|point| point[axis].div_euclid(SUBPIXELS));
            let end = (pixels().max().unwrap_or(0) + 1).clamp(0, extents[axis].into()) as u32;
            (pixels().min().unwrap_or(0).clamp(0, end.into()) as u32 & !1..end).step_by(2)
        });
        let coverage = |x: u32, y: u32| {
            let is_covered = |offset: &[u8; 2]| {
                let at =
                    [0, 1].map(|axis| i64::from([x, y][axis]) * SUBPIXELS + i64::from(offset[axis]) * SUBPIXELS / 16);
                outline[1..].array_windows().any(|&[b, c]| covers([outline[0], b, c], at))
            };
            let is_in_frame = x < extents[0] && y < extents[1];
            positions.iter().rfold(0, |mask, offset| mask << 1 | u32::from(is_in_frame && is_covered(offset)))
        };
        let face = self.face(primitive, surface)?;
        for y in rows {
            for x in columns.clone() {
                self.add_quad(&face, [x, y], [0, 1, 2, 3].map(|lane| coverage(x + lane % 2, y + lane / 2)))?;
            }
        }
        Ok(())
    }
}

/// A square, in which the weights of the second and third corner are the point's own coordinates.
fn point([x, y]: [f64; 2], size: f64, w: f64) -> (Vec<[f64; 2]>, [Triple; 3], bool) {
    const MAX_SIZE: f64 = 8192.0;
    let size = size.clamp(0.0, MAX_SIZE);
    let (left, top) = (x - size / 2.0, y - size / 2.0);
    let planes = [[-1.0, -1.0, size + left + top], [1.0, 0.0, -left], [0.0, 1.0, -top]];
    (
        vec![[left, top], [left + size, top], [left + size, top + size], [left, top + size]],
        planes.map(|plane| plane.map(|term| term / size / w)),
        true,
    )
}

/// A rectangle one pixel wide. `weights` are those at its ends, divided by `w`.
fn line([from, to]: [[f64; 2]; 2], weights: [Triple; 2]) -> (Vec<[f64; 2]>, [Triple; 3], bool) {
    let (dx, dy) = (to[0] - from[0], to[1] - from[1]);
    let squared = dx * dx + dy * dy;
    let progress = [dx, dy, -dx * from[0] - dy * from[1]].map(|term| term / squared);
    let planes = [0, 1, 2].map(|corner| {
        let [x, y, constant] = progress.map(|term| term * (weights[1][corner] - weights[0][corner]));
        [x, y, constant + weights[0][corner]]
    });
    let beside = |[x, y]: [f64; 2], side: f64| [x - side * dy / squared.sqrt(), y + side * dx / squared.sqrt()];
    (vec![beside(from, -0.5), beside(to, -0.5), beside(to, 0.5), beside(from, 0.5)], planes, true)
}
