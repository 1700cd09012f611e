"""The service on one machine."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Protocol

from woodqc.inspection.result import Result
from woodqc.records.indexer import index_all
from woodqc.service.handler import Handler
from woodqc.service.watcher import Watcher
from woodqc.settings import POISON_QUEUE, QUEUE
from woodqc.storage.store import StoreError

if TYPE_CHECKING:
    from woodqc.storage.account import Account

_LOCAL_PAUSE_SECONDS = 0.06
_QUEUE_PAUSE_SECONDS = 0.5  # Azure bills each look.
_OUTAGE_SECONDS = 2
_TIMER_SECONDS = 10

log = logging.getLogger(__name__)


class Source(Protocol):
    @property
    def is_idle(self) -> bool: ...

    def poll(self) -> Iterator[Result]: ...


@dataclass
class _Timer:
    """Does now and then what the timer function does on Azure."""

    work: Callable[[], object]
    is_idle: bool = True
    _due: float = 0

    def poll(self) -> Iterator[Result]:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _TIMER_SECONDS
            self.work()
        return iter(())


def sources(handler: Handler, account: "Account | None") -> list[Source]:
    """Azure announces uploads on the queue. A folder and Azurite announce nothing, so they are watched."""
    if account is None:
        return [Watcher(handler), _Timer(partial(index_all, handler.store))]
    from woodqc.service.consumer import Consumer

    poison = account.queue(POISON_QUEUE)
    queues: list[Source] = [
        Consumer(account.queue(QUEUE), handler.on_message, poison),
        Consumer(poison, handler.on_poison),
    ]
    return [*queues, Watcher(handler), _Timer(partial(index_all, handler.store))] if account.is_emulator else queues


def serve(sources: Sequence[Source], until_idle: bool = False) -> Iterator[Result]:
    """Each result as it is stored."""
    is_local = any(isinstance(source, Watcher) for source in sources)
    pause = _LOCAL_PAUSE_SECONDS if is_local else _QUEUE_PAUSE_SECONDS
    while True:
        started, found = time.monotonic(), False
        try:
            for source in sources:
                for result in source.poll():
                    found = True
                    yield result
        except StoreError as error:
            if until_idle:
                raise
            log.error("%s", error)
            time.sleep(_OUTAGE_SECONDS)
        is_idle = not found and all(source.is_idle for source in sources)
        if until_idle and is_idle:
            return
        # A replayed event gives no result, but more may wait behind it. A file that is still growing needs time.
        if is_idle or (is_local and not found):
            # Rest at least as long as the listing took, so that a large idle store does not fill a core.
            time.sleep(min(max(pause, time.monotonic() - started), _OUTAGE_SECONDS))
