"""The process that the `neurolocus` command starts."""

import gc
import sys

from neurolocus.app.cli import main


def run() -> int:
    # Nearly all that a command makes is modules, so looking for garbage mostly loses time.
    gc.set_threshold(200_000)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    status = main()
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(run())
