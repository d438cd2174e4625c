//! From a draw's indices to primitives, and from those to groups that share vertices.

/// What consecutive vertices make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Topology {
    Points,
    Lines,
    LineStrip,
    Triangles,
    TriangleStrip,
    LinesWithAdjacency,
    TrianglesWithAdjacency,
    /// The pipeline says how many control points each has.
    Patches,
}

impl Topology {
    /// The corners of each primitive. The first provokes it.
    pub(super) fn primitives(self, indices: &[u32], control_points: usize) -> Vec<Vec<u32>> {
        let list = |corners: usize| indices.chunks_exact(corners.max(1)).map(Vec::from).collect();
        match self {
            Self::Points => list(1),
            Self::Lines => list(2),
            Self::Triangles => list(3),
            Self::LinesWithAdjacency => list(4),
            Self::TrianglesWithAdjacency => list(6),
            Self::Patches => list(control_points),
            Self::LineStrip => indices.windows(2).map(Vec::from).collect(),
            Self::TriangleStrip => {
                let wound = |(index, &[a, b, c]): (usize, &[u32; 3])| {
                    if index % 2 == 0 { vec![a, b, c] } else { vec![a, c, b] }
                };
                indices.array_windows().enumerate().map(wound).collect()
            }
        }
    }
}

/// A primitive whose corners are the inputs of a shader, or positions among those.
#[derive(Clone)]
pub(super) struct Input<Corner> {
    pub corners: Vec<Corner>,
    pub id: u32,
}

/// Leaves out the vertices that only a geometry shader would see.
pub(super) fn without_adjacency<Corner: Copy>(corners: &[Corner]) -> Vec<Corner> {
    match *corners {
        [_, a, b, _] => vec![a, b],
        [a, _, b, _, c, _] => vec![a, b, c],
        _ => corners.into(),
    }
}

/// As many primitives as a wave or a group has room for, with each of their vertices once.
pub(super) struct Batch<Vertex> {
    pub vertices: Vec<Vertex>,
    pub primitives: Vec<Input<usize>>,
}

/// Takes the next batch from `primitives`. It is empty if not even one fits.
pub(super) fn next_batch<Vertex: Copy + Eq>(
    primitives: &mut &[Input<Vertex>],
    most_vertices: usize,
    most_primitives: usize,
) -> Batch<Vertex> {
    let mut batch = Batch { vertices: Vec::new(), primitives: Vec::new() };
    while let [Input { corners, id }, rest @ ..] = *primitives {
        let known = batch.vertices.len();
        let place = |corner: &Vertex| {
            batch.vertices.iter().position(|vertex| vertex == corner).unwrap_or_else(|| {
                batch.vertices.push(*corner);
                batch.vertices.len() - 1
            })
        };
        let corners = corners.iter().map(place).collect();
        if batch.vertices.len() > most_vertices || batch.primitives.len() == most_primitives {
            batch.vertices.truncate(known);
            break;
        }
        batch.primitives.push(Input { corners, id: *id });
        *primitives = rest;
    }
    batch
}
