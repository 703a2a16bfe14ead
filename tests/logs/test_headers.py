"""Headers of more than one row."""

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
