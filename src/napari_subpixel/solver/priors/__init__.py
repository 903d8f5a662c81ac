"""The priors that users can choose. Each is a file of this folder, whose `PRIOR` is its class."""

from importlib import import_module
from typing import Any, Literal

PriorName = Literal["adaptive", "huber", "gaussian", "mean"]


def prior_named(name: str) -> Any:
    return import_module(f".{name}", __name__).PRIOR
