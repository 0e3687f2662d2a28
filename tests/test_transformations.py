"""The blocks under jit, vmap, grad, jvp and shard_map, which all must give the same numbers."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec
from numpy.testing import assert_allclose

from jaxsal import classic, image, losses, metrics, sphere, viewport
from tests.helpers import assert_trees_close, uniform

pytestmark = pytest.mark.usefixtures("quick_compiles")
SPLIT, WHOLE = PartitionSpec("batch"), PartitionSpec()


def sharded(function, in_specs, out_specs=SPLIT):
    mesh = Mesh(np.array(jax.devices()[:4]), "batch")
    return jax.jit(jax.shard_map(function, mesh=mesh, in_specs=in_specs, out_specs=out_specs))


def xla(x, kernel, stride=1, dilation=1, groups=1):
    pads, layout = [(dilation * (len(kernel) // 2),) * 2] * 2, ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(
        x, kernel, (stride,) * 2, pads, None, (dilation,) * 2, layout, groups
    )


def cases(table, quick):
    marks = lambda name: () if name in quick else pytest.mark.slow
    return [pytest.param(*case, id=name, marks=marks(name)) for name, case in table.items()]


# Ours, and XLA's. Kernels are [3, 3, 2, 2].
CONVOLUTIONS = {
    "direct": (image.direct_conv, xla),
    "dilated": (partial(image.dilated_conv, dilation=2), partial(xla, dilation=2)),
    "winograd": (image.winograd_conv, xla),
    "upsampled": (image.upsampled_conv, lambda x, k: xla(x.repeat(2, 1).repeat(2, 2), k)),
    "depthwise": (
        lambda x, k: image.depthwise_conv(x, k[:, :, 0], stride=2),
        lambda x, k: xla(x, k[:, :, :1], stride=2, groups=2),
    ),
    "tiled": (
        lambda x, k: image.tiled_conv(x, k, k[0, 0, 0], relu=True),
        lambda x, k: jax.nn.relu(xla(x, k) + k[0, 0, 0]),
    ),
}
each_convolution = pytest.mark.parametrize(
    ("ours", "plain"), cases(CONVOLUTIONS, ("depthwise", "tiled"))
)
X, K = uniform(4, 5, 6, 2) - 0.5, uniform(3, 3, 2, 2, seed=1) - 0.5


def gradients(function):
    return jax.grad(lambda *operands: jnp.sin(function(*operands)).sum(), (0, 1))


@each_convolution
def test_convolutions_in_forward_mode_and_sharded_with_one_kernel(ours, plain):
    def derivatives(f, x, k):
        return jax.jvp(f, (x, k), (jnp.cos(x), jnp.cos(k))), gradients(f)(x, k)

    actual = sharded(partial(derivatives, ours), (SPLIT, WHOLE), (SPLIT, (SPLIT, WHOLE)))(X, K)
    assert_trees_close(actual, jax.jit(partial(derivatives, plain))(X, K), atol=1e-4)


@pytest.mark.slow
@each_convolution
@pytest.mark.parametrize(
    "transform",
    [
        lambda f: gradients(sharded(f, (SPLIT, WHOLE))),
        lambda f: (
            lambda x, k: sharded(gradients(f), (WHOLE, SPLIT), (WHOLE, SPLIT))(
                x, jnp.vstack([k] * 4)
            )
        ),
        lambda f: gradients(lambda x, k: jax.vmap(f, (0, None))(x[:, None], k)),
        lambda f: lambda x, k: jax.vmap(gradients(f), (None, 0))(x, jnp.stack([k, -k])),
        lambda f: gradients(jax.checkpoint(f)),
        lambda f: lambda x, k: jax.jvp(gradients(f), (x, k), (jnp.cos(x), jnp.cos(k))),
        lambda f: gradients(lambda x, k: gradients(f)(x, k)[0]),
        lambda f: jax.jacfwd(f, 1),
    ],
    ids=["of_shards", "of_kernels", "of_vmap", "vmapped", "remat", "hessian", "twice", "jacfwd"],
)
def test_convolutions_under_nested_transformations(ours, plain, transform):
    assert_trees_close(*(jax.jit(transform(f))(X, K) for f in (ours, plain)), atol=3e-4, rtol=1e-4)


ERP, CUBES = (12, 24, 2), (5, 6, 4, 4)
FIXATIONS = np.eye(12, 24, dtype=int)
# A function of a batch, and the shape of one example.
BLOCKS = {
    "resize": (partial(image.resize, shape=(5, 40), method="cubic"), ERP),
    "resize_by_loop": (partial(image.resize, shape=(2, 40)), (2, 1100, 1)),
    "blur": (partial(image.blur, sigma=1.5), ERP),
    "traced_blur": (jax.vmap(lambda x: image.blur(x, 1 + x.mean())), ERP),
    "sphere_blur": (partial(sphere.blur, sigma=20.0), ERP),
    "coarse_sphere_blur": (partial(sphere.blur, sigma=150.0), ERP),
    "traced_sphere_blur": (jax.vmap(lambda x: sphere.blur(x, 40 * x.mean())), ERP),
    "erp_to_cube": (partial(sphere.erp_to_cube, size=4, yaw=20), ERP),
    "large_cube_to_erp": (partial(sphere.cube_to_erp, shape=(512, 512), yaw=20), (6, 4, 4, 1)),
    "traced_rotation": (jax.vmap(lambda x: sphere.rotate_erp(x, pitch=x.mean())), ERP),
    "nearest": (partial(sphere.rotate_erp, pitch=20, method="nearest"), ERP),
    "pad_erp": (partial(sphere.pad_erp, width=2), ERP),
    "views": (lambda x: sphere.blend_views(sphere.split_views(x, 4)[..., 0], (6, 12)), ERP),
    "fuse_cubes": (partial(sphere.fuse_cubes, shape=(6, 12), fusion="weighted"), CUBES),
    "stack_cubes": (lambda x: sphere.stack_cubes(sphere.remove_centre_prior(x), "aligned"), CUBES),
    "fusion_loss": (partial(losses.fusion_loss, truth=FIXATIONS), ERP[:2]),
    "auc": (partial(metrics.auc_judd, fixations=FIXATIONS), ERP[:2]),
    "threshold_auc": (partial(metrics.threshold_auc, truth=FIXATIONS), ERP[:2]),
    "tile_visibility": (partial(viewport.tile_visibility, grid=(2, 4)), ERP[:2]),
    "best_views": (jax.vmap(lambda x: viewport.best_views(x, 1).share), ERP[:2]),
    "gbvs": (classic.gbvs, (128, 128, 3)),
    "bms": (classic.bms, (8, 100, 3)),
    "uhm": (classic.uhm, (16, 100, 3)),
}


@pytest.mark.parametrize(("block", "shape"), cases(BLOCKS, ("sphere_blur", "erp_to_cube")))
def test_sharded_derivatives_equal_plain_ones_in_both_modes(block, shape):
    def derivatives(x):
        value, slope = jax.jvp(block, (x,), (jnp.cos(9 * x),))
        return value, slope, jax.grad(lambda x: (block(x) ** 2).sum() / 2)(x)

    x = uniform(4, *shape)
    expected = value, slope, gradient = jax.device_get(jax.jit(derivatives)(x))
    for actual, wanted in zip(sharded(derivatives, SPLIT)(x), expected, strict=True):
        assert np.isfinite(wanted).all()
        assert_allclose(actual, wanted, atol=1e-2 * np.abs(wanted).max())
    forward, reverse = value * slope, gradient * np.cos(9 * x)
    assert forward.sum() == pytest.approx(reverse.sum(), abs=1e-3 * float(np.abs(reverse).sum()))
