"""The set-up that the other scripts share. It needs nothing but Python itself."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
TOOLS = VENV / ("Scripts" if os.name == "nt" else "bin")
UV = "uv==0.14.0"

# What Qt's X11 plugin and OpenGL link to, as Debian and Ubuntu name it.
QT_LIBRARIES = [
    "libdbus-1-3", "libegl1", "libfontconfig1", "libgl1", "libgl1-mesa-dri", "libglib2.0-0",
    "libglx-mesa0", "libx11-xcb1", "libxcb-cursor0", "libxcb-icccm4", "libxcb-image0",
    "libxcb-keysyms1", "libxcb-randr0", "libxcb-render-util0", "libxcb-shape0", "libxcb-xfixes0",
    "libxcb-xkb1", "libxkbcommon-x11-0",
]  # fmt: skip


def has_screen():
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def run(*command, **options):
    """Run a command, and end with its status if it fails."""
    status = subprocess.run([str(part) for part in command], **options).returncode
    if status:
        sys.exit(status)


def install_system_packages(names):
    """On Debian and its kin, install those that are missing. Other systems bring their own."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-query")):
        return
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Abbrev} ${Package} ${Provides}\n"]
    lines = subprocess.check_output(query, text=True).replace(",", " ").splitlines()
    present = {name for line in lines if line.startswith("ii") for name in line.split()}
    if missing := [name for name in names if name not in present]:
        print("Installing system packages:", *missing, flush=True)
        sudo = ["sudo"] if os.geteuid() else []
        apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        subprocess.run([*apt, "update"])  # One stale source fails this, and rarely the install.
        run(*apt, "install", "--yes", "--no-install-recommends", *missing)


def install_project(*selection):
    """Bring .venv to the lock file's versions, for the selected extras and groups."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("napari-subpixel needs Python 3.11 or later.")
    if not shutil.which("uv", path=str(TOOLS)):
        if find_spec("ensurepip") is None:
            install_system_packages(["python3-venv"])
        run(sys.executable, "-m", "venv", VENV)
        run(TOOLS / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", UV)
    environment = {**os.environ, "VIRTUAL_ENV": str(VENV), "UV_PROJECT_ENVIRONMENT": str(VENV)}
    run(TOOLS / "uv", "sync", "--frozen", "--inexact", *selection, cwd=ROOT, env=environment)
