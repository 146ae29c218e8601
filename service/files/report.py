"""The account that every read gives of itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

import numpy as np

from learners.arrays import Bools
from service.counts import INTERVAL_SECONDS, CountBatch
from service.files.header import listed


def utc_text(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


class Report:
    def __init__(self) -> None:
        self.dropped: Counter[str] = Counter()
        self.examples: dict[str, str] = {}
        self.notes: list[str] = []
        self._files: defaultdict[tuple[tuple[str, str], ...], list[str]] = defaultdict(list)

    def understood(self, name: str, facts: Mapping[str, str]) -> None:
        self._files[tuple(facts.items())].append(name)

    def drop(self, cause: str, which: Bools, example: Callable[[int], str]) -> int:
        """Records what a mask drops. `example` describes an item, given its place in the mask."""
        if number := int(np.count_nonzero(which)):
            self.dropped[cause] += number
            if cause not in self.examples:
                self.examples[cause] = example(int(which.argmax()))
        return number

    def without(self, cause: str, batch: CountBatch, which: Bools) -> CountBatch:
        def example(row: int) -> str:
            when = utc_text(int(batch.intervals[row]) * INTERVAL_SECONDS)
            return f"{batch.segment_ids[batch.segments[row]]!r} at {when}"

        self.drop(cause, which, example)
        return batch[~which]

    def losses(self) -> list[str]:
        return [
            f"{cause}: {number:,}, such as {self.examples[cause]}"
            for cause, number in self.dropped.most_common()
        ]

    def render(self, outcome: str) -> str:
        lines = []
        for facts, names in self._files.items():
            lines.append(f"Read {listed(names, 3)}")
            lines += [f"  {label + ':':9}{fact}" for label, fact in facts]
        lines += [outcome, *self.notes]
        lines.append("Dropped:" if self.dropped else "Dropped nothing.")
        return "\n".join([*lines, *(f"  {loss}" for loss in self.losses())])
