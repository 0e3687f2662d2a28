"""Cube faces packed into one image. The layout is always named: a 6:1 strip is ambiguous."""

import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array, ArrayLike, Num

from jaxsal.errors import require
from jaxsal.sphere.coordinates import FACES
from jaxsal.sphere.cube import as_cube
from jaxsal.sphere.sampling import as_image

LAYOUTS = {
    "dice": (".U..", "LFRB", ".D.."),
    "horizon": ("FRBLUD",),
    "c6x1": ("RLUDFB",),
    "c3x2": ("RLU", "DFB"),
}


def cube_to_layout(
    cube: Num[ArrayLike, "*batch 6 size size c"], layout: str
) -> Num[Array, "*batch h w c"]:
    """Pack a cube's faces into one image.

    Args:
        cube: [..., 6, size, size, channels], with faces in the order of `FACES`.
        layout: "dice", "horizon", or ffmpeg's "c6x1" or "c3x2".

    Returns:
        [..., height, width, channels], in the input's type. Gaps are 0.
    """
    rows = _rows(layout)
    faces = dict(zip(FACES, jnp.unstack(as_cube(cube), axis=-4), strict=True))
    cells = [faces.get(name, jnp.zeros_like(faces["F"])) for name in "".join(rows)]
    return rearrange(cells, "(row column) ... h w c -> ... (row h) (column w) c", row=len(rows))


def layout_to_cube(
    image: Num[ArrayLike, "*batch h w c"], layout: str
) -> Num[Array, "*batch 6 size size c"]:
    """The inverse of `cube_to_layout`.

    Args:
        image: packed faces, [..., height, width, channels].
        layout: "dice", "horizon", or ffmpeg's "c6x1" or "c3x2".

    Returns:
        [..., 6, size, size, channels], in the input's type.
    """
    image, rows = as_image(image), _rows(layout)
    height, width = image.shape[-3:-1]
    size = height // len(rows)
    require(
        (height, width) == (size * len(rows), size * len(rows[0])),
        f"a {layout} image is {len(rows[0])} faces wide and {len(rows)} high, not {width}×{height}",
    )
    cells = rearrange(image, "... (row h) (column w) c -> (row column) ... h w c", h=size, w=size)
    return jnp.stack([cells["".join(rows).index(name)] for name in FACES], axis=-4)


def _rows(layout: str) -> tuple[str, ...]:
    require(layout in LAYOUTS, f"layout must be one of {', '.join(LAYOUTS)}, not {layout!r}")
    return LAYOUTS[layout]
