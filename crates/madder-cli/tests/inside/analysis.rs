//! Statistics, listings, reports and comparisons, as a user calls them.

use madder_object::attachment;
use serde_json::Value;

use crate::common::{AWKWARD, Folder, awkward, hungry};

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn stats_set_targets_side_by_side_in_every_format() {
    let folder = Folder::with(&[("a.wgsl", &hungry(30))]);
    let rows = json(&folder.run("madder stats a.wgsl --target gfx900,gfx1100 --format json"));
    assert_eq!([&rows[0]["target"], &rows[1]["target"], &rows[1]["limiter"]], ["gfx900", "gfx1100", "vgprs"]);
    let figure = |name: &str| rows[1][name].as_u64().unwrap();
    assert!((120..=figure("vgprs")).contains(&figure("live_vgprs")), "{rows}");
    let advice = format!("for {} waves", figure("next_occupancy"));
    assert!(folder.run("madder stats a.wgsl").contains(&advice));

    let rga = folder.run("madder stats a.wgsl --format rga");
    let [header, row] = [0, 1].map(|line| rga.lines().nth(line).unwrap().split(',').collect::<Vec<_>>());
    let cell = |name: &str| row[header.iter().position(|&title| title == name).unwrap()];
    assert_eq!((header.len(), cell("DEVICE"), cell("THREADS_PER_WORKGROUP")), (row.len(), "gfx1100", "64"));
    assert_eq!([cell("USED_VGPRs"), cell("ISA_SIZE")], ["vgprs", "code_bytes"].map(|name| figure(name).to_string()));
    assert_eq!(folder.status("madder compile a.wgsl --target gfx900,gfx1100 -o a.hsaco").0, 2);
}

#[test]
fn lines_change_no_code_and_name_who_holds_the_registers() {
    let folder = Folder::with(&[("a.wgsl", &hungry(30))]);
    for flags in ["--target gfx900", "--abi pal", "--max-vgprs 32", "--target gfx1201"] {
        folder.run(&format!("madder compile a.wgsl {flags} -o plain.elf"));
        folder.run(&format!("madder compile a.wgsl {flags} -g -o lines.elf"));
        let (plain, lines) = (folder.read("plain.elf"), folder.read("lines.elf"));
        assert_eq!(attachment(&plain, ".text").unwrap(), attachment(&lines, ".text").unwrap());
        assert!(attachment(&plain, ".debug_line").is_none());
        assert!(folder.run("madder disasm lines.elf").contains("\n; a.wgsl:10  data[x] = product;\n"), "{flags}");
    }
    let listing = folder.run("madder disasm --live lines.elf");
    let first_holder = listing.lines().find(|line| line.starts_with(';') && line.contains(" from ")).unwrap();
    assert!(first_holder.contains("from a.wgsl:5  let v0"), "{first_holder}");
    assert!(listing.contains("Maximum # VGPR used 1") && listing.contains(", VGPRs allocated by HW: 1"));
    assert!(!folder.run("madder disasm --no-source lines.elf").contains("a.wgsl"));

    folder.write("a.s", listing);
    folder.run("madder asm a.s --target gfx1201 -o again.elf");
    assert_eq!(attachment(&folder.read("again.elf"), ".text"), attachment(&folder.read("lines.elf"), ".text"));
}

#[test]
fn the_graph_has_an_edge_back_for_a_loop() {
    let graph = Folder::with(&[("a.wgsl", &hungry(1))]).run("madder disasm --cfg a.wgsl");
    let address = |node: &str| u64::from_str_radix(node.trim_matches([' ', 'b', ';']), 16).ok();
    let mut edges = graph.lines().filter_map(|line| line.split_once(" -> "));
    assert!(edges.any(|(from, to)| address(from).zip(address(to)).is_some_and(|(from, to)| to <= from)), "{graph}");
}

