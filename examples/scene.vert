#version 450

layout(location = 0) in vec3 position;
layout(location = 1) in vec2 corner;
layout(location = 0) out vec2 uv;
layout(push_constant) uniform Camera { mat4 transform; };

void main() {
    uv = corner;
    gl_Position = transform * vec4(position, 1.0);
}
