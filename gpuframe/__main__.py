"""`python -m gpuframe`."""

import sys

from gpuframe.command_line import main

sys.exit(main())
