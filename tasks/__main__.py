"""python -m tasks demo | test | package"""

import os
import subprocess
import sys

from tasks import environment, package
from tasks.environment import PYTHON, run

_IN_PARALLEL = ["--numprocesses=2", "--dist=loadfile"]


def demo(arguments: list[str]) -> None:
    environment.install_runtime()
    run(PYTHON.with_name("woodqc"), "demo", *arguments)


def test(arguments: list[str]) -> None:
    """With arguments, which go to pytest, the linters are left out."""
    environment.install_test_tools()
    if not arguments:
        run(PYTHON, "-m", "ruff", "check")
        run(PYTHON, "-m", "ruff", "format", "--check")
        run(PYTHON, "-m", "mypy")
        os.environ["OMP_NUM_THREADS"] = "1"  # Two torches that each take every core slow each other many times over.
    run(PYTHON, "-m", "pytest", *(arguments or _IN_PARALLEL))


def build(arguments: list[str]) -> None:
    if arguments:
        sys.exit("The package task takes no arguments.")
    print(f"Wrote {package.build_zip(environment.ROOT / 'dist' / 'woodqc.zip')}")


def main() -> None:
    tasks = {"demo": demo, "test": test, "package": build}
    if not (3, 11) <= sys.version_info < (3, 14):
        sys.exit(f"woodqc needs Python 3.11, 3.12 or 3.13, and this is {sys.version.split()[0]}.")
    if len(sys.argv) < 2 or sys.argv[1] not in tasks:
        sys.exit(f"Usage: {__doc__}")
    try:
        tasks[sys.argv[1]](sys.argv[2:])
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)


if __name__ == "__main__":
    main()
