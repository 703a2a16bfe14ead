"""Long logs split by their keys, with no options; others do not."""

import gzip
import json
import unicodedata

import numpy as np
import pytest

from streamkern.logs import LogError, read

START = np.datetime64("2024-01-15T00:00:00")


def series(count, length=40, seed=0):
    return np.random.default_rng(seed).normal(20, 0.5, (count, length)).round(2)


def arranged(keys, values, layout, row="{key},{time},{value}"):
    cells = [(k, n) for k in range(len(keys)) for n in range(values.shape[1])]
    cells = sorted(cells, key=lambda cell: cell[::-1]) if "interleaved" in layout else cells
    rows = [row.format(key=keys[k], k=k, time=START + 60 * n, value=values[k, n]) + "\n" for k, n in cells]
    return "".join(rows[::-1] if "newest" in layout else rows)


@pytest.mark.parametrize("layout", ["blocks", "interleaved", "newest blocks", "newest interleaved"])
@pytest.mark.parametrize(
    ("name", "keys"), [("Series", "ab"), ("Ort", ["Nord", "Süd", "Ost"]), ("STN", [260, 280])]
)
def test_series_in_rows(values_of, layout, name, keys):
    values = series(len(keys))
    content = f"{name};Time;Value\n" + arranged(keys, values, layout, "{key};{time};{value}")
    assert values_of(content) == {f"{key}/Value": own.tolist() for key, own in zip(keys, values, strict=True)}
    assert list(values_of(content, by="none", time="Time", value="Value")) == ["Value"]


@pytest.mark.parametrize("repeated", [False, True])
def test_influxdbs_annotated_csv(saved, values_of, repeated):
    keys, values = ["temp,air,attic", "temp,air,cellar", "hum,air,attic", "hum,air,cellar"], series(4)
    head = "#group,false,false,true,true,false,false,true,true,true\n#default,_result,,,,,,,,\n"
    head += ",result,table,_start,_stop,_time,_value,_field,_measurement,zone\n"
    rows = arranged(
        keys, values, "blocks", ",,{k},2024-01-01T00:00:00Z,2024-02-01T00:00:00Z,{time}Z,{value},{key}"
    )
    content = head + (rows.replace("\n,,2,", f"\n\n{head},,2,", 1) if repeated else rows)
    names = [key.replace(",air,", "/") + "/_value" for key in keys]
    assert values_of(content) == dict(zip(names, values.tolist(), strict=True))
    assert (read(saved(content)).time_columns, read(saved(content)).notes) == (["_time"], [])


@pytest.mark.parametrize(
    "save", [str.encode, lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode())]
)
def test_a_second_series_far_into_the_file(values_of, save):
    values = series(1, 90_000)
    content = "what,time,v\n" + arranged("a", values, "blocks") + arranged("b", values[:, :9000], "blocks")
    assert values_of(save(content)) == {"a/v": values[0].tolist(), "b/v": values[0, :9000].tolist()}


def test_a_file_for_each_sensor(saved):
    paths = [saved("what,time,v\n" + arranged(key, series(1), "blocks"), f"{key}.csv") for key in "ab"]
    assert list(read(paths).to_dict()) == ["a/v", "b/v"]


def test_a_second_sensor_that_the_sample_missed_is_refused(values_of, small_blocks, monkeypatch):
    monkeypatch.setattr("streamkern.logs.reader.Reader._spread", lambda *given: given[-1])
    with pytest.raises(LogError, match="--by 'what'"):
        values_of("what,time,v\n" + arranged("ab", series(2, 1500), "blocks"))


def test_sensors_that_never_share_a_time(values_of):
    values = series(2) + np.array([[0], [15]])
    rows = (f"{2 * n + k},{'xy'[k]},{values[k, n]}\n" for n in range(40) for k in (0, 1))
    assert values_of("t,which,v\n" + "".join(rows)) == {"x/v": values[0].tolist(), "y/v": values[1].tolist()}


