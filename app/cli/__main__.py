"""`python -m app.cli` is the `traincast` command."""

import sys

from app.cli import main

sys.exit(main())
