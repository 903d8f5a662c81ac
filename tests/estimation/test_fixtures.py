"""What stays with the camera or the scan, each beside a twin with the same noise without it."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage
from simulation import beads, decibels, fibres, jitter, simulate, smooth, spots_on, texture

import napari_subpixel as sp
from napari_subpixel.estimation.stagger import stagger_of
from napari_subpixel.reporting.methods import methods_of
from napari_subpixel.stack.plane import Frames, Plane

COUNT, SHAPE = 16, (96, 96)
RADIUS = np.hypot(*(np.indices(SHAPE) - 47.5))
WORDS = "stays put", "dust", "stray light", "Bands", "Odd and even rows"


def brightfield(scene=texture, contrast=0.3, **options):
    stack = simulate(
        lambda *grid: 220 - contrast * scene(*grid), SHAPE, **{"shifts": COUNT} | options
    )
    return stack, stack.rng.normal(0, 1.5, stack.light.shape)


def named(result):
    return [word for word in WORDS if any(word in note for note in result.notes)]


def loss(stack, frames, twin, where=True):
    """The result, and its dB behind its twin's."""
    results = [sp.reconstruct(one, psf=0.3) for one in (frames, twin)]
    judged = np.kron(np.broadcast_to(where, SHAPE), np.ones((2, 2)))
    errors = (stack.error(np.where(judged, one.image, stack.truth)) for one in results)
    return results[0], decibels(*errors)


def binned(image):
    return image.reshape(SHAPE[0], 2, SHAPE[1], 2).mean((1, 3))


def shadows(count, depth, sigma):
    specks = np.zeros(SHAPE)
    specks[tuple(np.random.default_rng(2).integers(8, 88, (count, 2)).T)] = 1
    return 1 - depth * 2 * np.pi * sigma**2 * ndimage.gaussian_filter(specks, sigma)


@pytest.mark.parametrize("outside", [RADIUS - 42, np.abs(np.indices(SHAPE) - 47.5).sum(0) - 58])
def test_a_field_stop(outside):
    stack, noise = brightfield()
    frames = stack.light * ndimage.gaussian_filter(1.0 * (outside < 0), 0.7) + noise
    result, lost = loss(stack, frames, stack.light + noise, outside < -9)
    assert lost < 0.5
    assert stack.shift_error(result.shifts) < 0.02
    assert named(result) == ["stays put"]
    set_aside = np.asarray(result.views.set_aside)
    assert set_aside[outside > 0].all() and not set_aside[outside < -12].any()


@pytest.mark.parametrize(("softness", "margin"), [(0.7, 8), (3, 13)])
def test_a_field_stop_in_large_frames_takes_little_of_the_specimen(softness, margin):
    stack = simulate(lambda *grid: 220 - 0.3 * texture(*grid), (320, 320), 10)
    outside = np.hypot(*(np.indices((320, 320)) - 159.5)) - 140
    stop = ndimage.gaussian_filter(1.0 * (outside < 0), softness)
    result = sp.reconstruct(stack.light * stop + stack.rng.normal(0, 1.5, stack.light.shape))
    assert stack.shift_error(result.shifts) < 0.02
    set_aside = np.asarray(result.views.set_aside) > 0
    assert set_aside[(stop > 0.02) & (stop < 0.98)].all()
    assert set_aside[(-margin - 8 < outside) & (outside < -margin)].mean() < 0.03


@pytest.mark.parametrize("ink", [0, 255])
def test_a_clock_and_a_scale_bar_stay_as_in_the_reference(ink):
    stack, noise = brightfield(contrast=0.6)
    frames, labels = stack.light + noise, []
    for number in range(COUNT):
        label = Image.new("L", SHAPE)
        ImageDraw.Draw(label).text((4, 3), f"00:{number:02d} min", fill=255)
        ImageDraw.Draw(label).rectangle((56, 86, 88, 89), fill=255)
        labels.append(np.asarray(label) / 255)
    marked = frames + np.array(labels) * (ink - frames)
    result, lost = loss(stack, marked, frames, np.abs(np.arange(96) - 50)[:, None] < 26)
    assert lost < 0.5
    assert binned(result.image)[labels[0] > 0] == pytest.approx(marked[0][labels[0] > 0], abs=1e-3)
    assert "field stop or labels" in methods_of(result)[0]


