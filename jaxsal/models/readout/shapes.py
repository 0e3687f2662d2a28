"""The few shapes in which a network sees images of any shape."""

import math
from functools import cache

from jaxsal.io.resizing import Shape

_RATIOS = (1, 4 / 3, 16 / 9)
LONGEST = 2.5  # An image that is longer than this many times its breadth is seen in windows.
LEAST_STEP = 64  # Pixels of the image between windows, so that a thin line is not made vast.


def nearest_shape(shape: Shape, usual: Shape, stride: int) -> Shape:
    """One of five shapes with at most the area of `usual`, or a strip of windows of that shape."""
    axis = int(shape[1] > shape[0])
    if shape[axis] <= LONGEST * shape[1 - axis]:
        ratio = shape[1] / shape[0]
        return min(shapes_for(usual, stride), key=lambda s: abs(math.log(ratio * s[0] / s[1])))
    step, breadth = usual[axis] // 2, usual[1 - axis]
    steps = min(shape[axis] * breadth / shape[1 - axis] / step, shape[axis] / min(step, LEAST_STEP))
    length = step * max(round(steps), fewest_steps(breadth, step))
    return (breadth, length) if axis else (length, breadth)


def fewest_steps(breadth: int, step: int) -> int:
    """That make a strip."""
    return int(LONGEST * breadth / step) + 1


def is_strip(shape: tuple[int, ...]) -> bool:
    return max(shape[:2]) > LONGEST * min(shape[:2])


@cache
def shapes_for(usual: Shape, stride: int) -> list[Shape]:
    cells, shapes = max(usual[0] * usual[1] // stride**2, 1), []
    for ratio in _RATIOS:
        short = max(round(math.sqrt(cells / ratio)), 1) if ratio > 1 else math.isqrt(cells)
        long = min(cells // short, round(short * ratio))
        shapes += [(short * stride, long * stride), (long * stride, short * stride)]
    return shapes
