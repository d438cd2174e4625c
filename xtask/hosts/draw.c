// Draws one scene on lavapipe, and writes each colour attachment and then the depths to standard output.
//
// Request: the stages, each its bit and what read_stage takes; the layout; each descriptor's contents; the vertex
// buffers and attributes; the frame, the state and the colour formats; the push constants; and the draw.

#include "lavapipe.h"

enum { MAX_STAGES = 5, MAX_INPUTS = 32, MAX_COLORS = 8 };

typedef struct {
    uint32_t type, format, width, height, planes, levels, samples;
} Shape;

typedef struct {
    Shape shape;
    VkImage image;
    VkImageView view;
    char *start;
} Image;

static uint32_t shrunk(uint32_t extent, uint32_t level) { return extent >> level ? extent >> level : 1; }

static VkImageAspectFlags aspect(Shape shape) {
    return shape.format == VK_FORMAT_D32_SFLOAT ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
}

static Image make_image(Shape shape, VkImageUsageFlags usage) {
    static const VkImageType types[] = {0, 1, 2, 1, 0, 1, 1};
    uint32_t depth = shape.type == VK_IMAGE_VIEW_TYPE_3D ? shape.planes : 1, layers = shape.planes / depth;
    Image made = {.shape = shape};
    TRY(CreateImage, device,
        INFO(ImageCreateInfo, IMAGE_CREATE_INFO, .imageType = types[shape.type], .format = shape.format,
             .extent = {shape.width, shape.height, depth}, .mipLevels = shape.levels, .arrayLayers = layers,
             .samples = shape.samples, .tiling = VK_IMAGE_TILING_LINEAR, .usage = usage),
        NULL, &made.image);
    VkMemoryRequirements needs;
    VK(GetImageMemoryRequirements)(device, made.image, &needs);
    TRY(BindImageMemory, device, made.image, allocate(needs, &made.start), 0);
    TRY(CreateImageView, device,
        INFO(ImageViewCreateInfo, IMAGE_VIEW_CREATE_INFO, .image = made.image, .viewType = shape.type, .format = shape.format,
             .subresourceRange = {aspect(shape), 0, shape.levels, 0, layers}),
        NULL, &made.view);
    return made;
}

// lavapipe's images are linear whatever their layout, and each sample follows all layers of the one before.
static Contents part_of(Image image, uint32_t level, uint32_t sample, uint32_t texel_bytes) {
    Shape shape = image.shape;
    VkSubresourceLayout layout;
    VK(GetImageSubresourceLayout)(device, image.image, &(VkImageSubresource){aspect(shape), level, 0}, &layout);
    int is_volume = shape.type == VK_IMAGE_VIEW_TYPE_3D;
    size_t plane_pitch = is_volume ? layout.depthPitch : layout.arrayPitch;
    return (Contents){image.start + layout.offset + sample * shape.planes * plane_pitch, shrunk(shape.width, level) * texel_bytes,
                      shrunk(shape.height, level), layout.rowPitch, shrunk(shape.planes, is_volume ? level : 0), plane_pitch};
}

static VkImageView read_texture(void) {
    Shape shape;
    REQUIRE(fread(&shape, sizeof shape, 1, stdin) == 1);
    Image image = make_image(shape, VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT);
    uint32_t texel_bytes = read_word();
    char *next = read_blob().bytes;
    for (uint32_t part = 0; part < shape.levels * shape.samples; part++) {
        Contents c = part_of(image, part % shape.levels, part / shape.levels, texel_bytes);
        for (size_t i = 0; i < c.rows * c.planes; i++, next += c.row_bytes) memcpy(row(c, i), next, c.row_bytes);
    }
    return image.view;
}

static VkSampler read_sampler(void) {
    uint32_t mode = read_word(), is_linear = read_word(), compares = read_word(), comparison = read_word();
    VkSampler sampler;
    TRY(CreateSampler, device,
        INFO(SamplerCreateInfo, SAMPLER_CREATE_INFO, .magFilter = is_linear, .minFilter = is_linear, .mipmapMode = is_linear,
             .addressModeU = mode, .addressModeV = mode, .addressModeW = mode, .compareEnable = compares, .compareOp = comparison,
             .maxLod = VK_LOD_CLAMP_NONE),
        NULL, &sampler);
    return sampler;
}

