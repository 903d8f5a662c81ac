"""Error with no tuning, beside drizzle and a Wiener filter that are tuned on the truth.

python benchmarks/quality.py [--seed N] [--plot FILE]
"""

import argparse
from itertools import product

import numpy as np
import peers
from common import PSF, bar_chart, header, psnr, row, simulation, tissue

import napari_subpixel as sp

SCENES = {
    "tissue": tissue,
    "even texture": simulation.texture,
    "fibres": simulation.fibres,
    "beads": lambda *grid: 3 * simulation.beads(*grid),
}
# Frames, scale, and the photons at full brightness; None for read noise of 1% of the range.
ACQUISITIONS = [(8, 2, None), (16, 3, None), (32, 2, 300)]
OURS = {
    "`gaussian`": {"prior": "gaussian", "psf": PSF},
    "`huber`": {"prior": "huber", "psf": PSF},
    "multilevel": {"method": "multilevel", "psf": PSF},
    "Defaults": {"psf": PSF},
    "Defaults, PSF unknown": {},
}


def tuned_drizzle(stack, frames, scale):
    """The best of three drops and twenty filters, with the better of two registrations."""
    found = (register(frames) for register in (peers.ecc, peers.pystackreg))
    transforms = min(found, key=lambda t: stack.shift_error(t[:, :2, 2]))
    scores = []
    for drop in (0.3, 0.6, 1.0):
        image = peers.drizzled(frames, transforms, scale, drop)
        for setting in product(np.geomspace(1e-4, 3, 10), (1, 2)):
            scores.append(psnr(stack, peers.deconvolved(image, scale, drop, *setting)))
    return max(scores)


def main(seed, plot):
    header("Simulated stack", "Tuned drizzle, dB", *OURS)
    names, gains = [], []
    for (name, scene), (count, scale, photons) in product(SCENES.items(), ACQUISITIONS):
        stack = simulation.simulate(
            scene, (128, 128), count, scale=scale, psf=PSF, seed=seed + count
        )
        frames = (stack.photons(photons) if photons else stack.frames()).astype(np.float32)
        peer = tuned_drizzle(stack, frames, scale)
        names.append(f"{name}, {count} frames at {scale}x{', shot noise' * bool(photons)}")
        gains.append(
            [psnr(stack, sp.reconstruct(frames, scale, **o).image) - peer for o in OURS.values()]
        )
        row(names[-1], f"{peer:.1f}", *(f"{gain:+.1f}" for gain in gains[-1]))
    row("Mean", "", *(f"**{gain:+.1f}**" for gain in np.mean(gains, axis=0)))
    if plot:
        columns = dict(zip(OURS, np.transpose(gains), strict=True))
        series = {"gaussian prior": columns["`gaussian`"], "defaults": columns["Defaults"]}
        bar_chart(
            plot, names, series, "dB over drizzle tuned on the truth; 3 dB halves the squared error"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--plot", help="a picture of the gains")
    main(**vars(parser.parse_args()))
