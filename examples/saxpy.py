"""Compiles a kernel, runs it on the emulator, and prints its statistics."""

from pathlib import Path

import madder
import numpy as np

program = madder.compile(Path(__file__).with_suffix(".wgsl"), "gfx1100")
x, y = np.arange(256, dtype=np.float32), np.ones(256, dtype=np.float32)
madder.run(program, np.float32(2), x, y)
np.testing.assert_array_equal(y, 2 * x + 1)
print(y[:4], madder.statistics(program)[0])
