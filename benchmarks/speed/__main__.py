"""python -m benchmarks.speed [peers | interfaces]

Prints the tables of docs/speed.md, on Linux. Exits with 1 if a target is missed.
It needs the peers: pip install -r benchmarks/speed/requirements.txt
"""

import compileall
import sys
import tempfile
from pathlib import Path

from benchmarks.speed import interfaces, peers
from benchmarks.speed.bench import with_lines
from tests.harness.azurite import Azurite, account_at


def main(parts):
    compileall.compile_dir("shared", quiet=1)  # As in the app's zip, and as pip has done for the libraries.
    with tempfile.TemporaryDirectory() as folder, Azurite(folder) as azurite:
        address = azurite.new_address()
        with_lines(account_at(address).store)
        is_reached = "peers" not in parts or peers.compare(address, Path(folder))
        if "interfaces" in parts:
            interfaces.measure(address, Path(folder))
    return int(not is_reached)


if __name__ == "__main__":
    known = {"peers", "interfaces"}
    sys.exit(main(sys.argv[1:] or known) if set(sys.argv[1:]) <= known else __doc__)
