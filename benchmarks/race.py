"""Speed and error beside the alternatives, from frames in memory to the image, in one run.

uv sync --all-extras --group benchmarks && python benchmarks/race.py [--plot FILE]
"""

import argparse
from functools import partial

import numpy as np
import peers
from common import PSF, bar_chart, header, in_turns, psnr, row, stack_of

import napari_subpixel as sp

JOBS = [
    (12, (128, 128), 2),
    (48, (150, 200), 6),
    (24, (400, 600), 3),
    (300, (300, 300), 2),
    (12, (1200, 1200), 2),
]


def ours(frames, scale, **options):
    return sp.reconstruct(frames, scale, psf=PSF, **options).image


def whole_runs(plot):
    header("Simulated stack", "OpenCV", "`gaussian`", "Drizzle", "Defaults")
    names, ratios = [], {"gaussian over OpenCV": [], "defaults over drizzle": []}
    for count, shape, scale in JOBS:
        stack, frames = stack_of(count, shape, scale)
        runners = [
            peers.opencv_pipeline,
            partial(ours, prior="gaussian"),
            peers.drizzle_pipeline,
            ours,
        ]
        seconds, images = in_turns(
            {n: partial(run, frames, scale) for n, run in enumerate(runners)}
        )
        names.append(f"{count} x {shape[0]} x {shape[1]} at {scale}x")
        row(names[-1], *(f"{seconds[n]:.2f} s, {psnr(stack, images[n]):.1f} dB" for n in range(4)))
        for n, values in enumerate(ratios.values()):
            values.append(seconds[2 * n] / seconds[2 * n + 1])
    means = [f"**{np.exp(np.mean(np.log(values))):.1f}x**" for values in ratios.values()]
    row("Speed over the peer, geometric mean", "", means[0], "", means[1])
    if plot:
        bar_chart(plot, names, ratios, "times the speed of the peer")


def turning_frames():
    header("Simulated stack, at 2x", "ECC and drizzle", "Defaults")
    for count, side in ((16, 128), (32, 512)):
        for motion, amount in (
            ("rigid", {"degrees": np.linspace(0, 2, count)}),
            ("affine", {"stretch": np.linspace(0, 0.02, count)}),
        ):
            stack, frames = stack_of(count, (side, side), **amount)
            seconds, images = in_turns(
                {
                    "peer": partial(peers.drizzle_pipeline, frames, 2, motion),
                    "ours": partial(ours, frames, 2),
                }
            )
            cells = (f"{seconds[n]:.2f} s, {psnr(stack, images[n]):.1f} dB" for n in seconds)
            row(f"{count} x {side} x {side}, {motion}", *cells)


def registration_alone():
    registrars = {
        "scikit-image": peers.scikit_image,
        "pystackreg": peers.pystackreg,
        "OpenCV ECC": peers.ecc,
        "`sp.register`": lambda frames: sp.register(frames).transforms,
    }
    header("Simulated stack", *registrars)
    for count, side in ((16, 128), (32, 512), (12, 1200)):
        stack, frames = stack_of(count, (side, side))
        seconds, found = in_turns({name: partial(run, frames) for name, run in registrars.items()})
        cells = (
            f"{seconds[n]:.2f} s, {stack.shift_error(found[n][:, :2, 2]):.4f} px" for n in found
        )
        row(f"{count} x {side} x {side}", *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--plot", help="a picture of the speed ratios")
    whole_runs(parser.parse_args().plot)
    turning_frames()
    registration_alone()
