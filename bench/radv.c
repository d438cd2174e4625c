/* Loads a Vulkan driver directly, and creates the pipelines described on
 * standard input. For each it prints "time", "stage", "stat" and "isa" lines, then "end RESULT".
 *
 * usage: worker DRIVER REPEATS
 * input: shader STAGE_BIT SUBGROUP_SIZE ENTRY PATH | spec ID VALUE | bind SET BINDING TYPE COUNT
 *        | input LOCATION FORMAT BYTES | color LOCATION FORMAT | go
 */
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <vulkan/vulkan_core.h>

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define VK(name) ((PFN_vk##name)lookup(instance, "vk" #name))
#define NEED(ok) ((ok) ? (void)0 : (fprintf(stderr, "worker: failed: %s\n", #ok), exit(1)))

enum { SETS = 32, BINDINGS = 128, SPECS = 256, INPUTS = 32, COLORS = 8, STATS = 64 };

static PFN_vkGetInstanceProcAddr lookup;
static VkInstance instance;
static VkDevice device;

static struct {
    uint32_t stage_count, spec_count, set_count, binding_count[SETS], input_count, stride, color_count;
    VkPipelineShaderStageCreateInfo stages[2];
    char entries[2][256];
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup;
    VkSpecializationInfo specialization;
    VkSpecializationMapEntry spec_entries[SPECS];
    uint32_t spec_values[SPECS];
    VkDescriptorSetLayoutBinding bindings[SETS][BINDINGS];
    VkVertexInputAttributeDescription inputs[INPUTS];
    VkFormat colors[COLORS];
} job;

/* Enables every core feature but the robustness ones, which would add checks to the code. */
static void open_device(const char *driver)
{
    void *library = dlopen(driver, RTLD_NOW);
    if (!library)
        fprintf(stderr, "%s\n", dlerror());
    NEED(library && (lookup = (PFN_vkGetInstanceProcAddr)dlsym(library, "vk_icdGetInstanceProcAddr")));
    VkApplicationInfo app = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo instance_info = {TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &app};
    NEED(!VK(CreateInstance)(&instance_info, NULL, &instance));
    uint32_t count = 1;
    VkPhysicalDevice gpu;
    NEED(VK(EnumeratePhysicalDevices)(instance, &count, &gpu) >= 0 && count);

    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics = {
        TYPE(PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR)};
    VkPhysicalDeviceVulkan13Features v13 = {TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES), &statistics};
    VkPhysicalDeviceVulkan12Features v12 = {TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), &v13};
    VkPhysicalDeviceVulkan11Features v11 = {TYPE(PHYSICAL_DEVICE_VULKAN_1_1_FEATURES), &v12};
    VkPhysicalDeviceFeatures2 features = {TYPE(PHYSICAL_DEVICE_FEATURES_2), &v11};
    VK(GetPhysicalDeviceFeatures2)(gpu, &features);
    features.features.robustBufferAccess = v13.robustImageAccess = VK_FALSE;

    static VkExtensionProperties offered[512];
    count = 512;
    VK(EnumerateDeviceExtensionProperties)(gpu, NULL, &count, offered);
    VkPhysicalDeviceProperties properties;
    VK(GetPhysicalDeviceProperties)(gpu, &properties);
    printf("device %s\n", properties.deviceName);
    for (uint32_t i = 0; i < count; i++)
        printf("extension %s\n", offered[i].extensionName);

    const char *extension = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
    VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {TYPE(DEVICE_CREATE_INFO), &features, .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue, .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension};
    NEED(!VK(CreateDevice)(gpu, &info, NULL, &device));
}

static void add_shader(VkShaderStageFlagBits stage, uint32_t subgroup_size, const char *entry, const char *path)
{
    FILE *file = fopen(path, "rb");
    NEED(job.stage_count < 2 && file && !fseek(file, 0, SEEK_END));
    size_t size = ftell(file);
    uint32_t *code = malloc(size);
    rewind(file);
    NEED(code && fread(code, 1, size, file) == size);
    fclose(file);

    VkPipelineShaderStageCreateInfo *info = &job.stages[job.stage_count];
    *info = (VkPipelineShaderStageCreateInfo){TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = stage,
        .pName = strcpy(job.entries[job.stage_count], entry), .pSpecializationInfo = &job.specialization};
    job.stage_count++;
    if (subgroup_size) {
        job.subgroup.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO;
        job.subgroup.requiredSubgroupSize = subgroup_size;
        info->pNext = &job.subgroup;
    }
    VkShaderModuleCreateInfo module = {TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = size, .pCode = code};
    NEED(!VK(CreateShaderModule)(device, &module, NULL, &info->module));
    free(code);
}

