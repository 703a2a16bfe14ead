import pytest

from streamkern.logs import LogError, read


def column(*cells):
    return "time;v\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (["1,234", "1,5"], [1.234, 1.5]),
        (["1,234", "999.5"], [1234, 999.5]),
        (["1.234", "1.234,5", "1\xa0234,5"], [1234, 1234.5, 1234.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1.234", "2.345"], [1.234, 2.345]),
        ([" 1.5 ", "+2", "−3.5", "1E-3", "(4.5)", '="5.5"'], [1.5, 2, -3.5, 0.001, -4.5, 5.5]),
        (["OL", "OL", "OL", "1.5", "2.5", "(4)"], [None, None, None, 1.5, 2.5, -4]),
        (["(21)", "(20)"], [-21, -20]),
        (["1.5 kW", "2.5 kW", "900 W"], [1.5, 2.5, None]),
        (["1", "", "NAN", "null", "unavailable", "-9999", "-9999.9", "#DIV/0!"], [1] + [None] * 7),
    ],
)
def test_numbers(values_of, cells, meant):
    assert values_of(column(*cells)) == {"v": meant}


def test_decimals_or_thousands_is_refused_with_the_line_and_the_option(values_of):
    with pytest.raises(LogError, match=r"line 3: '1,234' .*--decimal"):
        values_of(column("999", "1,234"))
    assert values_of(column("1,234"), decimal=",") == {"v": [1.234]}
    assert values_of(column("1,234"), decimal=".") == {"v": [1234]}


def test_a_far_row_or_another_column_settles_the_decimal_mark(values_of, small_blocks):
    assert values_of(column(*["1,234"] * 500, "1,5"))["v"][0] == 1.234
    assert values_of("time;v;w\n1;1,234;0,5\n")["v"] == [1.234]


def test_missing_replaces_the_default_codes(values_of):
    assert values_of(column("-9999", "-200.0", "ERR", "1"), missing=[-200, "err"]) == {
        "v": [-9999, None, None, 1]
    }


def test_an_unreadable_cell_is_missing_and_named(saved):
    log = read(saved(column("1", "about 2", "3")))
    assert log.to_arrow()["value"].to_pylist() == [1, None, 3]
    assert log.notes[1].strip() == "line 3: 'about 2' in v"


@pytest.mark.parametrize("code", ["99.00", "999", "-999", "999.9", "9999.0", "-99.9", "99999"])
@pytest.mark.parametrize("every", [6, 2])
def test_all_nines_far_from_the_other_values_are_missing(saved, values_of, code, every):
    heights = [round(1 + n / 100, 2) if n % every == 3 % every else None for n in range(60)]
    content = column(*(height or code for height in heights))
    assert values_of(content) == {"v": heights}
    assert f"codes for no reading: {float(code):g} in v" in str(read(saved(content)).description)
    assert float(code) in values_of(content, missing="none")["v"]


@pytest.mark.parametrize(
    "cells",
    [[97, 99, 98, 99, 40], [0, 99, 99, 0], [99] * 5, [1013.2, 999.9, 1001], [3, 99, 5, 1], [600, 999, 2]],
)
def test_nines_that_may_be_readings_stay(values_of, cells):
    assert values_of(column(*cells)) == {"v": cells}


def test_a_code_that_comes_late_or_fills_a_column(values_of, small_blocks):
    rows = "".join(f"{n},999,{999 if n > 400 else n % 360},\n" for n in range(500))
    found = values_of("time,absent,bearing,\n" + rows.replace("7,999,7,", "7,999,999,", 1))
    assert found["absent"] == [None] * 500
    assert found["bearing"][399:403] == [39, 40, None, None]


@pytest.mark.parametrize("cell", ["118,118,118,118,118", "118,119,121", "98,101,99,100", "1,2,3"])
def test_a_list_in_a_cell_is_no_number(values_of, cell):
    assert values_of(column(117, 118.5, cell, 119)) == {"v": [117, 118.5, None, 119]}
    assert values_of(f"time;samples;v\n1;{cell};5\n2;{cell};6\n") == {"v": [5, 6]}


def test_counters_labels_and_spare_clocks_are_not_values(saved):
    rows = "".join(f"{n},2024-01-0{n} 12:00,{1_704_067_200 + n},7,ok,{n}\n" for n in range(1, 7))
    log = read(saved("RECORD,date,epoch,sensor_id,state,level\n" + rows))
    assert (log.time_columns, log.value_columns) == (["date"], ["level"])


def test_a_few_readings_that_rise_by_one_are_no_counter(values_of):
    assert list(values_of("t,01_65,v\n" + "".join(f"{n},{n}.0,5\n" for n in range(5)))) == ["01_65", "v"]


def test_a_column_that_starts_late_is_taken_up(values_of, small_blocks):
    content = "time,a,b\n" + "".join(f"{n},1,\n" for n in range(400)) + "400,1,2.5\n"
    assert values_of(content)["b"][-1] == 2.5


def test_columns_by_name_position_or_path(values_of):
    assert values_of("t,Air Temp,b\n1,2,3\n", value=["air_temp", 3]) == {"Air Temp": [2], "b": [3]}
    record = '{"t":1,"a":{"x":2},"links":[{"rssi":-90}]}\n'
    assert values_of(record * 2, value=["x", "links.0.rssi"]) == {"a.x": [2, 2], "links.0.rssi": [-90, -90]}


def test_a_wrong_column_is_refused(values_of):
    with pytest.raises(LogError, match="no column 'temprature'; did you mean temperature"):
        values_of("t,temperature\n1,2\n", value="temprature")
    with pytest.raises(LogError, match="room holds no numbers; line 2"):
        values_of("t,room,v\n1,attic,2\n", value="room")


@pytest.mark.parametrize("code", [-6999, 32767, -32768, 65535])
def test_the_end_of_a_loggers_range_is_missing(values_of, code):
    assert values_of(column(1.5, code, 2.5, code, 2)) == {"v": [1.5, None, 2.5, None, 2]}


def test_a_code_that_several_columns_share(values_of):
    def log(second):
        return "t,a,b\n0,1,-200\n1,-200,2\n" + "".join(f"{n},{n},{second * n}\n" for n in range(2, 9))

    assert [found[:2] for found in values_of(log(3)).values()] == [[1, None], [None, 2]]
    assert [found[:2] for found in values_of(log(-20)).values()] == [[1, -200], [-200, 2]]
    assert values_of(log(3), missing="none")["a"][1] == -200


@pytest.mark.parametrize("mark", ["M", "MM"])
def test_a_column_that_is_mostly_marked_as_missing(values_of, mark):
    assert values_of(column(*[mark] * 9, 2.5)) == {"v": [None] * 9 + [2.5]}


@pytest.mark.parametrize("end", ["", ".0"])
def test_a_first_column_that_counts_the_rows_needs_no_name(values_of, end):
    rows = ",,,\n".join(f"{n}{end},12:{n:02},66062,1.5\n" for n in range(1, 30))
    assert list(values_of("Fridge,Time,Weather station number,v\n" + rows)) == ["v"]
