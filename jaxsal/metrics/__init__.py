"""Saliency metrics: [..., height, width] in, one value an example out.

`weights` are pixel areas, broadcast against the maps; on the sphere pass `sphere.area_weights`.
"""

from jaxsal.metrics.distributions import cc, kld, sim, threshold_auc
from jaxsal.metrics.fixations import fixation_counts, nss

__all__ = ["cc", "fixation_counts", "kld", "nss", "sim", "threshold_auc"]
