"""Sphere geometry in pure JAX. docs/geometry.md gives the conventions."""

from jaxsal.sphere.area import area_weights, cube_area_weights, to_density
from jaxsal.sphere.blurring import blur
from jaxsal.sphere.coordinates import (
    FACES,
    cube_directions,
    cube_to_lonlat,
    direction_to_lonlat,
    erp_directions,
    erp_to_lonlat,
    lonlat_to_cube,
    lonlat_to_direction,
    lonlat_to_erp,
    rotation,
)
from jaxsal.sphere.cube import cube_to_erp, erp_to_cube, pad_cube, unturn_cube
from jaxsal.sphere.fusion import (
    TURNS,
    equator_bias,
    fuse_cubes,
    remove_centre_prior,
    stack_cubes,
    turned_cubes,
)
from jaxsal.sphere.layouts import cube_to_layout, layout_to_cube
from jaxsal.sphere.mosaic import VIEWS, blend_views, split_views
from jaxsal.sphere.padding import pad_erp
from jaxsal.sphere.priors import latitude_prior, row_latitudes
from jaxsal.sphere.views import erp_to_view, rotate_erp, view_to_erp

__all__ = [
    "FACES",
    "TURNS",
    "VIEWS",
    "area_weights",
    "blend_views",
    "blur",
    "cube_area_weights",
    "cube_directions",
    "cube_to_erp",
    "cube_to_layout",
    "cube_to_lonlat",
    "direction_to_lonlat",
    "equator_bias",
    "erp_directions",
    "erp_to_cube",
    "erp_to_lonlat",
    "erp_to_view",
    "fuse_cubes",
    "latitude_prior",
    "layout_to_cube",
    "lonlat_to_cube",
    "lonlat_to_direction",
    "lonlat_to_erp",
    "pad_cube",
    "pad_erp",
    "remove_centre_prior",
    "rotate_erp",
    "rotation",
    "row_latitudes",
    "split_views",
    "stack_cubes",
    "to_density",
    "turned_cubes",
    "unturn_cube",
    "view_to_erp",
]
