"""What the benchmarks share: simulated stacks, timing, peak memory and Markdown tables."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

import simulation  # noqa: E402

COMMAND = str(Path(sys.executable).with_name("subpixel"))
PSF = 0.3


def tissue(shape, fineness, rng):
    """scikit-image's histology picture, two of its pixels to a camera pixel, mirrored to fit."""
    from skimage import color, data, transform

    picture = transform.rescale(200 * color.rgb2gray(data.immunohistochemistry()), fineness / 2)
    more = [(0, max(0, want - have)) for want, have in zip(shape, picture.shape, strict=True)]
    return np.pad(picture, more, "symmetric")[: shape[0], : shape[1]]


def stack_of(count, shape, scale=2, scene=tissue, seed=0, **motion):
    """A simulation and its float32 frames, with read noise of 1% of the range."""
    stack = simulation.simulate(scene, shape, count, scale=scale, psf=PSF, seed=seed, **motion)
    return stack, stack.frames().astype(np.float32)


def psnr(stack, image):
    return 20 * np.log10(200 / stack.error(image, border=8))


def in_turns(runners, rounds=3):
    """Each runner's median seconds and last outcome. They take turns, after a warm-up round."""
    seconds, outcomes = {name: [] for name in runners}, {}
    for _ in range(rounds + 1):
        for name, run in runners.items():
            start = time.perf_counter()
            outcomes[name] = run()
            seconds[name].append(time.perf_counter() - start)
    return {name: float(np.median(times[1:])) for name, times in seconds.items()}, outcomes


def run_process(*command, env=None):
    """A command's seconds, its peak resident memory in GB, and what it printed."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env
    )
    while True:
        try:
            printed, _ = process.communicate(timeout=0.01)
            break
        except subprocess.TimeoutExpired:
            peak = max(peak, _peak_memory(process))
    if process.returncode:
        raise SystemExit(printed)
    return time.perf_counter() - start, peak / 1e9, printed


def _peak_memory(process):
    """Linux keeps the peak itself, so none is missed between two looks."""
    try:
        if psutil.LINUX:
            status = Path(f"/proc/{process.pid}/status").read_text()
            return 1024 * int(status.partition("VmHWM:")[2].partition("kB")[0] or 0)
        return process.memory_info().rss
    except (psutil.NoSuchProcess, OSError):
        return 0


def header(*names):
    print(f"\n| {' | '.join(names)} |\n|---{'|--:' * (len(names) - 1)}|")


def row(*cells):
    print(
        f"| {' | '.join(f'{c:.3g}' if isinstance(c, float) else str(c) for c in cells)} |",
        flush=True,
    )


def bar_chart(path, groups, series, label):
    """`series` maps each name to one value for each group."""
    from matplotlib.figure import Figure

    figure = Figure(
        figsize=(7.5, 0.9 + 0.16 * len(groups) * (len(series) + 1)), layout="constrained"
    )
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    for n, (name, values) in enumerate(series.items()):
        places = np.arange(len(groups)) * (len(series) + 1) + n
        axes.bar_label(axes.barh(places, values, 0.9, label=name), fmt="%.2f", padding=2, size=8)
    axes.set_yticks(np.arange(len(groups)) * (len(series) + 1) + (len(series) - 1) / 2, groups)
    axes.set(xlabel=label)
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=len(series), frameon=False, fontsize=9)
    figure.savefig(path, dpi=110)
