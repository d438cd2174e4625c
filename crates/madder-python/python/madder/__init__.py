"""A compiler from SPIR-V to AMD GPU code objects, with an emulator.

Every function may be called from any thread, and releases the GIL while it works. A refused input raises `Error`, and
a target or an option that is not understood raises `ValueError`.
"""

from ._compile import Argument, Kernel, Module, Program, Source, compile, disassemble, optimize, statistics
from ._madder import VERSION, Error
from ._run import run

__version__ = VERSION
__all__ = [
    "Argument",
    "Error",
    "Kernel",
    "Module",
    "Program",
    "Source",
    "compile",
    "disassemble",
    "optimize",
    "run",
    "statistics",
]
