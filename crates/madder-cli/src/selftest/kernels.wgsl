// Each kernel turns 1024 words into 1024 words, and `mod.rs` computes the same on the host.

@group(0) @binding(0) var<storage, read> input: array<u32, 1024>;
@group(0) @binding(1) var<storage, read_write> output: array<atomic<u32>, 1024>;

var<workgroup> tile: array<u32, 256>;

fn put(i: u32, word: u32) {
    atomicStore(&output[i], word);
}

fn mixed(x: u32, y: u32) -> u32 {
    return (x ^ (y >> 7)) * 0x9e3779b1u + countOneBits(x) + reverseBits(y);
}

@compute @workgroup_size(256)
fn integers(@builtin(global_invocation_id) id: vec3u) {
    let x = input[id.x];
    let y = input[id.x ^ 1] >> (id.x & 31) | 1;
    put(id.x, mixed(x, y) + x / y + (x % y) * 3 + u32(i32(x) / 7) + countLeadingZeros(y) + min(x, y));
}

@compute @workgroup_size(256)
fn floats(@builtin(global_invocation_id) id: vec3u) {
    let x = f32(input[id.x] & 0xfff);
    let y = f32(input[id.x] >> 22);
    put(id.x, bitcast<u32>(floor(x * 0.25) * y + max(x, y)) + u32(round(sqrt(x * x))));
}

@compute @workgroup_size(256)
fn branches(@builtin(global_invocation_id) id: vec3u) {
    var x = (input[id.x] & 0x3ff) + 1;
    var steps = 0u;
    while x != 1 && steps < 100 {
        if (x & 1) == 0 { x /= 2; } else { x = 3 * x + 1; }
        steps++;
    }
    put(id.x, x << 8 | steps);
}

@compute @workgroup_size(256)
fn barriers(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    var sum = input[id.x];
    for (var step = 1u; step < 256; step *= 2) {
        tile[lane] = sum;
        workgroupBarrier();
        if lane >= step { sum += tile[lane - step]; }
        workgroupBarrier();
    }
    put(id.x, sum);
}

@compute @workgroup_size(256)
fn atomics(@builtin(global_invocation_id) id: vec3u) {
    atomicAdd(&output[input[id.x] & 15], id.x);
}

@compute @workgroup_size(256)
fn scratch(@builtin(global_invocation_id) id: vec3u) {
    var words: array<u32, 64>;
    for (var i = 0u; i < 64; i++) { words[(i + id.x) & 63] = input[i] + id.x; }
    put(id.x, words[input[id.x] & 63]);
}

@compute @workgroup_size(256)
fn subgroups(@builtin(global_invocation_id) id: vec3u) {
    let x = input[id.x];
    let has_sum = subgroupInclusiveAdd(x) - subgroupExclusiveAdd(x) == x && subgroupMax(x) >= x;
    put(id.x, subgroupShuffleXor(x, 5u) + subgroupShuffleXor(x, 16u) + u32(has_sum));
}

@compute @workgroup_size(256)
fn registers(@builtin(global_invocation_id) id: vec3u) {
    var words: array<u32, 32>;
    for (var i = 0u; i < 32; i++) { words[i] = input[(id.x + 32 * i) & 1023]; }
    var sum = 0u;
    for (var i = 0u; i < 32; i++) { sum = mixed(sum, words[i]); }
    for (var i = 0u; i < 32; i++) { sum = mixed(sum, words[31 - i]); }
    put(id.x, sum);
}
