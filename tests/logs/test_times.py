from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streamkern.logs import LogError, read


def log_of(*times, name="time"):
    return f"{name},v\n" + "".join(f'"{time}",{n}.5\n' for n, time in enumerate(times))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Jan 15 2024 1:02:03 PM", "2024-01-15T13:02:03"),
        ("1/15/2024 12:02:03 AM", "2024-01-15T00:02:03"),
        ("Mon Jan 15 13:02:03 CET 2024", "2024-01-15T12:02:03"),
        ("Mon, 15 Jan 2024 13:02:03 GMT", "2024-01-15T13:02:03"),
        ("15. März 2024 13:02", "2024-03-15T13:02:00"),
        ("15-Jan-24 13:02:03", "2024-01-15T13:02:03"),
        ("01.02.2024 13:02", "2024-02-01T13:02:00"),
        ("2024/1/5 3:04:05", "2024-01-05T03:04:05"),
        ("2024-01-15 24:00:00", "2024-01-16T00:00:00"),
        ("2024-01-15 13:02:03,25", "2024-01-15T13:02:03.25"),
        ("2024-01-15 13:02:03 +0530", "2024-01-15T07:32:03"),
        ("2024-01-15_13-02-03", "2024-01-15T13:02:03"),
        ("2024年1月15日 13:02", "2024-01-15T13:02:00"),
        ("20240115T130203Z", "2024-01-15T13:02:03"),
        ("2024011513", "2024-01-15T13:00:00"),
        ("13:02:03 15/01/2024", "2024-01-15T13:02:03"),
        ("1705323723.123456789", "2024-01-15T13:02:03.123456789"),
        ("1705323723123456789", "2024-01-15T13:02:03.123456789"),
        ("1705323723,25", "2024-01-15T13:02:03.25"),
    ],
)
def test_spellings(times_of, written, meant):
    assert times_of(log_of(written)) == [meant]


@pytest.mark.parametrize(
    "content",
    [
        "Date,Time,v\n2024-02-29,13:05,1\n2024-02-29,13:06,2\n",
        "Date;Time;v\n29/02/2024;13.05.00;1\n29/02/2024;13.06.00;2\n",
        "date,time,v\n20240229,1305,1\n20240229,1306,2\n",
        "Year,Month,Day,Hour,Minute,v\n2024,2,29,13,5,1\n2024,2,29,13,6,2\n",
        "Year,DOY,HHMM,v\n2024,60,1305,1\n2024,60,1306,2\n",
        "2/29/2024 1:05:00 PM 1\n2/29/2024 1:06:00 PM 2\n",
        "timestamp v\n2024-02-29 13:05:00 1\n2024-02-29 13:06:00 2\n",
        "sec,nanosec,v\n1709211900,0,1\n1709211960,0,2\n",
        "".join(f" 2024  60  2 29 13 {minute:2}  1.5\n" for minute in range(5, 12)),
    ],
)
def test_a_time_spread_over_columns_is_found(times_of, content):
    assert times_of(content)[:2] == ["2024-02-29T13:05:00", "2024-02-29T13:06:00"]


def test_milliseconds_in_their_own_column(times_of):
    content = "Date,Time,ms,v\n2024-01-15,12:00:00,5,1\n2024-01-15,12:00:00,505,2\n"
    assert times_of(content) == ["2024-01-15T12:00:00.005", "2024-01-15T12:00:00.505"]


def test_time_columns_by_position(times_of):
    assert times_of("7,29,2,2024,1\n7,1,3,2024,2\n", time=[4, 3, 2], value=5) == [
        "2024-02-29T00:00:00",
        "2024-03-01T00:00:00",
    ]


def test_day_or_month_first_is_refused_with_the_line_and_the_options(times_of):
    content = log_of("01/01/2024", "01/02/2024")
    with pytest.raises(LogError, match=r"line 3: '01/02/2024'.*--day-first or --month-first"):
        times_of(content)
    assert times_of(content, day_first=True)[1] == "2024-02-01T00:00:00"
    assert times_of(content, day_first=False)[1] == "2024-01-02T00:00:00"


def test_the_whole_file_is_searched_for_the_order(times_of, small_blocks):
    moments = [datetime(2024, 3, 1) + timedelta(hours=n) for n in range(12 * 24 + 1)]
    assert times_of(log_of(*(f"{m:%m/%d/%Y %H:%M}" for m in moments))) == [m.isoformat() for m in moments]


def test_a_later_file_settles_the_order(saved):
    paths = [saved(log_of(f"{day}/03/2024 10:00"), f"{day}.csv") for day in (11, 12, 13)]
    assert str(read(paths).to_dict()["v"][0][0]).startswith("2024-03-11")


