kernel void sum(global const float *in, global float *out, local float *partial) {
    uint id = get_local_id(0);
    partial[id] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint step = get_local_size(0) / 2; step != 0; step /= 2) {
        if (id < step) partial[id] += partial[id + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (id == 0) out[get_group_id(0)] = partial[0];
}
