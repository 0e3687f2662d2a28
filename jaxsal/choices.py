"""The words that options choose among."""

from typing import Literal

Projection = Literal["flat", "sphere"]
NamedProjection = Literal["auto", "flat", "sphere", "cubemap", "eac", "vr180"]
NamedStereo = Literal["auto", "mono", "top-bottom", "left-right"]
MapValues = Literal["auto", "linear", "log"]
Target = Literal["gaze", "head"]

# Whether each counts x, and y, backward.
ORIGINS = {"top-left": (0, 0), "bottom-left": (0, 1), "top-right": (1, 0), "bottom-right": (1, 1)}
FLIPS = {"none": (0, 0), "yaw": (1, 0), "pitch": (0, 1), "both": (1, 1)}
