//! The small C programs in `hosts/`, which run kernels on other implementations.
//!
//! Each request gets a process of its own, so that a driver that crashes or hangs costs one result.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

/// What a host reads: words, and blobs that start with their size.
#[derive(Default)]
pub struct Request(Vec<u8>);

impl Request {
    pub fn words(&mut self, words: &[u32]) {
        self.0.extend(words.iter().flat_map(|word| word.to_ne_bytes()));
    }

    pub fn blob(&mut self, bytes: &[u8]) {
        self.words(&[bytes.len() as u32]);
        self.0.extend_from_slice(bytes);
    }
}

pub struct Host {
    folder: TempDir,
}

impl Host {
    /// Compiles `hosts/NAME.c`.
    pub fn build(name: &str, flags: &[&str]) -> Result<Host> {
        let host = Host { folder: tempfile::tempdir()? };
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("hosts/{name}.c"));
        let status = Command::new("cc").arg(source).args(flags).arg("-o").arg(host.program()).status();
        ensure!(status.context("cannot start cc")?.success(), "the {name} host did not build; see docs/testing.md");
        Ok(host)
    }

    /// A host for lavapipe. `sysroot` is an unpacked Debian tree with it, its libraries and Vulkan's headers.
    pub fn for_lavapipe(name: &str, sysroot: Option<&Path>) -> Result<Host> {
        let headers = sysroot.unwrap_or("/".as_ref()).join("usr/include");
        Host::build(name, &["-idirafter", &headers.to_string_lossy(), "-ldl"])
    }

    /// Starts the program, with the libraries of `sysroot` if there is one.
    pub fn command(&self, sysroot: Option<&Path>) -> Command {
        let Some(root) = sysroot else { return Command::new(self.program()) };
        let libraries = root.join("usr/lib/x86_64-linux-gnu");
        let mut command = Command::new(libraries.join("ld-linux-x86-64.so.2"));
        command.arg("--library-path").arg(libraries).arg(self.program());
        command
    }

    pub fn program(&self) -> PathBuf {
        self.folder.path().join("host")
    }

    /// Gives the request to `command`, which starts the program, and returns the answer.
    pub fn ask(&self, command: &mut Command, request: &Request) -> Result<Vec<u8>> {
        let path = self.folder.path().join("request");
        fs::write(&path, &request.0)?;
        let output = command.stdin(File::open(path)?).output()?;
        ensure!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim());
        Ok(output.stdout)
    }
}
