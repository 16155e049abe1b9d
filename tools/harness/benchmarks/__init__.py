"""What ``tools/bench`` measures. The manual gives each method and its figures."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    what: str
    value: float
    target: float
    detail: str
    at_least: bool = False

    @property
    def met(self) -> bool:
        return self.value >= self.target if self.at_least else self.value <= self.target

    def __str__(self) -> str:
        target = f"at {'least' if self.at_least else 'most'} {self.target:g}"
        verdict = "met " if self.met else "MISS"
        return f"{verdict} {self.what}: {self.value:.3g} (target: {target}; {self.detail})"


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
