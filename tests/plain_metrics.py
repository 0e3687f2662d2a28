"""Each metric and loss for one example, from its definition, in NumPy float64.

All take (prediction, truth or fixation counts, weights) of one shape, with positive weights.
"""

import numpy as np

EPSILON = 2.2204e-16


def _masses(x, w):
    return x * w / (x * w).sum()


def _standardised(x, w):
    centred = x - np.average(x, weights=w)
    return centred / np.sqrt(np.average(centred**2, weights=w))


def _stretched(x):
    return (x - x.min()) / np.ptp(x)


def cc(p, t, w):
    return np.average(_standardised(p, w) * _standardised(t, w), weights=w)


def kld(p, t, w, epsilon=EPSILON):
    p, t = _masses(p, w), _masses(t, w)
    return (t * np.log(epsilon + t / (p + epsilon))).sum()


def sim(p, t, w):
    return np.minimum(_masses(p, w), _masses(t, w)).sum()


def threshold_auc(p, t, w):
    p, t = _stretched(p), _stretched(t)
    points = sorted(
        tuple(np.average(p[kind] >= cut, weights=w[kind]) for kind in (t < cut, t >= cut))
        for cut in np.arange(1, 10) / 10
    )
    false, true = np.array([(0, 0), *points, (1, 1)]).T
    return np.trapezoid(true, false)


def nss(p, f, w):
    return np.average(_standardised(p, w), weights=f)


def information_gain(p, f, w):
    return np.average(np.log2(p / np.average(p, weights=w)), weights=f)


def auc(p, f, w):
    beaten = [np.average((value > p) + (value == p) / 2, weights=w) for value in p[f > 0]]
    return np.average(beaten, weights=f[f > 0])


def auc_judd(p, f, w):
    cuts = np.unique(p[f > 0])[::-1]
    true, false = ([np.average(p >= c, weights=k) for c in cuts] for k in (f, w * (f == 0)))
    return np.trapezoid([0, *true, 1], [0, *false, 1])


def auc_borji(p, f, w):
    return auc(np.floor(10 * _stretched(p)), f, w)


def shuffled_auc(p, f, _w):
    """With the fixations, and one more in every pixel, as the negatives."""
    return auc(p, f, f + 1)


def bce_loss(p, t, w):
    return -np.average(t * np.log(p) + (1 - t) * np.log(1 - p), weights=w)


def kld_loss(p, t, w):
    return kld(p, t, w)


def cc_loss(p, t, w):
    return 1 - cc(p, t, w)


def sim_loss(p, t, w):
    return 1 - sim(p, t, w)


def nss_loss(p, f, w):
    return -nss(p, f, w)


def fusion_loss(p, t, w):
    return kld(p, t, w) / 2 + cc_loss(p, t, w) / 4 + bce_loss(p, t, w) / 4


def density_loss(p, t, w):
    return kld(p, t, w) + 2 * cc_loss(p, t, w)


def msi_loss(p, t, w):
    return kld(p, t, w, 1e-7)


def mds_loss(p, t, w):
    return 10 * kld(p, t, w) - 2 * cc(p, t, w) - sim(_stretched(p), _stretched(t), w)
