"""Finding the table, and what happens to lines that are not part of it."""

import gzip
import tracemalloc

import pytest

from streamkern.logs import LogError, read

BOOT = b"\xff\x00\x81ets Jun  8 2016 00:22:57\r\nrst:0x1 (POWERON_RESET),boot:0x13\r\nSensor v1.2 ready\r\n"


@pytest.mark.parametrize(
    "content",
    [
        "sep=|\ntime|level\n0|1.5\n1|2.5\n",
        "# time level\n0 1.5\n1 2.5\n",
        "  Time (s)   level\n   0.0   1.5\n   1.0   2.5\n",
        "Sample rate,100\nGain,2\n\nTime,level\ns,V\n0,1.5\n1,2.5\n",
        "Logger,7,model B\nTIMESTAMP,RECORD,level\nTS,RN,m\n,,Avg\n2024-01-01,1,1.5\n2024-01-02,2,2.5\n",
        "Details,Values\ntime,level\n0,1.5\n1,2.5\n",
        '"date","level"\n"1","2024-01-01",1.5\n"2","2024-01-02",2.5\n"3","2024-01-03",2.5\n',
        'time, level, note\n0, 1.5, "a, b"\n1, 2.5, 5" pipe\n',
        'time,level,note\n0,1.5,"two\nlines"\n1,2.5\n',
        'note,time,level\n"two\nlines",2024-01-01,1.5\n,2024-01-02,2.5\n',
        'time,note,level\n0,"two\nlines",1.5\n1,,2.5\n2,,2.5\n',
        "time,level\n0,1.5,\n# restart\ntime,level\n\0\0\n1,2.5,\n,,\n",
        '"time,""level"""\n"2024-01-01,1.5"\n"2024-01-02,2.5"\n',
        "'time','level'\n'2024-01-01','1.5'\n'2024-01-02','2.5'\n",
        "level\n1,5\n2,5\n3\n",
    ],
)
def test_the_table_is_found(saved, content):
    log = read(saved(content))
    assert list(log.to_dict()["level"][1][:2]) == [1.5, 2.5]
    assert (log.value_columns, log.notes) == (["level"], [])


@pytest.mark.parametrize(
    ("lines", "meant"),
    [
        (b"23.5\r\n23.6\r\n", {"value": [23.5, 23.6]}),
        (
            b"5,40\r\n23.5,1,40\r\n23.4,2,41\r\n",
            {"column1": [23.5, 23.4], "column2": [1, 2], "column3": [40, 41]},
        ),
        (b"mp:9,hum:40\r\ntemp:1,hum:2\r\ntemp:3,hum:4\r\n", {"temp": [1, 3], "hum": [2, 4]}),
        (b"Baud: 9600\nT = 1.5 C\nP = 9 hPa\nT = 2.5 C\nP = 8 hPa\n", {"T": [1.5, 2.5], "P": [9, 8]}),
        (b"\x1b[32mx=1 y=2\x1b[0m\nx=3 y=nan\n", {"x": [1, 3], "y": [2, None]}),
        (b"12:00:01.123 -> 1.5,7\n12:00:02.123 -> 2.5,8\n", {"column2": [1.5, 2.5], "column3": [7, 8]}),
    ],
)
def test_serial_output(values_of, lines, meant):
    assert values_of(BOOT + lines) == meant


def test_lines_that_cannot_be_read_are_counted_and_named(saved, small_blocks):
    lines = ["time,v"] + [f"{n},1.5" for n in range(500)]
    lines[100], lines[400] = "99,1.5,extra", "Total,3"
    log = read(saved("\r\n".join(lines) + "\r\n"))
    assert len(log.to_arrow()) == 498
    assert [note.split(":")[0].strip() for note in log.notes] == ["2 lines not read", "line 101", "line 401"]


def test_rows_that_could_pass_for_titles_or_comments_are_named(saved):
    log = read(saved("time,v\n01-01,1\n2024-01-02,2\n#2024-01-03,3\n# restart\n2024-01-04,4\n"))
    assert [note.split(":")[0].strip() for note in log.notes] == ["2 lines not read", "line 2", "line 4"]


def test_missing_readings_at_the_top_are_rows(values_of):
    assert values_of("a,b\nnan,nan\n1,2\n") == {"a": [None, 1], "b": [None, 2]}


