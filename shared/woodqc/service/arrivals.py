"""When a file that has appeared may be taken: once it has stopped changing."""

import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

State = TypeVar("State", bound=Hashable)

_SETTLE_SECONDS = 0.05


@dataclass
class _Waiting:
    since: float
    due: float


class Arrivals(Generic[State]):
    """A state stands for a file as it is just now, so a file that changes arrives anew."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._done: set[State] = set()
        self._waiting: dict[State, _Waiting] = {}

    @property
    def is_idle(self) -> bool:
        return not self._waiting

    @property
    def waiting(self) -> list[State]:
        return list(self._waiting)

    def due(self, present: Iterable[State], is_all: bool = True) -> list[State]:
        """Of what is there now, what is to be taken, in the order given. A part must hold all that still waits."""
        states, now = list(present), self._clock()
        if is_all:
            self._done.intersection_update(states)
        self._waiting = {
            state: self._waiting.get(state) or _Waiting(now, now + _SETTLE_SECONDS)
            for state in states
            if state not in self._done
        }
        return [state for state, waiting in self._waiting.items() if waiting.due <= now]

    def pass_over(self, states: Iterable[State]) -> None:
        self._done.update(states)

    def take_up(self, states: Iterable[State]) -> None:
        """What was passed over arrives after all."""
        self._done.difference_update(states)

    def age(self, state: State) -> float:
        return self._clock() - self._waiting[state].since

    def postpone(self, state: State, seconds: float) -> None:
        self._waiting[state].due = self._clock() + seconds

    def finish(self, state: State) -> None:
        del self._waiting[state]
        self._done.add(state)
