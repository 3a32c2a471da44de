"""A batch of sequences of different lengths, stored end to end."""

import operator
import sys
from collections.abc import Iterable, Iterator
from typing import Any, Self, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyx_ops._backends import dispatch, on_host
from pyx_ops._plans.sequence import checked_lengths, exact_total
from pyx_ops._types import Array, is_lazy, is_tensor


def _levels(levels: Iterable[ArrayLike], name: str) -> list[Array]:
    arrays = []
    for level in levels if np.iterable(levels) else ():
        arrays.append(on_host(level, name))
        if arrays[-1].ndim == 0:
            break
    if not arrays or arrays[-1].ndim == 0:
        raise ValueError(f"{name} must be a list of levels, such as [[1, 3, 4]], got {levels!r}")
    return [checked_lengths(level, f"{name}[{number}]") for number, level in enumerate(arrays)]


def _rows(data: Any) -> Array:
    if is_lazy(data):
        raise TypeError("data cannot be a Dask array: sequences have no Dask form")
    array: Array = data if is_tensor(data) else dispatch(data, "data")[1]
    if array.dtype == object:
        raise TypeError("data must hold numbers, got an object array")
    if array.ndim == 0:
        raise ValueError("data must have at least one axis, got a 0-D array")
    return array


class LoDTensor:
    """A batch of sequences stored end to end along axis 0.

    Parameters
    ----------
    data : array_like
        The rows of every sequence. An array is not copied.
    lod : list of lists of int
        The "level of detail": levels of lengths, outermost first. Each level sums to the number
        of entries of the next, and the last to ``len(data)``. It cannot be changed afterwards.

    Examples
    --------
    >>> batch = pyx_ops.LoDTensor(np.arange(8), [[1, 3, 4]])
    >>> len(batch), batch.offsets
    (3, [[0, 1, 4, 8]])
    >>> batch[1]
    array([1, 2, 3])
    """

    __slots__ = ("_data", "_lengths", "_offsets")

    def __init__(self, data: ArrayLike, lod: Iterable[ArrayLike]) -> None:
        self._data = _rows(data)
        levels = [level.copy() for level in _levels(lod, "lod")]
        for number, (level, inner) in enumerate(
            zip(levels, [*levels[1:], self._data], strict=True)
        ):
            total = exact_total(level, f"lod[{number}]")
            if total != len(inner):
                what = "data" if inner is self._data else f"lod[{number + 1}]"
                raise ValueError(
                    f"lod[{number}] sums to {total}, but {what} has length {len(inner)}"
                )
        self._lengths = tuple(level.astype(np.int64, copy=False) for level in levels)
        self._offsets = tuple(np.concatenate(([0], np.cumsum(level))) for level in self._lengths)

    @classmethod
    def from_offsets(cls, data: ArrayLike, offsets: Iterable[ArrayLike]) -> Self:
        """Build from levels of offsets, as in Arrow or CSR. They need not start at 0.

        Examples
        --------
        >>> pyx_ops.LoDTensor.from_offsets(np.arange(8), [[1, 4, 6]])
        LoDTensor(array([1, 2, 3, 4, 5]), lod=[[3, 2]])
        """
        rows, levels = _rows(data), _levels(offsets, "offsets")
        if not all(map(len, levels)):
            raise ValueError("each level of offsets must have an entry")
        lod = []
        for number, level in enumerate(levels):
            innermost = number + 1 == len(levels)
            entries = len(rows) if innermost else len(levels[number + 1]) - 1
            if (level[1:] < level[:-1]).any():
                raise ValueError(f"offsets[{number}] must never fall, got {level}")
            start, stop = int(level[0]), int(level[-1])
            if start < 0 or stop > entries:
                raise ValueError(
                    f"offsets[{number}] runs from {start} to {stop}, outside the {entries} "
                    f"{'rows of data' if innermost else 'sequences of the next level'}"
                )
            lod.append(np.diff(level))
            if innermost:
                rows = rows[start:stop]
            else:
                levels[number + 1] = levels[number + 1][start : stop + 1]
        return cls(rows, lod)

    @classmethod
    def from_sequences(cls, arrays: Iterable[ArrayLike]) -> Self:
        """Join arrays along axis 0, one sequence each.

        Examples
        --------
        >>> pyx_ops.LoDTensor.from_sequences([[1, 2], [], [3]])
        LoDTensor(array([1, 2, 3]), lod=[[2, 0, 1]])
        """
        given = list(arrays)
        if any(isinstance(sequence, LoDTensor) for sequence in given):
            raise TypeError("arrays holds a LoDTensor, whose levels would be lost: pass its .data")
        sequences = [_rows(sequence) for sequence in given]
        # An empty list has no type or row shape of its own to impose.
        typed = [s for s, g in zip(sequences, given, strict=True) if len(s) or hasattr(g, "dtype")]
        join = sys.modules["torch"].cat if typed and is_tensor(typed[0]) else np.concatenate
        data = join(typed) if typed else np.empty(0)
        return cls(data, [[len(sequence) for sequence in sequences]])

    @property
    def data(self) -> Array:
        """The rows of every sequence."""
        return self._data

    @property
    def lod(self) -> list[list[int]]:
        """The lengths on each level, as new lists."""
        return [level.tolist() for level in self._lengths]

    @property
    def offsets(self) -> list[list[int]]:
        """Where each sequence starts and the last one ends on each level, as new lists."""
        return [level.tolist() for level in self._offsets]

    def __len__(self) -> int:
        return len(self._lengths[0])

    def __getitem__(self, key: SupportsIndex | slice) -> "Array | LoDTensor":
        """Return one sequence, with its inner levels if any, or a batch for a slice."""
        outer, *inner = self._offsets
        if isinstance(key, slice):
            start, stop, step = key.indices(len(self))
            if step != 1:
                raise ValueError(f"a LoDTensor is sliced with step 1, got {step}")
            return self.from_offsets(self._data, [outer[start : max(start, stop) + 1], *inner])
        number = operator.index(key)
        if not -len(self) <= number < len(self):
            raise IndexError(f"index {number} is out of range for {len(self)} sequences")
        start, stop = outer[number % len(self) :][:2]
        if not inner:
            return self._data[start:stop]
        return self.from_offsets(self._data, [inner[0][start : stop + 1], *inner[1:]])

    def __iter__(self) -> Iterator["Array | LoDTensor"]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self._data, dtype, copy=copy)

    def __repr__(self) -> str:
        levels = (np.array2string(n, separator=", ", formatter={"int": str}) for n in self._lengths)
        return f"LoDTensor({self._data!r}, lod=[{', '.join(levels)}])"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._data, self._lengths)


def only_level(batch: LoDTensor) -> Array:
    if len(batch._lengths) != 1:
        raise ValueError(f"y must have one level of lengths, got {len(batch._lengths)}")
    return batch._lengths[0]


def last_level(lengths: Any) -> Any:
    """Plain lengths are their own."""
    return lengths._lengths[-1] if isinstance(lengths, LoDTensor) else lengths


def with_levels(batch: LoDTensor, stop: int | None, data: Array) -> Any:
    """Put the levels ``[:stop]`` of `batch`, which were checked before, over rows that fit them."""
    twin = object.__new__(LoDTensor)
    twin._data, twin._lengths, twin._offsets = data, batch._lengths[:stop], batch._offsets[:stop]
    return twin if twin._lengths else data


LoDTensor.__module__ = "pyx_ops"  # pickles name the public place