@pytest.mark.parametrize(("count", "depth", "sigma"), [(6, 0.3, 2), (5, 0.06, 3)])
def test_dust_is_divided_out(count, depth, sigma):
    stack, noise = brightfield(contrast=0.2)
    shadow = shadows(count, depth, sigma)
    result, lost = loss(stack, stack.light * shadow + noise, stack.light + noise, shadow > 0.9999)
    assert lost < 0.5
    assert named(result) == ["dust"]
    left = binned(result.image / stack.truth)[shadow < 1 - depth / 2]
    assert abs(1 - left.mean()) < 0.25 * depth


def test_dust_all_over_does_not_hold_the_registration():
    drift = np.linspace(0, 1, COUNT)[:, None] * (12, -8) + jitter(
        COUNT, np.random.default_rng(0), 0.5
    )
    stack, noise = brightfield(contrast=0.15, shifts=drift)
    frames = stack.light * shadows(70, 0.1, 1.3) + noise
    assert stack.shift_error(sp.register(frames).shifts) < 0.05


@pytest.mark.parametrize("flickers", [False, True])
def test_stray_light_is_shown_as_the_reference_has_it(flickers):
    stack = simulate(lambda *grid: 0.2 * texture(*grid), SHAPE, COUNT)
    lamp = np.r_[1, stack.rng.normal(1, 0.03 * flickers, COUNT - 1)][:, None, None]
    glow, noise = 200 * np.exp(-((RADIUS / 38) ** 2)), stack.rng.normal(0, 1, stack.light.shape)
    result, twin = (sp.reconstruct((stack.light + g) * lamp + noise, psf=0.3) for g in (glow, 0))
    fine = 200 * np.exp(-((np.hypot(*(np.indices((192, 192)) - 95.5)) / 76) ** 2))
    assert decibels(stack.error(result.image - fine), stack.error(twin.image)) < 1
    assert named(result) == ["stray light"]


@pytest.mark.parametrize("other", ["dust", "Bands"])
def test_stray_light_and_another_fault_are_both_found(other):
    stack, noise = brightfield(fibres)
    light = stack.light + 150 * np.exp(-((RADIUS / 38) ** 2))
    waves = np.sin(np.arange(96) / 4 + stack.rng.uniform(0, 7, (COUNT, 1)))[..., None]
    frames = light * shadows(5, 0.1, 2.5) if other == "dust" else light + 6 * waves
    result = sp.reconstruct(frames + noise, psf=0.3)
    assert set(named(result)) == {"stray light", other}
    twin = sp.reconstruct(light + noise, psf=0.3)
    assert np.abs(binned(result.image - twin.image))[6:-6, 6:-6].max() < 8


def drifting(count, far):
    return np.linspace(0, 1, count)[:, None] * far + jitter(count, np.random.default_rng(0), 0.7)


@pytest.mark.parametrize("far", [(0, 24), (20, -16)])
def test_a_bright_field_that_dims_as_it_drifts_has_no_glow_and_does_not_bend(far):
    shape, shifts = (200, 200), drifting(8, far)
    stack = simulate(lambda *grid: 220 - 0.3 * fibres(*grid), shape, shifts)
    frames = stack.light * np.geomspace(1, 0.5, 8)[:, None, None]
    result = sp.reconstruct(frames + stack.rng.normal(0, 1.5, frames.shape), lazy=True)
    model = result.imager().model
    assert (
        not named(result) and model.motion.bends is None and not model.light.log_gain[:, :2].any()
    )
    assert stack.shift_error(result.shifts) < 0.03


