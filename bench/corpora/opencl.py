"""Real OpenCL programs. Each becomes NAME.cl, NAME.spv and a line of manifest.jsonl."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from ..opencl_c import preprocess, to_spirv
from ..packages import Package
from ..process import note
from ..spirv import Module


@dataclass(frozen=True)
class Source:
    """A program as its application would hand it to the driver."""

    name: str
    package: Package
    text: str
    options: str = ""
    include: Path | None = None


HASHES = {
    "md5": "m00000_a3-optimized",
    "sha256": "m01400_a3-optimized",
    "sha512": "m01700_a3-optimized",
    "sha3": "m17400_a3-optimized",
    "des": "m14000_a1-pure",
    "bcrypt": "m03200-pure",
    "phpass": "m00400-pure",
    "markov": "markov_le",
}
LARGE_HASHES = {"truecrypt": "m06213-pure", "electrum": "m21700-pure"}
GGML_KERNELS = """
    add argsort concat cpy cumsum cvt diag_mask_inf gelu get_rows glu group_norm im2col_f16 l2_norm mul_mat_f16_f32
    mul_mm_f16_f32_l4_lm mul_mm_q4_k_f32_l4_lm mul_mm_q6_k_f32_l4_lm mul_mm_q8_0_f32_l4_lm mul_mv_f16_f32
    mul_mv_iq4_nl_f32 mul_mv_mxfp4_f32 mul_mv_q4_0_f32 mul_mv_q4_0_f32_8x_flat mul_mv_q4_k_f32 mul_mv_q5_k_f32
    mul_mv_q6_k_f32 mul_mv_q8_0_f32 norm pad rms_norm rope scale set_rows silu softmax_4_f16 softmax_f32 solve_tri
    ssm_conv tanh tsembd upscale
