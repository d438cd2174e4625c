// y = a * x + y
//
// madder run examples/saxpy.cl 2.0 f32:0..256 f32:1@256

kernel void saxpy(float a, global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}
