//! Programs in the text form: printed again, and run on the interpreter.

use madder_ir::{Input, Launch, Module, interpret};

/// Each lane counts up to its id, stores the count in shared memory, and then sums its mirror's over the wave.
const PROGRAM: &str = r#"shared 256 4
constant_data 0a0b
kernel "a \"b\"\u{7}" 1
  workgroup_size 64 1 1
  flush_f32
  argument "out" 0 8 8 buffer restrict
function "count"
  %0 = b32 arg 0
  %1 = b32 const 0x0
  %2 = b32 const 0x1
  ^3 = block
    ^4 = loop %1
      %5 = b32 param
      %6 = bool icmp[0x2] %5 %0
      exit_if ^3 %6 %5
      %8 = b32 iadd %5 %2
    repeat %8
  end
  %11 = b32 result
  return %11
function "main"
  %0 = b32 builtin ; LocalIdX
  call 0 %0
  %2 = b32 result
  %3 = b32 const 0x4
  %4 = b32 imul %0 %3
  %5 = b32 shared_addr 0
  store[0x9] %5 %4 %2 ; Shared
  barrier
  %8 = b32 const 0xfc
  %9 = b32 xor %4 %8
  %10 = b32 load[0x9] %5 %9 ; Shared
  %11 = b32 reduce[0x190] %10
  %12 = b64 kernel_arg 0
  store[0x8] %12 %4 %11 ; Global
  return
"#;

fn run(text: &str, wave_size: u32) -> Result<Vec<u32>, String> {
    let module: Module = text.parse().unwrap();
    let launch =
        Launch { dimensions: 1, global: [64, 1, 1], local: [64, 1, 1], offset: [0; 3], wave_size, step_limit: 9999 };
    let mut out = [0; 256];
    interpret(&module, &module.kernels[0], &launch, &mut [Input::Buffer(&mut out)])
        .map_err(|error| error.to_string())?;
    Ok(out.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
}

#[test]
fn printing_gives_the_text_back() {
    for text in [PROGRAM.into(), format!("\u{feff}{}", PROGRAM.replace('\n', "\r\n"))] {
        assert_eq!(text.parse::<Module>().unwrap().to_string(), PROGRAM);
    }
}

#[test]
fn waves_meet_at_barriers_and_scan_their_own_lanes() {
    assert_eq!(run(PROGRAM, 32).unwrap()[30..34], [1488, 1520, 31, 61]);
    assert_eq!(run(PROGRAM, 64).unwrap()[30..34], [1488, 1520, 1551, 1581]);
}

#[test]
fn faults_name_their_place() {
    let error = run(&PROGRAM.replace("0xfc", "0x100"), 32).unwrap_err();
    assert!(
        error.starts_with("%10 in function \"main\", workgroup [0, 0, 0], wave 0: lane 0: 4 bytes at 0x100"),
        "{error}"
    );
    assert!(run(&PROGRAM.replace("const 0x1", "const 0x0"), 32).unwrap_err().contains("step limit"));
}

#[test]
fn mistakes_are_reported_with_their_lines() {
    for (from, to, expected) in [
        ("iadd %5 %2", "iadd %5 %9", "line 16: `%9` is not defined yet"),
        ("iadd %5 %2", "iadd %5 %6", "line 16: its types do not fit the operation"),
        ("return %11", "return %8", "line 20: an operand's region has closed"),
        ("call 0", "call 2", "line 23: no such function"),
    ] {
        assert_eq!(PROGRAM.replace(from, to).parse::<Module>().unwrap_err().to_string(), expected);
    }
}

#[test]
fn a_text_without_one_of_its_lines_or_words_is_refused_or_prints() {
    for piece in PROGRAM.split_inclusive('\n').chain(PROGRAM.split_inclusive([' ', '\n'])) {
        let start = piece.as_ptr().addr() - PROGRAM.as_ptr().addr();
        if let Ok(module) = [&PROGRAM[..start], &PROGRAM[start + piece.len()..]].concat().parse::<Module>() {
            assert_eq!(module.to_string().parse::<Module>().unwrap().to_string(), module.to_string());
        }
    }
}
