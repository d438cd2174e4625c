/* Stands in for ROCr and a GPU. Every type, constant and layout comes from ROCr's headers, and each call is checked
 * against what they ask of a caller. The only kernel that it runs is saxpy, on the host. MOOD names a failure. */
#include <assert.h>
#include <hsa/amd_hsa_queue.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ANSWER(type, answer) return *(type *)value = (answer), HSA_STATUS_SUCCESS
#define DONE return HSA_STATUS_SUCCESS

enum { CPU = 1, GPU };
enum { HOST_PLAIN = 1, HOST_KERNARG, DEVICE_GROUP, DEVICE_CLOSED, DEVICE_FINE, DEVICE_COARSE };
enum { SAXPY = 1, OTHER, QUEUE_SIZE = 4, PLACES = 16 };
static const char ISA[] = "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-";

static int live;
static enum { EMPTY, LOADED, FROZEN } executable_state;
static struct place { char *start; size_t size; uint64_t pool; int is_allowed; } places[PLACES];
static amd_queue_t queue;
static hsa_kernel_dispatch_packet_t packets[QUEUE_SIZE];
static hsa_signal_value_t completion;
static hsa_amd_system_event_callback_t on_event;
static void (*on_queue_error)(hsa_status_t, hsa_queue_t *, void *);
static void *event_data, *queue_data;

static int is(const char *mood) { return strcmp(getenv("MOOD"), mood) == 0; }

static struct place *place_of(const void *start) {
    for (int index = 0; index < PLACES; index++)
        if (places[index].start == start) return &places[index];
    return NULL;
}

hsa_status_t hsa_init() { return is("no driver") ? HSA_STATUS_ERROR_OUT_OF_RESOURCES : HSA_STATUS_SUCCESS; }

hsa_status_t hsa_shut_down() {
    assert(live == 0);
    fputs("all was given back\n", stderr);
    DONE;
}

hsa_status_t hsa_status_string(hsa_status_t status, const char **text) { return HSA_STATUS_ERROR_NOT_INITIALIZED; }

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void *value) {
    assert(attribute == HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY);
    ANSWER(uint64_t, 1000000000);
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void *), void *data) {
    return visit((hsa_agent_t){CPU}, data) | visit((hsa_agent_t){GPU}, data);
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *value) {
    if (attribute == HSA_AGENT_INFO_DEVICE) ANSWER(hsa_device_type_t, agent.handle == GPU ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU);
    assert(agent.handle == GPU);
    if (attribute == HSA_AGENT_INFO_PROFILE) ANSWER(hsa_profile_t, HSA_PROFILE_FULL);
    if (attribute == HSA_AGENT_INFO_QUEUE_MIN_SIZE) ANSWER(uint32_t, QUEUE_SIZE);
    assert((int)attribute == HSA_AMD_AGENT_INFO_PRODUCT_NAME);
    strncpy(value, "Stand-in", 64);
    DONE;
}

hsa_status_t hsa_agent_iterate_isas(hsa_agent_t agent, hsa_status_t (*visit)(hsa_isa_t, void *), void *data) {
    return visit((hsa_isa_t){agent.handle}, data);
}

hsa_status_t hsa_isa_get_info_alt(hsa_isa_t isa, hsa_isa_info_t attribute, void *value) {
    if (attribute == HSA_ISA_INFO_NAME_LENGTH) ANSWER(uint32_t, strlen(ISA));
    assert(isa.handle == GPU && attribute == HSA_ISA_INFO_NAME);
    memcpy(value, ISA, strlen(ISA));
    DONE;
}

