"""The modules `heapq` and `bisect`. Ties and the layout of a heap come out as in CPython."""

import bisect
import heapq
from typing import Annotated, Any

from mloop.compiler.operations.lists import in_advance
from mloop.compiler.table import in_python
from mloop.native.primitives import fall_back

Heap = Annotated[Any, list]
Sorted = Annotated[Any, list, tuple]


def _first(n: Any, iterable: Any, key: Any, reverse: bool) -> Any:
    # Python would not look at the items.
    if type(n) is not int or n <= 0:
        fall_back()
    return sorted(in_advance(iterable), key=key, reverse=reverse)[:n]


@in_python(heapq.nsmallest)
def smallest(n: Any, iterable: Any, key: Any = None) -> Any:
    return _first(n, iterable, key, False)


@in_python(heapq.nlargest)
def largest(n: Any, iterable: Any, key: Any = None) -> Any:
    return _first(n, iterable, key, True)


def _rise(heap: Any, at: int, top: int) -> None:
    while at > top and heap[at] < heap[(parent := (at - 1) // 2)]:
        heap[at], heap[parent] = heap[parent], heap[at]
        at = parent


def _settle(heap: Any, top: int) -> None:
    """Sink an item all the way along the smaller children, and then let it rise."""
    at = top
    while (child := 2 * at + 1) < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[at], heap[child] = heap[child], heap[at]
        at = child
    _rise(heap, at, top)


@in_python(heapq.heappush)
def push(heap: Heap, item: Any, /) -> None:
    heap.append(item)
    _rise(heap, len(heap) - 1, 0)


@in_python(heapq.heapreplace)
def replace(heap: Heap, item: Any, /) -> Any:
    least, heap[0] = heap[0], item
    _settle(heap, 0)
    return least


@in_python(heapq.heappop)
def pop(heap: Heap, /) -> Any:
    last = heap.pop()
    return replace(heap, last) if heap else last


@in_python(heapq.heappushpop)
def push_and_pop(heap: Heap, item: Any, /) -> Any:
    return replace(heap, item) if heap and heap[0] < item else item


@in_python(heapq.heapify)
def heapify(heap: Heap, /) -> None:
    for top in range(len(heap) // 2 - 1, -1, -1):
        _settle(heap, top)


def _place(items: Any, wanted: Any, is_right: bool) -> int:
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        if (not wanted < items[middle]) if is_right else items[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@in_python(bisect.bisect_left)
def left_place(a: Sorted, x: Any) -> int:
    return _place(a, x, False)


@in_python(bisect.bisect_right)
def right_place(a: Sorted, x: Any) -> int:
    return _place(a, x, True)


@in_python(bisect.insort_right)
def insert(a: Heap, x: Any) -> None:
    a.insert(_place(a, x, True), x)
