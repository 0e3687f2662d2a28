"""The same as `jaxsal eval`."""

import sys

from jaxsal.cli import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
