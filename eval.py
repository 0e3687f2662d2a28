"""The same as `jaxsal eval`."""

from jaxsal.cli import command

if __name__ == "__main__":
    command("eval")
