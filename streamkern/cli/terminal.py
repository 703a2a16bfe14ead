"""Messages on standard error."""

import click


def printable(text: str) -> str:
    """Make one line of text that may quote a log, so that it cannot drive the terminal."""
    return "".join(char if char.isprintable() else " " if char.isspace() else "\ufffd" for char in text)


def say(text: str) -> None:
    """Print one line on standard error."""
    click.echo(printable(text), err=True)


def announce_compiling() -> None:
    """Say so, once, if this run has to compile."""
    from streamkern.core.jit import on_compile  # type: ignore[import-not-found, unused-ignore]

    said = False

    def announce() -> None:
        nonlocal said
        if not said:
            say("Compiling the smoother. This takes some seconds, and only the first time.")
        said = True

    on_compile(announce)