#[test]
fn diff_pairs_files_folders_and_saved_figures_and_applies_limits() {
    let (small, large) = (hungry(4), hungry(30));
    let files = [("old/a.wgsl", &*small), ("old/x/a.wgsl", &large), ("old/gone.wgsl", &small)];
    let folder = Folder::with(&[&files[..], &[("new/a.wgsl", &large), ("new/x/a.wgsl", &large)]].concat());
    let table = folder.run("madder diff old new");
    assert!(table.contains("0 helped, 1 hurt, 1 unchanged, 0 added, 1 removed"), "{table}");
    folder.write("old.json", format!("\u{feff}{}", folder.run("madder stats old --format json")));
    assert_eq!(folder.run("madder diff old.json new"), table);
    assert!(folder.run("madder diff new/a.wgsl old/gone.wgsl").contains("1 helped, 0 hurt"));

    let (status, message) = folder.status("madder diff old new --limit occupancy=0");
    assert!(status == 1 && message.contains("error: a.wgsl:main (gfx1100): occupancy 16 →"), "{message}");
    for (limits, status) in [
        ("--limit lds=0,vgprs=200", 0),
        ("--limit vgprs=200%", 1),
        ("--total-limit vgprs=200%", 0),
        ("--limit speed=1", 2),
    ] {
        assert_eq!(folder.status(&format!("madder diff old new {limits}")).0, status, "{limits}");
    }
    folder.write("empty.json", "[]");
    assert_eq!(folder.status("madder diff empty.json new --limit vgprs=0").0, 1);
}

#[test]
fn awkward_names_and_lines_stay_text() {
    let folder = Folder::with(&[("a.spvasm", &awkward(2)), ("b.spvasm", &awkward(9))]);
    let csv = folder.run("madder stats a.spvasm --format csv");
    assert_eq!(csv::Reader::from_reader(csv.as_bytes()).records().next().unwrap().unwrap()[1], format!("'{AWKWARD}"));

    let page = folder.run("madder report a.spvasm -o -");
    assert_eq!((page.matches("</script>").count(), page.matches("<img").count()), (2, 0));
    let data = json(page.split_once(r#"id="data">"#).unwrap().1.split_once("</script>").unwrap().0);
    assert_eq!(data["kernels"][0]["stats"]["name"], AWKWARD);
    assert!(data["files"][0]["text"].as_str().unwrap().starts_with(AWKWARD));

    let graph = folder.run("madder disasm a.spvasm --cfg");
    assert!(
        graph.contains(r#"label="=1+1, \"a\" 'b' </script><img src=x onerror=alert(1)> `c` | &amp;amp; \\";"#),
        "{graph}"
    );
    let markdown = folder.run("madder diff a.spvasm b.spvasm --format markdown");
    assert!(
        markdown.contains(&format!("| `` b.spvasm:{} (gfx1100) `` | instructions", AWKWARD.replace('|', "\\|"))),
        "{markdown}"
    );
}

#[test]
fn each_object_of_a_bundle_is_read() {
    let folder = Folder::with(&[("a.wgsl", &hungry(2))]);
    let object = |target: &str| {
        folder.run(&format!("madder compile a.wgsl --target {target} -o a.hsaco"));
        (format!("hipv4-amdgcn-amd-amdhsa--{target}"), folder.read("a.hsaco"))
    };
    let entries = [("host-x86_64-unknown-linux".into(), Vec::new()), object("gfx90a"), object("gfx1030")];
    let (mut bundle, mut contents) = ([&b"__CLANG_OFFLOAD_BUNDLE__"[..], &3u64.to_le_bytes()].concat(), Vec::new());
    for (name, bytes) in entries {
        bundle
            .extend([4096 + contents.len(), bytes.len(), name.len()].map(|size| (size as u64).to_le_bytes()).concat());
        bundle.extend(name.bytes());
        contents.extend(bytes);
    }
    bundle.resize(4096, 0);
    bundle.extend(contents);
    folder.write("a.hipfb", [&bundle[..], &[0; 7], &bundle].concat());
    let count = |flags: &str| {
        json(&folder.run(&format!("madder stats a.hipfb --format json{flags}"))).as_array().unwrap().len()
    };
    assert_eq!([count(""), count(" --target gfx90a")], [4, 2]);
    assert!(folder.status("madder stats a.hipfb --target gfx900").1.contains("only for gfx1030, gfx90a"));
    for length in [30, 100, 5000] {
        folder.write("a.hipfb", &bundle[..length]);
        assert_eq!(folder.status("madder stats a.hipfb").0, 1);
    }
}

#[test]
fn colour_is_for_terminals_and_the_manual_has_every_command() {
    let folder = Folder::with(&[("a.wgsl", &hungry(1))]);
    for line in ["madder stats a.wgsl", "madder disasm a.wgsl", "madder diff a.wgsl a.wgsl"] {
        assert!(!folder.run(line).contains('\x1b'));
        assert!(folder.command(line).env("CLICOLOR_FORCE", "1").output().unwrap().stdout.contains(&0x1b));
    }
    assert!(folder.run("madder completions bash").contains("--total-limit"));
    folder.run("madder man --out-dir pages");
    assert!(String::from_utf8(folder.read("pages/madder-report.1")).unwrap().contains("HTML"));
}
