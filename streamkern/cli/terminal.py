"""Messages on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import click

_LONG_SECONDS = 1.0


def printable(text: str) -> str:
    """Make one line of text that may quote a log, so that it cannot drive the terminal."""
    return "".join(char if char.isprintable() else " " if char.isspace() else "\ufffd" for char in text)


def say(*lines: str) -> None:
    """Print lines on standard error."""
    for line in lines:
        click.echo(printable(line), err=True)


@contextmanager
def progress_bar(*, hidden: bool) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share done. The bar shows on a terminal, for long work."""
    began, bar = None, None
    with ExitStack() as stack:

        def advance(share: float) -> None:
            nonlocal began, bar
            began = began or time.monotonic()
            if hidden or not sys.stderr.isatty() or time.monotonic() - began < _LONG_SECONDS:
                return
            bar = bar or stack.enter_context(
                click.progressbar(length=1000, label="Smoothing", file=sys.stderr)
            )
            bar.update(int(share * 1000) - bar.pos)

        yield advance
        if bar:
            advance(1)


def announce_compiling() -> None:
    """Say so, once, if this run has to compile."""
    from streamkern.core.jit import on_compile

    said = False

    def announce() -> None:
        nonlocal said
        if not said:
            say("Compiling the smoother. This takes some seconds, and only the first time.")
        said = True

    on_compile(announce)