def test_a_quoted_line_break_may_straddle_blocks(values_of, small_blocks):
    rows = "".join(f'{n},"first\nsecond",{n}.5\n' for n in range(300))
    assert values_of("time,note,v\n" + rows) == {"v": [n + 0.5 for n in range(300)]}


@pytest.mark.parametrize(
    "last", ["2024-01-2", "2024-01-21,20.5", "2024-01-21,20.5,10", "2024-01-21,20.5,1013."]
)
def test_a_last_line_cut_short_is_left_out(saved, last):
    rows = "".join(f"2024-01-{day:02},20.5,1013.2\n" for day in range(1, 21))
    log = read(saved("date,a,b\n" + rows + last))
    assert len(log.to_arrow()) == 40
    assert "line 22: cut short" in log.notes[1]


def test_decimal_commas_between_commas_are_refused(values_of):
    with pytest.raises(LogError, match="line 2 has more fields than the header"):
        values_of("time,v\n2024-01-01,12,5\n2024-01-02,12,7\n")
    with pytest.raises(LogError, match="one number or two; give --decimal"):
        values_of("level\n12,5\n12,7\n")
    assert values_of("level\n12,5\n12,7\n", decimal=",") == {"level": [12.5, 12.7]}


@pytest.mark.parametrize(
    "content",
    [
        '{"t":1,"v":1.5,}\n{"t":2,"v":2.5}\n{"t":3,"v',
        '[\n{"t":1,"v":1.5},\n{"t":2,"v":2.5},\n',
        '[["t","v"],[1,1.5],[2,2.5]]',
        '{"units":{"v":"m"},"hourly":{"t":[1,2],"v":[1.5,2.5]}}',
    ],
)
def test_shapes_of_json(values_of, content):
    assert values_of(content) == {"v": [1.5, 2.5]}


def test_several_files_are_one_log_in_order_of_time(saved):
    paths = [
        saved("Time;V\n2024-01-03;3,5\n", "c.csv"),
        saved(gzip.compress(b"time,v\n2024-01-01,1.5\n"), "a.csv.gz"),
        saved("2024-01-02,2.5\n", "b.csv"),
    ]
    table = read(paths).to_arrow()
    assert table.select(["stream", "value"]).to_pydict() == {"stream": ["v"] * 3, "value": [1.5, 2.5, 3.5]}


def test_a_gzip_file_that_ends_early_gives_what_it_holds(saved):
    packed = gzip.compress(("time,v\n" + "".join(f"{n},{n * 7 % 13}.5\n" for n in range(5000))).encode())
    log = read(saved(packed[: len(packed) // 2]))
    assert 2000 < len(log.to_arrow()) < 5000
    assert any("ends early" in note for note in log.notes)


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda: "", {}, "no rows"),
        (lambda: "time,v\n", {}, "no rows"),
        (lambda: "time,note\n2024-01-01,abc\n", {}, "no column of numbers"),
        (lambda: "PAR1 and then nothing", {}, "Parquet file is damaged"),
        (lambda: "PK\x03\x04 and then nothing", {}, "not a spreadsheet"),
        (lambda: "t,v\n1," + "9" * (5 << 20), {}, "line 2 is longer than 4 MB"),
        (lambda: "1," * 5000 + "1\n", {}, "more than 4,096 columns"),
        (lambda: '{"a":' * 40 + "1" + "}" * 40, {}, "nested more than 32"),
        (lambda: "[" * 100_000, {}, "nested more than 32"),
        (
            lambda: "k,v\n" + "".join(f"s{n},1\n" for n in range(20_001)),
            {"by": "k"},
            "more than 20,000 streams",
        ),
    ],
)
def test_refusals(values_of, make, options, message):
    with pytest.raises(LogError, match=message):
        values_of(make(), **options)


def test_memory_does_not_grow_with_the_log(saved):
    def peak(rows):
        seconds = (f"2024-01-01T00:{n // 60:02}:{n % 60:02},1.5\n" for n in range(2000))
        path = saved("time,v\n" + "".join(line * (rows // 2000) for line in seconds))
        tracemalloc.start()
        count = sum(len(batch.values) for batch in read(path))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert count == rows
        return most

    assert peak(2_000_000) < 1.3 * peak(400_000)