/* Graphics state is all static, so vertex fetch and colour export are part of the shaders. */
static VkResult create(VkPipelineLayout layout, VkPipelineCreateFlags flags, VkPipeline *pipeline)
{
    if (job.stages[0].stage == VK_SHADER_STAGE_COMPUTE_BIT) {
        VkComputePipelineCreateInfo info = {
            TYPE(COMPUTE_PIPELINE_CREATE_INFO), .flags = flags, .stage = job.stages[0], .layout = layout};
        return VK(CreateComputePipelines)(device, VK_NULL_HANDLE, 1, &info, NULL, pipeline);
    }
    VkPipelineColorBlendAttachmentState blend[COLORS] = {0};
    for (int i = 0; i < COLORS; i++)
        blend[i].colorWriteMask = 0xF;
    VkGraphicsPipelineCreateInfo info = {
        TYPE(GRAPHICS_PIPELINE_CREATE_INFO), .flags = flags, .layout = layout,
        .stageCount = job.stage_count, .pStages = job.stages,
        .pNext = &(VkPipelineRenderingCreateInfo){TYPE(PIPELINE_RENDERING_CREATE_INFO),
            .colorAttachmentCount = job.color_count, .pColorAttachmentFormats = job.colors,
            .depthAttachmentFormat = VK_FORMAT_D32_SFLOAT},
        .pVertexInputState = &(VkPipelineVertexInputStateCreateInfo){TYPE(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO),
            .vertexBindingDescriptionCount = 1,
            .pVertexBindingDescriptions = &(VkVertexInputBindingDescription){.stride = job.stride},
            .vertexAttributeDescriptionCount = job.input_count, .pVertexAttributeDescriptions = job.inputs},
        .pInputAssemblyState = &(VkPipelineInputAssemblyStateCreateInfo){
            TYPE(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO), .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST},
        .pViewportState = &(VkPipelineViewportStateCreateInfo){TYPE(PIPELINE_VIEWPORT_STATE_CREATE_INFO),
            .viewportCount = 1, .pViewports = &(VkViewport){0, 0, 1920, 1080, 0, 1},
            .scissorCount = 1, .pScissors = &(VkRect2D){{0, 0}, {1920, 1080}}},
        .pRasterizationState = &(VkPipelineRasterizationStateCreateInfo){
            TYPE(PIPELINE_RASTERIZATION_STATE_CREATE_INFO), .lineWidth = 1},
        .pMultisampleState = &(VkPipelineMultisampleStateCreateInfo){
            TYPE(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO), .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT},
        .pDepthStencilState = &(VkPipelineDepthStencilStateCreateInfo){TYPE(PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO),
            .depthTestEnable = VK_TRUE, .depthWriteEnable = VK_TRUE, .depthCompareOp = VK_COMPARE_OP_LESS},
        .pColorBlendState = &(VkPipelineColorBlendStateCreateInfo){TYPE(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO),
            .attachmentCount = job.color_count, .pAttachments = blend},
    };
    return VK(CreateGraphicsPipelines)(device, VK_NULL_HANDLE, 1, &info, NULL, pipeline);
}

static void describe(VkPipeline pipeline)
{
    VkPipelineExecutablePropertiesKHR parts[4];
    uint32_t part_count = 4;
    for (int i = 0; i < 4; i++)
        parts[i] = (VkPipelineExecutablePropertiesKHR){TYPE(PIPELINE_EXECUTABLE_PROPERTIES_KHR)};
    VkPipelineInfoKHR whole = {TYPE(PIPELINE_INFO_KHR), .pipeline = pipeline};
    VK(GetPipelineExecutablePropertiesKHR)(device, &whole, &part_count, parts);

    for (uint32_t p = 0; p < part_count; p++) {
        printf("stage %u %u\n", parts[p].stages, parts[p].subgroupSize);
        VkPipelineExecutableInfoKHR part = {TYPE(PIPELINE_EXECUTABLE_INFO_KHR), .pipeline = pipeline, .executableIndex = p};
        VkPipelineExecutableStatisticKHR stats[STATS];
        VkPipelineExecutableInternalRepresentationKHR texts[STATS];
        for (int i = 0; i < STATS; i++) {
            stats[i] = (VkPipelineExecutableStatisticKHR){TYPE(PIPELINE_EXECUTABLE_STATISTIC_KHR)};
            texts[i] = (VkPipelineExecutableInternalRepresentationKHR){TYPE(PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR)};
        }
        uint32_t count = STATS;
        VK(GetPipelineExecutableStatisticsKHR)(device, &part, &count, stats);
        for (uint32_t i = 0; i < count; i++)
            printf("stat %llu %s\n", (unsigned long long)stats[i].value.u64, stats[i].name);

        count = STATS; /* the first call gives the sizes, the second the text */
        VK(GetPipelineExecutableInternalRepresentationsKHR)(device, &part, &count, texts);
        for (uint32_t i = 0; i < count; i++)
            NEED(texts[i].pData = calloc(texts[i].dataSize + 1, 1));
        VK(GetPipelineExecutableInternalRepresentationsKHR)(device, &part, &count, texts);
        for (uint32_t i = 0; i < count; i++) {
            if (strstr(texts[i].name, "Assembly"))
                for (char *line = strtok(texts[i].pData, "\n"); line; line = strtok(NULL, "\n"))
                    printf("isa %s\n", line);
            free(texts[i].pData);
        }
    }
}

