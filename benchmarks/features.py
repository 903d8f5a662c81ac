"""The time and peak memory of every feature, through Python, the viewer and the command.

    xvfb-run -a python benchmarks/features.py [NAME ...]

Each cell is a process of its own. Python and the viewer (`sp.enhance`, which is what the widget
runs) are timed on their second call. The command is timed whole: start, read, run, verdict, write.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from common import COMMAND, PSF, header, row, run_process, simulation, stack_of

import napari_subpixel as sp

SIZES = [(16, 128), (32, 768)]
# For each feature, the kind of stack and the options of the run.
RUNS = {
    "defaults": ("plain", {}),
    "huber": ("plain", {"prior": "huber"}),
    "gaussian": ("plain", {"prior": "gaussian"}),
    "mean": ("plain", {"prior": "mean"}),
    "steepest descent": ("plain", {"prior": "mean", "solver": "descent"}),
    "multilevel, mean": ("plain", {"method": "multilevel", "prior": "mean"}),
    "multilevel, adaptive": ("plain", {"method": "multilevel"}),
    "scale 4": ("plain", {"scale": 4}),
    "rigid": ("turning", {"motion": "rigid"}),
    "affine": ("turning", {"motion": "affine"}),
    "hot pixels, rays and pattern": ("faulty", {}),
    "bending": ("bending", {}),
    "3 channels": ("TCYX", {}),
    "3 z-planes": ("TZYX", {}),
    "movie, blocks of 8": ("plain", {"window": 8}),
}
# What can follow a run, or stand alone: as Python, and as a command where there is one.
STEPS = {
    "register": (lambda path, result: sp.register(result.stack), ["register", "-o", "shifts.csv"]),
    "quick verdict": (lambda path, result: sp.quick_verdict(result.stack), ["check"]),
    "verdict and resolution": (lambda path, result: result.verdict, None),
    "residuals": (lambda path, result: result.residuals, None),
    "preview, 128 x 128": (lambda path, result: result.preview((0, 128, 0, 128), strength=2), None),
    "report": (lambda path, result: result.report(path.with_name("r.html"), overwrite=True), None),
    "read": (lambda path, result: np.asarray(sp.read(path)), None),
    "write OME-TIFF": (
        lambda path, result: result.save(path.with_name("r.tif"), overwrite=True),
        None,
    ),
    "write OME-Zarr": (
        lambda path, result: result.save(path.with_name("r.zarr"), overwrite=True),
        None,
    ),
}


def write_stack(path, kind, count, side):
    motion = {"degrees": np.linspace(0, 2, count)} if kind == "turning" else {}
    if kind == "bending":
        motion = {"bends": simulation.smooth_bends(count, (side, side), (12, 12))}
    stack, frames = stack_of(count, (side, side), **motion)
    if kind == "faulty":
        frames += stack.rng.normal(0, 2, (side, side)) + 900 * (
            stack.rng.random((side, side)) < 1e-3
        )
        frames += 900 * (stack.rng.random(frames.shape) < 1e-5)
    if kind.isupper():
        frames = np.stack([frames, 220 - stack.frames(), stack.frames(5)], axis=1)
    counts = (8 * frames + 200).astype(np.uint16)
    tifffile.imwrite(
        path, counts, imagej=True, metadata={"axes": kind if kind.isupper() else "TYX"}
    )


def seconds_in_this_process(interface, name, path):
    stack = sp.read(path)
    frames, options = (
        np.asarray(stack),
        {"psf": PSF, "axes": stack.axes} | RUNS.get(name, ("", {}))[1],
    )
    if interface == "viewer":
        import napari

        viewer = napari.Viewer()
        layer = viewer.add_image(frames)
    for _ in range(2):
        if name in STEPS:
            result = sp.reconstruct(frames, **options)
            if name.startswith(("write", "report")):
                result.as_stack()  # The verdict, which they hold, is timed by itself.
        start = time.perf_counter()
        if name in STEPS:
            STEPS[name][0](path, result)
        elif interface == "viewer":
            sp.enhance(viewer, layer, **options)
        else:
            sp.reconstruct(frames, **options)
    return time.perf_counter() - start


def cells(name, path):
    for interface in ("python", "viewer"):
        if interface == "viewer" and name in STEPS:
            yield ""
            continue
        _, memory, printed = run_process(
            sys.executable, __file__, "--cell", json.dumps([interface, name, str(path)])
        )
        yield f"{float(printed.splitlines()[-1]):.2f} s, {memory:.1f} GB"
    if name in RUNS:
        flags = [text for key, value in RUNS[name][1].items() for text in (f"--{key}", str(value))]
        words = ["run", "-o", "out.tif", "--psf", str(PSF), *flags]
    else:
        words = STEPS[name][1]
    if words is None:
        yield ""
        return
    words = [str(path.with_name(w)) if w.endswith((".tif", ".csv")) else w for w in words]
    seconds, memory, _ = run_process(COMMAND, *words, *["--overwrite"] * ("-o" in words), str(path))
    yield f"{seconds:.1f} s, {memory:.1f} GB"


def main(names):
    for count, side in SIZES:
        header(f"{count} simulated frames of {side} x {side}", "Python", "Viewer", "Command")
        with tempfile.TemporaryDirectory() as folder:
            for name in names or [*RUNS, *STEPS]:
                kind = RUNS[name][0] if name in RUNS else "plain"
                path = Path(folder, f"{kind}.tif")
                if not path.exists():
                    write_stack(path, kind, count, side)
                row(name, *cells(name, path))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join([*RUNS, *STEPS]))
    parser.add_argument("--cell", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.cell:
        interface, name, path = arguments.cell
        print(seconds_in_this_process(interface, name, Path(path)))
    else:
        main(arguments.names)
