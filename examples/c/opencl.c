/* Loads a code object with ROCm's OpenCL, and launches its kernel.
 *
 *   madder compile examples/saxpy.cl --target gfx1100 -o saxpy.hsaco
 *   cc examples/c/opencl.c -lOpenCL && ./a.out < saxpy.hsaco
 */
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>

#define CHECK(statement) \
    if ((statement), error != CL_SUCCESS) return fprintf(stderr, "%s: error %d\n", #statement, error), 1

enum { COUNT = 256 };
static _Alignas(8) unsigned char object[1 << 20];

int main(void) {
    size_t size = fread(object, 1, sizeof object, stdin), global = COUNT;
    const unsigned char *binary = object;
    cl_int error;
    cl_platform_id platform;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel saxpy;
    CHECK(error = clGetPlatformIDs(1, &platform, NULL));
    CHECK(error = clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL));
    CHECK(context = clCreateContext(NULL, 1, &device, NULL, NULL, &error));
    CHECK(queue = clCreateCommandQueueWithProperties(context, device, NULL, &error));
    CHECK(program = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &error));
    CHECK(error = clBuildProgram(program, 1, &device, "", NULL, NULL));
    CHECK(saxpy = clCreateKernel(program, "saxpy", &error));

    float a = 2, numbers[COUNT];
    cl_mem buffers[2];
    for (int i = 0; i < COUNT; i++) numbers[i] = i;
    CHECK(error = clSetKernelArg(saxpy, 0, sizeof a, &a));
    for (int i = 0; i < 2; i++) {
        CHECK(buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof numbers, numbers, &error));
        CHECK(error = clSetKernelArg(saxpy, 1 + i, sizeof(cl_mem), &buffers[i]));
    }
    CHECK(error = clEnqueueNDRangeKernel(queue, saxpy, 1, NULL, &global, NULL, 0, NULL, NULL));
    CHECK(error = clEnqueueReadBuffer(queue, buffers[1], CL_TRUE, 0, sizeof numbers, numbers, 0, NULL, NULL));
    printf("y[100] = %g, and should be 300\n", numbers[100]);
    return numbers[100] != 300;
}
