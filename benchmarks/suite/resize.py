from .workload import Call, random_array

Shape = tuple[int, ...]


def forward(shape: Shape, size: Shape, dtype: str = "float32", layout: str = "C") -> Call:
    return Call("resize", (random_array(shape, dtype, layout), size))


def backward(shape: Shape, size: Shape, dtype: str = "float32", layout: str = "C") -> Call:
    grad = random_array((*shape[: -len(size)], *size), dtype, layout)
    return Call("resize_backward", (grad, shape), {"axes": tuple(range(-len(size), 0))})
