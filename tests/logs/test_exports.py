"""Kinds of file that other programs write."""

import json

import openpyxl
import pandas as pd
import pytest

from streamkern.logs import LogError, read

FRAME = pd.DataFrame(
    {"v": [1.5, 2.5, 0.5], "w": [3.0, None, 4.0]},
    index=pd.date_range("2024-01-15 12:01:01", periods=3, freq="min"),
)
SENTENCE = "$GPGGA,123519,4807.038,N,01131.000,E,1,08,0.9,545.4,M,46.9,M,,*47\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('air,room=big\\ hall temp=21.5,n=4i,note="a b" 1700000000000000000\n', "line protocol"),
        ("air temp=21.5 1700000000\n", "line protocol"),
        ("air,room=a temp=21.5\n", "line protocol"),
        ("1000,00000100,false,Rx,0,3,01,10,2A,\n", "CAN frames"),
        ("  0.012 1  7E8   Rx   d 3 04 41 0C\n", "CAN frames"),
        (SENTENCE, "NMEA"),
        ("2024-01-15 12:00:00 " + SENTENCE, "NMEA"),
    ],
)
def test_a_format_that_only_looks_delimited_is_refused_by_name(values_of, line, cause):
    with pytest.raises(LogError, match=cause):
        values_of(line * 5)


def test_a_direction_beside_a_reading_is_no_can_frame(values_of):
    assert values_of("t,way,v\n" + "".join(f"{n},Rx,87\n" for n in range(5))) == {"v": [87] * 5}


def test_a_separator_takes_sentences_as_written(values_of):
    assert values_of(SENTENCE * 2, separator=",", value=10) == {"column10": [545.4, 545.4]}


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
@pytest.mark.parametrize("indent", [0, 2])
def test_data_frames_as_json(values_of, times_of, orient, indent):
    text = FRAME.to_json(orient=orient, indent=indent, date_format="iso")
    assert values_of(text) == {"v": [1.5, 2.5, 0.5], "w": [3, None, 4]}
    assert times_of(text)[1] == "2024-01-15T12:02:01"


def test_keys_that_are_epochs_or_row_numbers(values_of, times_of):
    assert times_of('{"1705320061000":1.5,"1705320121000":2.5}')[1] == "2024-01-15T12:02:01"
    assert values_of('{"v":{"0":1.5,"1":2.5,"2":0.5}}') == {"v": [1.5, 2.5, 0.5]}


def test_a_document_with_a_record_on_each_line(values_of):
    assert values_of('{"name":"x","feeds":[\n{"v":1},\n{"v":3},\n{"v":2}]}') == {"v": [1, 3, 2]}
    assert values_of('{"name":"x","feeds":[{"v":1},\n{"v":3},\n{"v":2}]}') == {"v": [1, 3, 2]}


def test_start_times_of_channels_are_not_their_names(values_of):
    head = "Date\t2024/01/15\t2024/01/15\t\nTime\t12:00:00\t12:00:00\t\n"
    head += "**End**\t\t\nX_Value\tVolts\tAmps\tComment\n"
    rows = "".join(f"0.{n}\t1.5\t2.5\n" for n in range(6))
    assert values_of(head + rows) == {"Volts": [1.5] * 6, "Amps": [2.5] * 6}


def test_pairs_after_a_tag(values_of, times_of):
    text = "".join(f"I ({n}00) in: temp=2{n} hum=4\nI ({n}50) out: temp={n}\n" for n in (1, 2, 3))
    assert values_of(text) == {"in.temp": [21, 22, 23], "in.hum": [4, 4, 4], "out.temp": [1, 2, 3]}
    assert times_of(text) == [100, 200, 300]


def test_am_and_pm_as_one_letter(times_of):
    text = "Date\tTime\tv\n5/21/23\t12:11 a\t1\n5/21/23\t1:11 p\t2\n"
    assert [time[11:16] for time in times_of(text)] == ["00:11", "13:11"]


@pytest.mark.parametrize(
    "cells",
    [
        ["0 days 00:00:01.500000", "0 days 23:30:00", "2 days 01:00:00"],
        ["0:00:01.500000", "23:30:00", '"2 days, 1:00:00"'],
        ["00:00:01.5", "23:30:00", "2.01:00:00"],
        ["PT1.5S", "PT1410M", "P2DT1H"],
    ],
)
def test_elapsed_times_are_seconds(times_of, cells):
    assert times_of(",v\n" + "".join(f"{cell},1\n" for cell in cells)) == [1.5, 84_600, 176_400]


@pytest.mark.parametrize("write", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
@pytest.mark.parametrize("index", [[-1.5, 0, 1.5], pd.to_timedelta([-1.5, 0, 1.5], unit="s")])
def test_an_unnamed_index_of_times_is_the_clock(times_of, write, index):
    assert times_of(write(FRAME.set_axis(index))) == [-1.5, 0, 1.5]


def test_a_serial_number_is_no_reading(values_of):
    assert values_of("time,v,Serial Number\n12:00,1,101234\n12:01,2\n") == {"v": [1, 2]}


def test_dicts_and_tuples_as_python_prints_them(values_of):
    assert values_of("{'v': 1.5, 'ok': True}\n{'v': None}\n{'v': oops}\n{'v': 2}\n") == {"v": [1.5, None, 2]}
    assert values_of("(1.5, 7)\n(-2.5, 8)\n") == {"column1": [1.5, -2.5], "column2": [7, 8]}


def test_a_payload_of_json_in_a_text_field(values_of):
    text = "".join(json.dumps({"payload": json.dumps({"v": v})}) + "\n" for v in (1.5, 2.5))
    assert values_of(text) == {"payload.v": [1.5, 2.5]}


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_passed_over(tmp_path, state):
    book = openpyxl.Workbook()
    lookup = book.create_sheet("Lookup")
    lookup.sheet_state = state
    for sheet, name, length in (book.active, "v", 3), (lookup, "factor", 50):
        for row in [["t", name], *([n, 1.5] for n in range(length))]:
            sheet.append(row)
    book.save(tmp_path / "log.xlsx")
    assert read(tmp_path / "log.xlsx").value_columns == ["v"]
    assert read(tmp_path / "log.xlsx", sheet="Lookup").value_columns == ["factor"]


@pytest.mark.parametrize("between", ["", "\n", "\n  "])
@pytest.mark.parametrize("start", ['<?xml version="1.0"?>', ""])
def test_xml_is_refused_by_name(values_of, between, start):
    point = ['<trkpt lat="52.5" lon="13.4">', "<ele>34.5</ele>", "<hr>", "71", "</hr>", "</trkpt>"]
    with pytest.raises(LogError, match="XML"):
        values_of(between.join([start, "<gpx>", *point * 30, "</gpx>"]))
