"""The installed package, as a user calls it."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import madder
import numpy as np
import pytest

SHADER = """
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@compute @workgroup_size(64) fn twice(@builtin(global_invocation_id) id: vec3u) { var x = 2u; words[id.x] *= x; }
@compute @workgroup_size(1) fn slow() { for (var i = 0u; i < 300000; i++) { words[0] = words[0] * 5 + i; } }
"""
WGSL = "-x wgsl"
KERNEL = """
OpCapability Kernel
OpCapability Addresses
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
OpDecorate %spec SpecId 5
%void = OpTypeVoid
%u32 = OpTypeInt 32 0
%global = OpTypePointer CrossWorkgroup %u32
%local = OpTypePointer Workgroup %u32
%type = OpTypeFunction %void %global %local %u32
%spec = OpSpecConstant %u32 0
%k = OpFunction %void None %type
%p = OpFunctionParameter %global
%q = OpFunctionParameter %local
%x = OpFunctionParameter %u32
%start = OpLabel
OpStore %q %x
%y = OpLoad %u32 %q
%sum = OpIAdd %u32 %y %spec
OpStore %p %sum
OpReturn
OpFunctionEnd
"""


def test_a_shader_runs_on_an_array_of_any_layout() -> None:
    program = madder.compile(SHADER, "MI300X", options=WGSL)
    whole = np.arange(200, dtype=np.uint32).reshape(10, 20)
    expected = whole * np.tile(np.array([2, 1], np.uint32), 10)
    madder.run(program, whole[:, ::2], kernel="twice")
    np.testing.assert_array_equal(whole, expected)


def test_values_local_memory_and_constants_reach_a_kernel() -> None:
    result = np.zeros(1, np.int32)
    madder.run(madder.compile(KERNEL, "gfx1030", constants={5: 100}), result, 4, -7)
    assert result[0] == 93
    madder.run(madder.compile(KERNEL, "gfx900").code, result, 4, 1.5, global_size=(2, 2), local_size=(1, 2))
    assert result.view(np.float32)[0] == 1.5


def test_kernels_and_statistics_describe_the_object() -> None:
    program = madder.compile(SHADER, "gfx1201", options=WGSL + " -fstack-uav", entries=["twice"])
    arguments = [("words", "global_buffer", 0, 8, None), ("words.length", "by_value", 8, 4, 0)]
    assert program.kernels == [("twice", arguments, (64, 1, 1))]
    assert [(row["name"], row["wave"]) for row in madder.statistics(program)] == [("twice", 32)]
    assert "s_endpgm" in madder.disassemble(program) and "-fstack-uav" in program.log


def test_threads_share_a_module(tmp_path: Path) -> None:
    (tmp_path / "a.wgsl").write_text(SHADER)
    module, targets = madder.Module(tmp_path / "a.wgsl"), ["gfx803", "gfx90a", "gfx1100"] * 4
    assert module.entry_points == ["twice", "slow"]
    with ThreadPoolExecutor(4) as pool:
        programs = list(pool.map(lambda target: module.compile(target, entries=["slow"]), targets))
    assert programs == [madder.compile(SHADER, target, options=WGSL, entries=["slow"]) for target in targets]


def test_the_gil_is_released() -> None:
    """With so long an interval, this thread runs again before the other ends only if that gives the lock up."""
    program, words = madder.compile(SHADER, "gfx1100", options=WGSL), np.zeros(1, np.uint32)
    worker, interval = (
        threading.Thread(target=lambda: madder.run(program, words, kernel="slow")),
        sys.getswitchinterval(),
    )
    sys.setswitchinterval(100)
    worker.start()
    was_running = words[0] == 0
    worker.join()
    sys.setswitchinterval(interval)
    assert was_running and words[0] != 0


def test_spirv_is_optimised() -> None:
    spirv = madder.compile(SHADER, "gfx1100", options=WGSL + " -fe-gen-spirv").code
    smaller, words = madder.optimize(spirv), np.ones(64, np.uint32)
    assert len(madder.optimize(spirv, ["-O", "--strip-debug"])) < len(smaller) < len(spirv)
    madder.run(madder.compile(smaller, "gfx1100"), words, kernel="twice")
    assert set(words) == {2}


def test_mistakes_raise_errors_that_name_them() -> None:
    program, word = madder.compile(KERNEL, "gfx1100"), np.zeros(1, np.uint32)
    for kind, words, call in [
        (ValueError, "nearest", lambda: madder.compile(KERNEL, "gfx1199")),
        (ValueError, "-O9", lambda: madder.compile(KERNEL, "gfx900", options="-O9")),
        (ValueError, "no pass", lambda: madder.optimize(b"", ["--what"])),
        (madder.Error, "line 2", lambda: madder.compile("OpCapability Kernel\nOpNonsense", "gfx900")),
        (madder.Error, "code object", lambda: madder.statistics(b"text")),
        (madder.Error, "store", lambda: madder.run(program, None, 4, 1)),
        (TypeError, "takes 3 arguments", lambda: madder.run(program, word)),
        (TypeError, "argument 0", lambda: madder.run(program, 1.0, 4, 1)),
        (TypeError, "byte order", lambda: madder.run(program, word.astype(">u4"), 4, 1)),
        (ValueError, "among: k", lambda: madder.run(program, kernel="j")),
    ]:
        with pytest.raises(kind, match=words):
            call()
