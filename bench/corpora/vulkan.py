"""Real Vulkan shaders. Each line of manifest.jsonl is a compute shader, or a vertex and a fragment shader."""

import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..packages import Package, naga
from ..process import Failed, note, run
from ..spirv import Module, Op, Storage, carve, rewrite
from . import ggml
from .shaders import Corpus, link

# The materials and the scenes of the glTF viewer.
LAYERS = {
    "textured": "HAS_NORMAL_MAP HAS_METALLIC_ROUGHNESS_MAP HAS_OCCLUSION_MAP HAS_EMISSIVE_MAP",
    "clearcoat": "MATERIAL_CLEARCOAT HAS_CLEARCOAT_MAP HAS_CLEARCOAT_NORMAL_MAP HAS_TANGENT_VEC4",
    "sheen": "MATERIAL_SHEEN HAS_SHEEN_COLOR_MAP HAS_BASECOLOR_UV_TRANSFORM",
    "glass": "MATERIAL_TRANSMISSION MATERIAL_VOLUME MATERIAL_IOR MATERIAL_DISPERSION HAS_THICKNESS_MAP",
    "iridescent": "MATERIAL_IRIDESCENCE MATERIAL_SPECULAR HAS_IRIDESCENCE_THICKNESS_MAP",
    "brushed": "MATERIAL_ANISOTROPY HAS_ANISOTROPY_MAP HAS_COLOR_0_VEC4",
}
LAYERS["layered"] = " ".join(LAYERS.values())
SCENES = {
    "ibl": "USE_IBL ALPHAMODE=0 TONEMAP_KHR_PBR_NEUTRAL",
    "lit_skinned": "USE_PUNCTUAL LIGHT_COUNT=4 ALPHAMODE=1 TONEMAP_ACES_HILL USE_SKINNING "
    "HAS_JOINTS_0_VEC4 HAS_WEIGHTS_0_VEC4",
    "both_morphed": "USE_IBL USE_PUNCTUAL LIGHT_COUNT=2 ALPHAMODE=2 USE_MORPHING HAS_MORPH_TARGETS WEIGHT_COUNT=4 "
    "HAS_MORPH_TARGET_POSITION MORPH_TARGET_POSITION_OFFSET=0 "
    "HAS_MORPH_TARGET_NORMAL MORPH_TARGET_NORMAL_OFFSET=4",
}

# Packages that ship SPIR-V: a prefix, the files that hold it, and how many pipelines are taken.
SHIPPED = [
    ("vkquake", Package("sid", "vkquake", "1.37.0+dfsg-1", "GPL-2.0-or-later"), "usr/games/vkquake", 24),
    ("gtk", Package("trixie", "libgtk-4-1", "4.18.6+ds-2", "LGPL-2.1-or-later"), "usr/lib/*/libgtk-4.so.1.*", 17),
    ("monado", Package("trixie", "monado-service", "25.0.0+dfsg-2", "BSL-1.0"), "usr/bin/monado-service", 8),
    ("vkbasalt", Package("trixie", "vkbasalt", "0.3.2.10-1+b2", "Zlib"), "usr/lib/*/vkbasalt/libvkbasalt.so", 10),
    ("vkmark", Package("trixie", "vkmark", "2025.01-1", "LGPL-2.1-or-later"), "usr/share/vkmark/shaders/*.spv", 6),
]


def without_zeroing(module: Module) -> Module:
    """naga's command has one invocation zero all workgroup memory. That costs RADV seconds, and would drown the rest."""
    shared = {variable for variable, storage, _ in module.variables if storage == Storage.WORKGROUP}

    def is_zeroing(opcode: int, operands: Sequence[int]) -> bool:
        return opcode == Op.STORE and operands[0] in shared and operands[1] in module.nulls

    return Module(rewrite(module.data, lambda opcode, operands: None if is_zeroing(opcode, operands) else operands))


def expand_wgsl(path: Path, shared: Path, defined: Sequence[str]) -> Iterator[str]:
    """The lines that vello's preprocessor leaves."""
    live: list[bool] = []
    for line in path.read_text().splitlines():
        directive = re.search(r"^[^/]*#(ifdef|ifndef|else|endif|import|enable) *(\w*)", line)
        word, argument = directive.groups() if directive else (None, None)
        if word in ("ifdef", "ifndef"):
            live.append((argument in defined) == (word == "ifdef"))
        elif word == "else":
            live[-1] = not live[-1]
        elif word == "endif":
            live.pop()
        elif all(live) and word == "import":
            yield from expand_wgsl(shared / f"{argument}.wgsl", shared, defined)
        elif all(live) and not word:
            yield re.sub(r"^let ", "const ", line)


