// Runs one compute shader on lavapipe, and writes the buffers and images of each launch to standard output.
// The driver is opened directly, with no loader and no validation.
//
// Request: SPIR-V; entry point; number of specialisation constants, each an id and a word; number of bindings, each a
// set, a binding, a VkDescriptorType and a count; number of launches. A launch is three group counts, the push
// constants, and each descriptor's contents. Before an image's come its view type, format and three extents.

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

static VkPipelineShaderStageCreateInfo read_stage(void) {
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
    return *INFO(PipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = VK_SHADER_STAGE_COMPUTE_BIT,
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
    VkBufferUsageFlags usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
    TRY(CreateBuffer, device, INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .size = blob.size, .usage = usage), NULL,
        &described->buffer);
    VkMemoryRequirements needs;
    VK(GetBufferMemoryRequirements)(device, described->buffer, &needs);
    TRY(BindBufferMemory, device, described->buffer, allocate(needs, &contents.start), 0);
    memcpy(contents.start, blob.bytes, blob.size);
    return contents;
}

// lavapipe's images have one layout, so none is ever changed.
static Contents read_image(VkDescriptorImageInfo *described) {
    uint32_t type = read_word(), format = read_word(), width = read_word(), height = read_word(), planes = read_word();
    Blob blob = read_blob();
    uint32_t depth = type == VK_IMAGE_VIEW_TYPE_3D ? planes : 1, layers = planes / depth;
    VkImage image;
    TRY(CreateImage, device,
        INFO(ImageCreateInfo, IMAGE_CREATE_INFO, .imageType = type % VK_IMAGE_VIEW_TYPE_1D_ARRAY, .format = format,
             .extent = {width, height, depth}, .mipLevels = 1, .arrayLayers = layers, .samples = 1,
             .tiling = VK_IMAGE_TILING_LINEAR, .usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT),
        NULL, &image);
    VkMemoryRequirements needs;
    VkSubresourceLayout layout;
    VK(GetImageMemoryRequirements)(device, image, &needs);
    char *start;
    TRY(BindImageMemory, device, image, allocate(needs, &start), 0);
    VK(GetImageSubresourceLayout)(device, image, &(VkImageSubresource){.aspectMask = VK_IMAGE_ASPECT_COLOR_BIT}, &layout);
    Contents contents = {start + layout.offset, blob.size / height / planes, height, layout.rowPitch, planes,
                         depth > 1 ? layout.depthPitch : layout.arrayPitch};
    for (size_t i = 0; i < height * planes; i++) memcpy(row(contents, i), blob.bytes + i * contents.row_bytes, contents.row_bytes);
    TRY(CreateImageView, device,
        INFO(ImageViewCreateInfo, IMAGE_VIEW_CREATE_INFO, .image = image, .viewType = type, .format = format,
             .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, layers}),
        NULL, &described->imageView);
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
        bindings[i] = (VkDescriptorSetLayoutBinding){number, type, count, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
        sizes[set_of[i] = set]++;
    }
    VkDescriptorSetLayout layouts[MAX_SETS];
    for (uint32_t set = 0, first = 0; set < MAX_SETS; first += sizes[set++])
        TRY(CreateDescriptorSetLayout, device,
            INFO(DescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = sizes[set],
                 .pBindings = bindings + first),
            NULL, &layouts[set]);
    enum { TYPES = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER + 1 };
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
    VkPushConstantRange pushed = {VK_SHADER_STAGE_COMPUTE_BIT, 0, MAX_PUSH_BYTES};
    VkPipelineLayout layout;
    TRY(CreatePipelineLayout, device,
        INFO(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = MAX_SETS, .pSetLayouts = layouts,
             .pushConstantRangeCount = 1, .pPushConstantRanges = &pushed),
        NULL, &layout);
    return layout;
}

// Returns how many of the descriptors have contents. Samplers take the nearest texel, and clamp to the edge.
static size_t read_descriptors(Contents *contents) {
    VkSamplerAddressMode edge = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE;
    VkDescriptorImageInfo image = {.imageLayout = VK_IMAGE_LAYOUT_GENERAL};
    TRY(CreateSampler, device,
        INFO(SamplerCreateInfo, SAMPLER_CREATE_INFO, .addressModeU = edge, .addressModeV = edge, .addressModeW = edge), NULL,
        &image.sampler);
    size_t count = 0;
    for (uint32_t i = 0; i < binding_count; i++) {
        for (uint32_t element = 0; element < bindings[i].descriptorCount; element++) {
            VkDescriptorType type = bindings[i].descriptorType;
            VkDescriptorBufferInfo buffer = {.range = VK_WHOLE_SIZE};
            if (type >= VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER) contents[count++] = read_buffer(&buffer);
            else if (type != VK_DESCRIPTOR_TYPE_SAMPLER) contents[count++] = read_image(&image);
            VK(UpdateDescriptorSets)(device, 1,
                INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = sets[set_of[i]], .dstBinding = bindings[i].binding,
                     .dstArrayElement = element, .descriptorCount = 1, .descriptorType = type, .pImageInfo = &image,
                     .pBufferInfo = &buffer),
                0, NULL);
        }
    }
    return count;
}

static void launch(VkQueue queue, VkPipeline pipeline, VkPipelineLayout layout) {
    uint32_t x = read_word(), y = read_word(), z = read_word();
    Blob pushed = read_blob();
    REQUIRE(pushed.size <= MAX_PUSH_BYTES);
    static Contents contents[MAX_DESCRIPTORS];
    size_t count = read_descriptors(contents);
    VkCommandPool pool;
    VkCommandBuffer commands;
    TRY(CreateCommandPool, device, INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), NULL, &pool);
    TRY(AllocateCommandBuffers, device,
        INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1), &commands);
    TRY(BeginCommandBuffer, commands, INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO));
    VK(CmdBindPipeline)(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    VK(CmdBindDescriptorSets)(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, MAX_SETS, sets, 0, NULL);
    if (pushed.size) VK(CmdPushConstants)(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, pushed.size, pushed.bytes);
    VK(CmdDispatch)(commands, x, y, z);
    TRY(EndCommandBuffer, commands);
    TRY(QueueSubmit, queue, 1, INFO(SubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands), NULL);
    TRY(QueueWaitIdle, queue);
    for (Contents *c = contents; c < contents + count; c++)
        for (size_t i = 0; i < c->rows * c->planes; i++) fwrite(row(*c, i), 1, c->row_bytes, stdout);
}

int main(void) {
    alarm(SECONDS_ALLOWED);
    VkQueue queue = open_device();
    VkPipelineShaderStageCreateInfo stage = read_stage();
    VkPipelineLayout layout = read_layout();
    VkPipeline pipeline;
    TRY(CreateComputePipelines, device, NULL, 1,
        INFO(ComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO, .stage = stage, .layout = layout), NULL, &pipeline);
    for (uint32_t launches = read_word(); launches > 0; launches--) launch(queue, pipeline, layout);
    // This waits until the driver has written its shader cache.
    VK(DestroyDevice)(device, NULL);
    VK(DestroyInstance)(instance, NULL);
}
