// Kernels with loops, calls, LDS, scratch, atomics and several float types, for LLVM to compile.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define ID __builtin_amdgcn_workitem_id_x()

__attribute__((noinline)) float blend(global const float *table, float x) {
    return table[(int)x & 15] * __builtin_amdgcn_rcpf(x) + __builtin_amdgcn_sqrtf(table[16] + x);
}

kernel void calls(global float *data, int count) {
    float sum = data[ID];
    for (int i = 0; i < count; i++)
        sum = sum > 1.0f ? blend(data, sum) : sum / data[i];
    data[ID] = sum;
}

kernel void tiles(global const float4 *a, global const half2 *b, global double *out, int count) {
    local float4 tile[64];
    float spill[40];
    double sum = 0;
    for (int i = 0; i < count; i++) {
        tile[ID & 63] = a[i * 64 + ID];
        __asm__ volatile("" ::: "memory");
        half2 h = b[i + ID] * b[i] + (half2)(3.0h);
        spill[i % 40] = h.x / h.y + (char)i * (uchar)(count >> 8);
        sum += tile[(ID + i) & 63].x * tile[i & 63].w / spill[(i + ID) % 40];
    }
    out[ID] = sum;
}

kernel void counts(global ulong *total, global uint *bins, constant uint *keys, uint count) {
    for (uint i = ID; i < count; i += 64) {
        uint old = __atomic_fetch_add(&bins[keys[i] % count], 1, __ATOMIC_RELAXED);
        total[old] = old & 1 ? total[i] * keys[count] : total[i] >> old;
    }
}
