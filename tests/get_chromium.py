"""Make sure that the browser tests have a Chromium: Debian's where we may install it."""

import os
import shutil
import subprocess
import sys

from browser import installed_chromium

if not installed_chromium():
    if shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        # Ubuntu's package is only a pointer to a snap, so a failure here falls through.
        subprocess.run(["apt-get", "install", "-y", "-qq", "chromium"], stdout=subprocess.DEVNULL)
    if not installed_chromium():
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
