"""The model interface: what a researcher does with a model in JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax.sharding import AxisType
from numpy.testing import assert_allclose, assert_array_equal

import jaxsal
from jaxsal import InputError, models
from jaxsal.checkpoints import load_model
from tests.helpers import PICTURES, correlation, panorama, photo, redness, uniform

IMAGES = np.stack([np.roll(photo((32, 64)), 9 * shift, 1) for shift in range(4)]) / np.float32(255)
needs_devices = pytest.mark.skipif(jax.device_count() < 4, reason="needs four devices")
slow = lambda *values: pytest.param(*values, marks=pytest.mark.slow)


def test_the_module_is_the_loaded_function():
    model = load_model("lite")
    densities = nnx.jit(lambda model, images: model(images))(model, IMAGES)
    assert_allclose(densities, jaxsal.load("lite")(IMAGES), rtol=1e-3)
    assert_allclose(densities.sum((1, 2)), 1, rtol=1e-5)
    assert_allclose(jaxsal.predict(photo(), model=model), jaxsal.predict(photo()), rtol=1e-4)


@pytest.mark.slow
def test_a_sphere_model_is_callable_too():
    density = nnx.jit(lambda model, x: model(x))(load_model("fusion"), panorama()[None])[0]
    assert correlation(density, jaxsal.predict(panorama(), model="fusion")) > 0.995


@pytest.mark.usefixtures("quick_compiles")
def test_train_turns_dropout_on_and_eval_off():
    readout, features = (
        models.Readout([4], width=2, dropout=0.5, rngs=nnx.Rngs(0)),
        [uniform(2, 4, 4, 4)],
    )
    call = nnx.jit(lambda readout: readout(features)[0])
    readout.train()
    assert not np.allclose(call(readout), call(readout))
    readout.eval()
    assert_array_equal(call(readout), call(readout))


@needs_devices
@pytest.mark.parametrize(
    ("name", "projection", "kind"),
    [
        (redness, "flat", AxisType.Auto),
        (redness, "flat", AxisType.Explicit),
        slow("lite", "flat", AxisType.Auto),
        slow("lite", "sphere", AxisType.Explicit),
    ],
)
def test_a_sharded_batch_stays_sharded(name, projection, kind):
    model, mesh = jaxsal.load(name, projection=projection), jax.make_mesh((4,), ("n",), (kind,))
    images = jax.device_put(IMAGES, jax.NamedSharding(mesh, jax.P("n")))
    compiled = jax.jit(model).lower(images).compile()
    assert "all-gather" not in compiled.as_text()
    for result in (model(images), compiled(images)):
        assert result.sharding.shard_shape(result.shape) == (1, 32, 64)
        assert_allclose(result, model(IMAGES), rtol=2e-3, atol=1e-9)


@needs_devices
@pytest.mark.slow
def test_forward_reverse_and_sharded_derivatives_agree():
    model, direction = jaxsal.load("lite"), uniform(*IMAGES.shape) - 0.5
    loss = lambda images: (model(images) * jnp.arange(64)).sum()
    gradient = jax.jit(jax.grad(loss))(IMAGES)
    slope = jax.jit(lambda x, v: jax.jvp(loss, (x,), (v,))[1])(IMAGES, direction)
    assert slope == pytest.approx(float((gradient * direction).sum()), rel=1e-2) and slope
    mesh = jax.make_mesh((4,), ("n",), (AxisType.Auto,))
    sharded = jax.shard_map(jax.grad(loss), mesh=mesh, in_specs=jax.P("n"), out_specs=jax.P("n"))
    assert correlation(jax.jit(sharded)(IMAGES), gradient) > 0.9999
    assert_allclose(jax.vmap(model)(IMAGES), model(IMAGES), rtol=1e-3)


@pytest.mark.slow
def test_the_precision_can_be_chosen(tmp_path, cli):
    coarse, exact = (
        jaxsal.load("lite", dtype=kind)(photo()) for kind in (jnp.bfloat16, jnp.float32)
    )
    assert coarse.dtype == jnp.float32 and 0.98 < correlation(coarse, exact) < 1 - 1e-7
    cli("predict", PICTURES / "photo.jpg", "--precision", "bfloat16", "--out", tmp_path)
    same = jaxsal.predict(PICTURES / "photo.jpg", dtype=jnp.bfloat16)
    assert_array_equal(np.load(tmp_path / "photo.npy"), same)


def test_a_tracing_error_is_not_hidden():
    with pytest.raises(jax.errors.TracerBoolConversionError):
        jax.jit(jaxsal.load(lambda image: image[..., 0] if image.max() > 0 else image[..., 1]))(
            IMAGES
        )
    with pytest.warns(UserWarning, match="on_host"):
        result = jax.jit(jaxsal.load(lambda image: redness(np.asarray(image))))(IMAGES)
    assert_allclose(result, jaxsal.load(redness)(IMAGES), rtol=1e-4)


def test_unknown_names_are_errors(cli):
    with pytest.raises(InputError, match="no trunk 'resnet'; there are dinov2"):
        jaxsal.train("best", overrides={"model.trunk": "resnet", "data.root": ""})
    with pytest.raises(InputError, match=r"config\.task must be one of"):
        jaxsal.train({"task": "vgg"})
    cli("convert", "vgg", "a.npz", "--out", "b", fails="there are")
