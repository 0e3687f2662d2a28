"""Saliency metrics: [..., height, width] in, one value an example out.

`weights` are pixel areas, broadcast against the maps; on the sphere pass `sphere.area_weights`.
"""

from jaxsal.metrics.distributions import cc, kld, sim, threshold_auc
from jaxsal.metrics.fixations import fixation_counts, information_gain, nss
from jaxsal.metrics.ranks import auc, auc_borji, auc_judd, shuffled_auc
from jaxsal.metrics.transport import emd

__all__ = [
    "auc",
    "auc_borji",
    "auc_judd",
    "cc",
    "emd",
    "fixation_counts",
    "information_gain",
    "kld",
    "nss",
    "shuffled_auc",
    "sim",
    "threshold_auc",
]
