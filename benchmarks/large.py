"""Time and peak memory of `subpixel run` on stacks up to 4 GB, over tenfold ranges of size.

    python benchmarks/large.py [--folder SCRATCH]

It needs 10 GB of free disk, in SCRATCH and for temporary files together.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from common import COMMAND, header, row, run_process
from scipy import ndimage

JOBS = [(200, 1024), (2000, 1024), (16, 2590), (16, 8192)]


def simulated_frames(count, side):
    """A random texture at half-pixel steps, made frame by frame so that it fits in memory."""
    rng = np.random.default_rng(0)
    scene = ndimage.gaussian_filter(rng.random((2 * side + 8,) * 2, np.float32) ** 4, 1.0)
    scene = ndimage.uniform_filter(scene, 2, output=scene)
    for top, left in rng.integers(0, 8, (count, 2)):
        noise = rng.standard_normal((side, side), np.float32)
        yield (500 + 5000 * scene[top::2, left::2][:side, :side] + 20 * noise).astype(np.uint16)


def main(folder):
    header(
        "Simulated stack, at 2x", "On disk, GB", "Seconds", "Per input gigapixel", "Peak memory, GB"
    )
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        source, target = Path(scratch, "stack.ome.tif"), Path(scratch, "result.ome.zarr")
        for count, side in JOBS:
            tifffile.imwrite(
                source,
                simulated_frames(count, side),
                shape=(count, side, side),
                dtype=np.uint16,
                bigtiff=True,
                metadata={"axes": "TYX"},
            )
            seconds, memory, _ = run_process(COMMAND, "run", str(source), "-o", str(target))
            row(
                f"{count} x {side} x {side}",
                source.stat().st_size / 1e9,
                seconds,
                seconds / (count * side**2 / 1e9),
                memory,
            )
            shutil.rmtree(target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--folder", help="where the stacks are written")
    main(parser.parse_args().folder)
