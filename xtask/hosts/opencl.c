// Runs kernels of one OpenCL C program on PoCL, and writes each launch's output buffer to standard output.
//
// Request: source, build options, input buffer, output size, global size, local size, number of launches; then for
// each launch the kernel's name and three words. A kernel takes the output, the input and those words.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "request.h"

static cl_device_id find_pocl(void) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device = NULL;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint i = 0; i < count && i < 16; i++) {
        char name[256] = "";
        clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (strstr(name, "Portable Computing Language")) clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL);
    }
    REQUIRE(device);
    return device;
}

static cl_program build(cl_context context, cl_device_id device) {
    const char *source = read_blob().bytes, *options = read_blob().bytes;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 1, &device, options, NULL, NULL) != CL_SUCCESS) {
        static char log[1 << 20];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fputs(log, stderr);
        exit(1);
    }
    return program;
}

int main(void) {
    alarm(SECONDS_ALLOWED);
    cl_device_id device = find_pocl();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = build(context, device);
    Blob input = read_blob();
    size_t output_size = read_word(), global = read_word(), local = read_word();
    cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, input.size, input.bytes, NULL);
    for (uint32_t launches = read_word(); launches > 0; launches--) {
        char *output = calloc(output_size, 1);
        cl_mem out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, output_size, output, NULL);
        cl_kernel kernel = clCreateKernel(program, read_blob().bytes, NULL);
        REQUIRE(!clSetKernelArg(kernel, 0, sizeof out, &out) && !clSetKernelArg(kernel, 1, sizeof in, &in));
        for (cl_uint i = 2; i < 5; i++) {
            uint32_t word = read_word();
            REQUIRE(!clSetKernelArg(kernel, i, sizeof word, &word));
        }
        REQUIRE(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
        REQUIRE(!clEnqueueReadBuffer(queue, out, CL_TRUE, 0, output_size, output, 0, NULL, NULL));
        fwrite(output, 1, output_size, stdout);
    }
}
