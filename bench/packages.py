"""Fetches pinned tools and packages into the data folder, each with its registry's own client."""

import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .process import Failed, note, run

DEFAULT_DATA = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "madder-bench"
DATA = Path(os.environ.get("MADDER_BENCH_DATA") or DEFAULT_DATA).resolve()

# The Debian package of each program that must be installed.
PROGRAMS = {
    "clang-22": "clang-22",
    "llvm-objdump-22": "llvm-22",
    "ld.lld-22": "lld-22",
    "clang-15": "clang-15",
    "llvm-spirv-15": "llvm-spirv-15",
    "time": "time",
    "c++": "g++",
}
SHADER_TOOLS = ["glslang=16.6.0", "shaderc=2026.3", "spirv-tools=2026.2"]
NAGA = "30.0.1"


def install_programs() -> None:
    if missing := [package for program, package in PROGRAMS.items() if not shutil.which(program)]:
        apt_get = [*(["sudo"] if os.geteuid() else []), "apt-get", "-qq", "-y"]
        run(*apt_get, "update")
        run(*apt_get, "install", "--no-install-recommends", *missing)


def filled(folder: Path, fill: Callable[[Path], object]) -> Path:
    """`folder`, which `fill` makes from an empty one unless an earlier run has finished doing so."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (partial := Path(scratch) / "partial").mkdir()
            fill(partial)
            partial.rename(folder)
    return folder


def conda(wanted: Path, prefix: Path, *specs: str) -> Path:
    """`wanted`, which is in a prefix that holds these packages from conda-forge."""
    if not wanted.exists():
        verb = "install" if (prefix / "conda-meta").exists() else "create"
        run("micromamba", verb, "-y", "-q", "-p", prefix, "-c", "conda-forge", *specs)
    return wanted


def shader_tool(name: str) -> Path:
    return conda(DATA / "tools/bin" / name, DATA / "tools", *SHADER_TOOLS)


def device_libraries() -> Path:
    # Its prefix lies inside that of the tools, which must be made first.
    shader_tool("spirv-val")
    prefix = DATA / "tools/rocm-device-libs-6.4.3"
    return conda(prefix / "lib/amdgcn/bitcode", prefix, "--no-deps", "rocm-device-libs=6.4.3")


def naga() -> Path:
    def install(root: Path) -> None:
        run("cargo", "install", "--debug", "--locked", "--root", root, f"naga-cli@{NAGA}", cwd=root)

    return filled(DATA / f"naga-{NAGA}", install) / "bin/naga"


@cache
def apt_get(suite: str) -> tuple[str, ...]:
    """apt-get for one Debian suite, from the system's mirror, with lists of its own and nothing installed."""
    state = DATA / "apt" / suite
    for folder in ("lists/partial", "cache/archives/partial"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    mirror = run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", "Release: bookworm")
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    source = f"deb [signed-by={keyring} target=Packages] {mirror.split()[0]} {suite} main\n"
    (state / "sources.list").write_text(source)
    settings = {
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": state / "lists",
        "Dir::State::status": "/dev/null",
        "Dir::Cache": state / "cache",
        "APT::Sandbox::User": "root",
        "Acquire::Languages": "none",
    }
    command = ("apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items()))
    run(*command, "update")
    return command


@dataclass(frozen=True)
class Package:
    """A package whose files are read. It is unpacked, and never installed."""

    # "crates", "npm" or a suite of Debian.
    registry: str
    name: str
    version: str
    licence: str

    def root(self) -> Path:
        return filled(DATA / "unpacked" / f"{self.name.split('/')[-1]}-{self.version}", self._unpack)

    def _unpack(self, folder: Path) -> None:
        if self.registry == "crates":
            run("cargo", "info", f"{self.name}@{self.version}", cwd=folder)
            home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
            archive = next(home.glob(f"registry/cache/*/{self.name}-{self.version}.crate"))
        elif self.registry == "npm":
            archive = folder / run("npm", "pack", "--silent", f"{self.name}@{self.version}", cwd=folder).split()[-1]
        else:
            try:
                run(*apt_get(self.registry), "download", f"{self.name}={self.version}", cwd=folder)
            except Failed:
                note(f"{self.name} {self.version} has left {self.registry}: taking its successor")
                run(*apt_get(self.registry), "download", self.name, cwd=folder)
            run("dpkg", "-x", next(folder.glob("*.deb")), folder)
            return
        run("tar", "xf", archive, "--strip-components=1", "--no-same-owner", "-C", folder)

    def path(self, pattern: str) -> Path:
        return min(self.root().glob(pattern))

    def embedded(self, pattern: str, marker: str) -> str:
        """The shortest long C string that holds `marker`, in a binary that carries its kernels inside."""
        strings = self.path(pattern).read_bytes().split(b"\0")
        return min((text for text in strings if len(text) > 200 and marker.encode() in text), key=len).decode("latin-1")

    def credit(self) -> dict[str, str]:
        return {"package": self.name, "version": self.version, "licence": self.licence}
