"""A readout model as one ONNX file, for any batch and any size of image.

jax2onnx converts the network once for each shape that it sees images in. Around those stands what
the host does in `jaxsal.predict`: choosing the shape, resizing, and scaling to a density.
"""

import hashlib
import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

import jaxsal
from jaxsal.choices import Projection, Target
from jaxsal.errors import InputError, first_line
from jaxsal.hardware import tracing_for
from jaxsal.image.windows import blend_weights
from jaxsal.io.outputs import atomic, sweep
from jaxsal.io.resizing import Shape
from jaxsal.models.readout.model import ReadoutModel
from jaxsal.models.readout.network import MAP_SHAPE
from jaxsal.models.readout.shapes import LEAST_STEP, LONGEST, fewest_steps, shapes_for
from jaxsal.nn.model import directly

_OPSET, _IR_VERSION = 20, 9  # ONNX Runtime has read them since 1.17.
_FLOAT, _INTEGER = 1, 7


def write_onnx(
    model: ReadoutModel, path: Path, projection: Projection, target: Target | None
) -> None:
    try:
        import jax2onnx  # noqa: F401
        import onnx
    except ImportError:
        raise InputError("ONNX files need the onnx extra, as in: uv sync --extra onnx") from None
    sweep(path.parent)
    with atomic(path) as scratch:
        onnx.save_model(_exported(model, projection, target), scratch, "protobuf")


class _Graph:
    """Nodes in order: `graph.Add(x, 1.0)` adds one, and gives its output's name.

    Graphs inside it share its constants, so each weight is stored once however often it is used.
    """

    def __init__(self, outer: "_Graph | None" = None):
        self.nodes: list[Any] = []
        self.constants: dict[str, np.ndarray] = outer.constants if outer else {}
        self.names: Iterator[str] = outer.names if outer else (f"v{n}" for n in range(10**9))

    def __getattr__(self, operator: str) -> Callable[..., str]:
        return partial(self._add, operator)

    def inner(self, build: Callable[..., str], *inputs: str) -> Any:
        """The body of an If or a Scan."""
        from onnx import helper

        graph = _Graph(self)
        ends = [*inputs, graph.Identity(build(graph, *inputs))]
        *taken, made = (helper.make_tensor_value_info(name, _FLOAT, None) for name in ends)
        return helper.make_graph(graph.nodes, next(self.names), taken, [made])

    def either(self, test: str, yes: Callable[..., str], no: Callable[..., str]) -> str:
        return self.If(test, then_branch=self.inner(yes), else_branch=self.inner(no))

    def each(self, batch: str, build: Callable[..., str]) -> str:
        return self.Scan(batch, body=self.inner(build, next(self.names)), num_scan_inputs=1)

    def resized(self, x: str, size: Any, axes: tuple[int, ...] = (0, 1)) -> str:
        """As Pillow's bilinear filter does it."""
        return self.Resize(
            x, "", "", size, axes=axes, mode="linear", antialias=1, exclude_outside=1
        )

    def called(self, function: Callable[[Array], Array], image: str, shape: Shape) -> str:
        """A JAX function of a batch, on one image [*shape, 3]."""
        from onnx import numpy_helper

        graph = _converted(function, shape)
        names = {graph.input[0].name: self.Unsqueeze(image, [0]), "": ""}
        used = {name for node in graph.node for name in node.input}
        weights = (x for x in graph.initializer if x.name in used)
        names |= {x.name: self._constant(numpy_helper.to_array(x)) for x in weights}
        for node in graph.node:
            names |= {name: next(self.names) for name in node.output}
            node.input[:], node.output[:] = (
                [names[n] for n in x] for x in (node.input, node.output)
            )
            node.name = node.output[0]
            self.nodes.append(node)
        return self.Squeeze(names[graph.output[0].name], [0])

    def _add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        from onnx import helper

        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self.nodes.append(helper.make_node(operator, names, [next(self.names)], **attributes))
        return self.nodes[-1].output[0]

    def _constant(self, values: Any) -> str:
        values = np.asarray(values)
        values = values.astype(np.float32) if values.dtype == float else values
        digest = hashlib.sha256(f"{values.dtype}{values.shape}".encode() + values.tobytes())
        self.constants[name := f"c{digest.hexdigest()[:16]}"] = values
        return name


def _converted(function: Callable[[Array], Array], shape: Shape) -> Any:
    """Traced first, with loops unrolled and constants folded, so that only plain steps are left."""
    from jax2onnx import to_onnx

    with tracing_for("onnx"), jax.disable_jit():
        folded = jax.ensure_compile_time_eval()(function)
        traced = jax.make_jaxpr(folded)(np.zeros((1, *shape, 3), np.float32))
    run = partial(jax.core.eval_jaxpr, traced.jaxpr, traced.consts)
    try:
        graph = to_onnx(lambda images: run(images)[0], [(1, *shape, 3)], opset=_OPSET).graph
    except NotImplementedError as error:
        raise InputError(f"jax2onnx cannot convert this model: {first_line(error)}") from None
    # Padding by nothing joins on empty arrays, which ONNX Runtime fails to make.
    shapes = {value.name: value.type.tensor_type.shape.dim for value in graph.value_info}
    empty = {name for name, sides in shapes.items() if any(map(_is_zero, sides))}
    needed = {graph.output[0].name}
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Concat":
            node.input[:] = [name for name in node.input if name not in empty]
        if needed.isdisjoint(node.output):
            del graph.node[index]
        else:
            needed.update(node.input)
    return graph


def _is_zero(side: Any) -> bool:
    return side.HasField("dim_value") and side.dim_value == 0


