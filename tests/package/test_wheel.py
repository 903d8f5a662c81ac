"""The package as users install it, away from the checkout."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]

PROBE = """
import sys
from importlib.metadata import distribution
from npe2 import PluginManifest
import napari_subpixel

(command,) = distribution("napari-subpixel").entry_points.select(name="subpixel")
manifest = PluginManifest.from_distribution("napari-subpixel")
manifest.validate_imports()
print(napari_subpixel.__file__, manifest._source_file, command.load().__name__, sep="\\n")
"""


def test_the_wheel_holds_the_whole_plugin(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)

    def files(folder):
        paths = (path for path in folder.rglob("*.*") if "__pycache__" not in path.parts)
        return {path.relative_to(folder) for path in paths if not path.name.startswith(".")}

    assert files(site / "napari_subpixel") == files(ROOT / "src" / "napari_subpixel")
    environment = {**os.environ, "PYTHONPATH": str(site)}
    printed = subprocess.check_output(
        [sys.executable, "-c", PROBE], cwd=tmp_path, env=environment, text=True
    )
    package, manifest, command = printed.splitlines()
    assert Path(package).is_relative_to(site)
    assert Path(manifest).read_text() == (ROOT / "napari.yaml").read_text()
    assert command == "main"


def test_the_lock_file_names_only_public_pypi():
    hosts = set(re.findall(r"\w+://[^/\"]*", (ROOT / "uv.lock").read_text()))
    assert hosts == {"https://pypi.org", "https://files.pythonhosted.org"}
