"""Whatever pixels a file holds, as the 8-bit sRGB that the models learned from."""

import io
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageStat

# Code points of ITU-T H.273, which video, HEIF, AVIF and PNG share.
_PQ, _HLG = 16, 18
# Linear RGB in BT.2020's and in Display P3's primaries, to sRGB's.
_TO_SRGB = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
}
_WHITE_NITS, _KNEE, _MIDDLE_GREY = 203, 0.8, 0.18
_BT2020_LUMA = np.array([0.2627, 0.678, 0.0593], np.float32)
_LEVELS = np.linspace(0, 1, 65536)


class Colour(NamedTuple):
    """An ICC profile, or else the code points of the primaries and the transfer function."""

    profile: bytes = b""
    primaries: int = 1
    transfer: int = 1

    @property
    def needs_mapping(self) -> bool:
        return not self.profile and (self.transfer in (_PQ, _HLG) or self.primaries in _TO_SRGB)


def to_srgb(image: Image.Image, colour: Colour) -> np.ndarray:
    """An opaque image in RGB, grey or CMYK."""
    if transform := colour.profile and _transform(colour.profile, image.mode):
        image = transform.apply(image)
    pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return mapped(pixels * np.uint16(257), colour) if colour.needs_mapping else pixels


def mapped(pixels: np.ndarray, colour: Colour) -> np.ndarray:
    """From 16-bit RGB. HDR's reference white (ITU-R BT.2408) is 1, and highlights roll off."""
    light = _decoded(colour.transfer)[pixels]
    if colour.transfer == _HLG:  # As a display of 1,000 nits shows it.
        light *= (light @ _BT2020_LUMA)[..., None] ** 0.2 * 1000 / _WHITE_NITS
    if colour.primaries in _TO_SRGB:
        light = light @ np.array(_TO_SRGB[colour.primaries], np.float32).T
    if colour.transfer in (_PQ, _HLG):
        peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2]).clip(_KNEE)
        light *= ((1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)) / peak)[..., None]
    return _encoded()[(65535 * light.clip(0, 1)).astype(np.uint16)]


def tone_map(radiance: np.ndarray) -> np.ndarray:
    """Light in any unit, by the global operator of Reinhard et al. (2002)."""
    light = radiance @ np.array([0.2126, 0.7152, 0.0722], np.float32)
    lit = light[light > 0]
    gain = _MIDDLE_GREY / np.exp(np.log(lit).mean()) if lit.size else 1
    scaled = radiance * (gain / (1 + gain * light))[..., None]
    return np.rint(255 * scaled.clip(0, 1) ** (1 / 2.2)).astype(np.uint8)


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """From 16 bits, of which cameras often use only the lowest 8, 10, 12 or 14."""
    peak = pixels.max()
    white = next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if peak < 2**bits)
    return np.rint(255 * _LEVELS * (65535 / white)).clip(0, 255).astype(np.uint8)[pixels]


def opaque(image: Image.Image) -> Image.Image:
    """Laid over white, or over black or grey where white would hide what the image shows."""
    image, backdrop = image.convert("RGBA"), 255
    alpha = image.getchannel("A")
    if ImageStat.Stat(alpha).mean[0] < 0.8 * 255:
        levels = np.array(image.convert("L").histogram(alpha.point(lambda a: 255 * (a > 127))))
        if levels[230:].sum() > 0.2 * levels.sum():
            backdrop = 128 if levels[:50].sum() > 0.1 * levels.sum() else 0
    behind = Image.new("RGBA", image.size, (backdrop,) * 3)
    return Image.alpha_composite(behind, image).convert("RGB")


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> Any:
    """None where the profile is sRGB's already, or is of no use, as viewers also treat it."""
    from PIL import ImageCms

    try:
        srgb, flags = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE  # For threads.
        transform = ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, "RGB", flags=flags)
    except ImageCms.PyCMSError:
        return None
    colours = (np.indices((6, 6, 6)).T.reshape(1, -1, 3) * 51).astype(np.uint8)
    probe = Image.fromarray(colours).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > 2 else None


@cache
def _decoded(transfer: int) -> np.ndarray:
    """The linear light of each 16-bit level."""
    x = _LEVELS
    if transfer == _PQ:
        root = x ** (1 / 78.84375)
        share = ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
        light = share * 10_000 / _WHITE_NITS
    elif transfer == _HLG:
        light = np.where(x < 0.5, x * x / 3, (np.exp((x - 0.559911) / 0.178833) + 0.284669) / 12)
    else:
        light = np.where(x > 0.04045, ((x + 0.055) / 1.055) ** 2.4, x / 12.92)
    return light.astype(np.float32)


@cache
def _encoded() -> np.ndarray:
    """The 8-bit sRGB level of each 16-bit step of linear light."""
    return np.rint(255 * np.interp(_LEVELS, _decoded(1), _LEVELS)).astype(np.uint8)
