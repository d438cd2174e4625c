/* Loads a code object with HIP, and launches its kernel.
 *
 *   madder compile examples/saxpy.cl --target gfx1100 -o saxpy.hsaco
 *   cc -D__HIP_PLATFORM_AMD__ -I/opt/rocm/include examples/c/hip.c -L/opt/rocm/lib -lamdhip64 && ./a.out < saxpy.hsaco
 */
#include <hip/hip_runtime_api.h>
#include <stdio.h>

#define CHECK(call)                                                         \
    for (hipError_t error = (call); error != hipSuccess;)                   \
    return fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error)), 1

enum { COUNT = 256, WORKGROUP = 64 };
static _Alignas(8) char object[1 << 20];

int main(void) {
    if (!fread(object, 1, sizeof object, stdin)) return 2;
    hipModule_t module;
    hipFunction_t saxpy;
    CHECK(hipModuleLoadData(&module, object));
    CHECK(hipModuleGetFunction(&saxpy, module, "saxpy"));

    float a = 2, numbers[COUNT];
    void *x, *y;
    for (int i = 0; i < COUNT; i++) numbers[i] = i;
    CHECK(hipMalloc(&x, sizeof numbers));
    CHECK(hipMalloc(&y, sizeof numbers));
    CHECK(hipMemcpy(x, numbers, sizeof numbers, hipMemcpyHostToDevice));
    CHECK(hipMemcpy(y, numbers, sizeof numbers, hipMemcpyHostToDevice));

    void *arguments[] = {&a, &x, &y};
    CHECK(hipModuleLaunchKernel(saxpy, COUNT / WORKGROUP, 1, 1, WORKGROUP, 1, 1, 0, NULL, arguments, NULL));
    CHECK(hipMemcpy(numbers, y, sizeof numbers, hipMemcpyDeviceToHost));
    printf("y[100] = %g, and should be 300\n", numbers[100]);
    return numbers[100] != 300;
}
