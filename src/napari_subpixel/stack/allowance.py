"""What a container or a cluster's scheduler allows this process, from Linux's control groups."""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

MEMBERSHIP = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")


def allowed_bytes() -> float:
    """The tightest limit on memory, or infinity."""
    limits = [
        limit
        for group in _groups("memory")
        for limit in _numbers(group / "memory.max", group / "memory.limit_in_bytes")
    ]
    return min(limits, default=math.inf)


def allowed_cores() -> float:
    """The tightest limit on processor time, in cores, or infinity."""
    shares = [
        _numbers(group / "cpu.max", group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        for group in _groups("cpu")
    ]
    return min((share[0] / share[1] for share in shares if len(share) == 2), default=math.inf)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it, in either version of cgroups."""
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = PurePosixPath(name.lstrip("/"))
            yield from (GROUPS / controllers / one for one in (group, *group.parents))


def _numbers(*files: Path) -> list[int]:
    """The numbers in those files that exist. "max" and -1, which mean no limit, are left out."""
    return [int(word) for file in files for word in _text(file).split() if word.isdigit()]


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