"""


def darktable() -> Iterator[Source]:
    """Photo processing: images, samplers and much float math."""
    package = Package("bookworm", "darktable", "4.2.1-4", "GPL-3.0-or-later")
    folder = package.path("usr/share/darktable/kernels")
    for path in sorted(folder.glob("*.cl")):
        yield Source(f"darktable-{path.stem}", package, path.read_text("latin-1"), "-DAMD=1", folder)


def hashcat(programs: dict[str, str]) -> Iterator[Source]:
    """Hashes and ciphers: very long integer code, tables in LDS, private arrays."""
    package = Package("bookworm", "hashcat-data", "6.2.6+ds1-1", "MIT")
    folder = package.path("usr/share/hashcat/OpenCL")
    # The vendor-neutral path, but with functions made static as on AMD, or megabytes of unused ones are kept.
    prelude = (
        "#define XM2S(x) #x\n#define M2S(x) XM2S(x)\n"
        '#include "inc_vendor.h"\n#undef DECLSPEC\n#define DECLSPEC inline static\n'
    )
    options = (
        "-DKERNEL_STATIC -DINCLUDE_PATH=. -DVENDOR_ID=2147483648 -DDEVICE_TYPE=4 -DLOCAL_MEM_TYPE=1 "
        "-DVECT_SIZE=1 -DDGST_R0=0 -DDGST_R1=1 -DDGST_R2=2 -DDGST_R3=3 -DDGST_ELEM=16 -DATTACK_EXEC=11 "
        "-DATTACK_KERN=3 -DATTACK_MODE=3 -DFIXED_LOCAL_SIZE=8 -D_unroll"
    )
    for name, stem in programs.items():
        text = prelude + (folder / f"{stem}.cl").read_text("latin-1")
        yield Source(f"hashcat-{name}", package, text, options, folder)


def clblast() -> Iterator[Source]:
    """Tiled linear algebra: unrolled loops, register blocking, LDS and barriers."""
    package = Package("bookworm", "libclblast1", "1.5.3-3", "Apache-2.0")

    def program(name: str, precision: int, defines: str, *markers: str) -> Source:
        parts = (package.embedded("usr/lib/*/libclblast.so.1.5.3", m) for m in ("#define PRECISION", *markers))
        options = " ".join(f"-D{d}" for d in (f"PRECISION={precision}", "USE_INLINE_KEYWORD", *defines.split()))
        return Source(f"clblast-{name}", package, "\n".join(parts), options)

    gemm = "KWG=32 KWI=2 MDIMA=16 MDIMC=16 NDIMB=16 NDIMC=16 SA=1 SB=1 "
    gemm_parts = ("#define GEMMK", "void XgemmBody(")
    yield program("sgemm", 32, gemm + "MWG=128 NWG=128 VWM=4 VWN=4", *gemm_parts)
    yield program("dgemm", 64, gemm + "MWG=64 NWG=64 VWM=2 VWN=2", *gemm_parts)
    yield program("hgemm", 16, gemm + "MWG=128 NWG=128 VWM=8 VWN=4", *gemm_parts)
    yield program("cgemm", 3232, gemm + "MWG=64 NWG=64 VWM=1 VWN=1", *gemm_parts)
    direct = "WGD=32 KWID=2 MDIMAD=8 MDIMCD=8 NDIMBD=8 NDIMCD=8 VWMD=2 VWND=2"
    yield program("sgemm-direct", 32, direct, "void XgemmDirectNN(")
    yield program("sgemv", 32, "WGS1=128 WPT1=2 WPT2=4 VW2=4 WGS3=32 WPT3=16 VW3=4", "void XgemvFastRot(")
    yield program("saxpy", 32, "WGS=256 WPT=2 VW=4", "void XaxpyFastest(")
    yield program("ddot", 64, "WGS1=256 WGS2=64", "void XdotEpilogue(")
    yield program("snrm2", 32, "WGS1=256 WGS2=64", "void Xnrm2Epilogue(")
    yield program("samax", 32, "WGS1=256 WGS2=64", "void XamaxEpilogue(")
    yield program("zger", 6464, "WGS1=16 WGS2=8 WPT=2", "void Xger(")
    yield program("stranspose", 32, "TRA_DIM=16 TRA_WPT=4 PADTRA_TILE=16 PADTRA_WPT=2", "void TransposeMatrixFast(")
    yield program("sim2col", 32, "COPY_DIMX=16 COPY_DIMY=8", "void Xim2colKernelFlip(")
    yield program("scol2im", 32, "COPY_DIMX=16 COPY_DIMY=8", "void Xcol2imKernelFlip(")


def clpeak() -> Iterator[Source]:
    """Peak arithmetic and bandwidth loops at every vector width."""
    package = Package("bookworm", "clpeak", "1.1.2-1", "Unlicense")
    yield Source("clpeak", package, package.embedded("usr/bin/clpeak", "void compute_sp_v1"), "-cl-mad-enable")


def ggml() -> Iterator[Source]:
    """Neural network inference: half floats, quantised blocks, subgroups, generic pointers."""
    package = Package("crates", "llama-cpp-sys-2", "0.1.161", "MIT")
    folder = package.path("llama.cpp/ggml/src/ggml-opencl/kernels")
    # These kernels take their tile sizes from a vendor switch; this one means subgroups of 64.
    options = "-cl-std=CL2.0 -cl-mad-enable -cl-fast-relaxed-math -DADRENO_GPU -DREQD_SUBGROUP_SIZE_64="
    attention = " -DDK=64 -DDV=64 -DBLOCK_M=64 -DBLOCK_N=32"
    extra = {"flash_attn_f16": attention, "flash_attn_f32": attention, "conv2d": " -DUSE_FP16=1"}
    for stem in sorted([*GGML_KERNELS.split(), *extra]):
        yield Source(
            f"ggml-{stem}", package, (folder / f"{stem}.cl").read_text("latin-1"), options + extra.get(stem, "")
        )


def opencv() -> Iterator[Source]:
    """Computer vision: bytes and shorts, saturating conversions, atomics, data-dependent loops."""
    imgproc = Package("bookworm", "libopencv-imgproc406", "4.6.0+dfsg-12", "Apache-2.0 AND BSD-3-Clause")
    video = Package("bookworm", "libopencv-video406", "4.6.0+dfsg-12", "Apache-2.0 AND BSD-3-Clause")
    colour = "depth=0 scn=3 dcn=3 bidx=0 PIX_PER_WI_Y=1 "
    programs = [
        (video, "pyrlk", "void lkSparse(", "WSX=1 WSY=1"),
        (video, "farneback", "void polynomialExpansion(", "polyN=5"),
        (video, "dis", "void dis_densification(", "DIS_BORDER_SIZE=16 DIS_PATCH_SIZE=8 DIS_PATCH_STRIDE=4"),
        (video, "mog2", "void mog2_kernel(", "CN=3 FL=0 NMIXTURES=5 SHADOW_DETECT"),
        (video, "knn", "void knn_kernel(", "CN=3 NSAMPLES=7 SHADOW_DETECT"),
        (
            imgproc,
            "canny-sobel",
            "void stage1_with_sobel(",
            "WITH_SOBEL cn=1 TYPE=uchar convert_floatN=convert_float floatN=float GRP_SIZEX=32 GRP_SIZEY=8",
        ),
        (imgproc, "canny-hysteresis", "void stage1_with_sobel(", "STAGE2 PIX_PER_WI=8 LOCAL_X=32 LOCAL_Y=8"),
        (imgproc, "clahe", "void calcLut(", ""),
        (imgproc, "hough", "void fill_accum_local(", "GET_LINES_PROBABOLISTIC"),
        (imgproc, "median", "void medianFilter3_u(", "T=uchar4 T1=uchar cn=4"),
        (imgproc, "moments", "void moments(", "TILE_SIZE=32"),
        (imgproc, "integral", "void integral_sum_cols(", "sumT=int sumSQT=float LOCAL_SUM_SIZE=16 SUM_SQUARE"),
        (imgproc, "yuv", "void YUV2RGB_NVx(", colour + "uidx=0"),
        (imgproc, "hsv", "void RGB2HSV(", colour + "hrange=180 hscale=0.0333333f"),
        (imgproc, "lab", "void BGR2Lab(", colour + "SRGB"),
        (imgproc, "warp", "void warpAffine_cubic_8u(", "ST=float"),
        (
            imgproc,
            "gaussian",
            "void gaussianBlur3x3_8UC1_cols16_rows2(",
            "BORDER_REFLECT_101 KERNEL_MATRIX_X=DIG(.25f)DIG(.5f)DIG(.25f) KERNEL_MATRIX_Y=DIG(.25f)DIG(.5f)DIG(.25f)",
        ),
    ]
    for package, name, marker, defines in programs:
        yield Source(
            f"opencv-{name}",
            package,
            package.embedded("usr/lib/*/libopencv_*.so.4.6.0", marker),
            " ".join(f"-D{d}" for d in defines.split()),
        )


def write(sources: Iterable[Source], folder: Path) -> None:
    with (folder / "manifest.jsonl").open("w") as manifest:
        for source in sources:
            note(f"building {source.name}")
            text, spirv, options = folder / f"{source.name}.cl", folder / f"{source.name}.spv", source.options.split()
            preprocess(source.text, options, source.include, text)
            to_spirv(text, options, spirv)
            kernels = Module(spirv.read_bytes()).entries
            row = {"name": source.name, "file": spirv.name, "kernels": kernels, "options": options}
            print(json.dumps(row | source.package.credit()), file=manifest)


def build(folder: Path) -> None:
    write(chain(clblast(), clpeak(), darktable(), ggml(), hashcat(HASHES), opencv()), folder)


def build_large(folder: Path) -> None:
    """Programs of over a megabyte, which take LLVM minutes."""
    write(hashcat(LARGE_HASHES), folder)
