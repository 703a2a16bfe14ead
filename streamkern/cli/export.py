"""`streamkern export`."""

from contextlib import suppress
from pathlib import Path

import click

from streamkern.cli.serve import data_option
from streamkern.cli.terminal import say
from streamkern.declarations.times import FARTHEST, SECOND, nanoseconds


@click.command(short_help="Write the service's history to a file.")
@data_option
@click.option("--stream", "patterns", multiple=True, metavar="P", help="A name or a pattern. Default: all.")
@click.option("--from", "since", metavar="TIME", help="The first time: ISO 8601 or epoch seconds.")
@click.option("--to", "until", metavar="TIME", help="Leave out this time and later ones.")
@click.option("-o", "--output", metavar="OUT", default="-", help="A .csv, .jsonl or .parquet file to write.")
def export(data: Path, patterns: tuple[str, ...], since: str | None, until: str | None, output: str) -> None:
    """Write the service's readings and estimates as one table, whether or not the service is running.

    It writes CSV to standard output unless -o is given.
    """
    from streamkern.logs.names import counted
    from streamkern.service import export

    first, end = (
        nanoseconds(time, SECOND) if time else far for time, far in [(since, -FARTHEST), (until, FARTHEST)]
    )
    with suppress(BrokenPipeError):  # as after `| head`
        streams, rows = export.export(data, patterns, first, end, None if output == "-" else Path(output))
        say(f"exported {counted(rows, 'reading')} of {counted(streams, 'stream')}")