hsa_status_t hsa_amd_register_system_event_handler(hsa_amd_system_event_callback_t callback, void *data) {
    on_event = callback, event_data = data;
    DONE;
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(hsa_agent_t agent, hsa_status_t (*visit)(hsa_amd_memory_pool_t, void *), void *data) {
    for (uint64_t pool = HOST_PLAIN; pool <= DEVICE_COARSE; pool++)
        if ((pool >= DEVICE_GROUP) == (agent.handle == GPU)) visit((hsa_amd_memory_pool_t){pool}, data);
    DONE;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t pool, hsa_amd_memory_pool_info_t attribute, void *value) {
    if (attribute == HSA_AMD_MEMORY_POOL_INFO_SEGMENT) ANSWER(hsa_amd_segment_t, pool.handle == DEVICE_GROUP ? HSA_AMD_SEGMENT_GROUP : HSA_AMD_SEGMENT_GLOBAL);
    if (attribute == HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED) ANSWER(bool, pool.handle != DEVICE_CLOSED);
    assert(attribute == HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS && pool.handle != DEVICE_GROUP);
    if (pool.handle == HOST_KERNARG) ANSWER(uint32_t, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED);
    ANSWER(uint32_t, pool.handle == DEVICE_FINE ? HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED : HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t size, uint32_t flags, void **start) {
    if (is("no memory")) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
    assert(size > 0 && flags == 0 && (pool.handle == HOST_KERNARG || pool.handle == DEVICE_COARSE));
    *place_of(NULL) = (struct place){*start = malloc(size), size, pool.handle}, live++;
    DONE;
}

hsa_status_t hsa_amd_memory_pool_free(void *start) {
    *place_of(start) = (struct place){0}, free(start), live--;
    DONE;
}

hsa_status_t hsa_amd_agents_allow_access(uint32_t count, const hsa_agent_t *agents, const uint32_t *flags, const void *start) {
    place_of(start)->is_allowed = count == 1 && agents->handle == GPU && !flags;
    DONE;
}

hsa_status_t hsa_memory_copy(void *to, const void *from, size_t size) {
    assert((place_of(to) ? place_of(to) : place_of(from))->size == size);
    memcpy(to, from, size);
    DONE;
}

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type, void (*callback)(hsa_status_t, hsa_queue_t *, void *),
                              void *data, uint32_t private_size, uint32_t group_size, hsa_queue_t **result) {
    assert(agent.handle == GPU && size == QUEUE_SIZE && type == HSA_QUEUE_TYPE_SINGLE && (private_size & group_size) == UINT32_MAX);
    _Static_assert(offsetof(amd_queue_t, group_segment_aperture_base_hi) == 64, "as in madder-runtime");
    _Static_assert(offsetof(amd_queue_t, private_segment_aperture_base_hi) == 68, "as in madder-runtime");
    queue.hsa_queue = (hsa_queue_t){.base_address = packets, .doorbell_signal = {(uint64_t)&queue}, .size = size};
    on_queue_error = callback, queue_data = data, *result = &queue.hsa_queue, live++;
    DONE;
}

hsa_status_t hsa_queue_destroy(hsa_queue_t *destroyed) { return live--, HSA_STATUS_SUCCESS; }

uint64_t hsa_queue_add_write_index_relaxed(const hsa_queue_t *own, uint64_t count) { return (queue.write_dispatch_id += count) - count; }

hsa_status_t hsa_signal_create(hsa_signal_value_t value, uint32_t count, const hsa_agent_t *consumers, hsa_signal_t *signal) {
    completion = value, signal->handle = (uint64_t)&completion, live++;
    DONE;
}

hsa_status_t hsa_signal_destroy(hsa_signal_t signal) { return live--, HSA_STATUS_SUCCESS; }

static void run(const hsa_kernel_dispatch_packet_t *packet) {
    struct { float *a, *x, *y; uint32_t lengths[3]; } *arguments = packet->kernarg_address;
    assert(place_of(arguments)->is_allowed && place_of(arguments)->pool == HOST_KERNARG);
    if (packet->kernel_object != SAXPY) return;
    assert(place_of(arguments->y)->pool == DEVICE_COARSE && place_of(arguments->y)->size == arguments->lengths[2]);
    assert(packet->workgroup_size_x == 64 && packet->workgroup_size_y * packet->workgroup_size_z == 1);
    assert(packet->grid_size_y * packet->grid_size_z == 1 && packet->private_segment_size + packet->group_segment_size == 0);
    for (uint32_t index = 0; index < packet->grid_size_x; index++) arguments->y[index] += *arguments->a * arguments->x[index];
}

void hsa_signal_store_screlease(hsa_signal_t doorbell, hsa_signal_value_t index) {
    hsa_kernel_dispatch_packet_t *packet = &packets[index % QUEUE_SIZE];
    assert(doorbell.handle == (uint64_t)&queue && (uint64_t)index == queue.read_dispatch_id++ && executable_state == FROZEN);
    assert(packet->header == (HSA_PACKET_TYPE_KERNEL_DISPATCH << HSA_PACKET_HEADER_TYPE |
                              HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                              HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE));
    assert(packet->setup == 1 << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS && !packet->reserved0 && !packet->reserved2);
    if (is("fault")) {
        hsa_amd_event_t event = {HSA_AMD_GPU_MEMORY_FAULT_EVENT, .memory_fault = {{GPU}, 0xbad000}};
        assert(on_event(&event, event_data) == HSA_STATUS_SUCCESS);
    } else if (is("bad packet")) {
        on_queue_error(HSA_STATUS_ERROR_INVALID_PACKET_FORMAT, &queue.hsa_queue, queue_data);
    } else {
        run(packet);
        --*(hsa_signal_value_t *)packet->completion_signal.handle;
    }
    packet->header = HSA_PACKET_TYPE_INVALID;
}

hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t signal, hsa_signal_condition_t condition, hsa_signal_value_t bound,
                                             uint64_t timeout, hsa_wait_state_t state) {
    assert(condition == HSA_SIGNAL_CONDITION_LT && bound == 1 && state == HSA_WAIT_STATE_BLOCKED);
    return *(hsa_signal_value_t *)signal.handle;
}

