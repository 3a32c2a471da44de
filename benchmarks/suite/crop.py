from .workload import Call, random_array

Shape = tuple[int, ...]


def _offset(shape: Shape, size: Shape) -> Shape:
    return tuple((a - b) // 2 for a, b in zip(shape[-len(size) :], size, strict=True))


def forward(shape: Shape, size: Shape, dtype: str = "float32", layout: str = "C") -> Call:
    return Call("crop", (random_array(shape, dtype, layout), size, _offset(shape, size)))


def backward(shape: Shape, size: Shape, dtype: str = "float32", layout: str = "C") -> Call:
    grad = random_array((*shape[: -len(size)], *size), dtype, layout)
    return Call("crop_backward", (grad, shape, _offset(shape, size)))
