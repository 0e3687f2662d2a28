"""Flat image operations in pure JAX: channels last, any leading batch axes."""

from jaxsal.image.color import luminance, rgb_to_lab, to_float
from jaxsal.image.convolution import dilated_conv, direct_conv, upsampled_conv
from jaxsal.image.depthwise import depthwise_conv
from jaxsal.image.morphology import dilate, median3, reconstruct
from jaxsal.image.resizing import blur, resize, resize_map
from jaxsal.image.scaling import to_unit_range, to_unit_sum
from jaxsal.image.tiled import tiled_conv
from jaxsal.image.winograd import winograd_conv

__all__ = [
    "blur",
    "depthwise_conv",
    "dilate",
    "dilated_conv",
    "direct_conv",
    "luminance",
    "median3",
    "reconstruct",
    "resize",
    "resize_map",
    "rgb_to_lab",
    "tiled_conv",
    "to_float",
    "to_unit_range",
    "to_unit_sum",
    "upsampled_conv",
    "winograd_conv",
]
