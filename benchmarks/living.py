"""Error and time on specimens that bend or change, beside one frame and the plain average.

python benchmarks/living.py [--seed N]
"""

import argparse
from functools import partial

import numpy as np
from common import PSF, header, in_turns, psnr, row, simulation, tissue
from scipy import ndimage

import napari_subpixel as sp

COUNT, SHAPE = 16, (192, 192)
# The lengths over which a displacement changes, along rows and columns, and the wandering spots.
KINDS = {
    "still": (None, 0),
    "breathing": ((12, 12), 0),
    "trembling scan": ((4, 200), 0),
    "60 wandering spots": (None, 60),
}


def recording(scene, lengths, spots, seed):
    """A simulation whose truth is the first frame's moment, and its frames."""
    bends = simulation.smooth_bends(COUNT, SHAPE, lengths) if lengths else None
    stack = simulation.simulate(scene, SHAPE, COUNT, psf=PSF, seed=seed, bends=bends)
    if not spots:
        return stack, stack.frames()
    steps = stack.rng.normal(0, 1.5, (COUNT, spots, 2))
    tracks = stack.rng.uniform(10, SHAPE[0] - 10, (spots, 2)) + steps.cumsum(0)
    light = simulation.spots_on(stack, tracks, 80, 1.5)
    # The spots are wide, so enlarging their picture gives them as they are.
    stack.truth[:] += ndimage.zoom(light[0], 2, mode="reflect", grid_mode=True)
    return stack, stack.frames() + light


def main(seed):
    header("Simulated stack", "One frame", "Plain average", "Defaults", "Seconds")
    for name, scene in {"tissue": tissue, "fibres": simulation.fibres}.items():
        for kind, (lengths, spots) in KINDS.items():
            stack, frames = recording(scene, lengths, spots, seed)
            seconds, results = in_turns({kind: partial(sp.reconstruct, frames, psf=PSF)})
            plain = sp.reconstruct(frames, psf=PSF, motion="translation").views.control
            alone = ndimage.zoom(frames[0], 2, mode="reflect", grid_mode=True)
            images = alone, np.asarray(plain), results[kind].image
            scores = (f"{psnr(stack, image):.1f} dB" for image in images)
            row(f"{name}, {kind}", *scores, f"{seconds[kind]:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=100)
    main(**vars(parser.parse_args()))
