"""A cell that can be read in two ways."""

from collections.abc import Callable, Iterable

from streamkern.logs.formats.table import Chunk


class Ambiguity(Exception):
    """Raised for the cell in `row`. `settle(chunks)` looks through the log, and says if that decided it."""

    def __init__(
        self, row: int, question: str, settle: Callable[[Iterable[Chunk]], bool] = lambda _: False
    ) -> None:
        super().__init__(question)
        self.row = row
        self.settle = settle
