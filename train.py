"""The same as `jaxsal train`."""

from jaxsal.cli import command

if __name__ == "__main__":
    command("train")
