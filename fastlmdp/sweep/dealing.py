"""Which worker gets which task.

A process builds each instance that it meets, with its plans. So it keeps to one *pile* of tasks,
which share an instance, and joins another process's pile only when no new one is left.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

from .tasks import Task


class _Pile:
    def __init__(self, tasks: Iterator[Task]) -> None:
        self.top, self.rest = next(tasks, None), tasks  # `top` is None once the pile is empty


class Dealer:
    def __init__(self, piles: Iterable[Iterator[Task]]) -> None:
        self._fresh = (pile for pile in map(_Pile, piles) if pile.top)
        self._next, self._piles = next(self._fresh, None), dict[Hashable, _Pile]()

    def has_tasks(self) -> bool:
        return bool(self._next) or any(pile.top for pile in self._piles.values())

    def deal(self, process: Hashable) -> Task:
        """The next task for this process. Call it only if `has_tasks`."""
        if not ((pile := self._piles.get(process)) and pile.top):
            if self._next:
                pile, self._next = self._next, next(self._fresh, None)
            else:
                takers = Counter(one for one in self._piles.values() if one.top)
                pile = min(takers, key=takers.__getitem__)
            self._piles[process] = pile
        task, pile.top = pile.top, next(pile.rest, None)
        assert task
        return task