def _exported(model: ReadoutModel, projection: Projection, target: Target | None) -> Any:
    from onnx import helper, numpy_helper

    graph = _Graph()
    size = graph.Shape("images", start=1, end=3)
    one = _flat if projection == "flat" else partial(_sphere, target=target or "gaze")
    densities = graph.each("images", lambda inner, image: one(inner, model, image, size))
    graph.nodes.append(helper.make_node("Identity", [densities], ["density"]))
    whole = helper.make_graph(
        graph.nodes,
        model.name,
        [helper.make_tensor_value_info("images", _FLOAT, ["batch", "height", "width", 3])],
        [helper.make_tensor_value_info("density", _FLOAT, ["batch", "height", "width"])],
        [numpy_helper.from_array(values, name) for name, values in graph.constants.items()],
    )
    return helper.make_model(
        whole,
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        producer_name="jaxsal",
        producer_version=jaxsal.__version__,
    )


def _flat(graph: _Graph, model: ReadoutModel, image: str, size: str) -> str:
    usual = model.settings.input_size
    height, width = (graph.Cast(graph.Gather(size, [axis]), to=_FLOAT) for axis in (0, 1))
    ratio = graph.Div(width, height)

    def whole(shape: Shape, g: _Graph) -> str:
        return g.called(model.forward, g.resized(image, shape), shape)

    def strip(is_wide: bool, g: _Graph) -> str:
        return _strip(g, model, image, is_wide, *((width, height) if is_wide else (height, width)))

    if model.settings.keeps_aspect:
        shapes = sorted(set(shapes_for(usual, model.trunk.stride)), key=lambda s: s[1] / s[0])
        choice: Callable[[_Graph], str] = partial(whole, shapes[0])
        for narrower, shape in pairwise(shapes):
            between = math.sqrt(narrower[1] / narrower[0] * shape[1] / shape[0])
            choice = _either(graph.Greater(ratio, between), partial(whole, shape), choice)
        for is_wide, (long, short) in enumerate([(height, width), (width, height)]):
            is_long = graph.Greater(long, graph.Mul(short, LONGEST))
            choice = _either(is_long, partial(strip, bool(is_wide)), choice)
    else:
        choice = partial(whole, usual)
    values = graph.resized(choice(graph), size)
    return graph.Div(values, graph.ReduceSum(graph.ReduceSum(values, [1])))


def _either(test: str, yes: Callable[..., str], no: Callable[..., str]) -> Callable[[_Graph], str]:
    return lambda graph: graph.either(test, yes, no)


def _strip(g: _Graph, model: ReadoutModel, image: str, is_wide: bool, long: str, short: str) -> str:
    """`nearest_shape` and `strip_map`. A wide strip is laid on end, and each window laid back."""
    usual, axis = model.settings.input_size, int(is_wide)
    step, breadth = usual[axis] // 2, usual[1 - axis]

    def turned(graph: _Graph, x: str, rank: int) -> str:
        return graph.Transpose(x, perm=[1, 0, 2][:rank]) if is_wide else x

    def read(graph: _Graph, window: str) -> str:
        function = model.window_across if is_wide else model.window_down
        return turned(graph, graph.called(function, turned(graph, window, 3), usual), 2)

    def overlapped(windows: str) -> str:
        first, second = (g.Slice(windows, [start], [start + half], [1]) for start in (0, half))
        return g.Add(g.Pad(first, [0, 0, 0, 1, 0, 0]), g.Pad(second, [1, 0, 0, 0, 0, 0]))

    steps = g.Div(g.Mul(long, breadth / step), short)
    steps = g.Round(g.Min(steps, g.Div(long, float(min(step, LEAST_STEP)))))
    length = g.Mul(g.Max(g.Cast(steps, to=_INTEGER), fewest_steps(breadth, step)), step)
    strip = g.resized(turned(g, image, 3), g.Concat(length, [breadth], axis=0))
    halves = g.Reshape(strip, [-1, step, breadth, 3])
    logs = g.each(g.Concat(g.Slice(halves, [0], [-1]), g.Slice(halves, [1], [2**31]), axis=1), read)
    half, across = MAP_SHAPE[axis] // 2, MAP_SHAPE[1 - axis]
    weights = g.Expand(blend_weights(2 * half, across), g.Shape(logs))
    whole = g.Reshape(g.Div(overlapped(g.Mul(logs, weights)), overlapped(weights)), [-1, across])
    return turned(g, g.Exp(g.Sub(whole, g.ReduceMax(whole))), 2)


def _sphere(g: _Graph, model: ReadoutModel, image: str, size: str, target: Target) -> str:
    def density(panoramas: Array) -> Array:
        return model.sphere_maps(panoramas, directly, target)[model.name]

    values = g.called(density, g.resized(image, model.sphere_size), model.sphere_size)
    height, width = (g.Gather(size, [axis]) for axis in (0, 1))
    # The middle one of three copies, whose left and right edges meet.
    wide = g.resized(g.Tile(values, [1, 3]), g.Mul(width, 3), (1,))
    values = g.resized(g.Slice(wide, width, g.Mul(width, 2), [1]), height, (0,))
    rows, columns = (g.Squeeze(g.Cast(side, to=_FLOAT)) for side in (height, width))
    angle = g.Div(math.pi, rows)
    radii = g.Sin(g.Mul(g.Range(0.5, rows, 1.0), angle))
    areas = g.Mul(radii, g.Div(g.Mul(g.Sin(g.Div(angle, 2.0)), 4 * math.pi), columns))
    return g.Div(values, g.ReduceSum(g.Mul(g.ReduceSum(values, [1], keepdims=0), areas)))
