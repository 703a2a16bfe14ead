"""`streamkern replay`."""

from __future__ import annotations

import atexit
import gc
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamkern.cli.smoothing import SmoothingOptions, smoothing_options
from streamkern.cli.terminal import announce_compiling, progress_bar, say
from streamkern.declarations.settings import duration
from streamkern.declarations.times import CLOCK_UNITS

if TYPE_CHECKING:
    from streamkern.logs.replay.forward import Forward
    from streamkern.logs.replay.plan import Plan
    from streamkern.logs.replay.run import Replay

_FILE = click.Path(path_type=Path, readable=False)
_UNITS = click.Choice([*CLOCK_UNITS, "excel"])
_PLANNED = ("output", "plot", "state", "wide", "every", "max_gap", "forecast", "speed")


@click.command(short_help="Smooth a sensor log.")
@click.argument("logs", nargs=-1, metavar="LOG...")
@click.option("-o", "--output", type=_FILE, metavar="OUT", help="A .csv, .jsonl or .parquet file to write.")
@click.option("--plot", type=_FILE, metavar="FILE", help="Draw a .png or .svg, or a zoomable .html report.")
@click.option(
    "--time", multiple=True, metavar="COL", help="The time column; repeat to join several. Or: now."
)
@click.option("--value", multiple=True, metavar="COL", help="A column to smooth. Default: the numeric ones.")
@click.option("--by", multiple=True, metavar="COL", help="The columns that name each row's sensor, or none.")
@partial(smoothing_options, leaving="missing")
@click.option("--wide", is_flag=True, help="Keep the log's rows and columns, and add the estimates.")
@click.option("--every", type=duration, metavar="D", help="Write a regular, gap-filled series.")
@click.option("--max-gap", type=duration, metavar="D", help="With --every: leave longer gaps empty.")
@click.option("--forecast", type=duration, metavar="D", help="Add rows for this long after the log.")
@click.option("--rate", type=float, metavar="HZ", help="Rows a second, for a log without times.")
@click.option("--missing", multiple=True, metavar="X", help="Means no reading. Default: -9999, -9999.9.")
@click.option("--day-first/--month-first", default=None, help="How to read 01/02/2024.")
@click.option("--time-format", metavar="F", help="A strftime format, such as '%d.%m.%Y %H:%M'.")
@click.option("--time-unit", type=_UNITS, metavar="U", help=f"Of numeric times: {', '.join(_UNITS.choices)}.")
@click.option("--tz", metavar="ZONE", help="Of local times: Europe/Berlin, or an offset such as -04:00.")
@click.option("--separator", metavar="C", help="Between fields: a character, tab or space.")
@click.option("--decimal", metavar=".|,", help="The decimal mark, which settles 1,234.")
@click.option("--header", type=int, metavar="N", help="The line of the header, or 0 for none.")
@click.option("--encoding", metavar="E", help="Of the text, such as cp1251.")
@click.option("--sheet", metavar="NAME", help="Of a workbook. Default: the longest.")
@click.option("--speed", type=float, metavar="X", help="Pace by the log's clock, X times as fast.")
@click.option("--follow", is_flag=True, help="Keep reading as the file grows or is rotated.")
@click.option("--state", type=_FILE, metavar="FILE", help="Carry the smoothers from one run to the next.")
@click.option("--to", metavar="URL", help="Send the readings to a running service instead.")
@click.option("--sample", is_flag=True, help="Use a real flow log, with simulated sensors beside it.")
def replay(
    logs: tuple[str, ...], smoothing: SmoothingOptions, to: str | None, sample: bool, **options: Any
) -> None:
    """Smooth the sensor log LOG, or - for standard input. Several files are read as one log.

    It reads delimited text, JSON, JSON Lines, Parquet, xlsx and gzip, and writes CSV to standard output
    unless -o is given. COL is a name, a dotted path in JSON, or a position from 1. D is a duration such
    as 5min, or a number in the clock's unit. A smoothing option given as COL=VALUE holds for that column,
    or for the streams that match a pattern.
    """
    if bool(logs) == sample:
        raise click.UsageError("name a LOG to read (- for standard input), or give --sample")
    for text in options["missing"]:  # the reader takes those that hold for every column, which may be words
        if "=" in text:
            smoothing.add("missing", text)
    options["missing"] = [text for text in options["missing"] if "=" not in text]
    if to and (smoothing != SmoothingOptions() or any(options[name] for name in _PLANNED if name != "speed")):
        raise click.UsageError(
            "with --to the service smooths and keeps the readings; give only reading options"
        )
    _collect_seldom()
    _start_arrow()
    with ExitStack() as stack:
        plan = _plan(logs or _sample(stack), smoothing, options)
        try:
            _run(_forward(plan, to, stack) if to else _replay(plan), to_terminal=not (to or plan.output))
        except BrokenPipeError:  # as after `| head`: the reader has all that it wants
            if plan.plot or plan.state:
                raise click.ClickException(
                    "the output was closed early, so no plot or state was written"
                ) from None
        except MemoryError:
            advice = "; give --lag a number" if "all" in plan.lags else ""
            raise click.ClickException(f"there is not enough memory to hold this log{advice}") from None


