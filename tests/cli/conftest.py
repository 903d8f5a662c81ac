"""A small simulated stack on disk, and the command as a function."""

from dataclasses import replace

import pytest

import napari_subpixel as sp
from napari_subpixel.cli.app import main
from napari_subpixel.samples import fluorescence


@pytest.fixture(scope="session")
def sample():
    whole = fluorescence()
    stack = replace(whole.stack, data=whole.stack.data[:8, 40:88, 40:96].copy())
    return replace(whole, stack=stack, shifts=whole.shifts[:8])


@pytest.fixture
def subpixel(sample, tmp_path, monkeypatch, capsys):
    """Runs a command line beside in.tif, checks its status and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    sp.write_image("in.tif", sample.stack)

    def call(line, status=0):
        returned = main(line.split())
        printed = capsys.readouterr()
        assert returned == status, printed
        return printed.out + printed.err

    return call
