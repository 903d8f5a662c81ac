"""He and Kondi's prior, threshold and joint estimation."""

import numpy as np
import pytest
from scipy import ndimage
from simulation import simulate, texture

import napari_subpixel as sp
from napari_subpixel.model.grid import Grid
from napari_subpixel.model.optics import to_image, to_spectrum
from napari_subpixel.solver.priors.gaussian import clique_response
from napari_subpixel.solver.priors.huber import huber

CLIQUE = np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]]) / 4


def blocks(shape, fineness, rng):
    return 50 + 100.0 * (ndimage.gaussian_filter(rng.normal(size=shape), 4 * fineness) > 0)


def test_the_huber_function():
    np.testing.assert_allclose(huber(np.array([0, 1, 2, 5]), 2), [0, 1, 4, 4 + 4 * 3])


def test_the_clique_is_the_laplacian():
    tile = Grid.around((0, 6, 0, 9), (2, 3))
    image = np.random.default_rng(0).normal(size=tile.fine_shape)
    response = clique_response(tile.frequencies(), tile.scale)
    np.testing.assert_allclose(
        to_image(to_spectrum(image.copy()) * response), ndimage.convolve(image, CLIQUE), atol=1e-5
    )


@pytest.mark.parametrize("threshold", [1e9, np.inf])
def test_a_very_large_threshold_gives_the_gaussian_result(threshold):
    frames = simulate().frames()
    gaussian = sp.reconstruct(frames, prior="gaussian")
    assert gaussian.threshold is None
    difference = sp.reconstruct(frames, prior="huber", threshold=threshold).image - gaussian.image
    assert np.sqrt(np.mean(difference**2)) < 0.05


def test_huber_keeps_edges_better():
    stack = simulate(blocks, psf=0.4)
    frames = stack.frames(3)
    errors = [
        stack.error(sp.reconstruct(frames, psf=0.4, prior=p).image) for p in ("huber", "gaussian")
    ]
    assert errors[0] < errors[1]


@pytest.mark.parametrize("ratio", [0.2, 0.5, 0.9])
def test_the_cutoff_ratio_is_the_share_of_pixels_below_the_threshold(ratio):
    frames = 40 * simulate().frames()
    result = sp.reconstruct(frames, prior="huber", cutoff_ratio=ratio)
    first = np.abs(ndimage.convolve(sp.reconstruct(frames, prior="gaussian").image, CLIQUE))
    assert np.mean(first < result.threshold) == pytest.approx(ratio, abs=0.02)
    assert np.interp(ratio, *result.threshold_curve()) == pytest.approx(result.threshold, rel=0.02)


def test_a_given_threshold_is_in_the_images_units():
    result = sp.reconstruct(simulate().frames(), prior="huber", threshold=2.25)
    assert result.threshold == pytest.approx(2.25)


@pytest.mark.parametrize("prior", ["huber", "gaussian"])
def test_every_iteration_lowers_the_cost(prior):
    convergence = sp.reconstruct(simulate(texture, shifts=6).frames(), prior=prior).convergence
    assert 2 <= len(convergence.joint) <= 20
    for costs in (convergence.joint, convergence.image):
        assert np.all(np.diff(costs) <= 1e-4 * costs[0])


@pytest.mark.parametrize("prior", ["mean", "huber"])
def test_steepest_descent_reaches_the_same_image_more_slowly(prior):
    frames = simulate().frames()
    quick, slow = (sp.reconstruct(frames, prior=prior, solver=s) for s in ("cg", "descent"))
    assert np.sqrt(np.mean((quick.image - slow.image) ** 2)) < 0.4
    assert len(slow.convergence.image) > len(quick.convergence.image)