static void read_descriptor(uint32_t index, uint32_t element) {
    VkDescriptorType type = bindings[index].descriptorType;
    VkDescriptorImageInfo image = {.imageLayout = VK_IMAGE_LAYOUT_GENERAL};
    VkDescriptorBufferInfo buffer = {.range = VK_WHOLE_SIZE};
    VkBufferView texels = VK_NULL_HANDLE;
    if (type >= VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER && type <= VK_DESCRIPTOR_TYPE_STORAGE_BUFFER) read_buffer(&buffer);
    else if (type != VK_DESCRIPTOR_TYPE_SAMPLER) image.imageView = read_texture();
    if (type <= VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER) image.sampler = read_sampler();
    if (type == VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER || type == VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER)
        TRY(CreateBufferView, device,
            INFO(BufferViewCreateInfo, BUFFER_VIEW_CREATE_INFO, .buffer = buffer.buffer, .format = read_word(), .range = VK_WHOLE_SIZE),
            NULL, &texels);
    VK(UpdateDescriptorSets)(device, 1,
        INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = sets[set_of[index]], .dstBinding = bindings[index].binding,
             .dstArrayElement = element, .descriptorCount = 1, .descriptorType = type, .pImageInfo = &image, .pBufferInfo = &buffer,
             .pTexelBufferView = &texels),
        0, NULL);
}

static VkPipelineVertexInputStateCreateInfo read_vertices(VkCommandBuffer commands) {
    static VkVertexInputBindingDescription buffers[MAX_INPUTS];
    static VkVertexInputAttributeDescription attributes[MAX_INPUTS];
    uint32_t buffer_count = read_word();
    REQUIRE(buffer_count <= MAX_INPUTS);
    for (uint32_t i = 0; i < buffer_count; i++) {
        REQUIRE(fread(&buffers[i], sizeof *buffers, 1, stdin) == 1);
        VkDescriptorBufferInfo made;
        read_buffer(&made);
        VK(CmdBindVertexBuffers)(commands, buffers[i].binding, 1, &made.buffer, &(VkDeviceSize){0});
    }
    uint32_t attribute_count = read_word();
    REQUIRE(attribute_count <= MAX_INPUTS && fread(attributes, sizeof *attributes, attribute_count, stdin) == attribute_count);
    return *INFO(PipelineVertexInputStateCreateInfo, PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO,
                 .vertexBindingDescriptionCount = buffer_count, .pVertexBindingDescriptions = buffers,
                 .vertexAttributeDescriptionCount = attribute_count, .pVertexAttributeDescriptions = attributes);
}

static VkRenderingAttachmentInfo cleared(Image image, VkClearValue value) {
    return *INFO(RenderingAttachmentInfo, RENDERING_ATTACHMENT_INFO, .imageView = image.view, .imageLayout = VK_IMAGE_LAYOUT_GENERAL,
                 .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR, .clearValue = value);
}

static void write_attachment(Image image, uint32_t texel_bytes) {
    for (uint32_t sample = 0; sample < image.shape.samples; sample++) {
        Contents c = part_of(image, 0, sample, texel_bytes);
        for (size_t i = 0; i < c.rows * c.planes; i++) fwrite(row(c, i), 1, c.row_bytes, stdout);
    }
}

static void read_draw(VkCommandBuffer commands) {
    if (read_word()) {
        uint32_t x = read_word(), y = read_word(), z = read_word();
        VK(CmdDrawMeshTasksEXT)(commands, x, y, z);
        return;
    }
    VkDescriptorBufferInfo indices;
    size_t count = read_buffer(&indices).row_bytes / 4;
    uint32_t base_vertex = read_word(), first_instance = read_word(), instances = read_word();
    VK(CmdBindIndexBuffer)(commands, indices.buffer, 0, VK_INDEX_TYPE_UINT32);
    VK(CmdDrawIndexed)(commands, count, instances, 0, base_vertex, first_instance);
}

