"""How long the command takes to answer, on its first run after installing and on later ones.

python benchmarks/startup.py
"""

import os
import tempfile
from pathlib import Path
from statistics import median

import tifffile
from common import COMMAND, header, row, run_process, stack_of

if __name__ == "__main__":
    header("Process", "Seconds")
    row("`subpixel --help`", median(run_process(COMMAND, "--help")[0] for _ in range(5)))
    with tempfile.TemporaryDirectory() as folder:
        stack = Path(folder, "stack.tif")
        tifffile.imwrite(stack, stack_of(16, (128, 128))[1], imagej=True, metadata={"axes": "TYX"})
        command = COMMAND, "run", str(stack), "-o", str(Path(folder, "result.tif")), "--overwrite"
        fresh = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "kernels"))}
        first, *later = (run_process(*command, env=fresh)[0] for _ in range(6))
    row("`subpixel run` on 16 x 128 x 128, first run, with compilation", first)
    row("The same, later runs", median(later))