def test_stray_light_under_a_drift_along_the_rows_is_not_taken_for_bands():
    shape = (200, 200)
    stack = simulate(texture, shape, drifting(12, (24, 0)))
    glow = 120 * np.exp(-((np.hypot(*(np.indices(shape) - 99.5)) / 80) ** 2))
    assert named(sp.reconstruct(stack.frames() + glow, lazy=True)) == ["stray light"]


@pytest.mark.parametrize("hum", [0, 6])
def test_a_broad_flash_in_one_frame_passes_into_no_other(hum):
    stack, noise = brightfield(fibres)
    waves = hum * np.sin(np.arange(96) / 4 + stack.rng.uniform(0, 7, (COUNT, 1)))[..., None]
    frames = stack.light + waves + noise
    frames[5] += 200 * np.exp(-((RADIUS / 15) ** 2))
    result, lost = loss(stack, frames, stack.light + noise)
    assert lost < 1
    assert named(result) == ["Bands"] * bool(hum)


def lettered(frames, text, size):
    label = Image.new("L", frames.shape[:0:-1])
    ImageDraw.Draw(label).text((4, 3), text, fill=255, font_size=size)
    ink = np.asarray(label) / 255
    return frames + ink * (255 - frames), ink > 0.5


def test_a_hot_pixel_in_a_label_does_not_hide_the_label():
    frames, ink = lettered(simulate(texture, (160, 160), COUNT).frames() / 2, "20 min", 20)
    frames[:, 14, 30] += 3000
    result = sp.reconstruct(frames, lazy=True)
    assert np.asarray(result.views.set_aside)[ink].all()


@pytest.mark.parametrize("text", ["00:00 min", "00:12 min", "10:08:33"])
def test_a_label_on_a_smooth_specimen_is_no_bidirectional_scan(text):
    frames, _ = lettered(simulate(smooth, (106, 80), np.zeros((8, 2))).frames() / 8, text, 10)
    assert stagger_of([Plane(Frames.of(frames)).normalised()]) == 0


def test_a_thin_faint_label_stays_as_in_the_reference():
    stack, noise = brightfield()
    label = Image.new("L", SHAPE)
    ImageDraw.Draw(label).text((6, 6), "Sample 12b", fill=255)
    ink = np.asarray(label) / 255
    frames = stack.light + noise + 30 * ink
    result = sp.reconstruct(frames, psf=0.3)
    assert binned(result.image)[ink > 0.3] == pytest.approx(frames[0][ink > 0.3], abs=1e-3)


@pytest.mark.parametrize("kind", ["flicker", "hum", "columns"])
def test_bands(kind):
    stack, noise = brightfield(fibres)
    waves = np.sin(np.arange(96) / 4 + stack.rng.uniform(0, 7, (COUNT, 1)))[..., None]
    bands = {"flicker": 0.03 * waves * stack.light, "hum": 6 * waves, "columns": 6 * waves.mT}[kind]
    result, lost = loss(stack, stack.light + bands + noise, stack.light + noise)
    assert lost < 1
    assert named(result) == ["Bands"]


def upright(shape, fineness, rng):
    """Fibres across the bands, on faint stripes that have the bands' own period."""
    rows, cols = np.indices(shape) / fineness
    lines = sum(np.exp(-((cols - at - 0.02 * rows) ** 2)) for at in rng.uniform(0, 110, 9))
    return 60 * lines + 4 * np.sin(rows / 4) + 0.1 * texture(shape, fineness, rng)


@pytest.mark.parametrize("seed", range(3))
def test_bands_are_told_from_fibres_across_them_and_stripes_along_them(seed):
    stack, noise = brightfield(upright, seed=seed)
    waves = np.sin(np.arange(96) / 4 + stack.rng.uniform(0, 7, (COUNT, 1)))[..., None]
    result, lost = loss(stack, stack.light * (1 + 0.03 * waves) + noise, stack.light + noise)
    assert lost < 1
    assert named(result) == ["Bands"]


