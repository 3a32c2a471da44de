from pyx_ops._plans.layout import Layout
from pyx_ops._types import Array

def empty(layout: Layout) -> Array: ...
