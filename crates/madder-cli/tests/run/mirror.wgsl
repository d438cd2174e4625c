// Reverses 64 numbers through workgroup memory. Only the first `waiting` invocations reach the barrier.

@group(0) @binding(0) var<uniform> waiting: u32;
@group(0) @binding(1) var<storage, read_write> data: array<u32>;

var<workgroup> staged: array<u32, 64>;

@compute @workgroup_size(64)
fn mirror(@builtin(local_invocation_index) id: u32) {
    staged[id] = data[id];
    if id < waiting {
        workgroupBarrier();
    }
    data[id] = staged[63 - id];
}