def test_two_digit_years_may_come_first(times_of):
    assert times_of(log_of("24/01/15 10:00", "24/01/16 10:00"))[1] == "2024-01-16T10:00:00"
    assert times_of(log_of("15/01/24 10:00", "16/01/24 10:00"))[1] == "2024-01-16T10:00:00"


@pytest.mark.parametrize("form", ["%y.%m.%d", "%d.%m.%y"])
@pytest.mark.parametrize("days", [[0, 1, 200], range(800)])
def test_two_digit_years_in_a_long_log(times_of, form, days):
    moments = [datetime(2021, 4, 8) + timedelta(days=n) for n in days]
    assert times_of(log_of(*(f"{m:{form}}" for m in moments))) == [m.isoformat() for m in moments]


def test_an_unknown_spelling_asks_for_a_format(times_of):
    content = log_of("2024:01:15 12:00:01", name="taken")
    with pytest.raises(LogError, match=r"line 2: .*--time-format"):
        times_of(content)
    assert times_of(content, time_format="%Y:%m:%d %H:%M:%S") == ["2024-01-15T12:00:01"]


def test_spreadsheet_days(times_of):
    assert times_of(log_of(45306.5, name="Date")) == ["2024-01-15T12:00:00"]
    unclear = log_of(45306.0416666667, 45306.0833333333)
    with pytest.raises(LogError, match="--time-unit excel"):
        times_of(unclear)
    assert times_of(unclear, time_unit="excel")[0] == "2024-01-15T01:00:00"


@pytest.mark.parametrize("decimals", [6, 8, 10])
def test_spreadsheet_days_are_known_by_their_whole_seconds(times_of, decimals):
    days = [round(45306.5 + n * 61 / 86_400, decimals) for n in range(9)]
    assert times_of(log_of(*days)) == [f"2024-01-15T12:0{n}:0{n}" for n in range(9)]


def test_round_numbers_that_could_be_spreadsheet_days_stay_numbers(times_of):
    seconds = [45306 + n / 4 for n in range(9)]
    assert times_of(log_of(*seconds)) == seconds


@pytest.mark.parametrize("day", ["45306", "15.01.2024"])
@pytest.mark.parametrize("hours", [("0", "0.500694444"), ("00:00", "12:01")])
def test_a_spreadsheets_date_and_time_in_two_columns(times_of, values_of, day, hours):
    text = "Date,Time,v\n" + "".join(f"{day},{hour},1\n" for hour in hours)
    assert times_of(text) == ["2024-01-15T00:00:00", "2024-01-15T12:01:00"]
    assert values_of(text) == {"v": [1, 1]}


def test_numeric_clocks(times_of):
    assert times_of(log_of(0, 10.5, name="t_ms")) == [0, 10.5]
    assert times_of(log_of(1_700_000_000, name="micros")) == [1_700_000_000]
    assert times_of(log_of(2**53 + 1, 2**53 + 3)) == [2**53 + 1, 2**53 + 3]
    assert times_of("0,512\n10,515\n20,511\n") == [0, 10, 20]
    assert times_of(log_of("23:59:59", "00:00:01")) == [86_399, 86_401]


def test_without_a_time_rows_are_counted(times_of):
    assert times_of("T,RH\n21.5,40\n21.6,41\n\n21.7,40\n") == [0, 1, 2]
    assert times_of("5\n6\n7\n", rate=4) == [0, 0.25, 0.5]


@pytest.mark.parametrize(("minutes", "keys"), [(1, "a"), (15, "ab"), (30, "a"), (60, "a"), (60, "ab")])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_doubled_hour(saved, minutes, keys, direction):
    moments = [datetime(2024, 10, 26, 20, tzinfo=UTC) + timedelta(minutes=n) for n in range(0, 600, minutes)]
    berlin = ZoneInfo("Europe/Berlin")
    rows = [f"{moment.astimezone(berlin):%Y-%m-%d %H:%M},{key},1\n" for moment in moments for key in keys]
    log = read(saved("time,room,v\n" + "".join(rows[::direction])), by="room", tz="Europe/Berlin")
    for times, _ in log.to_dict().values():
        np.testing.assert_array_equal(times.view(np.int64), [int(m.timestamp()) * 10**9 for m in moments])


def test_a_fixed_offset_applies_only_to_local_times(times_of):
    content = log_of("2024-01-15 08:00", "2024-01-15 13:00Z", "2024-01-15 14:00Z")
    assert times_of(content, tz="-04:00") == [f"2024-01-15T{hour}:00:00" for hour in (12, 13, 14)]


