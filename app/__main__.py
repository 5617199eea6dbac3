import sys

from neurolocus.app.cli import main

sys.exit(main())
