"""The same as `jaxsal train`."""

import sys

from jaxsal.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
