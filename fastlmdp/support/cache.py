"""A bounded cache that threads can share."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")


class Cache:
    """Keeps the values used last. Unlike `lru_cache`, two threads never build the same one."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._lock = threading.Lock()
        self._slots: OrderedDict[Hashable, tuple[threading.Lock, list[Any]]] = OrderedDict()

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self._capacity,)  # a copy or a pickle starts empty

    def clear(self) -> None:
        with self._lock:
            self._slots.clear()

    def get(self, key: Hashable, build: Callable[[], Value]) -> Value:
        with self._lock:
            building, box = self._slots.setdefault(key, (threading.Lock(), []))
            self._slots.move_to_end(key)
            if len(self._slots) > self._capacity:
                self._slots.popitem(last=False)
        with building:  # this key's own lock; `box` is empty until the value is built
            if not box:
                box.append(build())
        return box[0]
