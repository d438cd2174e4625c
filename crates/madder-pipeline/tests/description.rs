use madder_pipeline::{Channel, Description, Format, Topology};

fn manual_example() -> &'static str {
    let page = include_str!("../../../docs/graphics.md");
    page.split("```toml").nth(1).unwrap().split("```").next().unwrap()
}

#[test]
fn the_manuals_example_reads_back_as_it_is_written() {
    let description: Description = manual_example().parse().unwrap();
    assert_eq!((description.topology, description.samples), (Some(Topology::Triangles), Some(4)));
    assert_eq!((description.attributes[1].offset, description.descriptors[0].count), (12, 1));
    assert_eq!(description.to_string().parse::<Description>().unwrap(), description);
}

#[test]
fn line_ends_a_bom_and_the_case_of_formats_change_nothing() {
    let saved = format!(
        "\u{feff}{}",
        manual_example().replace('\n', "\r\n").replace("R8G8B8A8_UNORM", "vk_format_r8g8b8a8_unorm")
    );
    assert_eq!(saved.parse::<Description>().unwrap(), manual_example().parse().unwrap());
}

#[test]
fn errors_name_their_line() {
    for (text, line, cause) in [
        ("\nsamples = 3", 2, "1, 2, 4 or 8"),
        ("\n\nsample = 1", 3, "unknown field `sample`"),
        ("[[color]]\nlocation = 8\nformat = 'R8_UNORM'", 2, "0 to 7"),
        ("[[color]]\nlocation = 0\nformat = 'BC1_RGB_UNORM_BLOCK'", 3, "uncompressed colour formats"),
        ("[[descriptor]]\nset = 0\nbinding = 0\nkind = 'buffer'\noffset = 2", 5, "a multiple of 4"),
    ] {
        let message = text.parse::<Description>().unwrap_err().to_string();
        assert!(message.contains(&format!("line {line},")) && message.contains(cause), "{message}");
    }
}

#[test]
fn channels_lie_where_vulkan_puts_them() {
    for (name, bytes, channels) in [
        ("B8G8R8A8_UNORM", 4, [(16, 8), (8, 8), (0, 8), (24, 8)]),
        ("A2B10G10R10_SNORM_PACK32", 4, [(0, 10), (10, 10), (20, 10), (30, 2)]),
        ("R5G6B5_UNORM_PACK16", 2, [(11, 5), (5, 6), (0, 5), (0, 0)]),
        ("B10G11R11_UFLOAT_PACK32", 4, [(0, 11), (11, 11), (22, 10), (0, 0)]),
        ("R64G64_SFLOAT", 16, [(0, 64), (64, 64), (0, 0), (0, 0)]),
    ] {
        let format: Format = name.parse().unwrap();
        assert_eq!(format.channels, channels.map(|(start, bits)| Channel { start, bits }), "{name}");
        assert_eq!((format.bytes(), format.to_string().as_str()), (bytes, name));
    }
    for name in [
        "",
        "R8",
        "R8R8_UNORM",
        "R8G16_UNORM",
        "R32_UNORM",
        "R8_SFLOAT",
        "R5G6B5_UNORM",
        "R5G6B5_UNORM_PACK32",
        "D32_SFLOAT",
    ] {
        assert!(name.parse::<Format>().is_err(), "{name}");
    }
}
