"""The exports that are known by their headers."""

from collections.abc import Mapping
from typing import Literal, NamedTuple


class Maker(NamedTuple):
    """A kind of export.

    Attributes:
        name: what the summary calls it.
        needs: roles that it is known by, and their columns.
        may_have: more roles. Of names that "|" separates, the first that the table has is taken.
        options: what its numbers mean, as `Options` has it.
        lies_on: what its points are measured on, where that is not for the user to say.
    """

    name: str
    needs: Mapping[str, str]
    may_have: Mapping[str, str]
    options: Mapping[str, object]
    lies_on: Literal["screen", "image", None] = None


def _parts(template: str, axes: str = "xyz") -> str:
    return ":".join(template.replace("?", axis) for axis in axes)


_TOBII = {
    "image": "Presented Media name|Presented Stimulus name",
    "observer": "Participant name|Recording name",
    "time": "Recording timestamp",
}
_TOBII_FIXATIONS = _TOBII | {
    "event": "Eye movement type",
    "index": "Eye movement type index",
    "duration": "Gaze event duration|Eye movement event duration",
}
_TOBII_SAMPLES = _TOBII | {"validity": "Validity left+Validity right"}
_TOBII_PLACE = {
    "place": "Presented Media position X:Presented Media position Y:"
    "Presented Media width:Presented Media height"
}
_EYELINK = {"observer": "RECORDING_SESSION_LABEL"}
_FRACTIONS = {"units": "fraction"}
_PUPIL_CORE = _FRACTIONS | {"origin": "bottom-left"}

# The first that fits is taken.
MAKERS = [
    *(
        Maker(
            f"Tobii Pro Lab {what}",
            {axis: f"{point} point {axis.upper()}{unit}" for axis in "xy"},
            roles | ({} if unit else _TOBII_PLACE),
            _FRACTIONS if unit else {},
            lies_on="image" if unit else "screen",
        )
        for what, point, roles in (
            ("fixations", "Fixation", _TOBII_FIXATIONS),
            ("samples", "Gaze", _TOBII_SAMPLES),
        )
        for unit in (" (MCSnorm)", "")
    ),
    Maker(
        "EyeLink Data Viewer fixation report",
        {"x": "CURRENT_FIX_X", "y": "CURRENT_FIX_Y"},
        _EYELINK | {"time": "CURRENT_FIX_START", "duration": "CURRENT_FIX_DURATION"},
        {"time_unit": "ms"},
        lies_on="screen",
    ),
    Maker(
        "Pupil Player fixations on a surface",
        {"x": "norm_pos_x", "y": "norm_pos_y", "validity": "on_surf|on_srf"},
        {"index": "fixation_id|id", "time": "start_timestamp", "duration": "duration"},
        _PUPIL_CORE | {"time_unit": "s"},
    ),
    Maker(
        "Pupil Player gaze on a surface",
        {"x": "x_norm", "y": "y_norm", "time": "gaze_timestamp"},
        {"validity": "confidence"},
        _PUPIL_CORE | {"time_unit": "s"},
    ),
    Maker(
        "Pupil Cloud fixations on a surface",
        {axis: f"fixation {axis} [normalized]" for axis in "xy"},
        {
            "observer": "recording id",
            "validity": "fixation detected on surface",
            "time": "start timestamp",
            "duration": "duration",
        },
        _FRACTIONS,
    ),
    Maker(
        "Salient360! toolbox fixation list",
        {"yaw": "long_Gaze", "pitch": "lat_Gaze"},
        {"count": "Fix_index", "time": "Fix_time_start", "duration": "Fix_duration"},
        _FRACTIONS | {"time_unit": "ms"},
    ),
    Maker(
        "Salient360! scanpaths",
        {"count": "Idx", "yaw": "longitude", "pitch": "latitude", "time": "start timestamp"},
        {},
        _FRACTIONS,
    ),
    Maker(
        "Salient360! toolbox raw samples",
        {
            "time": "OcutimeStamp",
            "quaternion": _parts("cameraRotation.?", "xyzw"),
            "direction": _parts("leftEyeDirection.?+rightEyeDirection.?"),
        },
        {"validity": "valL+valR"},
        {"flip": "yaw", "turn": -90},  # As the toolbox lays Unity's axes on a panorama.
    ),
]
