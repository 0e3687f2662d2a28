"""What to do with a map, in pure JAX: crops, views, camera paths and streaming tiles."""

from jaxsal.viewport.crops import Crop, best_crop, box_shares
from jaxsal.viewport.encoding import qp_offsets, split_budget
from jaxsal.viewport.motion import camera_motion, follow_camera
from jaxsal.viewport.paths import steady_path
from jaxsal.viewport.temporal import is_cut, smooth
from jaxsal.viewport.tiles import tile_shares, tile_visibility
from jaxsal.viewport.views import Views, best_views, to_world, view_share

__all__ = [
    "Crop",
    "Views",
    "best_crop",
    "best_views",
    "box_shares",
    "camera_motion",
    "follow_camera",
    "is_cut",
    "qp_offsets",
    "smooth",
    "split_budget",
    "steady_path",
    "tile_shares",
    "tile_visibility",
    "to_world",
    "view_share",
]