hsa_status_t hsa_code_object_reader_create_from_memory(const void *bytes, size_t size, hsa_code_object_reader_t *reader) {
    reader->handle = (uint64_t)bytes, live++;
    DONE;
}

hsa_status_t hsa_code_object_reader_destroy(hsa_code_object_reader_t reader) {
    assert(executable_state == EMPTY);
    return live--, HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_create_alt(hsa_profile_t profile, hsa_default_float_rounding_mode_t mode, const char *options, hsa_executable_t *executable) {
    assert(profile == HSA_PROFILE_FULL && mode == HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT);
    executable->handle = 1, live++;
    DONE;
}

hsa_status_t hsa_executable_load_agent_code_object(hsa_executable_t executable, hsa_agent_t agent, hsa_code_object_reader_t reader,
                                                   const char *options, hsa_loaded_code_object_t *loaded) {
    assert(executable.handle == 1 && agent.handle == GPU && memcmp((void *)reader.handle, "\177ELF", 4) == 0);
    assert(executable_state++ == EMPTY);
    DONE;
}

hsa_status_t hsa_executable_freeze(hsa_executable_t executable, const char *options) {
    assert(executable_state++ == LOADED);
    DONE;
}

hsa_status_t hsa_executable_destroy(hsa_executable_t executable) { return executable_state = EMPTY, live--, HSA_STATUS_SUCCESS; }

hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t executable, const char *name, const hsa_agent_t *agent, hsa_executable_symbol_t *symbol) {
    assert(agent->handle == GPU && strstr(name, ".kd"));
    symbol->handle = strcmp(name, "saxpy.kd") == 0 ? SAXPY : OTHER;
    DONE;
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t symbol, hsa_executable_symbol_info_t attribute, void *value) {
    assert(attribute == HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
    ANSWER(uint64_t, symbol.handle);
}
