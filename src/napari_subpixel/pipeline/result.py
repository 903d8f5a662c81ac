"""What a run returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..camera.tile import Region, Scale
from ..estimation.image import Imager
from ..estimation.strength import clique_sizes
from ..solver.priors import Huber
from ..stack.errors import InputError
from ..stack.plane import Plane
from ..stack.progress import Report
from ..stack.stack import Stack
from .checks import checked, checked_psf, region_in
from .job import Job
from .notes import notes_on
from .options import OnePSF, Options
from .planes import Index
from .preview import Previewer
from .stages import Fit, Located, registration_of
from .views import Views

if TYPE_CHECKING:
    from ..assessment.resolution import Resolution
    from ..assessment.verdict import Verdict
    from ..multilevel.levels import Level
    from .uniform import Resampled

_AS_RUN: Any = object()


@dataclass(frozen=True)
class Convergence:
    """The MAP cost of the first plane, in units of the noise variance.

    Attributes
    ----------
    joint : list of float
        After each iteration of estimating motion and image in turn, on the calibration patches.
    image : list of float
        After each iteration of the final solve. Empty for a lazy result.
    """

    joint: list[float]
    image: list[float]


class Result:
    """A reconstruction. What the image did not need is computed when it is first asked for.

    Attributes
    ----------
    image : float32 array
        `scale` times the reference frame's pixels, with its brightness. It has the input's axes
        less T; in a movie, T counts the windows. A dask array if the run was lazy.
    axes : str
        Those of `image`.
    stack : Stack
        The input, with its axes settled.
    options : Options
        As they were used.
    scale : (rows, cols)
    region : (top, bottom, left, right)
        The part of the reference frame that `image` shows.
    windows : list of (start, stop), or None
        The frames of each image of a movie.
    registration : Registration
    notes : tuple of str
        What was assumed, found and done.
    convergence : Convergence
    views : Views
        Residuals, coverage, the control and other pictures for inspection.
    """

    def __init__(
        self,
        job: Job,
        planes: dict[Index, Plane],
        located: list[Located],
        fits: list[Fit],
        image: Any,
        costs: list[float],
        client: Any = None,
        colour_offset: float = 0.0,
    ) -> None:
        self.job, self.planes, self.fits, self._client = job, planes, fits, client
        self.image = image
        is_movie = job.options.window is not None
        self.axes = job.stack.axes if is_movie else job.stack.axes.replace("T", "")
        self.stack = job.stack
        self.scale: Scale = job.scale
        self.region: Region = job.region
        self.windows = job.windows if is_movie else None
        self.registration = registration_of(job, located)
        self.options: Options = replace(job.options, reference=self.reference)
        self.notes = notes_on(job, self.registration, fits, colour_offset)
        self.convergence = Convergence(located[0].costs, costs)
        self.views = Views(job, fits, planes, self.registration)
        self._previewer = Previewer()

    def __repr__(self) -> str:
        used = np.count_nonzero(self.registration.reasons == "")
        return f"<Result {self.axes} {self.image.shape} from {used} frames>"

    @property
    def reference(self) -> int:
        """The frame whose field of view the image has."""
        return self.registration.reference

    @property
    def transforms(self) -> np.ndarray:
        """(T, 3, 3) from (row, column, 1) of each frame to the reference; NaN if unplaced."""
        return self.registration.transforms

    @property
    def shifts(self) -> np.ndarray:
        """(T, 2) rows and columns in camera pixels: `ndimage.shift(frame, shift)` aligns it."""
        return self.registration.shifts

    @cached_property
    def residuals(self) -> np.ndarray:
        """The frames minus the model's prediction; NaN where there is no data or no prediction."""
        return self.views.residuals.compute()

    @cached_property
    def frame_table(self) -> dict[str, np.ndarray]:
        """Columns with a row for each frame: its motion, light, weight and why it was left out.

        `frame = gain * scene + offset`. With several planes, these are the first plane's.
        """
        table = self.registration.table
        count, layout = self.stack.sizes["T"], self.job.layout
        gain, offset = np.full((2, len(table["frame"])), np.nan)
        weight, reasons = np.zeros(len(gain)), table.pop("left_out").astype(object)
        for fit in self.fits:
            position = layout.along(fit.index, "P")
            if fit.imager and fit.index == layout.positions()[position][0]:
                model, start = fit.imager.model, position * count + self.job.windows[fit.window][0]
                rows = slice(start, start + model.plane.count)
                gain[rows], weight[rows], reasons[rows] = (
                    model.light.gain,
                    model.weights,
                    model.reasons,
                )
                offset[rows] = model.light.offset(model.plane)
        gain[np.isnan(table["shift_rows"])] = offset[np.isnan(table["shift_rows"])] = np.nan
        return table | {
            "gain": gain,
            "offset": offset,
            "weight": weight,
            "left_out": reasons.astype(str),
        }

    def imager(self, plane: dict[str, int] | None = None) -> Imager:
        """The engine's state for a plane, such as {"C": 1}; by default the first with frames."""
        index = tuple((plane or {}).get(axis, 0) for axis in self.job.layout.others)
        window = (plane or {}).get("T", 0) if self.windows else 0
        for fit in self.fits:
            if fit.imager and (plane is None or (fit.index, fit.window) == (index, window)):
                return fit.imager
        raise InputError(
            f"The result has no plane {plane} with usable frames. Its axes are {self.axes}."
        )

    @property
    def threshold(self) -> float | None:
        """The Huber prior's threshold T for the first plane, in the image's units."""
        imager = self.imager()
        prior = imager.solver.prior
        return prior.threshold * imager.model.plane.unit if isinstance(prior, Huber) else None

    def threshold_curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Cut-off ratios, and the Huber threshold that each gives (He and Kondi's Fig. 1)."""
        imager, ratios = self.imager(), np.arange(1, 100) / 100
        scale = max(self.scale[0], 2), max(self.scale[1], 2)
        sizes = clique_sizes(imager.model, imager.solver, scale, self.region)
        return ratios, np.quantile(sizes, ratios) * imager.model.plane.unit

    def preview(
        self,
        region: Region,
        plane: dict[str, int] | None = None,
        *,
        strength: float | None = None,
        psf: OnePSF = _AS_RUN,
    ) -> np.ndarray:
        """A region of one plane with another strength or PSF. Its frames are fused only once.

        `region` is top, bottom, left and right in camera pixels, and `plane` such as {"C": 1}.
        """
        wishes = self.job.wishes(
            tuple((plane or {}).get(axis, 0) for axis in self.job.layout.others)
        )
        if strength is not None:
            checked(Options(strength=strength), self.stack)
            wishes = replace(wishes, strength=strength)
        if psf is not _AS_RUN:
            psf = checked_psf(psf, self.options.pixel_size or self.stack.pixel_size)
            wishes = replace(wishes, optics=self.job.optics(psf))
        if wishes.threshold is None:
            wishes = replace(wishes, threshold=self.threshold if plane is None else None)
        return self._previewer.image(self.imager(plane), region_in(region, self.stack), wishes)

    @cached_property
    def uniform(self) -> "Resampled":
        """The frames on the scale² uniform sub-pixel positions, with the null frames filled."""
        from .uniform import uniform_frames

        return uniform_frames(self)

    @cached_property
    def levels(self) -> "list[Level]":
        """The intermediate images of the multilevel method, from the coarsest on."""
        from .uniform import levels_of

        return levels_of(self)

    @cached_property
    def resolution(self) -> "Resolution":
        """The resolution by Fourier ring correlation of two halves of the frames."""
        from .evidence import resolution_of

        return resolution_of(self)

    @cached_property
    def verdict(self) -> "Verdict":
        """Whether this stack gains resolution, and why."""
        from .evidence import verdict_of

        return verdict_of(self)

    def as_stack(self) -> Stack:
        """The image with its axes, the finer pixel size and the record of the run."""
        from .record import make_record

        spacing, given = dict(self.stack.spacing), self.options.pixel_size
        spacing |= {"Y": given, "X": given} if given else {}
        steps = {"Y": 1 / self.scale[0], "X": 1 / self.scale[1]}
        steps["T"] = self.options.window_step or self.options.window or 1
        spacing = {
            axis: step * steps.get(axis, 1) for axis, step in spacing.items() if axis in self.axes
        }
        return Stack(
            self.image, self.axes, spacing, self.stack.channel_names, record=make_record(self)
        )

    def save(
        self,
        path: str | PathLike[str],
        *,
        dtype: Any = None,
        overwrite: bool = False,
        progress: Report | None = None,
    ) -> None:
        """Write OME-TIFF (.tif) or OME-Zarr (.zarr), with the pixel size and the run's record.

        Parameters
        ----------
        dtype : optional
            An integer type to round and clip to. By default float32.
        overwrite : bool
            Replace an existing file. The input is never replaced.
        """
        from ..files.atomic import check_writable
        from ..files.read import files_of
        from ..files.write import write_image

        inputs = files_of(self.stack)
        check_writable(Path(path), overwrite=overwrite, inputs=inputs)
        write_image(
            path,
            self.as_stack(),
            dtype=dtype,
            overwrite=overwrite,
            inputs=inputs,
            client=self._client,
            progress=progress,
        )

    def script(self, layer_name: str | Sequence[str] | None = None) -> str:
        """Python that repeats the run, on its file or on the named layer of `viewer`."""
        from .script import as_script

        return as_script(self, layer_name=layer_name)

    def report(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a one-file HTML report with the pictures, plots, frame table and methods."""
        from .report import write_report

        write_report(self, path, overwrite=overwrite)
