/* Compiles a file with the C library, and lists its kernels:  compile INPUT TARGET OUTPUT [OPTIONS] */
#include <madder.h>
#include <stdio.h>

static char source[1 << 24];

int main(int argc, char **argv) {
    FILE *file = argc > 3 ? fopen(argv[1], "rb") : NULL;
    if (!file) return fputs("usage: compile INPUT TARGET OUTPUT [OPTIONS]\n", stderr), 2;
    madder_input input = {source, fread(source, 1, sizeof source, file), argv[1]};
    fclose(file);

    madder_compiler *compiler = madder_compiler_new();
    madder_options *options = NULL;
    madder_output *output = NULL;
    char *message = NULL;
    int failed = madder_options_new(argv[2], argv[4], &options, &message) ||
                 madder_compile(compiler, &input, 1, options, &output, &message);
    if (failed) {
        fprintf(stderr, "%s: %s\n", argv[1], message);
    } else {
        size_t size, count;
        const void *object = madder_output_bytes(output, &size);
        file = fopen(argv[3], "wb");
        failed = !file || fwrite(object, 1, size, file) != size || fclose(file);
        if (failed) perror(argv[3]);
        fputs(madder_output_log(output), stderr);
        const madder_kernel *kernels = madder_output_kernels(output, &count);
        for (size_t i = 0; i < count; i++)
            printf("%s: %zu arguments, %u VGPRs\n", kernels[i].name, kernels[i].argument_count, kernels[i].vgprs);
    }
    madder_message_free(message);
    madder_output_free(output);
    madder_options_free(options);
    madder_compiler_free(compiler);
    return failed;
}
