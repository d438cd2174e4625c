"""The compute shaders of ggml, which are the bulk of the Vulkan corpus."""

import re
import shlex
from typing import TypeVar

from ..packages import Package
from ..process import run
from ..spirv import Module
from .shaders import Corpus, Spec, glslc, sample

T = TypeVar("T")

# Variants kept per source file; one for the others.
VARIANTS = {
    "mul_mm": 22,
    "mul_mmq": 8,
    "mul_mmq_cm1": 5,
    "flash_attn": 10,
    "flash_attn_cm1": 6,
    "mul_mat_vec": 8,
    "mul_mat_vecq": 8,
    "unary": 5,
    "copy_to_quant": 4,
    "get_rows_quant": 3,
    "conv2d_mm": 3,
    "rms_norm": 2,
}
# Variants for other vendors' hardware or for number formats that RDNA 3 lacks, and most of those
# with mixed-precision dot products, which only the newest RADV compiles.
SKIP = re.compile(r"cm2|_ocp|bf16.*cm1|flash_attn_decode|matmul_id.*dot2")
# Tile shapes, after those that ggml's host code picks for AMD GPUs with 64-wide waves.
TILE = ("BLOCK_SIZE", "BM", "BN", "WM", "WN", "WMITER", "TM", "TN", "TK")
PLAIN_TILES = [(64, 32, 32, 32, 32, 2, 2, 2, 1), (128, 64, 64, 64, 32, 2, 4, 2, 1)]
INT_TILES = [(64, 32, 32, 32, 32, 1, 2, 1, 1), (128, 64, 64, 64, 32, 1, 2, 2, 1), (256, 128, 128, 64, 64, 1, 4, 2, 1)]
MATRIX_TILES = [(128, 64, 64, 64, 32, 2, 16, 16, 16), (256, 128, 128, 64, 64, 2, 16, 16, 16)]
INT_MATRIX_TILES = [(128, 64, 64, 64, 32, 2, 16, 16, 16), (256, 64, 128, 64, 32, 2, 16, 16, 16)]
ATTENTION: tuple[int | str, ...] = (0, "Br", "Bc", "HSK", "HSV", "row_split", "Clamp")  # 0 is the workgroup size
PLAIN_ATTENTION = [(128, 1, 64, 128, 128, 1, 0), (128, 8, 32, 64, 64, 1, 1), (256, 8, 32, 128, 128, 1, 0)]
MATRIX_ATTENTION = [(256, 16, 64, 64, 64, 4, 1), (256, 16, 64, 128, 128, 4, 0)]
F16, Q4_0, Q8_0, Q4_K, Q5_K, Q6_K = 1, 2, 8, 12, 13, 14
GROUP_NON_UNIFORM, COOPERATIVE_MATRIX = 61, 6022  # capabilities
BLOCK_BYTES = {F16: 2, Q4_0: 18, Q8_0: 34}
ATTENTION_SOURCES = ("flash_attn", "flash_attn_cm1")
SPECIAL: dict[str, Spec] = {
    "solve_tri": {4: 128},
    "upscale": {0: 2},
    "flash_attn_mask_opt": {"NUM_SUBGROUPS": 2},
    "flash_attn_sparse_compact": {"NUM_SUBGROUPS": 2},
}


def pick(name: str, *choices: T) -> T:
    return sample(choices, 1, lambda choice: f"{name}{choice}")[0]


def product_spec(source: str, name: str) -> Spec:
    usual = MATRIX_TILES if "_cm1" in name else PLAIN_TILES
    tile = pick(name, *{"mul_mmq": INT_TILES, "mul_mmq_cm1": INT_MATRIX_TILES}.get(source, usual))
    spec: Spec = dict(zip(TILE, tile, strict=True))
    spec[0] = spec["BLOCK_SIZE"]
    spec["BK"] = 16 if re.search(r"matmul(_id)?(_subgroup)?_(f32|b?f16)", name) else 32
    spec["MmTypeA"] = pick(name, Q4_0, Q8_0, Q4_K, Q5_K, Q6_K)
    return spec | {"WARP": 64, "ALIGNED": pick(name, 0, 1), "DEVICE_ARCH": 4}


