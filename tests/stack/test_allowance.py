"""A job's share of the computer, and an install that cannot be written to."""

import math

import numba
import pytest

from napari_subpixel.stack import allowance, limits, threads

VERSION_2 = {
    "slurm/job/memory.max": "2000000000",
    "slurm/job/cpu.max": "150000 100000",
    "slurm/job/step/memory.max": "max",
    "slurm/job/step/cpu.max": "max 100000",
}
VERSION_1 = {  # A container sees its own group at the top, whatever the group's name is.
    "memory/memory.limit_in_bytes": "2000000000",
    "cpu,cpuacct/cpu.cfs_quota_us": "150000",
    "cpu,cpuacct/cpu.cfs_period_us": "100000",
}


@pytest.fixture
def join(tmp_path, monkeypatch):
    def join(membership, files):
        for name, text in (files | {"cgroup": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    monkeypatch.setattr(allowance, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(allowance, "GROUPS", tmp_path)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 64)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    threads.core_count.cache_clear()
    yield join
    threads.core_count.cache_clear()


@pytest.mark.parametrize(
    ("membership", "files"),
    [("0::/slurm/job/step", VERSION_2), ("4:memory:/docker/a\n2:cpu,cpuacct:/docker/a", VERSION_1)],
)
def test_the_limits_of_the_job_count_and_not_the_computers(join, membership, files):
    join(membership, files)
    assert (limits.memory(), threads.core_count()) == (2_000_000_000, 2)
    assert not limits.output_fits((20_000, 20_000))


def test_without_control_groups_there_is_no_limit(join):
    assert (allowance.allowed_bytes(), threads.core_count()) == (math.inf, 64)


def test_a_kernel_compiles_where_numba_has_no_place_for_its_cache():
    names = {}
    exec("def double(x): return 2 * x", names)  # With no source file, no cache folder is found.
    assert threads.kernel()(names["double"])(21) == 42
