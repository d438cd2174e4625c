kernel __attribute__((reqd_work_group_size(256, 1, 1))) void histogram(global const uint *in, global uint *bins) {
    local uint counts[256];
    uint id = get_local_id(0);
    counts[id] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint bytes = in[get_global_id(0)];
    for (uint shift = 0; shift != 32; shift += 8) atomic_inc(counts + (bytes >> shift & 255));
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(bins + id, counts[id]);
}