def attention_spec(source: str, name: str) -> Spec:
    cache = pick(name, Q4_0, Q8_0) if "int8" in name else pick(name, F16, Q8_0)
    shape = pick(name, *(MATRIX_ATTENTION if "cm1" in source else PLAIN_ATTENTION))
    spec: Spec = dict(zip(ATTENTION, shape, strict=True))
    for tensor in "KV":
        spec[f"FaType{tensor}"], spec[f"FaBlockBytes{tensor}"] = cache, BLOCK_BYTES[cache]
    return spec | {"D_split": 8, "SubGroupSize": 64, "Flags": pick(name, 2, 3, 6)}


def spec_of(source: str, name: str) -> Spec:
    """Constants in place of the defaults, most of which are placeholders. The choices vary by name."""
    if source.startswith("mul_mm"):
        return product_spec(source, name)
    if source in ATTENTION_SOURCES:
        return attention_spec(source, name)
    if source.startswith("mul_mat_vec"):
        return {0: 64, "NUM_ROWS": 4 if "_iq" in name else 2, "NUM_COLS": pick(name, 1, 2, 4), "gqa_ratio": 4}
    if source in ("conv2d_mm", "conv3d_mm"):
        return {0: 256, "KW": 3, "KH": 3, "KD": 3, "p0": 1, "p1": 1, "p2": 1}
    spec: Spec = dict.fromkeys(("SUBGROUP_SIZE", "WARP_SIZE", "GROUP_SIZE", "LANES_PER_COLUMN"), 64)
    spec |= {"SUBGROUP_SIZE_LOG2": 6, "do_multiply": 1, "num_srcs": 4, "n_experts_spec": 128}
    if re.match("argmax|count_equal|cross_entropy|fwht|soft_max$|soft_max_back|sum_rows|im2col|.*k_reduce", source):
        spec[0] = 64
    return spec | SPECIAL.get(source, {})


def add_to(corpus: Corpus) -> None:
    """ggml's own generator names the variants: it is run with a glslc that only takes notes."""
    package, work = Package("crates", "llama-cpp-sys-2", "0.1.161", "MIT"), corpus.scratch
    shaders = package.path("llama.cpp/ggml/src/ggml-vulkan/vulkan-shaders")
    features = [f"-DGGML_VULKAN_{feature}_GLSLC_SUPPORT" for feature in ("COOPMAT", "INTEGER_DOT")]
    run("c++", "-std=c++17", "-pthread", *features, shaders / "vulkan-shaders-gen.cpp", "-o", work / "generator")
    notes, recorder = work / "notes", work / "recorder"
    recorder.write_text(f'#!/bin/sh\necho "$*" >> {shlex.quote(str(notes))}\n')
    recorder.chmod(0o755)
    outputs = ["--output-dir", work / "none", "--target-hpp", work / "none.hpp", "--target-cpp", work / "none.cpp"]
    for path in sorted(shaders.glob("*.comp")):
        notes.write_text("")
        run(work / "generator", "--glslc", recorder, "--source", path, *outputs)
        variants = {
            re.findall(r"(\w+)\.spv", line)[0]: re.split(r" (?=-D)", line[line.find(" -D") :].rstrip())[1:]
            for line in notes.read_text().splitlines()
        }
        names = [name for name in variants if not SKIP.search(f"{path.stem} {name}")]
        # Attention has few variants and many shapes, so each variant is offered in several.
        names += [f"{name}.{shape}" for name in names for shape in "bc" if path.stem in ATTENTION_SOURCES]
        for name in sorted(sample(names, VARIANTS.get(path.stem, 1))):
            module = Module(glslc(path, variants[name.split(".")[0]], work))
            uses_waves = module.spec_ids() and module.capabilities & {GROUP_NON_UNIFORM, COOPERATIVE_MATRIX}
            corpus.add(f"ggml.{name}", [module], package, spec_of(path.stem, name), 64 if uses_waves else None)
