"""Repeat both papers' experiments, and print their tables beside ours as Markdown.

    python benchmarks/papers.py FOLDER [--timing]

FOLDER holds the standard test images in grey, in any format that imageio reads, under the names
in `WU_HUNG` and `HE_KONDI`. The frames are simulated from them; their shifts are then estimated.
"""

import argparse
import time
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from scipy import ndimage
from skimage.transform import resize

import napari_subpixel as sp

BORDER = 16  # fine pixels left out of the PSNR, where not all frames see the image
MULTILEVEL = {"method": "multilevel", "prior": "mean"}
WU_HUNG_METHODS = {
    "MAP": {"prior": "mean"},
    "Zhang": MULTILEVEL | {"fill_null": False},
    "Multilevel": MULTILEVEL,
}
HE_KONDI_METHODS = {"GMRF": {"prior": "gaussian"}, "HMRF": {"prior": "huber"}}
# For each image its file, and the printed PSNR of bilinear interpolation and of each method.
WU_HUNG = {
    "Lena": ("lena_gray_512", 26.67, 28.21, 27.28, 27.89),
    "Baboon": ("baboon_gray_512", 19.21, 20.69, 20.04, 20.48),
    "Airplane": ("airplane_gray_512", 25.48, 27.11, 26.54, 26.87),
}
HE_KONDI = {
    "Cameraman": ("cameraman_256", 21.26, 23.87, 23.94),
    "Lena": ("lena_gray_256", 23.20, 26.55, 26.75),
}
PRINTED_THRESHOLDS = {"Cameraman": 2, "Lena": 2.25}
PRINTED_SECONDS = {"Lena": (29, 12, 17), "Baboon": (40, 16, 22), "Airplane": (28, 12, 18)}


def load(folder, stem):
    path = next(folder.glob(f"{stem}.*"), None)
    if path is None:
        raise SystemExit(f"{folder} has no image named {stem}, with any suffix.")
    return iio.imread(path).astype(float)


def simulate(image, offsets, scale, variance=0.0, noise=0.0):
    """Whole-number frames of the blurred image, moved by `offsets` of its pixels and binned."""
    seen = ndimage.uniform_filter(
        ndimage.gaussian_filter(image, np.sqrt(variance)), scale, origin=-(scale // 2)
    )
    order = 0 if np.issubdtype(offsets.dtype, np.integer) else 3
    centres = np.indices(image.shape)[:, ::scale, ::scale]
    frames = [
        ndimage.map_coordinates(seen, centres + offset[:, None, None], order=order, mode="reflect")
        for offset in offsets
    ]
    return np.rint(np.random.default_rng(0).normal(frames, noise)).astype(np.float32)


def square(side):
    return np.array(list(np.ndindex(side, side)))


def psnr(image, truth):
    inside = np.s_[BORDER:-BORDER, BORDER:-BORDER]
    return 20 * np.log10(255) - 10 * np.log10(np.mean((image[inside] - truth[inside]) ** 2))


def show(title, header, rows):
    print(f"### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |")
    print()


def with_gains(bilinear, *values):
    return [f"{bilinear:.2f}", *(f"{value:.2f} ({value - bilinear:+.2f})" for value in values)]


def compare(title, folder, images, methods, side, variance=0.0, noise=0.0):
    rows = []
    for name, (stem, *printed) in images.items():
        truth = load(folder, stem)
        frames = simulate(truth, square(side), 4, variance, noise)
        ours = [resize(frames[0], truth.shape, order=1, mode="edge")]
        for options in (*methods.values(), {}):
            ours.append(sp.reconstruct(frames, 4, psf=np.sqrt(variance) / 4, **options).image)
        rows.append([name, "in print", *with_gains(*printed), ""])
        rows.append(["", "here", *with_gains(*(psnr(image, truth) for image in ours))])
    show(title, ["Image", "", "Bilinear", *methods, "Defaults"], rows)


def thresholds(folder):
    clique = np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]]) / 4
    rows = []
    for name, (stem, *_) in HE_KONDI.items():
        truth = load(folder, stem)
        sizes = np.sort(np.abs(ndimage.convolve(truth, clique)), axis=None)
        by_sum = sizes[np.searchsorted(sizes.cumsum(), sizes.sum() / 2)]
        frames = simulate(truth, square(4), 4, 1.7, 1)
        found = sp.reconstruct(frames, 4, psf=np.sqrt(1.7) / 4, prior="huber").threshold
        values = PRINTED_THRESHOLDS[name], np.median(sizes), by_sum, found
        rows.append([name, *(f"{value:.2f}" for value in values)])
    header = ["Image", "In print", "Truth, by pixels", "Truth, by summed size", "From the frames"]
    show("He and Kondi, threshold at ρ = 0.5", header, rows)


def seconds(frames, scale, **options):
    """The median of three runs, after one that compiles the kernels."""
    times = []
    for _ in range(4):
        start = time.perf_counter()
        sp.reconstruct(frames, scale, psf=0, **options)
        times.append(time.perf_counter() - start)
    return f"{np.median(times[1:]):.2f}"


def timings(folder):
    jobs = [
        (name, simulate(load(folder, stem), square(3), 4), 4, PRINTED_SECONDS[name])
        for name, (stem, *_) in WU_HUNG.items()
    ]
    # Their sequence of 60 real frames is not public, so one of the same size is simulated.
    large = resize(load(folder, WU_HUNG["Lena"][0]), (960, 1280), order=3)
    offsets = np.r_[[(0, 0)], np.random.default_rng(0).uniform(-16, 16, (59, 2))]
    jobs.append(("60 frames at 8x", simulate(large, offsets, 8, noise=2), 8, (2325, "", 137)))
    rows = []
    for name, frames, scale, printed in jobs:
        rows.append([name, "in print", *printed])
        rows.append(["", "here", *(seconds(frames, scale, **o) for o in WU_HUNG_METHODS.values())])
    show("Wu and Hung, Table 2: seconds", ["Job", "", *WU_HUNG_METHODS], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the folder of test images")
    parser.add_argument("--timing", action="store_true", help="time the methods too")
    arguments = parser.parse_args()
    folder = arguments.folder
    compare("Wu and Hung, Table 1: nine frames at 4x", folder, WU_HUNG, WU_HUNG_METHODS, 3)
    compare("He and Kondi, Table 1: 16 frames at 4x", folder, HE_KONDI, HE_KONDI_METHODS, 4, 1.7, 1)
    thresholds(folder)
    if arguments.timing:
        timings(folder)


if __name__ == "__main__":
    main()
