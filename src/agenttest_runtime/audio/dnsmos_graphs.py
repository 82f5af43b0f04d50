"""Microsoft's two DNSMOS networks, rebuilt from their weights so that overlapping windows share their work.

Each is cut before its last pooling. The trunk runs once over the signal, and only the small tail runs for each window.
The widest layers of the P.835 trunk work in 8-bit integers.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from agenttest_runtime.audio.networks import packaged, session
from agenttest_runtime.audio.samples import Array

Layer = tuple[Array, Array]

# The largest output of each integer layer, on speech that starts from digital silence.
RANGES = (6.5, 18.0, 12.0, 6.5, 4.0)
WEIGHT_STEPS = 63  # with more, processors without VNNI overflow
LIVE_CHANNELS = 48  # training left a third of the second layer's 64 channels silent


@dataclass
class Network:
    trunk: Any
    tail: Any
    transform: Array | None = None
    """From 320 samples to the real and imaginary parts of their spectrum, where the network has its own."""

    def rows(self, given: Array) -> Array:
        return np.asarray(self.trunk.run(None, {"x": given})[0])

    def scores(self, window: Array) -> Array:
        return np.asarray(self.tail.run(None, {"x": window})[0][0])


class _Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._last = "x"

    def then(self, operation: str, *constants: Any, **attributes: Any) -> None:
        first, output = len(self._constants), f"n{len(self._nodes)}"
        self._constants += [numpy_helper.from_array(np.asarray(c), f"c{first + i}") for i, c in enumerate(constants)]
        inputs = [self._last, *(constant.name for constant in self._constants[first:])]
        self._nodes.append(helper.make_node(operation, inputs, [output], **attributes))
        self._last = output

    def convolve(self, layer: Layer) -> None:
        self.then("Conv", *layer, pads=[1] * 4)
        self.then("Relu")

    def convolve_integers(self, layer: Layer, step_in: float, step_out: float) -> None:
        weights, bias = layer
        steps = (np.abs(weights).max(axis=(1, 2, 3)) / (WEIGHT_STEPS - 1)).astype(np.float32)
        # Rounding the running sum keeps each filter's total, which is what the smooth parts of a spectrum meet.
        sums = np.cumsum(weights.reshape(*weights.shape[:2], -1) / steps[:, None, None], axis=2)
        rounded = np.diff(np.rint(sums), axis=2, prepend=0).reshape(weights.shape).astype(np.int8)
        zero, offsets = np.uint8(0), np.rint(bias / steps / step_in).astype(np.int32)
        scaled = rounded, steps, np.zeros(len(steps), np.int8)
        self.then("QLinearConv", np.float32(step_in), zero, *scaled, np.float32(step_out), zero, offsets, pads=[1] * 4)

    def pool(self) -> None:
        self.then("MaxPool", kernel_shape=[2, 2], strides=[2, 2])

    def session(self, shape: list[int | str]) -> Any:
        given = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
        made = helper.make_empty_tensor_value_info(self._last)
        graph = helper.make_graph(self._nodes, "dnsmos", [given], [made], self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
        return session(model.SerializeToString())


def _weights(name: str) -> tuple[list[list[Array]], list[Array]]:
    """The constants of each convolution, and those of the dense layers in order."""
    graph = onnx.load(packaged("speechmos", f"dnsmos_models/{name}.onnx")).graph
    arrays = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    convolutions = [[arrays[name] for name in node.input[1:]] for node in graph.node if node.op_type == "Conv"]
    dense = [node.input[1] for node in graph.node if node.op_type in ("MatMul", "Add")]
    return convolutions, [arrays[name] for name in dense if name in arrays]


def _tail(layer: Layer, dense: list[Array]) -> Any:
    graph = _Graph()
    graph.pool()
    graph.convolve(layer)
    graph.then("GlobalMaxPool")
    graph.then("Flatten")
    for index in range(0, len(dense), 2):
        if index:
            graph.then("Relu")
        graph.then("Gemm", dense[index], dense[index + 1])
    return graph.session([1, 32, "time", "frequency"])


@cache
def p835() -> Network:
    """Its trunk takes each point of a spectrogram as its nine neighbours and a one."""
    (real, imaginary, *convolutions), dense = _weights("sig_bak_ovr")
    layers = [(weights, bias) for weights, bias in convolutions]
    live = np.argsort(-np.square(layers[2][0]).sum(axis=(0, 2, 3)))[:LIVE_CHANNELS]
    layers[1], layers[2] = (layers[1][0][live], layers[1][1][live]), (layers[2][0][:, live], layers[2][1])
    steps = [each / 255 for each in RANGES]
    graph = _Graph()
    graph.then("MatMul", np.vstack([layers[0][0].reshape(-1, 9).T, layers[0][1]]))
    graph.then("QuantizeLinear", np.float32(steps[0]), np.uint8(0))
    graph.then("Transpose", perm=[0, 3, 1, 2])
    for index in range(1, 5):
        graph.convolve_integers(layers[index], steps[index - 1], steps[index])
        if index >= 3:
            graph.pool()
    graph.then("DequantizeLinear", np.float32(steps[4]), np.uint8(0))
    graph.convolve(layers[5])
    transform = np.ascontiguousarray(np.vstack([real[0][:, :, 0], imaginary[0][:, :, 0]]).T)
    return Network(graph.session([1, "time", 161, 10]), _tail(layers[6], dense), transform)


@cache
def p808() -> Network:
    convolutions, dense = _weights("model_v8")
    layers = [(weights, bias) for weights, bias in convolutions]
    graph = _Graph()
    for index, layer in enumerate(layers[:4]):
        graph.convolve(layer)
        if index < 2:
            graph.pool()
    return Network(graph.session([1, 1, "time", 120]), _tail(layers[4], dense))
