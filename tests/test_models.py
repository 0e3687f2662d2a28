import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose

from jaxsal import InputError, models, sphere
from jaxsal.hardware import has_bfloat16_gpu
from jaxsal.nn.attention import attention
from jaxsal.nn.randomness import drop
from jaxsal.nn.weights import get_weights, set_weights
from tests.helpers import assert_trees_close, uniform


def seeded(kind, **options):
    """A network with every weight and statistic away from its neutral value."""
    network = nnx.eval_shape(lambda: kind(rngs=nnx.Rngs(0), **options))
    weights = {}
    for seed, (name, like) in enumerate(get_weights(network).items()):
        noise = uniform(*like.shape, seed=seed) - 0.5
        spread = 3 * np.prod(like.shape[:-1]) ** -0.5 if name.endswith("kernel") else 0.5
        weights[name] = spread * noise + name.endswith(("scale", "var"))
    set_weights(network, weights)
    return network


@pytest.mark.parametrize(
    ("kind", "count"),
    [
        (models.FusionCNN, 1_013_891),
        (models.SwinEncoder, 13_333_962),
        (models.Decoder, 47_364_545),
        (models.MDSViTNet, 111_469_900),
        (models.CNNMerge, 333_985),
    ],
)
def test_parameter_counts(kind, count):
    network = nnx.eval_shape(lambda: kind(rngs=nnx.Rngs(0)))
    assert sum(leaf.size for leaf in jax.tree.leaves(nnx.state(network, nnx.Param))) == count


@pytest.mark.parametrize("method", ["tiled", "direct"])
@pytest.mark.parametrize("training", [False, True])
def test_fusion_cnn_equals_pytorch(method, training):
    torch = pytest.importorskip("torch")
    from benchmarks.peers.fusion import fusion_cnn

    ours, maps = seeded(models.FusionCNN, method=method), uniform(2, 20, 36, 5)
    theirs = fusion_cnn(get_weights(ours)).train(training)
    ours.train() if training else ours.eval()
    expected = theirs(torch.from_numpy(maps).permute(0, 3, 1, 2))[:, 0].detach().numpy()
    assert expected.std() > 0.01
    assert_allclose(nnx.jit(lambda network: network(maps))(ours), expected, atol=1e-4)
    assert_allclose(ours.hidden[1].norm.mean[...], theirs[4].running_mean, atol=1e-5)


def test_cube_padding_leaves_no_seam():
    def spread(padding):
        network = seeded(models.FusionCNN, widths=(4, 4), padding=padding)
        network.eval()
        faces = nnx.jit(lambda network: network(jnp.ones((6, 16, 16, 5))))(network)
        return np.ptp(sphere.cube_to_erp(faces[..., None], (32, 64)))

    assert spread("cube") < 1e-5 < 1e-2 < spread("zeros")


@pytest.mark.parametrize("shape", [(2, 35, 3, 8), (1, 1501, 2, 4)])
def test_blocked_attention_and_its_gradients(shape):
    operands = tuple(4 * uniform(3, *shape) - 2)
    results = [
        jax.jit(jax.value_and_grad(lambda qkv, f=f: jnp.sin(f(*qkv)).sum()))(operands)
        for f in (attention, jax.nn.dot_product_attention)
    ]
    assert_trees_close(*results, atol=2e-4, rtol=1e-4)


def test_a_gpu_uses_cudnn_attention_in_bfloat16():
    if not has_bfloat16_gpu():
        pytest.skip("needs a GPU")
    exact = 4 * uniform(3, 2, 108, 4, 64) - 2
    rounded = jnp.asarray(exact, jnp.bfloat16)
    assert "cudnn$fmha" in jax.jit(attention).lower(*rounded).compile().as_text()
    assert_allclose(attention(*rounded).astype(np.float32), attention(*exact), atol=0.03)


def test_stochastic_depth():
    trunk = nnx.eval_shape(lambda: models.SwinEncoder(rngs=nnx.Rngs(0)))
    rates = [block.drop_rate for stage in trunk.stages for block in stage]
    assert rates == pytest.approx([0.2 * i / 11 for i in range(10)])
    dropped = drop(jnp.ones((4000, 2, 3)), 0.2, jax.random.split(jax.random.key(0), 4000))
    assert set(np.unique(dropped)) == {0, 1.25} and not np.ptp(dropped, axis=(1, 2)).any()
    assert dropped.mean() == pytest.approx(1, abs=0.03)


def test_rematerialisation_keeps_less_and_changes_nothing():
    images, keys = uniform(2, 30, 45, 3), jax.random.split(jax.random.key(0), 2)
    gradients, kept = [], []
    for remat in (False, True):
        graph, state = nnx.split(seeded(models.SwinEncoder, width=8, depths=(2,), remat=remat))
        total = lambda state, graph=graph: (nnx.merge(graph, state)(images, keys)[-1] ** 2).mean()
        gradients.append(jax.jit(jax.grad(total))(state))
        saved = jax.eval_shape(lambda state, total=total: jax.vjp(total, state)[1], state)
        kept.append(sum(leaf.size for leaf in jax.tree.leaves(saved)))
    assert_trees_close(*gradients, atol=1e-5)
    assert kept[1] < kept[0] / 2


def test_wrong_sizes_are_named():
    with pytest.raises(InputError, match="multiple of 32"):
        nnx.eval_shape(lambda: models.MDSViTNet(input_size=(100, 128), rngs=nnx.Rngs(0)))
    encoder = seeded(models.TransformerEncoder, channels=3, width=4, heads=2, grid=(2, 3))
    with pytest.raises(InputError, match="built for a grid"):
        encoder(jnp.ones((1, 3, 2, 3)))