def _sample(stack: ExitStack) -> tuple[str, ...]:
    from tempfile import TemporaryDirectory

    from streamkern.logs.sample import sample_logs

    return sample_logs(Path(stack.enter_context(TemporaryDirectory())))


def _plan(logs: tuple[str, ...], smoothing: SmoothingOptions, options: dict[str, Any]) -> Plan:
    from streamkern.logs.options import ReadOptions
    from streamkern.logs.replay.plan import Plan

    planned = {name: options.pop(name) for name in _PLANNED}
    if planned["output"] == Path("-"):
        planned["output"] = None
    named = [column for column in smoothing.by_column if not set(column) & set("*?[")]
    return Plan(logs, ReadOptions(**options), smoothing.rules(), named, **planned)


def _replay(plan: Plan) -> Replay:
    from streamkern.logs.replay.run import Replay

    announce_compiling()
    return Replay(plan)


def _forward(plan: Plan, url: str, stack: ExitStack) -> Forward:
    from streamkern.logs.replay.forward import Forward
    from streamkern.service.client import Client

    client = stack.enter_context(Client(url))
    return Forward(plan, lambda readings: client.send(*readings))


def _run(job: Replay | Forward, *, to_terminal: bool) -> None:
    reader = job.reader
    told: list[str] = []
    with (
        _ending_on_signals(reader.stop.set if reader.live else None),
        progress_bar(hidden=reader.live or (to_terminal and sys.stdout.isatty())) as advance,
    ):

        def on_batch() -> None:
            if reader.live and not told:  # its end may be days away
                told.extend(reader.choices() + reader.remarks.notes)
                say(*told)
            advance(reader.progress or 0)

        job.run(on_batch)
    lines = (reader.choices() if reader.rows else []) + job.summary()
    say(*(line for line in lines if line not in told))


@contextmanager
def _ending_on_signals(stop: Callable[[], None] | None) -> Iterator[None]:
    """A signal is how a live run ends, so the first one finishes it. Any other gives the run up."""
    is_stopping = False

    def handle(number: int, _: object) -> None:
        nonlocal is_stopping
        if stop is None or (is_stopping and number != hang_up):  # a closed terminal may hang up twice
            raise KeyboardInterrupt
        stop()
        is_stopping = True

    hang_up = getattr(signal, "SIGHUP", signal.SIGTERM)
    under_nohup = signal.getsignal(hang_up) == signal.SIG_IGN
    numbers = {signal.SIGINT, signal.SIGTERM, signal.SIGTERM if under_nohup else hang_up}
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _collect_seldom() -> None:
    """Looking for cycles among freshly imported modules, and again at exit, is a third of a small replay."""
    gc.set_threshold(500_000, 2, 2)
    atexit.register(gc.freeze)


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ImportError(name)


def _start_arrow() -> None:
    """Arrow looks for pandas once, at its first array. Importing it would double a small replay's time."""
    import pyarrow

    pyarrow.set_memory_pool(pyarrow.system_memory_pool())  # its own keeps some 40 MB more
    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(finder)
