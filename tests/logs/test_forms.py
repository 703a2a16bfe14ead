"""One table, written in many forms, reads the same."""

import csv
import gzip
import io
import json
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as parquet
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamkern.logs import read

NAMES = ["Temp °C", "pressure"]
SPELLINGS = {
    "iso": lambda t: [t.isoformat()],
    "space": lambda t: [str(t)],
    "zulu": lambda t: [t.isoformat(timespec="milliseconds") + "Z"],
    "offset": lambda t: [t.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=-3.5))).isoformat()],
    "day first": lambda t: [f"{t:%d/%m/%Y %H:%M:%S}"],
    "month first": lambda t: [f"{t.month}/{t.day}/{t.year} {t:%I:%M:%S %p}"],
    "dots": lambda t: [f"{t:%d.%m.%y %H:%M:%S}"],
    "named month": lambda t: [f"{t:%d %b %Y %H:%M:%S}"],
    "packed": lambda t: [f"{t:%Y%m%d%H%M%S}"],
    "split": lambda t: [f"{t:%d-%m-%Y}", f"{t:%H:%M:%S}"],
    **{
        unit: lambda t, zeros=zeros: [f"{t.replace(tzinfo=UTC).timestamp():.0f}{zeros}"]
        for unit, zeros in {
            "s": "",
            "s with fraction": ".000",
            "ms": "000",
            "us": "000000",
            "ns": "0" * 9,
        }.items()
    },
}
quick = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    count = draw(st.integers(8, 60))
    start = datetime(2024, 3, 12, 18)  # the thirteenth comes, and settles the order of day and month
    times = [start + timedelta(seconds=int(s)) for s in np.cumsum(rng.integers(3000, 4000, count))]
    values = (rng.normal([0, 1000], 5, (count, 2))).round(2)
    values[1:][rng.random((count - 1, 2)) < 0.1] = np.nan
    return times, values


def assert_reads_as(path, table, names=NAMES):
    times, values = table
    log = read(path)
    streams = log.to_dict()
    assert list(streams) == names
    for column, (found_times, found) in enumerate(streams.values()):
        np.testing.assert_array_equal(found_times, np.array(times, "datetime64[ns]"))
        np.testing.assert_array_equal(found, values[:, column])
    assert not [note for note in log.notes if "newest" not in note]


@settings(quick, max_examples=250)
@given(table=tables(), data=st.data())
def test_delimited_text(saved, table, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    spell, separator, mark = SPELLINGS[pick(*SPELLINGS)], pick(*",;\t|"), pick(".", ",")
    absent, headed = pick("", "NAN", "null", "unavailable", "-9999", "#N/A"), pick(True, True, False)
    rows = [
        [*spell(time), *(absent if np.isnan(value) else f"{value:.2f}".replace(".", mark) for value in row)]
        for time, row in zip(*table, strict=True)
    ][:: pick(1, 1, -1)]
    clock = ["Date", "Time"][-len(rows[0]) + 2 :]
    if pick(False, True):
        rows.insert(3, pick([], [""] * len(rows[0])))
    if headed:
        above = pick([], [["Cellar logger, export"], []], [["# serial 0042"], ["# interval: 60 s"]])
        rows = [*above, clock + NAMES, *pick([], [[""] * len(clock) + ["°C", "hPa"]]), *rows]
    text = io.StringIO()
    quoting, newline = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), pick("\n", "\r\n", "\r")
    csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting).writerows(rows)
    content = (
        text.getvalue().removesuffix(pick("", newline)).encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    )
    names = NAMES if headed else [f"column{len(clock) + n}" for n in (1, 2)]
    assert_reads_as(saved(pick(bytes, gzip.compress)(content)), table, names)


@settings(quick, max_examples=60)
@given(table=tables(), data=st.data())
def test_json(saved, table, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    stamp = pick(datetime.isoformat, lambda t: t.replace(tzinfo=UTC).timestamp(), lambda t: f"{t}Z")
    number, absent, nested = pick(float, str), pick(None, float("nan"), "unavailable"), pick(False, True)
    records = []
    for time, row in zip(*table, strict=True):
        fields = {name: absent if np.isnan(v) else number(v) for name, v in zip(NAMES, row, strict=True)}
        records.append({"ts": stamp(time), "tags": ["a"], **({"data": fields} if nested else fields)})
    content = pick(
        "".join(json.dumps(record) + "\n" for record in records),
        "\r\n\r\n".join(json.dumps(record, ensure_ascii=False) for record in reversed(records)),
        "\n".join(json.dumps(record, indent=2) for record in records),
        json.dumps(records),
        json.dumps(records, indent=1),
        json.dumps({"station": {"id": 4}, "results": records}),
    )
    names = [f"data.{name}" if nested else name for name in NAMES]
    assert_reads_as(saved(content.encode(pick("utf-8", "utf-8-sig", "utf-16"))), table, names)


@settings(quick, max_examples=15)
@given(table=tables(), split=st.booleans(), titled=st.booleans())
def test_workbook(tmp_path, table, split, titled):
    book = openpyxl.Workbook()
    book.active.append(["Notes about the export"])
    sheet = book.create_sheet("Data")
    for row in [["Cellar"], []] * titled + [["Date", "Time"][not split :] + NAMES]:
        sheet.append(row)
    for time, row in zip(*table, strict=True):
        sheet.append(
            [*([time.date(), time.time()] if split else [time]), *(None if np.isnan(v) else v for v in row)]
        )
    book.save(tmp_path / "log.xlsx")
    assert_reads_as(tmp_path / "log.xlsx", table)


@settings(quick, max_examples=15)
@given(table=tables(), unit=st.sampled_from(["ms", "us", "ns"]), zone=st.sampled_from([None, "Asia/Tokyo"]))
def test_parquet(tmp_path, table, unit, zone):
    times, values = table
    columns = {
        name: pa.array(column, mask=np.isnan(column)) for name, column in zip(NAMES, values.T, strict=True)
    }
    parquet.write_table(
        pa.table({"at": pa.array(times, pa.timestamp(unit, zone)), **columns}), tmp_path / "log"
    )
    assert_reads_as(tmp_path / "log", table)
