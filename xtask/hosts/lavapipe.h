// What the Vulkan hosts share. The driver is opened directly, with no loader and no validation.

#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include "request.h"

enum { MAX_SETS = 8, MAX_DESCRIPTORS = 1024, MAX_PUSH_BYTES = 256 };

static PFN_vkGetInstanceProcAddr find_function;
static VkInstance instance;
static VkDevice device;

#define VK(name) ((PFN_vk##name)find_function(instance, "vk" #name))
#define TRY(name, ...) REQUIRE(VK(name)(__VA_ARGS__) == VK_SUCCESS)
#define INFO(Type, TYPE, ...) (&(Vk##Type){.sType = VK_STRUCTURE_TYPE_##TYPE, __VA_ARGS__})

// Mapped memory, as planes of rows. A buffer is one row.
typedef struct {
    char *start;
    size_t row_bytes, rows, row_pitch, planes, plane_pitch;
} Contents;

static char *row(Contents c, size_t index) {
    return c.start + index / c.rows * c.plane_pitch + index % c.rows * c.row_pitch;
}

static VkQueue open_device(void) {
    void *driver = dlopen("libvulkan_lvp.so", RTLD_NOW);
    REQUIRE(driver);
    find_function = (PFN_vkGetInstanceProcAddr)dlsym(driver, "vk_icdGetInstanceProcAddr");
    VkApplicationInfo *application = INFO(ApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3);
    TRY(CreateInstance, INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO, .pApplicationInfo = application), NULL, &instance);
    VkPhysicalDevice physical;
    TRY(EnumeratePhysicalDevices, instance, &(uint32_t){1}, &physical);
    VkDeviceQueueCreateInfo *queues =
        INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1});
    TRY(CreateDevice, physical,
        INFO(DeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = queues), NULL, &device);
    VkQueue queue;
    VK(GetDeviceQueue)(device, 0, 0, &queue);
    return queue;
}

// The stages of a pipeline share their specialisation constants.
static VkPipelineShaderStageCreateInfo read_stage(VkShaderStageFlagBits stage) {
    static VkSpecializationMapEntry entries[MAX_DESCRIPTORS];
    static uint32_t values[MAX_DESCRIPTORS];
    static VkSpecializationInfo constants = {.pMapEntries = entries, .dataSize = sizeof values, .pData = values};
    Blob code = read_blob(), entry = read_blob();
    constants.mapEntryCount = read_word();
    REQUIRE(constants.mapEntryCount <= MAX_DESCRIPTORS);
    for (uint32_t i = 0; i < constants.mapEntryCount; i++) {
        entries[i] = (VkSpecializationMapEntry){read_word(), 4 * i, 4};
        values[i] = read_word();
    }
    VkShaderModule module;
    TRY(CreateShaderModule, device,
        INFO(ShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = code.size, .pCode = (void *)code.bytes), NULL,
        &module);
    return *INFO(PipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = stage,
                 .module = module, .pName = entry.bytes, .pSpecializationInfo = &constants);
}

static VkDeviceMemory allocate(VkMemoryRequirements needs, char **start) {
    VkDeviceMemory memory;
    TRY(AllocateMemory, device, INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = needs.size), NULL, &memory);
    TRY(MapMemory, device, memory, 0, VK_WHOLE_SIZE, 0, (void **)start);
    return memory;
}

static Contents read_buffer(VkDescriptorBufferInfo *described) {
    Blob blob = read_blob();
    Contents contents = {.row_bytes = blob.size, .rows = 1, .planes = 1};
    VkBufferUsageFlags usage = 2 * VK_BUFFER_USAGE_VERTEX_BUFFER_BIT - 1;
    TRY(CreateBuffer, device, INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .size = blob.size, .usage = usage), NULL,
        &described->buffer);
    VkMemoryRequirements needs;
    VK(GetBufferMemoryRequirements)(device, described->buffer, &needs);
    TRY(BindBufferMemory, device, described->buffer, allocate(needs, &contents.start), 0);
    memcpy(contents.start, blob.bytes, blob.size);
    return contents;
}

// The bindings in order of set and number.
static VkDescriptorSetLayoutBinding bindings[MAX_DESCRIPTORS];
static uint32_t set_of[MAX_DESCRIPTORS], binding_count;
static VkDescriptorSet sets[MAX_SETS];

static VkPipelineLayout read_layout(void) {
    uint32_t sizes[MAX_SETS] = {0}, descriptors = 0;
    binding_count = read_word();
    for (uint32_t i = 0; i < binding_count; i++) {
        uint32_t set = read_word(), number = read_word(), type = read_word(), count = read_word();
        REQUIRE(set < MAX_SETS && count > 0 && (descriptors += count) <= MAX_DESCRIPTORS);
        bindings[i] = (VkDescriptorSetLayoutBinding){number, type, count, VK_SHADER_STAGE_ALL, NULL};
        sizes[set_of[i] = set]++;
    }
    VkDescriptorSetLayout layouts[MAX_SETS];
    for (uint32_t set = 0, first = 0; set < MAX_SETS; first += sizes[set++])
        TRY(CreateDescriptorSetLayout, device,
            INFO(DescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = sizes[set],
                 .pBindings = bindings + first),
            NULL, &layouts[set]);
    enum { TYPES = VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT + 1 };
    VkDescriptorPoolSize room[TYPES];
    for (int type = 0; type < TYPES; type++) room[type] = (VkDescriptorPoolSize){type, MAX_DESCRIPTORS};
    VkDescriptorPool pool;
    TRY(CreateDescriptorPool, device,
        INFO(DescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO, .maxSets = MAX_SETS, .poolSizeCount = TYPES,
             .pPoolSizes = room),
        NULL, &pool);
    TRY(AllocateDescriptorSets, device,
        INFO(DescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO, .descriptorPool = pool, .descriptorSetCount = MAX_SETS,
             .pSetLayouts = layouts),
        sets);
    VkPushConstantRange pushed = {VK_SHADER_STAGE_ALL, 0, MAX_PUSH_BYTES};
    VkPipelineLayout layout;
    TRY(CreatePipelineLayout, device,
        INFO(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = MAX_SETS, .pSetLayouts = layouts,
             .pushConstantRangeCount = 1, .pPushConstantRanges = &pushed),
        NULL, &layout);
    return layout;
}

static VkCommandBuffer begin_commands(void) {
    VkCommandPool pool;
    VkCommandBuffer commands;
    TRY(CreateCommandPool, device, INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), NULL, &pool);
    TRY(AllocateCommandBuffers, device,
        INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1), &commands);
    TRY(BeginCommandBuffer, commands, INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO));
    return commands;
}

static void submit(VkQueue queue, VkCommandBuffer commands) {
    TRY(EndCommandBuffer, commands);
    TRY(QueueSubmit, queue, 1, INFO(SubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands), NULL);
    TRY(QueueWaitIdle, queue);
}