def test_sensors_that_are_polled_in_turn(values_of):
    rows = (
        f"{n + k / 100},{k},{value}\n" for n, row in enumerate(series(3).T) for k, value in enumerate(row)
    )
    assert list(values_of("time,index,v\n" + "".join(rows))) == ["0/v", "1/v", "2/v"]


def test_numbers_that_name_a_site_only_together(values_of):
    content = "County,Site Num,time,v\n" + arranged(["3,10", "49,10", "49,2"], series(3), "blocks")
    assert list(values_of(content)) == ["3/10/v", "49/10/v", "49/2/v"]


def test_records_told_apart_by_two_fields(values_of):
    devices = [("Oregon", 1, 21.5), ("Oregon", 2, -18.5), ("Acurite", 1, 5.5)]
    records = (
        {"time": 1705320000 + n, "model": m, "id": i, "c": c + n % 2} for n in range(9) for m, i, c in devices
    )
    content = "".join(json.dumps(record) + "\n" for record in records)
    assert list(values_of(content)) == ["Oregon/1/c", "Oregon/2/c", "Acurite/1/c"]
    assert list(values_of(content, by="id, model")) == ["1/Oregon/c", "2/Oregon/c", "1/Acurite/c"]


def test_numbers_that_tell_rows_apart(values_of):
    depths, values = [0.5, 10, 20], series(3)
    content = "depth,time,v\n" + arranged(depths, values + np.array([[9], [4], [0]]), "interleaved")
    assert list(values_of(content)) == ["0.5/v", "10/v", "20/v"]
    with pytest.raises(LogError, match="--by 'depth' or --by none"):
        values_of("depth,time,v\n" + arranged(depths, values, "interleaved"))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("rate", [1, 2, 50])
def test_states_and_readings_under_a_coarse_clock_are_no_keys(values_of, seed, rate):
    rng = np.random.default_rng(seed)
    wind, mode = rng.choice(["N", "NE", "E", "SE", "S"], 600), np.repeat(["idle", "heat"] * 3, 100)
    flag, count = rng.integers(0, 2, 600), rng.integers(400, 460, 600)
    rows = (f"{START + n // rate},{wind[n]},{mode[n]},{flag[n]},{count[n]},{n % rate}\n" for n in range(600))
    assert set(values_of("time,wind,mode,flag,adc,sample\n" + "".join(rows))) >= {"flag", "adc"}


def test_keys_that_look_alike(saved):
    keys = ["Kitchen", "kitchen.", "Café", unicodedata.normalize("NFD", "Café"), "1.1", "11"]
    log = read(saved("sensor,t,v\n" + "".join(f"{key},{n},1\n" for n, key in enumerate(keys))))
    assert list(log.to_dict()) == ["Kitchen/v", "kitchen./v", "Café/v", "1.1/v", "11/v"]
    assert log.notes == ["the keys 'Kitchen' and 'kitchen.' look alike, and have a stream each"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_letters_that_come_after_much_plain_text(saved, encoding):
    rows = "".join(f"{n},Hof,1\n" for n in range(400_000)) + "400000,Bür,2\n400000,Bär,3\n"
    assert list(read(saved(f"t,room,v\n{rows}".encode(encoding)), by="room").to_dict())[1:] == [
        "Bür/v",
        "Bär/v",
    ]


def test_no_byte_is_replaced(values_of, small_blocks):
    start = "t,sensor,°C\n".encode() + b"".join(b"%d,a,1\n" % n for n in range(200))
    assert list(values_of(start + b"200,B\xfcr,2\n200,B\xe4r,3\n"))[1:] == ["B\\xfcr/°C", "B\\xe4r/°C"]


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16-be", "shift_jis"])
def test_an_encoding_that_is_given(values_of, encoding):
    assert values_of("t,Жар\n1,2\n".encode(encoding), encoding=encoding) == {"Жар": [2]}
    with pytest.raises(LogError, match="--encoding takes"):
        values_of("t,v\n1,2\n", encoding="klingon")