def test_times_that_do_not_fit_the_zone_are_refused(times_of):
    with pytest.raises(LogError, match=r"line 3: 2024-03-31T02:30:00 was skipped"):
        times_of(log_of("2024-03-31 01:30", "2024-03-31 02:30"), tz="Europe/Berlin")
    with pytest.raises(LogError, match="some times have a zone and some none; give --tz"):
        times_of(log_of("2024-01-01 01:00", "2024-01-01 02:00", "2024-01-01 03:00Z", "2024-01-01 04:00Z"))
    with pytest.raises(LogError, match="--tz takes a zone"):
        times_of(log_of("2024-01-01"), tz="Mars/Olympus")


def test_a_date_that_does_not_exist_is_named(saved):
    log = read(saved(log_of("2023-02-28", "2023-02-29", "2023-03-01")))
    assert len(log.to_arrow()) == 2
    assert "line 3: cannot read the time '2023-02-29'" in log.notes[1]


@pytest.mark.parametrize(
    ("head", "row"),
    [("# STN,YYYYMMDD,HH,v\n", "260,202401{day},{hour},1.5\n"), ("", "2024-01-{day},{hour},1.5\n")],
)
def test_an_hour_beside_its_date(times_of, head, row):
    text = head + "".join(row.format(day=15 + n // 24, hour=n % 24) for n in range(30))
    assert times_of(text)[25] == "2024-01-16T01:00:00"


def test_seconds_and_nanoseconds(times_of):
    text = '{"at":{"seconds":1705320001,"nanos":5000000},"v":1}\n' * 2
    assert times_of(text)[0] == "2024-01-15T12:00:01.005"


def test_settings_beside_the_rows_are_not_the_clock(times_of):
    sides = ["Length,2500", "Interval,0.5", *[","] * 8]
    text = "".join(f"{side},{n / 2},{n % 3}\n" for n, side in enumerate(sides))
    assert times_of(text) == [n / 2 for n in range(10)]


def test_the_first_second_under_one_date_is_no_fraction_of_a_day(times_of):
    assert times_of("Date,Time,v\n2024-01-15,0,1\n2024-01-15,0.01,2\n") == [0, 0.01]


@pytest.mark.parametrize(
    "cell", ["01.03.2024 00:00 - 01.03.2024 00:15", "2024-03-01 00:00 - 00:15", "Mar 2024"]
)
def test_an_interval_counts_from_its_start(times_of, cell):
    assert times_of(f"Period,v\n{cell},1\n") == ["2024-03-01T00:00:00"]


def test_channels_with_times_of_their_own_do_not_borrow_the_first(saved, times_of, values_of):
    def channels(lead):
        return "Time A,a,Time B,b\n" + "".join(f"{n},1.5,{lead * n},2.5\n" for n in range(6))

    with pytest.raises(LogError, match="--time 'Time B' --value 'b'"):
        read(saved(channels(2))).to_dict()
    assert times_of(channels(2), time="Time B", value="b") == [0, 2, 4, 6, 8, 10]
    assert values_of(channels(1)) == {"a": [1.5] * 6, "b": [2.5] * 6}


@pytest.mark.parametrize("second", ["{iso}", "{epoch}", "{ms}"])
@pytest.mark.parametrize("blanks", [True, False])
def test_of_two_clocks_the_complete_and_finer_one(saved, second, blanks):
    moments = [datetime(2024, 1, 15, tzinfo=UTC) + timedelta(seconds=n / 4) for n in range(400)]
    rows = (
        f"{'' if blanks and n < 30 else f'{moment:%F %T}'},"
        + second.format(iso=moment.isoformat(), epoch=moment.timestamp(), ms=250 * n)
        + ",1.5\n"
        for n, moment in enumerate(moments)
    )
    log = read(saved("gps_time,log_time,v\n" + "".join(rows)))
    assert len(log.to_arrow()) == 400
    assert log.time_columns == ["gps_time" if second == "{ms}" and not blanks else "log_time"]


@pytest.mark.parametrize("period", [2, 5, 40])
def test_a_guessed_clock_that_keeps_running_backwards_is_never_used(times_of, period):
    rows = "".join(f"{n % period},{n % 7}.5\n" for n in range(800))
    assert times_of(rows) == times_of("cycle time,v\n" + rows) == list(range(800))
    with pytest.raises(LogError, match=r"keeps running backwards.*--time 'time'"):
        times_of("time,v\n" + rows)
    assert times_of("time,v\n" + rows, time="time")[period] == 0


def test_without_a_header_a_clock_may_follow_the_loggers_number(times_of):
    assert times_of("".join(f"33,{50 * n},{n % 3}\n" for n in range(9)))[1] == 50
    assert times_of("".join(f"33,2024011{n},{n % 3}\n" for n in range(9)))[1] == "2024-01-11T00:00:00"


def test_dates_in_no_order_are_sorted(values_of, small_blocks):
    rows = (
        f"{np.datetime64('2024-01-15T00:00') + n},{n}\n" for n in np.random.default_rng(0).permutation(300)
    )
    assert values_of("time,v\n" + "".join(rows)) == {"v": list(range(300))}


@pytest.mark.parametrize(
    ("zone", "day"),
    [("Europe/Berlin", "2024-10-26"), ("America/Denver", "2023-11-04"), ("Australia/Sydney", "2024-04-06")],
)
@pytest.mark.parametrize("minutes", [1, 10, 30])
def test_the_end_of_summer_time_needs_a_zone(times_of, zone, day, minutes):
    moments = [
        datetime.fromisoformat(f"{day}T00:00Z") + timedelta(minutes=n) for n in range(0, 2400, minutes)
    ]
    content = log_of(*(f"{moment.astimezone(ZoneInfo(zone)):%F %R}" for moment in moments))
    with pytest.raises(LogError, match=r"line \d+: .*summer time.*--tz"):
        times_of(content)
    assert times_of(content, tz=zone) == [f"{moment:%FT%T}" for moment in moments]


@pytest.mark.parametrize(
    ("written", "form", "meant"),
    [
        ("046/24 01:02:03.5 PM", "%j/%y %I:%M:%S.%f %p", "2024-02-15T13:02:03.5"),
        ("Feb 29 12:02:03", "%b %d %T", "2000-02-29T12:02:03"),
        ("Monday 15 January 2024, 13h02", "%A %d %B %Y, %Hh%M", "2024-01-15T13:02:00"),
        ("13:02 +0100 2024|01|15", "%H:%M %z %Y|%m|%d", "2024-01-15T12:02:00"),
        ("2024-01-15 13:02:03 EST", "%F %T %Z", "2024-01-15T18:02:03"),
        ("240115130203", "%y%m%d%H%M%S", "2024-01-15T13:02:03"),
    ],
)
def test_formats(times_of, written, form, meant):
    assert times_of(log_of(written), time_format=form) == [meant]


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("Period,v\n", "2024-03-15T13:0{0}:00.0/2024-03-15T13:0{1}:00.0,1"),
        ("Period,v\n", "2024-03-15T13:0{0}:00Z/PT1M,1"),
        ("Date,Hours,v\n", "15.03.2024,13:0{0}-13:0{1},1"),
        ("time,v\n", "20240315:130{0},1"),
        ("Year,m,d,Time,v\n", "2024,3,15,13:0{0},1"),
        ("yyyy,mm,dd,hh,mm,v\n", "2024,3,15,13,{0},1"),
        ("", "101,2024,75,130{0},1.5,2.5"),
        (";Date,Time,Millitm,v\n", "03/15/2024,13:0{0}:00,0,1,"),
    ],
)
def test_minutes_as_loggers_write_them(times_of, head, row):
    text = head + "".join(row.format(n, n + 1) + "\n" for n in range(8))
    assert times_of(text) == [f"2024-03-15T13:0{n}:00" for n in range(8)]


