"""The adaptive prior, which smooths along fibres and edges but not across them.

It penalises `vᵀ M v` at every pixel, where v is the Hessian of the image and M is about the
inverse of v's covariance nearby, as the estimate before shows it.
"""

from dataclasses import dataclass
from typing import ClassVar

from .priors import Wiener


@dataclass(frozen=True)
class Adaptive(Wiener):
    rounds: ClassVar[int] = 0
