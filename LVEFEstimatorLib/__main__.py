"""`python -m LVEFEstimatorLib` is the `lvef` command, where that is not on the path, as in Slicer's Python."""

import sys

from .cli.main import main

sys.exit(main())
