"""The peers other than PyTorch. Each returns None for a call that it cannot do."""

from collections.abc import Iterable
from functools import partial
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np
import onnxruntime
import volresample
from onnx import helper, numpy_helper
from scipy import ndimage

import pyx_ops
from benchmarks.peers import pytorch
from benchmarks.suite.workload import Call, Runner


def _onnx_model(call: Call) -> tuple[bytes, Any] | None:
    """Return a one-node model and its input. The runtimes take C order, so others are skipped."""
    x = call.args[0]
    if call.function not in ("resize", "max_pool") or x.dtype != "f4" or not x.flags.c_contiguous:
        return None
    if "mode" in call.kwargs or "antialias" in call.kwargs:
        return None
    rank = len(call.args[1])
    x = x[(None,) * (rank + 2 - x.ndim)]
    outputs = {"y": x.dtype}
    constants = []
    if call.function == "resize":
        constants = [numpy_helper.from_array(np.array([*x.shape[:2], *call.args[1]]), "sizes")]
        node = helper.make_node("Resize", ["x", "", "", "sizes"], ["y"], mode="linear")
    else:
        _, kernel, stride, padding = call.args
        if call.kwargs.get("return_indices"):
            outputs["indices"] = np.dtype(np.int64)
        window = {"kernel_shape": kernel, "strides": [stride] * rank, "pads": [padding] * 2 * rank}
        node = helper.make_node("MaxPool", ["x"], list(outputs), **window)

    def described(name: str, dtype: Any, shape: Any = None) -> Any:
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)

    results = [described(*output) for output in outputs.items()]
    graph = helper.make_graph(
        [node], "peer", [described("x", x.dtype, x.shape)], results, constants
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return model.SerializeToString(), x


def onnx_runtime(call: Call) -> Runner | None:
    if not (built := _onnx_model(call)):
        return None
    model, x = built
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = pyx_ops.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model, options)
    return lambda: session.run(None, {"x": x})[0]


def open_vino(call: Call) -> Runner | None:
    if not find_spec("openvino") or not (built := _onnx_model(call)):
        return None
    import openvino

    model, x = built
    options = {
        "INFERENCE_NUM_THREADS": pyx_ops.get_num_threads(),
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
    }
    core = openvino.Core()
    compiled = core.compile_model(core.read_model(model), "CPU", options)
    request = compiled.create_infer_request()
    results = [(port.shape, port.element_type.to_dtype()) for port in compiled.outputs]

    def run() -> Any:
        fresh = [np.empty(*result) for result in results]  # as every other library returns
        for number, array in enumerate(fresh):
            request.set_output_tensor(number, openvino.Tensor(array, shared_memory=True))
        request.infer([x], share_inputs=True, share_outputs=True)
        return fresh[0]

    return run


def _running_argmax(channels: Iterable[Any], size: Any) -> Any:
    """Resize a class at a time, as segmentation tools do to save memory."""
    best, winners = np.full(size, -np.inf, np.float32), np.zeros(size, np.uint8)
    for number, channel in enumerate(channels):
        resized = volresample.resample(channel, size, mode="linear")
        np.copyto(winners, number, where=resized > best)
        np.maximum(best, resized, out=best)
    return winners


def vol_resample(call: Call) -> Runner | None:
    if call.function not in ("resize", "resize_argmax", "resize_labels") or len(call.args[1]) != 3:
        return None
    x, size = call.args
    volresample.set_num_threads(pyx_ops.get_num_threads())
    if call.function == "resize_argmax":
        return lambda: _running_argmax(x, size)
    if call.function == "resize_labels":
        return lambda: _running_argmax(((x == n).astype("f4") for n in range(x.max() + 1)), size)
    mode = call.kwargs.get("mode", "linear").replace("spline", "cubic")
    return lambda: volresample.resample(x, size, mode=mode)


def open_cv(call: Call) -> Runner | None:
    flags = {"linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC, "area": cv2.INTER_AREA}
    flag = (flags | {"nearest": cv2.INTER_NEAREST_EXACT}).get(call.kwargs.get("mode", "linear"))
    if call.function != "resize" or len(call.args[1]) != 2 or flag is None:
        return None
    x, size = call.args
    image = x if x.ndim == 2 else np.moveaxis(x[0], 0, -1)
    if call.kwargs.get("antialias") or image.size < x.size or not image.flags.c_contiguous:
        return None
    cv2.setNumThreads(pyx_ops.get_num_threads())
    return lambda: np.moveaxis(
        np.atleast_3d(cv2.resize(image, size[::-1], interpolation=flag)), -1, 0
    )


def scipy_zoom(call: Call) -> Runner | None:
    order = {"linear": 1, "spline": 3}.get(call.kwargs.get("mode", "linear"))
    if call.function != "resize" or not order or call.args[0].ndim != len(call.args[1]):
        return None  # it would interpolate along batch axes too, which is unfair to it
    x, zoom = call.args[0], np.divide(call.args[1], call.args[0].shape)
    return lambda: ndimage.zoom(x, zoom, order=order, mode="nearest", grid_mode=True)


def numpy(call: Call) -> Runner | None:
    x = call.args[0]
    if call.function == "sequence_expand_as":
        return lambda: np.repeat(x, call.args[1], axis=0)
    if call.function in ("sequence_pool", "sequence_expand_as_backward") and call.args[1].all():
        lengths, mode = call.args[1], call.kwargs.get("mode")
        reduce = partial((np.maximum if mode == "max" else np.add).reduceat, x)
        starts, counts = np.cumsum(lengths) - lengths, lengths[:, None].astype(x.dtype)
        return lambda: reduce(starts) / counts if mode == "mean" else reduce(starts)
    if call.function == "adaptive_max_pool" and set(call.args[1]) == {1} and not call.kwargs:
        return lambda: x.max(axis=tuple(range(-len(call.args[1]), 0)), keepdims=True)
    if call.function == "crop":
        window = (..., *(slice(a, a + n) for n, a in zip(*call.args[1:], strict=True)))
        return lambda: x[window].copy(order="K")
    return None


PEERS = {
    "PyTorch": pytorch.prepare,
    "segment_reduce": pytorch.segment_reduce,
    "ONNX Runtime": onnx_runtime,
    "OpenVINO": open_vino,
    "volresample": vol_resample,
    "OpenCV": open_cv,
    "SciPy": scipy_zoom,
    "NumPy": numpy,
}
