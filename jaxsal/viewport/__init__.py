"""What to do with a map, in pure JAX: best views, streaming tiles and smoothing over time."""

from jaxsal.viewport.encoding import qp_offsets, split_budget
from jaxsal.viewport.temporal import is_cut, smooth
from jaxsal.viewport.tiles import tile_shares, tile_visibility
from jaxsal.viewport.views import Views, best_views, to_world, view_share

__all__ = [
    "Views",
    "best_views",
    "is_cut",
    "qp_offsets",
    "smooth",
    "split_budget",
    "tile_shares",
    "tile_visibility",
    "to_world",
    "view_share",
]
