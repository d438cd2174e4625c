/* Calls every function of madder.h, rightly and wrongly. */
#undef NDEBUG
#include <assert.h>
#include <madder.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static const char SOURCE[] =
    "OpCapability Kernel\n OpCapability Addresses\n OpMemoryModel Physical64 OpenCL\n"
    "OpEntryPoint Kernel %a \"a\"\n OpEntryPoint Kernel %b \"b\"\n OpExecutionMode %b LocalSize 8 4 2\n"
    "OpName %p \"words\"\n %void = OpTypeVoid\n %u32 = OpTypeInt 32 0\n %pointer = OpTypePointer CrossWorkgroup %u32\n"
    "%none = OpTypeFunction %void\n %two = OpTypeFunction %void %u32 %pointer\n"
    "%a = OpFunction %void None %none\n %1 = OpLabel\n OpReturn\n OpFunctionEnd\n"
    "%b = OpFunction %void None %two\n %x = OpFunctionParameter %u32\n %p = OpFunctionParameter %pointer\n"
    "%2 = OpLabel\n OpStore %p %x\n OpReturn\n OpFunctionEnd\n";
static const madder_input INPUT = {SOURCE, sizeof SOURCE - 1, NULL};

static madder_options *options;
static madder_module *module;
static char *message;

static void expect(madder_status found, madder_status expected, const char *words) {
    assert(found == expected && strstr(message, words));
    madder_message_free(message);
}

static void *compile_b(void *result) {
    madder_compiler *compiler = madder_compiler_new();
    assert(madder_compile_module(compiler, module, "b", options, result, NULL) == MADDER_SUCCESS);
    madder_compiler_free(compiler);
    return NULL;
}

int main(void) {
    madder_compiler *compiler = madder_compiler_new();
    madder_output *output, *outputs[4];
    size_t count, size;
    assert(strchr(madder_version(), '.'));

    expect(madder_options_new("gfx1199", NULL, &options, &message), MADDER_BAD_OPTIONS, "the nearest");
    assert(options == NULL);
    expect(madder_options_new("gfx900", "-O9", &options, &message), MADDER_BAD_OPTIONS, "-O9");
    expect(madder_options_new(NULL, NULL, &options, &message), MADDER_BAD_ARGUMENT, "target");
    expect(madder_options_new("\xff", NULL, &options, &message), MADDER_BAD_ARGUMENT, "UTF-8");
    expect(madder_options_new("gfx900", NULL, NULL, &message), MADDER_BAD_ARGUMENT, "NULL");
    assert(madder_options_new("navi31", "-set-lds=512 -fstack-uav", &options, &message) == MADDER_SUCCESS && !message);
    expect(madder_options_set_pipeline(options, "samples = 3", &message), MADDER_BAD_OPTIONS, "samples");
    assert(madder_options_set_pipeline(options, "samples = 4", NULL) == MADDER_SUCCESS);

    madder_input cut = {SOURCE, 200, "cut.spvasm"}, nowhere = {NULL, 4, NULL};
    expect(madder_compile(compiler, &cut, 1, options, &output, &message), MADDER_REFUSED, "SPIR-V");
    expect(madder_compile(compiler, NULL, 0, options, &output, &message), MADDER_REFUSED, "no input");
    expect(madder_compile(compiler, &nowhere, 1, options, &output, &message), MADDER_BAD_ARGUMENT, "bytes");
    expect(madder_compile(NULL, &INPUT, 1, options, &output, &message), MADDER_BAD_ARGUMENT, "compiler");
    assert(!madder_output_bytes(output, &size) && !madder_output_kernels(output, &count) && size + count == 0);

    assert(madder_compile(compiler, &INPUT, 1, options, &output, NULL) == MADDER_SUCCESS);
    assert(memcmp(madder_output_bytes(output, &size), "\177ELF", 4) == 0 && strstr(madder_output_log(output), "-fstack-uav"));
    const madder_kernel *b = madder_output_kernels(output, &count) + 1;
    assert(count == 2 && strcmp(b->name, "b") == 0 && b->argument_count == 2 && b->argument_bytes == 16);
    assert(b->wave_size == 32 && b->vgprs > 0 && b->sgprs > 0 && b->lds_bytes == 512 && b->scratch_bytes == 0);
    assert(b->max_workgroup_size == 64 && b->required_workgroup_size[0] == 8 && b->required_workgroup_size[2] == 2);
    const madder_argument *words = &b->arguments[1];
    assert(b->arguments[0].kind == MADDER_ARGUMENT_VALUE && b->arguments[0].size == 4);
    assert(strcmp(words->name, "words") == 0 && words->kind == MADDER_ARGUMENT_BUFFER && words->offset == 8);
    madder_output_free(output);

    assert(madder_module_parse(&INPUT, 1, options, &module, NULL) == MADDER_SUCCESS);
    expect(madder_compile_module(compiler, module, "c", options, &output, &message), MADDER_REFUSED, "a, b");
    compile_b(&output);
    const void *bytes = madder_output_bytes(output, &size);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) assert(pthread_create(&threads[i], NULL, compile_b, &outputs[i]) == 0);
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        assert(memcmp(madder_output_bytes(outputs[i], &count), bytes, size) == 0 && count == size);
        madder_output_free(outputs[i]);
    }

    madder_output_free(output);
    madder_module_free(module);
    madder_options_free(options);
    madder_compiler_free(compiler);
    madder_output_free(NULL), madder_module_free(NULL), madder_options_free(NULL), madder_compiler_free(NULL);
    madder_message_free(NULL);
    puts("the C interface works");
}