static double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* Timed builds capture nothing; one more build, untimed, gives the statistics and the code. */
static VkResult run_job(int repeats)
{
    job.specialization = (VkSpecializationInfo){job.spec_count, job.spec_entries, 4 * job.spec_count, job.spec_values};
    VkDescriptorSetLayout sets[SETS];
    for (uint32_t s = 0; s < job.set_count; s++) {
        VkDescriptorSetLayoutCreateInfo info = {
            TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), .bindingCount = job.binding_count[s], .pBindings = job.bindings[s]};
        NEED(!VK(CreateDescriptorSetLayout)(device, &info, NULL, &sets[s]));
    }
    VkPipelineLayoutCreateInfo info = {TYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = job.set_count,
        .pSetLayouts = sets, .pushConstantRangeCount = 1,
        .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_ALL, 0, 256}};
    VkPipelineLayout layout;
    NEED(!VK(CreatePipelineLayout)(device, &info, NULL, &layout));

    const VkPipelineCreateFlags capture =
        VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR | VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
    VkResult result = VK_SUCCESS;
    for (int i = 0; i <= repeats; i++) {
        VkPipeline pipeline;
        double start = cpu_ms();
        if ((result = create(layout, i < repeats ? 0 : capture, &pipeline)))
            break;
        if (i < repeats)
            printf("time %.3f\n", cpu_ms() - start);
        else
            describe(pipeline);
        VK(DestroyPipeline)(device, pipeline, NULL);
    }

    VK(DestroyPipelineLayout)(device, layout, NULL);
    for (uint32_t s = 0; s < job.set_count; s++)
        VK(DestroyDescriptorSetLayout)(device, sets[s], NULL);
    for (uint32_t s = 0; s < job.stage_count; s++)
        VK(DestroyShaderModule)(device, job.stages[s].module, NULL);
    memset(&job, 0, sizeof job);
    return result;
}

int main(int argc, char **argv)
{
    NEED(argc == 3);
    open_device(argv[1]);
    puts("end 0");
    char line[4608], entry[256], path[4096];
    for (uint32_t a, b, c, d; fflush(stdout), fgets(line, sizeof line, stdin);) {
        if (sscanf(line, "shader %u %u %255s %4095[^\n]", &a, &b, entry, path) == 4) {
            add_shader(a, b, entry, path);
        } else if (sscanf(line, "spec %u %u", &a, &b) == 2) {
            NEED(job.spec_count < SPECS);
            job.spec_entries[job.spec_count] = (VkSpecializationMapEntry){a, 4 * job.spec_count, 4};
            job.spec_values[job.spec_count++] = b;
        } else if (sscanf(line, "bind %u %u %u %u", &a, &b, &c, &d) == 4) {
            NEED(a < SETS && job.binding_count[a] < BINDINGS);
            job.bindings[a][job.binding_count[a]++] = (VkDescriptorSetLayoutBinding){b, c, d, VK_SHADER_STAGE_ALL};
            job.set_count = a < job.set_count ? job.set_count : a + 1;
        } else if (sscanf(line, "input %u %u %u", &a, &b, &c) == 3) {
            NEED(job.input_count < INPUTS);
            job.inputs[job.input_count++] = (VkVertexInputAttributeDescription){a, 0, b, job.stride};
            job.stride += c;
        } else if (sscanf(line, "color %u %u", &a, &b) == 2) {
            NEED(a < COLORS);
            job.colors[a] = b;
            job.color_count = a < job.color_count ? job.color_count : a + 1;
        } else {
            NEED(!strcmp(line, "go\n") && job.stage_count);
            printf("end %d\n", run_job(atoi(argv[2])));
        }
    }
    return 0;
}
