"""What an export's numbers mean."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """The flags of `jaxsal import-gaze`. docs/studies.md explains each."""

    units: str = ""
    origin: str = "top-left"
    swap: bool = False
    screen: tuple[int, int] | None = None
    placement: str | tuple[float, ...] = ""
    degrees: float = 37.0  # One degree is then 2.7% of the width, the field's usual blur.
    axes: str = "unity"
    flip: str = "none"
    turn: float = 0.0
    time_unit: str = ""
    valid: tuple[str, ...] = ()
    keep_samples: bool = False
