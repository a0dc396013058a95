"""A least-recently-used (LRU) cache, bounded by the total weight of its values."""

from collections import OrderedDict
from collections.abc import Callable


class Recent[K, V]:
    """Forgets the least recently used values first, and always keeps the latest."""

    def __init__(self, capacity: int, weigh: Callable[[V], int]) -> None:
        self._room, self._weigh = capacity, weigh
        self._held: OrderedDict[K, tuple[V, int]] = OrderedDict()

    def get(self, key: K) -> V | None:
        if key not in self._held:
            return None
        self._held.move_to_end(key)
        return self._held[key][0]

    def pop(self, key: K) -> V | None:
        value, weight = self._held.pop(key, (None, 0))
        self._room += weight
        return value

    def put(self, key: K, value: V) -> None:
        self.pop(key)
        weight = self._weigh(value)
        self._held[key] = value, weight
        self._room -= weight
        while self._room < 0 and len(self._held) > 1:
            self.pop(next(iter(self._held)))
