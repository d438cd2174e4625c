//! A folder to run commands in, and programs to analyse.

// Each test program uses a part.
#![allow(dead_code)]

use std::fs;
use std::process::Command;

/// Everything that could end a cell, a string or an element.
pub const AWKWARD: &str = r#"=1+1, "a" 'b' </script><img src=x onerror=alert(1)> `c` | &amp; \"#;

pub struct Folder(pub tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    /// The words of `line` are the program and its arguments.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ').map(|word| if word == "madder" { env!("CARGO_BIN_EXE_madder") } else { word });
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.0).env("XDG_CACHE_HOME", self.0.path().join("cache"));
        command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
        command
    }

    /// The exit status, and both outputs together.
    pub fn status(&self, line: &str) -> (i32, String) {
        let output = self.command(line).output().unwrap_or_else(|error| panic!("{line}: {error}"));
        (output.status.code().unwrap(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let (status, text) = self.status(line);
        assert_eq!(status, 0, "{line}: {text}");
        text
    }
}

/// WGSL that loads some vectors on line 5, and needs them all again on line 9.
pub fn hungry(vectors: u32) -> String {
    let each = |text: &str| (0..vectors).map(|index| text.replace('#', &index.to_string())).collect::<String>();
    format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<vec4f, 4096>;
        @compute @workgroup_size(64)
        fn main(@builtin(local_invocation_index) x: u32) {{
            var sum = vec4f();
            {}
            {}
            for (var turn = 0u; turn < x; turn++) {{ data[turn] = sum; }}
            var product = sum;
            {}
            data[x] = product;
        }}",
        each("let v# = data[x + 64 * #]; "),
        each("sum += v#; "),
        each("product = product * v# + sum; ")
    )
}

/// SPIR-V text whose kernel name, file name and source line are all [`AWKWARD`], with so many multiplications.
pub fn awkward(length: u32) -> String {
    let quoted = AWKWARD.replace('\\', "\\\\").replace('"', "\\\"");
    let step = |at: u32| format!("OpLine %file {} 1\n%x{} = OpFMul %float %x{at} %x{at}\n", 1 + at % 2, at + 1);
    format!(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %main "{quoted}"
        %file = OpString "{quoted}.cl"
        OpSource OpenCL_C 120 %file "{quoted}
        second line"
        %void = OpTypeVoid
        %float = OpTypeFloat 32
        %pointer = OpTypePointer CrossWorkgroup %float
        %signature = OpTypeFunction %void %pointer
        %main = OpFunction %void None %signature
        %data = OpFunctionParameter %pointer
        %entry = OpLabel
        %x0 = OpLoad %float %data
        {}
        OpStore %data %x{length}
        OpReturn
        OpFunctionEnd"#,
        (0..length).map(step).collect::<String>()
    )
}
