//! The stages that only GLSL has, with pixels that are known from their arithmetic. Needs glslang.

mod common;

use common::{Built, TARGETS, settings};
use madder_emu::{Emulator, Frame, Work};

const WITH_NGG: [&str; 3] = ["gfx1030", "gfx1100", "gfx1201"];
const NOTHING: (&str, &str) = ("s.vert", "#version 460\nvoid main() {}");
const SHOW: (&str, &str) = (
    "s.frag",
    "#version 460
    layout(location = 0) in vec3 value;
    layout(location = 0) out vec4 color;
    void main() { color = vec4(value, gl_FrontFacing); }",
);

#[test]
fn a_tessellated_quad_fills_the_frame() {
    let control = "#version 460
    layout(vertices = 2) out;
    layout(location = 0) out float shares[];
    void main() {
        shares[gl_InvocationID] = 0.25 + 0.25 * gl_InvocationID;
        gl_TessLevelOuter = float[](1.0, 2.5, 9.0, 4.0);
        gl_TessLevelInner = float[](12.0, 13.5);
    }";
    let evaluation = "#version 460
    layout(quads, fractional_odd_spacing, ccw) in;
    layout(location = 0) in float shares[];
    layout(location = 0) out vec3 value;
    void main() {
        gl_Position = vec4(2.0 * gl_TessCoord.xy - 1.0, 0.0, 1.0);
        value = vec3(gl_TessCoord.xy, shares[0] + shares[1]);
    }";
    for options in settings(&WITH_NGG) {
        Built::new(&[NOTHING, ("s.tesc", control), ("s.tese", evaluation), SHOW], &options)
            .expect(0, |u, v| [u, v, 0.75, 1.0]);
    }
}

#[test]
fn each_invocation_of_a_geometry_shader_draws_a_column() {
    let geometry = "#version 460
    layout(triangles, invocations = 4) in;
    layout(triangle_strip, max_vertices = 5) out;
    layout(location = 0) out vec3 value;
    void main() {
        for (int i = 0; i < 4; i++) {
            vec2 at = vec2((gl_InvocationID + (i & 1)) / 4.0, i >> 1);
            gl_Position = vec4(2.0 * at - 1.0, 0.0, 1.0);
            value = vec3(at, gl_InvocationID / 4.0);
            EmitVertex();
        }
    }";
    for options in settings(&WITH_NGG) {
        Built::new(&[NOTHING, ("s.geom", geometry), SHOW], &options)
            .expect(0, |u, v| [u, v, (4.0 * u).floor() / 4.0, 0.0]);
    }
}

#[test]
fn tasks_launch_a_mesh_for_each_tile_that_is_not_culled() {
    let task = "#version 460
    #extension GL_EXT_mesh_shader : require
    layout(local_size_x = 1) in;
    taskPayloadSharedEXT uint row;
    void main() {
        row = gl_WorkGroupID.y;
        EmitMeshTasksEXT(4, 1, 1);
    }";
    let mesh = "#version 460
    #extension GL_EXT_mesh_shader : require
    layout(local_size_x = 4) in;
    layout(triangles, max_vertices = 4, max_primitives = 2) out;
    taskPayloadSharedEXT uint row;
    layout(location = 0) out vec3 value[];
    void main() {
        uint i = gl_LocalInvocationIndex;
        SetMeshOutputsEXT(4, 2);
        vec2 at = vec2(gl_WorkGroupID.x + (i & 1), row + (i >> 1)) / vec2(4.0, 8.0);
        gl_MeshVerticesEXT[i].gl_Position = vec4(2.0 * at - 1.0, 0.0, 1.0);
        value[i] = vec3(at, row / 8.0);
        if (i < 2) gl_PrimitiveTriangleIndicesEXT[i] = uvec3(3 * i, 2 - i, 1 + i);
        if (i < 2) gl_MeshPrimitivesEXT[i].gl_CullPrimitiveEXT = gl_WorkGroupID.x == 3;
    }";
    for options in settings(&WITH_NGG) {
        let mut built = Built::new(&[("s.task", task), ("s.mesh", mesh), SHOW], &options);
        built.scene.work = Work::Workgroups([1, 8, 1]);
        built.expect(0, |u, v| if u < 0.75 { [u, v, (8.0 * v).floor() / 8.0, 1.0] } else { [0.0; 4] });
    }
}

#[test]
fn both_colours_for_blending_reach_their_pixel() {
    let vertex = "#version 460
    void main() { gl_Position = vec4(4 * (gl_VertexIndex & 1) - 1, 2 * (gl_VertexIndex & 2) - 1, 0, 1); }";
    let fragment = "#version 460
    layout(location = 0, index = 0) out vec4 first;
    layout(location = 0, index = 1) out vec4 second;
    void main() {
        if (int(gl_FragCoord.x) % 3 == 0) discard;
        first = gl_FragCoord.xyxy / 16.0;
        second = 1.0 - first;
    }";
    for options in settings(&TARGETS) {
        let built = Built::new(&[("s.vert", vertex), ("s.frag", fragment)], &options);
        let mut frame = Frame::new(built.scene.extents, 1, 2).unwrap();
        Emulator::new(&built.object).unwrap().draw(&madder_emu::Draw::new(built.scene.work), &mut frame).unwrap();
        for (pixels, flip) in frame.colors.iter().zip([0.0, 1.0]) {
            let expected = |u: f32, v: f32| {
                if ((16.0 * u) as u32).is_multiple_of(3) { [0.0; 4] } else { [u, v, u, v].map(|at| (flip - at).abs()) }
            };
            common::expect_pixels(pixels, options.target.name(), expected);
        }
    }
}
