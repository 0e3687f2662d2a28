"""Saliency metrics: maps [..., height, width] in, one value per example out.

`weights` are pixel areas, broadcast against the maps; on the sphere pass `sphere.area_weights`.
A weight of 0 leaves a pixel out. NaN or infinity in any other pixel gives NaN for that example.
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