int main(void) {
    alarm(SECONDS_ALLOWED);
    VkQueue queue = open_device();
    VkPipelineShaderStageCreateInfo stages[MAX_STAGES];
    uint32_t stage_count = read_word();
    REQUIRE(stage_count <= MAX_STAGES);
    for (uint32_t i = 0; i < stage_count; i++) stages[i] = read_stage(read_word());
    VkPipelineLayout layout = read_layout();
    for (uint32_t i = 0; i < binding_count; i++)
        for (uint32_t element = 0; element < bindings[i].descriptorCount; element++) read_descriptor(i, element);
    VkCommandBuffer commands = begin_commands();
    VkPipelineVertexInputStateCreateInfo vertices = read_vertices(commands);

    uint32_t width = read_word(), height = read_word(), layers = read_word(), samples = read_word();
    uint32_t topology = read_word(), control_points = read_word(), depth_test = read_word(), color_count = read_word();
    REQUIRE(color_count <= MAX_COLORS);
    Shape frame = {VK_IMAGE_VIEW_TYPE_2D_ARRAY, VK_FORMAT_D32_SFLOAT, width, height, layers, 1, samples};
    Image depths = make_image(frame, VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT), colors[MAX_COLORS] = {0};
    VkRenderingAttachmentInfo depth = cleared(depths, (VkClearValue){.depthStencil = {1, 0}}), attachments[MAX_COLORS];
    VkPipelineColorBlendAttachmentState blends[MAX_COLORS];
    VkFormat formats[MAX_COLORS];
    uint32_t texel_bytes[MAX_COLORS];
    for (uint32_t i = 0; i < color_count; i++) {
        frame.format = formats[i] = read_word();
        texel_bytes[i] = read_word();
        if (formats[i]) colors[i] = make_image(frame, VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT);
        attachments[i] = cleared(colors[i], (VkClearValue){0});
        blends[i] = (VkPipelineColorBlendAttachmentState){.colorWriteMask = 15};
    }

    VkRect2D area = {.extent = {width, height}};
    VkPipeline pipeline;
    TRY(CreateGraphicsPipelines, device, NULL, 1,
        INFO(GraphicsPipelineCreateInfo, GRAPHICS_PIPELINE_CREATE_INFO, .stageCount = stage_count, .pStages = stages, .layout = layout,
             .pNext = INFO(PipelineRenderingCreateInfo, PIPELINE_RENDERING_CREATE_INFO, .colorAttachmentCount = color_count,
                           .pColorAttachmentFormats = formats, .depthAttachmentFormat = VK_FORMAT_D32_SFLOAT),
             .pVertexInputState = &vertices,
             .pInputAssemblyState = INFO(PipelineInputAssemblyStateCreateInfo, PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO, .topology = topology),
             .pTessellationState = INFO(PipelineTessellationStateCreateInfo, PIPELINE_TESSELLATION_STATE_CREATE_INFO, .patchControlPoints = control_points),
             .pViewportState = INFO(PipelineViewportStateCreateInfo, PIPELINE_VIEWPORT_STATE_CREATE_INFO, .viewportCount = 1,
                                    .pViewports = &(VkViewport){0, 0, width, height, 0, 1}, .scissorCount = 1, .pScissors = &area),
             .pRasterizationState = INFO(PipelineRasterizationStateCreateInfo, PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1,
                                         .pNext = INFO(PipelineRasterizationLineStateCreateInfoEXT, PIPELINE_RASTERIZATION_LINE_STATE_CREATE_INFO_EXT,
                                                       .lineRasterizationMode = VK_LINE_RASTERIZATION_MODE_RECTANGULAR_EXT)),
             .pMultisampleState = INFO(PipelineMultisampleStateCreateInfo, PIPELINE_MULTISAMPLE_STATE_CREATE_INFO, .rasterizationSamples = samples),
             .pDepthStencilState = INFO(PipelineDepthStencilStateCreateInfo, PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO, .depthTestEnable = 1,
                                        .depthWriteEnable = 1, .depthCompareOp = depth_test),
             .pColorBlendState = INFO(PipelineColorBlendStateCreateInfo, PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
                                      .attachmentCount = color_count, .pAttachments = blends)),
        NULL, &pipeline);

    Blob pushed = read_blob();
    REQUIRE(pushed.size <= MAX_PUSH_BYTES);
    VK(CmdBeginRendering)(commands, INFO(RenderingInfo, RENDERING_INFO, .renderArea = area, .layerCount = layers,
                                         .colorAttachmentCount = color_count, .pColorAttachments = attachments, .pDepthAttachment = &depth));
    VK(CmdBindPipeline)(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    VK(CmdBindDescriptorSets)(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, layout, 0, MAX_SETS, sets, 0, NULL);
    VK(CmdPushConstants)(commands, layout, VK_SHADER_STAGE_ALL, 0, pushed.size, pushed.bytes);
    read_draw(commands);
    VK(CmdEndRendering)(commands);
    submit(queue, commands);
    for (uint32_t i = 0; i < color_count; i++)
        if (formats[i]) write_attachment(colors[i], texel_bytes[i]);
    write_attachment(depths, 4);
    fflush(stdout);
    // This waits until the driver has written its shader cache.
    VK(DestroyDevice)(device, NULL);
    VK(DestroyInstance)(instance, NULL);
}
