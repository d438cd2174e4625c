// Runs one compute shader on lavapipe, and writes the buffers and images of each launch to standard output.
//
// Request: SPIR-V; entry point; number of specialisation constants, each an id and a word; number of bindings, each a
// set, a binding, a VkDescriptorType and a count; number of launches. A launch is three group counts, the push
// constants, and each descriptor's contents. Before an image's come its view type, format and three extents.

#include "lavapipe.h"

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
    VkCommandBuffer commands = begin_commands();
    VK(CmdBindPipeline)(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    VK(CmdBindDescriptorSets)(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, MAX_SETS, sets, 0, NULL);
    if (pushed.size) VK(CmdPushConstants)(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, pushed.size, pushed.bytes);
    VK(CmdDispatch)(commands, x, y, z);
    submit(queue, commands);
    for (Contents *c = contents; c < contents + count; c++)
        for (size_t i = 0; i < c->rows * c->planes; i++) fwrite(row(*c, i), 1, c->row_bytes, stdout);
}

int main(void) {
    alarm(SECONDS_ALLOWED);
    VkQueue queue = open_device();
    VkPipelineShaderStageCreateInfo stage = read_stage(VK_SHADER_STAGE_COMPUTE_BIT);
    VkPipelineLayout layout = read_layout();
    VkPipeline pipeline;
    TRY(CreateComputePipelines, device, NULL, 1,
        INFO(ComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO, .stage = stage, .layout = layout), NULL, &pipeline);
    for (uint32_t launches = read_word(); launches > 0; launches--) launch(queue, pipeline, layout);
    // This waits until the driver has written its shader cache.
    VK(DestroyDevice)(device, NULL);
    VK(DestroyInstance)(instance, NULL);
}