def test_a_name_settles_the_order_that_the_dates_leave_open(times_of):
    assert times_of(log_of("05/10/2023", name="Day (dd/mm/yyyy)")) == ["2023-10-05T00:00:00"]
    assert times_of(log_of("05/10/2023", name="Day (MM/DD/YYYY)")) == ["2023-05-10T00:00:00"]
    assert times_of(log_of("05/13/2023", name="Day (dd/mm/yyyy)")) == ["2023-05-13T00:00:00"]


def test_a_date_of_six_digits_needs_a_format(times_of):
    text = "DATE,TIME,v\n" + "".join(f"240315,130{n}59,1\n" for n in range(6))
    with pytest.raises(LogError, match=r"240315 in DATE.*--time-format"):
        times_of(text)
    assert times_of(text, time=[1, 2], time_format="%y%m%d %H%M%S")[0] == "2024-03-15T13:00:59"


def test_an_instruments_axis_may_step_unevenly(times_of):
    seconds = [0, 0.25, 1.5, 1.75, 6, 9.5]
    assert times_of(log_of(*seconds, name="X_Value")) == seconds


def test_a_total_under_a_date_in_parts(times_of):
    rows = "".join(f"2024,1,{15 + n // 24},{n % 24},1\n" for n in range(30))
    found = times_of("year,month,day,hour,v\n" + rows + "Total,30,456,291,30\n")
    assert (len(found), found[25]) == (30, "2024-01-16T01:00:00")


def test_hours_and_minutes_as_spreadsheets_leave_them(times_of):
    assert times_of(log_of("59:59.5", "00:00.5")) == [3599.5, 3600.5]
    assert times_of("Date,Time,v\n2024-01-15,9.15,1\n2024-01-15,9.30,2\n2024-01-16,9.30,2\n")[1].endswith(
        "09:30:00"
    )
