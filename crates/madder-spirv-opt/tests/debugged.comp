#version 450
layout(local_size_x = 8) in;
layout(binding = 0) buffer Data { uint words[]; };

struct Range { uint low, high; };
uint total = 1;

uint find(Range range, uint key) {
    for (uint i = range.low; i < range.high; i++) {
        if ((words[32 + i] & 3) == (key & 3)) return i;
    }
    return 99;
}

uint twice(uint key) {
    Range range = Range(0, 4);
    uint first = find(range, key);
    range.high = 9;
    return first * 100 + find(range, key + 1);
}

void main() {
    uint lane = gl_LocalInvocationIndex, table[4] = uint[](3, 1, 4, 1);
    for (uint i = 0; i < 3; i += 1 + twice(i) % 2) total += table[i];
    words[lane] = twice(words[lane]) + total;
}