def test_a_strong_edge_that_touches_a_field_stop_is_not_set_aside():
    def scene(shape, fineness, rng):
        rows = np.indices(shape)[0] / fineness - shape[0] / fineness / 2
        return 0.2 * texture(shape, fineness, rng) + 200 * np.exp(-((rows / 1.2) ** 2))

    stack, noise = brightfield(scene)
    frames = stack.light * ndimage.gaussian_filter(1.0 * (RADIUS < 42), 0.7) + noise
    result = sp.reconstruct(frames, psf=0.3, lazy=True)
    assert named(result) == ["stays put"]
    assert not np.asarray(result.views.set_aside)[RADIUS < 31].any()


def test_a_still_half_beside_a_moving_one_is_no_dust():
    moving = simulate(texture, (110, 120), 14, seed=1)
    still = simulate(texture, (110, 120), 0 * moving.shifts, seed=10)
    frames = np.where(np.arange(120) < 50, moving.frames(), still.frames())
    assert "dust" not in named(sp.reconstruct(frames, prior="gaussian", lazy=True))


@pytest.mark.parametrize("stagger", [1.0, -0.3, 3.4])
def test_a_bidirectional_scan(stagger):
    bends = np.zeros((COUNT, 2, *SHAPE))
    bends[:, 1] = stagger * (np.arange(96)[:, None] % 2 - 0.5)
    stack, twin = (simulate(fibres, SHAPE, COUNT, bends=one) for one in (bends, bends * 0 + 1e-9))
    result = sp.reconstruct(stack.frames(), psf=0.3)
    assert (
        decibels(
            stack.error(result.image), twin.error(sp.reconstruct(twin.frames(), psf=0.3).image)
        )
        < 1
    )
    assert result.imager().model.motion.stagger == pytest.approx(stagger, abs=0.02)
    assert named(result) == ["Odd and even rows"]


def test_faults_together_cost_no_more_than_their_light():
    stack = simulate(fibres, SHAPE, 24)
    gain, noise = np.geomspace(1, 0.5, 24)[:, None, None], stack.frames() - stack.light
    frames = stack.light * gain + noise + 800 * (stack.rng.random(SHAPE) < 0.003)
    frames[..., 47], frames[7] = 0, noise[7]
    twin = np.delete(stack.light + noise / np.sqrt(np.mean(gain**2)), 7, 0)
    assert loss(stack, frames, twin)[1] < 0.7


def stripes(shape, fineness, rng):
    rows = np.arange(shape[0])[:, None] / fineness
    return 100 + 30 * np.sin(rows / 3) + 0.1 * texture(shape, fineness, rng)


def still_with_a_wanderer():
    stack = simulate(fibres, SHAPE, np.zeros((COUNT, 2)))
    path = (20, 20) + np.arange(COUNT)[:, None, None] * np.array([3.0, 2.0])
    return stack.frames() + spots_on(stack, path, 150, sigma=4)


def mosaic_as_grey():
    red, green = (simulate(fibres, SHAPE, 12, psf=psf).frames() for psf in (0.3, 0.5))
    green[:, ::2, ::2] = 1.6 * red[:, ::2, ::2]
    return green


def counted_beads():
    stack = simulate(beads, psf=0.1)
    return stack.rng.poisson((stack.light - stack.light.min()) * 30 / stack.light.max())


@pytest.mark.parametrize(
    "frames",
    [
        lambda: simulate(texture, SHAPE, np.zeros((COUNT, 2))).frames(),
        still_with_a_wanderer,
        lambda: simulate(stripes, SHAPE, COUNT).frames(),
        lambda: simulate(smooth, SHAPE, COUNT).frames(0.3),
        lambda: simulate(fibres, SHAPE, np.arange(COUNT)[:, None] * (0, 0.3)).frames(),
        lambda: simulate(texture, SHAPE, np.zeros((8, 2)), degrees=np.arange(8)).frames(),
        counted_beads,
        mosaic_as_grey,
    ],
)
def test_a_specimen_is_not_mistaken_for_the_camera(frames):
    result = sp.reconstruct(frames(), prior="gaussian", lazy=True)
    assert not named(result)
