"""Work on threads, with results in order and only a little of it in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_HUGE_BYTES = 8 << 20


class Threads(ThreadPoolExecutor):
    def __init__(self, count: int) -> None:
        super().__init__(count, "hfbound")
        # Enough to keep the threads busy while this one waits for the disk.
        self._ahead = 2 * count + 20 if count > 1 else 0

    def in_order(
        self,
        work: Callable[[_Item], _Result],
        items: Iterable[_Item],
        size: Callable[[_Item], int],
    ) -> Iterator[_Result]:
        """A huge item is worked on alone, and on this thread, which can hear Ctrl-C."""
        pending: deque[Future[_Result]] = deque()
        for item in items:
            here = not self._ahead or size(item) > _HUGE_BYTES
            while pending and (here or len(pending) >= self._ahead):
                yield pending.popleft().result()
            if here:
                yield work(item)
            else:
                pending.append(self.submit(work, item))
        while pending:
            yield pending.popleft().result()
