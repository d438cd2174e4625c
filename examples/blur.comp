#version 450
#extension GL_EXT_control_flow_attributes : require
// A bilateral blur along a row: nearby pixels count for more the closer they are to the local mean.
layout(local_size_x = 64) in;
layout(binding = 0) readonly restrict buffer Source { vec4 source[]; };
layout(binding = 1) writeonly restrict buffer Result { vec4 result[]; };
layout(push_constant) uniform Settings { float sharpness; };

const int TAPS = 43;

void main() {
    uint x = gl_GlobalInvocationID.x;
    vec4 taps[TAPS];
    vec4 mean = vec4(0);
    [[unroll]] for (int i = 0; i < TAPS; i++) {
        taps[i] = source[x + i];
        mean += taps[i] / TAPS;
    }

    vec4 sum = vec4(0);
    float weights = 0;
    for (int i = 0; i < TAPS; i++) {
        vec4 tap = taps[i];
        float weight = exp2(-sharpness * dot(tap - mean, tap - mean));
        sum += weight * tap;
        weights += weight;
    }
    result[x] = sum / weights;
}
