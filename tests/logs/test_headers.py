"""Headers of more than one row."""

import numpy as np
import pandas as pd
import pytest

from streamkern.logs import read

ROWS = "2024-01-15 12:00,1,2,3,4\n2024-01-15 12:01,1,2,3,4\n"
JOINED = {"Inside Temp": [1, 1], "Inside Hum": [2, 2], "Outside Temp": [3, 3], "Outside Hum": [4, 4]}


@pytest.mark.parametrize(
    "head",
    [
        "Time,Inside,Inside,Outside,Outside\n,Temp,Hum,Temp,Hum\n",
        "Time,Inside,,Outside,\n,Temp,Hum,Temp,Hum\n",
        ",Inside,,Outside,\nTime,Temp,Hum,Temp,Hum\n",
        "Cellar,,,,\n,Inside,,Outside,\nTime,Temp,Hum,Temp,Hum\n,°C,%,°C,%\n",
        "Place,Inside,Inside,Outside,Outside\nKind,Temp,Hum,Temp,Hum\nTime,,,,\n",
    ],
)
def test_groups_join_the_names_under_them(saved, values_of, head):
    assert values_of(head + ROWS) == JOINED
    assert read(saved(head + ROWS)).time_columns == ["Time"]


@pytest.mark.parametrize("name", [None, "time"])
@pytest.mark.parametrize("pairs", [["a mean", "a max", "b mean"], ["a mean", "b median"]])
def test_a_data_frames_levels(values_of, name, pairs):
    columns = pd.MultiIndex.from_tuples([tuple(pair.split()) for pair in pairs])
    frame = pd.DataFrame(1.5, pd.date_range("2024-01-15", periods=2, name=name), columns)
    assert values_of(frame.to_csv()) == {pair: [1.5, 1.5] for pair in pairs}


@pytest.mark.parametrize("above", ["Cellar,,,,\n", "Serial,123,Model,X,\n"])
def test_details_of_the_export_are_no_groups(values_of, above):
    assert list(values_of(above + "Time,a,b,c,d\n,V,V,A,A\n" + ROWS)) == ["a", "b", "c", "d"]


@pytest.mark.parametrize("spare", ["", "\tComment"])
def test_settings_that_look_like_rows_under_a_header(values_of, spare):
    head = f"Separator\tTab\nChannels\t1\nSamples\t30\nX_Value\tVolts{spare}\n"
    assert values_of(head + "\t1.5\n\t2.5\n\t0.5\n") == {"Volts": [1.5, 2.5, 0.5]}


@pytest.mark.parametrize("spare", ["", "\tComment"])
@pytest.mark.parametrize("end", ["", "\t"])
@pytest.mark.parametrize("rule", ["", "***End_of_Header***\t\t\n"])
@pytest.mark.parametrize(("length", "clocked"), [(8, False), (800, False), (800, True)])
def test_rows_of_settings_as_wide_as_the_table(values_of, times_of, spare, end, rule, length, clocked):
    settings = ["Samples\t9\t9", "Date\t2024/01/15\t2024/01/15", "X_Dimension\tTime\tTime", "X0\t0.0\t0.0"]
    head = "".join(f"{row}{end}\n" for row in [*settings, "Delta_X\t0.001\t0.001"]) + rule
    force = np.random.default_rng(0).normal(size=length).round(3).tolist()
    rows = "".join(f"{n / 4 if clocked else ''}\t{value}\t2.5\n" for n, value in enumerate(force))
    content = f"{head}X_Value\tF\tm_1{spare}\n{rows}"
    assert values_of(content) == {"F": force, "m_1": [2.5] * length}
    assert times_of(content)[:3] == ([0, 0.25, 0.5] if clocked else [0, 1, 2])


@pytest.mark.parametrize("gap", ["\n", "", "#\n"])
@pytest.mark.parametrize("mark", ["", "# "])
@pytest.mark.parametrize(
    "prose",
    [
        "YYYYMMDD = date (YYYY=year MM=month DD=day)",
        "Time, place, and amount, roughly",
        "date of the reading",
    ],
)
def test_prose_above_the_header(values_of, times_of, gap, mark, prose):
    rows = "".join(f"831,1951010{day},{day * 7 % 4:5},\n" for day in range(1, 5))
    content = f"{mark}{prose}\n{gap}{mark}STN,YYYYMMDD,   RD,\n{rows}"
    assert values_of(content) == {"RD": [3, 2, 1, 0]}
    assert times_of(content)[1] == "1951-01-02T00:00:00"


@pytest.mark.parametrize("rule", ["", "-" * 50 + "\n"])
@pytest.mark.parametrize("tabs", [False, True])
def test_names_in_two_rows_of_padded_columns(values_of, rule, tabs):
    rows = [["", "", "Temp", "Hi", "Heat", ""], ["Date", "Time", "Out", "Temp", "Index", "Bar"]]
    rows += [["21/03/24", f"{n}:30", "18.4", "18.5", "19.0", "1012.1"] for n in range(3)]
    lines = [
        ("\t".join(row) if tabs else "".join(f"{cell:>8}" for cell in row).rstrip()) + "\n" for row in rows
    ]
    found = values_of("Weather station report\n" + "".join([*lines[:2], rule, *lines[2:]]))
    assert list(found) == ["Temp Out", "Hi Temp", "Heat Index", "Bar"]


def test_the_headers_line_may_be_given(saved, values_of):
    content = "Wavelengths\n" * 1500 + "0,400,500\n1,0.5,0.75\n2,0.25,0.5\n3,0.5,0.5\n"
    assert values_of(content, header=1501, time=1) == {"400": [0.5, 0.25, 0.5], "500": [0.75, 0.5, 0.5]}
    assert "header on line 1501" in str(read(saved(content), header=1501).description)
    assert list(values_of("a,b\n5,2\n3,4\n", header=0)) == ["column1", "column2"]


def test_a_table_of_details_that_has_dates_of_its_own(values_of):
    details = "From;To;Height;Latitude\n1990-01-01 00:00;2020-01-01 00:00;73.5;55.5\n\n"
    rows = "".join(f"2024-01-15;{n:02}:00;{n}.5;good\n" for n in range(9))
    assert values_of(details + "Date;Time;v;Quality\n" + rows) == {"v": [n + 0.5 for n in range(9)]}


def test_serial_numbers_among_the_rows_of_a_header(values_of):
    head = ";Unit;Unit\n;4711;4711\n;Yield;Power\nTime;kWh;kW\n"
    found = values_of(head + "".join(f"15.01.2024 12:0{n};7;2\n" for n in range(5)))
    assert list(found.values()) == [[7] * 5, [2] * 5]
