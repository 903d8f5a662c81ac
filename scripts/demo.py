"""Set everything up in .venv and run `subpixel demo`, which gets any arguments."""

import sys

from bootstrap import QT_LIBRARIES, TOOLS, has_screen, install_project, install_system_packages, run

if __name__ == "__main__":
    if has_screen():
        install_system_packages(QT_LIBRARIES)
    install_project("--no-dev", "--extra", "qt")
    run(TOOLS / "subpixel", "demo", *sys.argv[1:])