def vello(corpus: Corpus) -> None:
    """A 2D renderer in compute shaders, from WGSL."""
    package = Package("crates", "vello_shaders", "0.12.1", "Apache-2.0 OR MIT")
    variants = {"fine": [[], ["msaa", "msaa8"], ["msaa", "msaa16"]], "pathtag_scan": [[], ["small"]]}
    text, binary = corpus.scratch / "in.wgsl", corpus.scratch / "out.spv"
    for path in sorted(package.root().glob("shader/*.wgsl")):
        for defined in variants.get(path.stem, [[]]):
            text.write_text("\n".join(expand_wgsl(path, path.parent / "shared", defined)))
            run(naga(), text, binary)
            # naga lays out workgroup memory explicitly, which Vulkan forbids and RADV accepts.
            name, module = "_".join([f"vello.{path.stem}", *defined[-1:]]), Module(binary.read_bytes())
            corpus.add(name, [without_zeroing(module)], package, rules="spv1.6")


def gltf(corpus: Corpus) -> None:
    """Physically based materials, skinning and morphing."""
    package = Package("npm", "@khronosgroup/gltf-viewer", "1.1.0", "Apache-2.0")
    bundle = package.path("dist/gltf-viewer.module.js").read_text()
    texts: dict[str, str] = {
        file: json.loads(re.findall(rf'(?m)^var {variable} = ("(?:[^"\\]|\\.)*")', bundle)[0])
        for file, variable in re.findall(r'shaderSources\.set\("(.+?)", (\w+)\)', bundle)
    }

    def add(name: str, files: Sequence[str], defines: str = "") -> None:
        head = "#version 450\n" + "".join(f"#define {define.replace('=', ' ')}\n" for define in defines.split())
        vertex, fragment = (re.sub(r"#include <(.+?)>", lambda at: texts[at[1]] + "\n", texts[file]) for file in files)
        corpus.add(f"gltf.{name}", link(head + vertex, head + fragment, corpus.scratch), package)

    views = sorted(set(re.findall(r"DEBUG_\w+", texts["pbr.frag"])) - {"DEBUG_NONE"})
    common = (
        "ALPHAMODE_OPAQUE=0 ALPHAMODE_MASK=1 ALPHAMODE_BLEND=2 DEBUG=0 HAS_NORMAL_VEC3 HAS_TEXCOORD_0_VEC2 "
        "HAS_BASE_COLOR_MAP MATERIAL_METALLICROUGHNESS DEBUG_NONE=0 "
    ) + " ".join(f"{view}={number}" for number, view in enumerate(views, 1))
    for layer, material in LAYERS.items():
        for scene, lighting in SCENES.items():
            add(f"{layer}_{scene}", ["primitive.vert", "pbr.frag"], f"{common} {material} {lighting}")
    add("cubemap", ["cubemap.vert", "cubemap.frag"])
    for name in ("ibl_filtering", "panorama_to_cubemap"):
        add(name, ["fullscreen.vert", f"{name}.frag"])


def kodi(corpus: Corpus) -> None:
    """Screen savers: fragment shaders with much arithmetic."""
    package = Package("trixie", "kodi-screensaver-shadertoy", "21.0.2+ds-1", "GPL-2.0-or-later")
    shaders = package.path("usr/share/kodi/addons/screensaver.shadertoy/resources/shaders")
    vertex = (shaders / "main_shadertoy_GL.vert.glsl").read_text().replace("#version 150", "#version 450")
    head = (
        "#version 450\n#define iGlobalTime iTime\n#define texture2D texture\n"
        "uniform vec3 iResolution; uniform vec4 iMouse, iDate; uniform float iTime, iChannelTime[4];\n"
        "uniform sampler2D iChannel0, iChannel1, iChannel2; out vec4 result;\n"
    )
    tail = "\nvoid main() { vec4 c = vec4(0); mainImage(c, gl_FragCoord.xy); result = c; }\n"
    effects = [path for path in shaders.glob("*.frag.glsl") if not re.match("main_|flaringtype[2-5]", path.name)]
    for path in sorted(sorted(effects, key=lambda path: (-path.stat().st_size, path.name))[:20]):
        try:
            modules = link(vertex, head + path.read_text(errors="replace") + tail, corpus.scratch)
        except Failed:
            note(f"left out {path.name}, which is not GLSL for Vulkan")
            continue
        corpus.add(f"kodi.{path.name.split('.')[0]}", modules, package)


def shipped(corpus: Corpus) -> None:
    """A game, a toolkit, a VR compositor, post-processing and a benchmark."""
    for prefix, package, files, count in SHIPPED:
        modules = [Module(data) for path in sorted(package.root().glob(files)) for data in carve(path.read_bytes())]
        corpus.add_shipped(prefix, modules, package, count)


def build(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Corpus(folder, Path(scratch))
        for part in (vello, gltf, kodi, shipped, ggml.add_to):
            part(corpus)
    (folder / "manifest.jsonl").write_text("".join(json.dumps(row) + "\n" for row in corpus.rows))
