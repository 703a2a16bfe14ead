"""The command line: argument parsing and printing.

Command modules import their work inside the command, so that `--help` loads neither NumPy nor Numba.
"""

import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from streamkern.cli.export import export
from streamkern.cli.replay import replay
from streamkern.cli.serve import serve
from streamkern.cli.terminal import printable

INTERRUPTED = 130  # what a shell reports for Ctrl-C


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="streamkern")
def app() -> None:
    """Smooth sensor data as it arrives."""


app.add_command(replay)
app.add_command(serve)
app.add_command(export)


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run a command. A ValueError or an OSError is the user's to mend, so it is shown as one line."""
    try:
        sys.exit(app.main(args, prog_name="streamkern", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        sys.exit(INTERRUPTED)
    except OSError as error:
        _fail(_with_notes(f"{error.filename}: {error.strerror}" if error.filename else str(error), error))
    except ValueError as error:
        _fail(_with_notes(str(error), error))


def _with_notes(message: str, error: Exception) -> str:
    return "; ".join([message, *getattr(error, "__notes__", ())])


def _fail(message: str, code: int = 1) -> NoReturn:
    click.echo(f"streamkern: {printable(message)}", err=True)
    sys.exit(code)
