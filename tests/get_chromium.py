"""Make sure that the browser tests have a Chromium: Debian's where we may install it."""

import os
import shutil
import subprocess
import sys


def installed_chromium():
    """NEUROLOCUS_CHROMIUM, else one on the PATH. Without either, Playwright uses its own."""
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    return os.environ.get("NEUROLOCUS_CHROMIUM") or next(found, None)


if __name__ == "__main__" and not installed_chromium():
    if sys.argv[1] == "playwright":
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    elif shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        # Ubuntu's package is only a pointer to a snap, so a failure here falls through.
        subprocess.run(["apt-get", "install", "-y", "-qq", "chromium"], stdout=subprocess.DEVNULL)
