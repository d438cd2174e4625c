//! The faces of a cube, from the table of cube map faces in Vulkan's specification.

/// For each face: the axis and the sign of the direction across it, down it, and through it.
const FACES: [[(usize, f64); 3]; 6] = [
    [(2, -1.0), (1, -1.0), (0, 1.0)],
    [(2, 1.0), (1, -1.0), (0, -1.0)],
    [(0, 1.0), (2, 1.0), (1, 1.0)],
    [(0, 1.0), (2, -1.0), (1, -1.0)],
    [(0, 1.0), (1, -1.0), (2, 1.0)],
    [(0, -1.0), (1, -1.0), (2, -1.0)],
];

/// The direction of a point on the plane of a face, which runs from 0 to 1.
pub(super) fn direction(face: usize, [s, t]: [f64; 2]) -> [f64; 3] {
    let mut direction = [0.0; 3];
    for ((axis, sign), value) in FACES[face].into_iter().zip([2.0 * s - 1.0, 2.0 * t - 1.0, 1.0]) {
        direction[axis] = sign * value;
    }
    direction
}

/// Where a direction meets the plane of a face.
pub(super) fn project(face: usize, direction: [f64; 3]) -> [f64; 2] {
    let [across, down, through] = FACES[face].map(|(axis, sign)| sign * direction[axis]);
    [across, down].map(|side| 0.5 * side / through.abs() + 0.5)
}

/// The face and the texel that lie beyond one edge of a face with sides of `size`.
pub(super) fn beyond_edge(face: usize, texel: [i64; 2], size: i64) -> (usize, [i64; 2]) {
    // A point that is only just past the edge keeps its place along it.
    let outside = direction(face, texel.map(|at| ((at as f64 + 0.5) / size as f64).clamp(-1e-9, 1.0 + 1e-9)));
    let through = |face: usize| FACES[face][2].1 * outside[FACES[face][2].0];
    let next = (0..6).max_by(|&a, &b| through(a).total_cmp(&through(b))).unwrap_or(face);
    (next, project(next, outside).map(|at| ((at * size as f64) as i64).clamp(0, size - 1)))
}
