//! No command loses a file, or minds how a text is encoded or that its reader has gone.

use std::process::Stdio;

use crate::common::Folder;

/// Each command that writes, with `{}` for its output, and the input that it must not replace.
const WRITERS: [(&str, &str); 10] = [
    ("compile a.wgsl -o {}", "a.wgsl"),
    ("compile a.wgsl -o - --depfile {}", "a.wgsl"),
    ("compile draw.wgsl --pipeline p.toml -o {}", "p.toml"),
    ("asm a.spvasm -o {}", "a.spvasm"),
    ("asm a.s --target gfx1100 -o {}", "a.s"),
    ("disasm a.hsaco -o {}", "a.hsaco"),
    ("opt -O a.spvasm -o {}", "a.spvasm"),
    ("report a.hsaco -o {}", "a.hsaco"),
    ("run draw.wgsl --size 8x8 -o {}", "draw.wgsl"),
    ("run a.hsaco f32:2 f32:0..64 f32:1@64 --save y={}", "a.hsaco"),
];

fn folder() -> Folder {
    let folder = Folder::with(&[
        ("a.wgsl", include_str!("../../../../examples/saxpy.wgsl")),
        ("draw.wgsl", include_str!("../../../../examples/gradient.wgsl")),
        ("a.spvasm", include_str!("../../../madder-validate/tests/shader.spvasm")),
        ("p.toml", "samples = 1\n"),
    ]);
    folder.run("madder compile a.wgsl -o a.hsaco");
    folder.run("madder disasm a.hsaco -o a.s");
    folder
}

#[test]
fn an_output_that_names_an_input_is_refused() {
    let folder = folder();
    for (line, input) in WRITERS {
        let before = folder.read(input);
        let (status, message) = folder.status(&format!("madder {}", line.replace("{}", &format!("./{input}"))));
        assert!(status == 1 && message.contains("is an input"), "{line}: {message}");
        assert!(folder.read(input) == before, "{line}");
    }
    folder.run("madder asm a.spvasm -o a.spv");
    folder.run("madder opt -O --strip-debug a.spv -o b.spv");
    folder.run("madder opt -O --strip-debug a.spv -o a.spv");
    assert!(folder.read("a.spv") == folder.read("b.spv"));
}

/// A limit on the size of files kills the command in its first write, or fails that write if the signal is ignored.
#[cfg(unix)]
#[test]
fn a_write_that_is_interrupted_or_fails_leaves_the_old_output() {
    let folder = folder();
    let into_folders = [("compile a.wgsl --out-dir old", "old/a.hsaco"), ("man --out-dir old", "old/madder.1")];
    for (line, output) in WRITERS.map(|(line, _)| (line, "old/out")).into_iter().chain(into_folders) {
        folder.write(output, "old");
        for (trap, status) in [("trap '' XFSZ;", Some(1)), ("", None)] {
            let count = || folder.0.path().join("old").read_dir().unwrap().count();
            let (files, mut command) = (count(), folder.command("sh -c"));
            command.arg(format!("{trap} ulimit -c 0; ulimit -f 0; exec \"$0\" {}", line.replace("{}", output)));
            // A cache that cannot be made takes no write first.
            command.arg(env!("CARGO_BIN_EXE_madder")).env("MADDER_CACHE_DIR", "a.wgsl/cache");
            assert_eq!(command.output().unwrap().status.code(), status, "{line}");
            assert_eq!(folder.read(output), b"old", "{line}");
            assert!(status.is_none() || count() == files, "{line} left a file behind");
        }
    }
}

#[cfg(unix)]
#[test]
fn an_output_keeps_its_link_and_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = folder();
    let [real, link] = ["real", "link"].map(|name| folder.0.path().join(name));
    folder.write("real", "old");
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o600)).unwrap();
    symlink("real", &link).unwrap();
    folder.run("madder compile a.wgsl -o link");
    assert!(link.is_symlink() && folder.read("real") == folder.read("a.hsaco"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_closed_pipe_changes_no_status() {
    let folder = folder();
    let writers = WRITERS[..9].iter().map(|(line, _)| (line.replace("{}", "-"), 0));
    let printers = [
        "check a.hsaco",
        "stats a.hsaco --format csv",
        "diff a.hsaco a.wgsl",
        "run a.hsaco f32:2 f32:0..64 f32:1@64",
        "val a.spvasm",
        "targets",
        "cache info",
        "selftest",
        "completions bash",
        "man",
        "--help",
    ];
    let failures = [("check a.s", 1), ("val a.s", 1), ("compile a.s -o -", 1), ("compile", 2)];
    let others = printers.map(|line| (line, 0)).into_iter().chain(failures).map(|(line, status)| (line.into(), status));
    for (line, status) in writers.chain(others) {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = folder.command(&format!("madder {line}"));
        command.stdin(Stdio::null()).stdout(closed.try_clone().unwrap()).stderr(closed);
        assert_eq!(command.status().unwrap().code(), Some(status), "{line}");
    }
}

#[test]
fn other_encodings_and_line_ends_give_the_same_output() {
    let folder = folder();
    for (line, input) in [0, 2, 3, 4, 6].map(|index| WRITERS[index]) {
        let output = || folder.run(&format!("madder {}", line.replace("{}", "-")));
        let (expected, text) = (output(), String::from_utf8(folder.read(input)).unwrap());
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide = |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect::<Vec<_>>();
        for form in [
            wide(u16::to_le_bytes),
            wide(u16::to_be_bytes),
            windows.clone().into(),
            text.replace('\n', "\r").into(),
            text.into(),
        ] {
            folder.write(input, form);
            assert!(output() == expected, "{line}");
        }
    }
}
