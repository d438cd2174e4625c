// madder run examples/gradient.wgsl -o gradient.png tint=1,0.5,0.25

struct Settings { tint: vec3f }
@group(0) @binding(0) var<uniform> settings: Settings;
@group(0) @binding(1) var image: texture_2d<f32>;
@group(0) @binding(2) var filtering: sampler;

struct Corner {
    @builtin(position) position: vec4f,
    @location(0) uv: vec2f,
}

@vertex
fn vertex(@location(0) position: vec2f, @location(1) uv: vec2f) -> Corner {
    return Corner(vec4(position, 0.0, 1.0), uv);
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4f {
    return vec4(settings.tint * textureSample(image, filtering, corner.uv).rgb, 1.0);
}
