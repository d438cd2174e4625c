/* Lists the targets that AMD's code object manager knows, or prints what it reads in one object. */
#include <amd_comgr/amd_comgr.h>
#include <assert.h>
#include <stdio.h>

#define OK(call) assert(amd_comgr_##call == AMD_COMGR_STATUS_SUCCESS)
typedef amd_comgr_metadata_node_t node;

static node field(node map, const char *key) {
    OK(metadata_lookup(map, key, &map));
    return map;
}

static node element(node list, size_t index) {
    OK(index_list_metadata(list, index, &list));
    return list;
}

static void print(node scalar, char end) {
    char text[256];
    size_t size;
    OK(get_metadata_string(scalar, &size, NULL));
    assert(size <= sizeof text);
    OK(get_metadata_string(scalar, &size, text));
    printf("%s%c", text, end);
}

int main(int argc, char **argv) {
    static char bytes[1 << 20];
    char name[256];
    size_t size;
    if (argc < 2) {
        OK(get_isa_count(&size));
        for (size_t index = 0; index < size; index++) {
            const char *isa;
            OK(get_isa_name(index, &isa));
            puts(isa);
        }
        return 0;
    }
    amd_comgr_data_t data;
    OK(create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &data));
    OK(set_data(data, fread(bytes, 1, sizeof bytes, fopen(argv[1], "rb")), bytes));
    OK(get_data_isa_name(data, &size, NULL));
    OK(get_data_isa_name(data, &size, name));
    puts(name);

    node root;
    OK(get_data_metadata(data, &root));
    node kernel = element(field(root, "amdhsa.kernels"), 0), argument = element(field(kernel, ".args"), 2);
    print(field(kernel, ".name"), ' ');
    print(field(kernel, ".symbol"), ' ');
    print(field(kernel, ".vgpr_count"), ' ');
    print(field(argument, ".name"), ' ');
    print(field(argument, ".value_kind"), '\n');

    amd_comgr_symbol_t symbol;
    amd_comgr_symbol_type_t type;
    uint64_t length;
    OK(symbol_lookup(data, "saxpy", &symbol));
    OK(symbol_get_info(symbol, AMD_COMGR_SYMBOL_INFO_TYPE, &type));
    assert(type == AMD_COMGR_SYMBOL_TYPE_FUNC);
    OK(symbol_lookup(data, "saxpy.kd", &symbol));
    OK(symbol_get_info(symbol, AMD_COMGR_SYMBOL_INFO_SIZE, &length));
    printf("symbol saxpy.kd has %d bytes\n", (int)length);
}
