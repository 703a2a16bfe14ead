"""Lines with a time, a level or a topic before their readings."""

import pytest

from streamkern.logs import LogError

PREFIXES = [
    "[2024-01-15 13:00:0{}] ",
    "2024-01-15 13:00:0{}: ",
    "2024-01-15T14:00:0{}+0100 ",
    "(170532360{}.000000) ",
    "[170532360{}] ",
]
WORDY = [
    "2024-01-15 13:00:0{},000 INFO ",
    "2024-01-15 13:00:0{} [INFO] ",
    "2024-01-15 13:00:0{}\t",
    "2024-01-15 13:00:0{},",
    "1/15/2024 1:00:0{} PM ",
    "Mon Jan 15 13:00:0{} UTC 2024 ",
]
TIMES = [f"2024-01-15T13:00:0{n}" for n in (1, 2, 3, 4)]


def lines(prefix, message):
    return "".join(prefix.format(n) + message.replace("#", str(n)) + "\n" for n in (1, 2, 3, 4))


@pytest.mark.parametrize("prefix", PREFIXES + WORDY)
@pytest.mark.parametrize("message", ['{"a": 2#.5, "b": 7}', "a=2#.5 b=7", "a=2#.5'C b=7"])
def test_labelled_readings_behind_a_time(values_of, times_of, prefix, message):
    assert values_of(lines(prefix, message)) == {"a": [21.5, 22.5, 23.5, 24.5], "b": [7] * 4}
    assert times_of(lines(prefix, message)) == TIMES


@pytest.mark.parametrize("prefix", [prefix for prefix in PREFIXES if "+" not in prefix])
@pytest.mark.parametrize("message", ["2#.5, 7", "2#.5 7", "2#.5;7"])
def test_fields_behind_a_marked_time(values_of, times_of, prefix, message):
    assert list(values_of(lines(prefix, message)).values()) == [[21.5, 22.5, 23.5, 24.5], [7] * 4]
    assert times_of(lines(prefix, message)) == TIMES


def test_a_loggers_name_is_a_tag(values_of):
    text = lines("2024-01-15 13:00:0{},000 - tank - INFO - ", "level=#")
    assert values_of(text) == {"tank.level": [1, 2, 3, 4]}


def test_each_topic_has_its_own_fields(values_of):
    text = lines("13:00:0{} left ", '{"temp":#}') + lines("13:00:0{} home/big hall ", '{"watts":#0}')
    assert values_of(text, by="topic") == {"left/temp": [1, 2, 3, 4], "home/big hall/watts": [10, 20, 30, 40]}


@pytest.mark.parametrize(("message", "name"), [('{"v":#}', "v"), ("#", "column2")])
def test_topics_that_are_mixed_get_a_stream_each(values_of, message, name):
    text = lines("home/in ", message) + lines("home/out ", message)
    assert values_of(text) == {f"home/in/{name}": [1, 2, 3, 4], f"home/out/{name}": [1, 2, 3, 4]}


def test_a_records_own_time_comes_before_its_lines(times_of):
    text = lines("2024-02-20 01:00:0{} radio: ", '{"time":"2024-01-15 13:00:0#","v":1}')
    assert times_of(text) == TIMES


def test_json_in_a_last_field_leaves_the_row_delimited(values_of):
    assert values_of("time,v,meta\n" + lines("13:00:0{},", '#.5,{"a":1}')) == {"v": [1.5, 2.5, 3.5, 4.5]}


def test_the_tail_of_a_torn_record_is_no_message(values_of):
    assert values_of('ner":{"v":9}\n' + lines("", '{"v":#}')) == {"v": [1, 2, 3, 4]}


@pytest.mark.parametrize(
    ("message", "cause"),
    [("can0 1F3#00A1", "no rows of numbers"), ("64 bytes from a: ms=#.5", "mix words")],
)
@pytest.mark.parametrize("times", [1, 30])
def test_neither_a_time_nor_talk_is_taken_for_readings(values_of, message, cause, times):
    with pytest.raises(LogError, match=cause):
        values_of(lines(PREFIXES[3], message) * times)


@pytest.mark.parametrize("prefix", ["2024-01-15 13:00:0{} ", "2024-01-15 13:00:0{}.000 > "])
@pytest.mark.parametrize("message", ["-#.5,7", "-#.5;7", "-#.5\t7"])
def test_a_space_between_a_time_and_its_row(values_of, times_of, prefix, message):
    assert list(values_of(lines(prefix, message)).values()) == [[-1.5, -2.5, -3.5, -4.5], [7] * 4]
    assert times_of(lines(prefix, message)) == TIMES


def test_an_offset_or_a_decimal_comma_after_a_space_is_no_row(values_of, times_of):
    assert times_of(lines("2024-01-15 03:00:0{} -1000,", "#.5")) == TIMES
    assert list(values_of(lines("2024-01-15 13:00:0{} ", "#,5")).values()) == [[1.5, 2.5, 3.5, 4.5]]


def test_a_stamp_does_not_make_two_whole_numbers_one(values_of):
    assert list(values_of(lines("13:00:0{}.000 -> ", "#0,45")).values()) == [[10, 20, 30, 40], [45] * 4]


def test_a_banner_and_a_header_are_stamped_too(values_of):
    head = "13:00:00.100 -> rst:0x1,boot:0x13\n13:00:00.200 -> temp,hum\n"
    assert values_of(head + lines("13:00:0{}.000 -> ", "#.5,7")) == {
        "temp": [1.5, 2.5, 3.5, 4.5],
        "hum": [7] * 4,
    }


def test_the_header_tells_whether_a_number_after_the_time_is_a_column(values_of, times_of):
    rows = lines("2024-01-15 13:00:0{} ", "250,#.5")
    assert values_of("time,a,b\n" + rows) == {"a": [250] * 4, "b": [1.5, 2.5, 3.5, 4.5]}
    with pytest.raises(LogError, match="--time-format"):
        values_of("time,b\n" + rows)
    assert times_of("time,b\n" + rows, time_format="%F %T %f")[0] == "2024-01-15T13:00:01.25"
