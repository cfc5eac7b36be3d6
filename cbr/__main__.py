"""`python -m cbr`."""

import sys

from cbr.cli import main

if __name__ == "__main__":
    sys.exit(main())
