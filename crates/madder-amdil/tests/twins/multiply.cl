kernel void multiply(global const double *a, global const double *b, global double *c, int n) {
    int column = get_global_id(0), row = get_global_id(1);
    double sum = 0;
    for (int k = 0; k < n; k++) sum = fma(a[row * n + k], b[k * n + column], sum);
    c[row * n + column] = sum;
}
