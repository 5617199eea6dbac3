"""The process that the `neurolocus` command starts."""

import gc
import sys

from neurolocus.app.cli import main


def run() -> int:
    # Nearly all that a command makes is modules, so looking for garbage mostly loses time.
    gc.set_threshold(200_000)
    if not any(word.startswith("--scheduler") for word in sys.argv):
        # Where Dask is installed, xarray would spend most of a second importing it.
        sys.modules["dask"] = sys.modules["distributed"] = None  # type: ignore[assignment]
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    status = main()
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(run())
