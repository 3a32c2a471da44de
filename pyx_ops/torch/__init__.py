"""PyTorch tensors, with autograd. The package's own functions load this when they are given one."""

from pyx_ops.torch.interpolation import interpolate

__all__ = ["interpolate"]
