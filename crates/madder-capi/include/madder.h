/* madder: a compiler from SPIR-V to AMD GPU code objects, with no LLVM inside.
 *
 * There is no global state. Options, modules and outputs may be read by any number of threads at once. A compiler, and
 * options that are being changed, belong to one thread at a time. Strings are UTF-8 and end with a NUL.
 *
 * A function that can fail returns a status. It sets its result to NULL on failure, and then `*message`, unless
 * `message` is NULL, to a text for madder_message_free. Every `_free` function takes NULL. */
#ifndef MADDER_H
#define MADDER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum madder_status {
    MADDER_SUCCESS = 0,
    /* A pointer is NULL, or a string is not UTF-8. */
    MADDER_BAD_ARGUMENT = 1,
    /* The target, a build option or the pipeline's description is not understood. */
    MADDER_BAD_OPTIONS = 2,
    /* The input is malformed, uses what madder lacks, or needs more than the target has. */
    MADDER_REFUSED = 3,
    /* A bug in madder. All objects stay usable. */
    MADDER_INTERNAL_ERROR = 4
} madder_status;

typedef struct madder_options madder_options;
typedef struct madder_module madder_module;
typedef struct madder_compiler madder_compiler;
typedef struct madder_output madder_output;

/* A program in any language that madder reads. It is not needed once the call returns. */
typedef struct madder_input {
    const void *bytes;
    size_t size;
    /* Tells a source language by its extension, and where to find its includes. May be NULL. */
    const char *path;
} madder_input;

typedef enum madder_argument_kind {
    MADDER_ARGUMENT_VALUE = 0,
    MADDER_ARGUMENT_BUFFER = 1,
    /* The offset of LDS that the launch allocates. */
    MADDER_ARGUMENT_LDS = 2,
    MADDER_ARGUMENT_IMAGE = 3,
    MADDER_ARGUMENT_SAMPLER = 4
} madder_argument_kind;

/* An argument that the host passes. The runtime adds the hidden ones. */
typedef struct madder_argument {
    /* Empty if it has none. */
    const char *name;
    madder_argument_kind kind;
    /* Its place among the kernel's argument bytes. */
    uint32_t offset, size;
} madder_argument;

typedef struct madder_kernel {
    const char *name;
    const madder_argument *arguments;
    size_t argument_count;
    /* With the hidden arguments. */
    uint32_t argument_bytes;
    uint32_t wave_size, vgprs, sgprs, lds_bytes, scratch_bytes, max_workgroup_size;
    /* Zeros if any size will do. */
    uint32_t required_workgroup_size[3];
} madder_kernel;

/* Such as "0.1.0". */
const char *madder_version(void);
void madder_message_free(char *message);

/* `target` is a processor, a target id, a code name or a product name. `build_options` may be NULL. */
madder_status madder_options_new(const char *target, const char *build_options, madder_options **options,
                                 char **message);
/* Sets the state of a PAL pipeline, from the TOML that `madder compile --emit pipeline` writes. */
madder_status madder_options_set_pipeline(madder_options *options, const char *description, char **message);
void madder_options_free(madder_options *options);

/* A compiler only keeps memory from one compile to the next, which makes them faster. */
madder_compiler *madder_compiler_new(void);
void madder_compiler_free(madder_compiler *compiler);

/* Compiles the inputs into one program or pipeline. */
madder_status madder_compile(madder_compiler *compiler, const madder_input *inputs, size_t input_count,
                             const madder_options *options, madder_output **output, char **message);

/* Reads and links inputs once. Of the options, only those that concern the source count. */
madder_status madder_module_parse(const madder_input *inputs, size_t input_count, const madder_options *options,
                                  madder_module **module, char **message);
void madder_module_free(madder_module *module);

/* Compiles one entry point of a module, or with NULL those that the options choose. The time follows what that entry
 * point uses, and not the module's size. */
madder_status madder_compile_module(madder_compiler *compiler, const madder_module *module, const char *entry,
                                    const madder_options *options, madder_output **output, char **message);

/* What these return lives as long as the output. */
const void *madder_output_bytes(const madder_output *output, size_t *size);
/* The warnings and reports. */
const char *madder_output_log(const madder_output *output);
const madder_kernel *madder_output_kernels(const madder_output *output, size_t *count);
void madder_output_free(madder_output *output);

#ifdef __cplusplus
}
#endif

#endif
