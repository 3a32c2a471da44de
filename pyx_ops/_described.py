"""A back end without data, which only tells the layout that each result would have."""

from typing import Any

from pyx_ops._plans import layout
from pyx_ops._plans.layout import Layout
from pyx_ops._plans.pool import PoolPlan
from pyx_ops._plans.vote import VotePlan
from pyx_ops._types import DType, Shape


class Described:
    def __init__(self, shape: Shape, strides: Shape, dtype: DType) -> None:
        self.shape, self.strides, self.dtype = shape, strides, dtype


def as_array(value: Described, name: str) -> Described:
    return value


def _like(plan: Any, source: Described, *_: Any) -> Layout:
    return layout.like(source.shape, source.strides, source.dtype.itemsize, plan.shape, plan.dtype)


run_resize = run_nearest = run_crop = run_unpool = _like


def run_vote(plan: VotePlan, source: Described, out: None) -> Layout:
    return plan.layout(source.shape, source.strides, source.dtype.itemsize)


def run_pool(plan: PoolPlan, source: Described, *_: None) -> tuple[Layout, Layout | None]:
    values = _like(plan, source)
    if plan.index_dtype is None:
        return values, None
    return values, layout.dense(plan.shape, plan.index_dtype, values.order)
