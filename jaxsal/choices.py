"""The words that options choose among."""

from typing import Literal

Projection = Literal["flat", "sphere"]
NamedProjection = Literal["auto", "flat", "sphere", "cubemap", "eac", "vr180"]
NamedStereo = Literal["auto", "mono", "top-bottom", "left-right"]
MapValues = Literal["auto", "linear", "log"]
Target = Literal["gaze", "head"]
