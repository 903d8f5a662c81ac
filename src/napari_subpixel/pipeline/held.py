"""Keeping the arrays among the options as the run used them, whatever is done to them later."""

import math
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from ..files import records
from ..stack.sources import files_behind
from ..stack.stack import Stack
from .job import Job

ARRAY_OPTIONS = ("dark", "flat", "mask", "registration")


def held(job: Job) -> Job:
    """The job with its own copies of those arrays, and with their files among its inputs.

    An array that is too large for the record is not copied. Its checksum is taken now instead.
    """
    given = {name: getattr(job.options, name) for name in ARRAY_OPTIONS}
    copies = {name: _copy(value) for name, value in given.items() if not _is_large(value)}
    entries = {name: records.encode_array(given[name]) for name in given if name not in copies}
    files = (*job.stack.side_files, *files_behind([*given.values(), job.options.psf]))
    stack = replace(job.stack, side_files=files)
    return replace(job, stack=stack, options=replace(job.options, **copies), encoded=entries)


def _is_large(value: Any) -> bool:
    shape = getattr(value, "shape", ())
    return bool(shape) and math.prod(shape) * value.dtype.itemsize > records.LARGEST_TRIED


def _copy(value: Any) -> Any:
    if isinstance(value, Stack):
        return replace(value, data=np.array(value))
    if getattr(value, "shape", ()):
        return np.array(value)
    return deepcopy(value) if isinstance(value, list | tuple) else value
