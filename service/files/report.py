"""The account that every read gives of itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from learners.arrays import Bools
from service.files.header import listed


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
        lines += ["Dropped:", *(f"  {loss}" for loss in self.losses())] if self.dropped else []
        return "\n".join(lines if self.dropped else [*lines, "Dropped nothing."])
