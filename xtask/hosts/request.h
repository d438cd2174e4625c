// Reads what xtask/src/host.rs writes. A host is short-lived and frees nothing.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SECONDS_ALLOWED = 90 };

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

// The bytes are followed by a zero, so they can be a string.
typedef struct {
    uint32_t size;
    char *bytes;
} Blob;

static uint32_t read_word(void) {
    uint32_t word;
    REQUIRE(fread(&word, sizeof word, 1, stdin) == 1);
    return word;
}

static Blob read_blob(void) {
    Blob blob = {.size = read_word()};
    blob.bytes = calloc((size_t)blob.size + 1, 1);
    REQUIRE(blob.bytes && fread(blob.bytes, 1, blob.size, stdin) == blob.size);
    return blob;
}
