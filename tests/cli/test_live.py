"""Replays in their own process: pipes, growing files and signals."""

import signal
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest


@pytest.mark.parametrize(
    ("opening", "line", "stream"),
    [
        ("time,level\n", "{0},{0}.5\n", "level"),
        ("", "{0}.5\r\n", "value"),
        ("Booting...\r\nSensor v2 ready\r\n", "level:{0}.5\r\n", "level"),
        ("", '{{"t":{0},"a":{{"level":{0}.5}}}}\n', "a.level"),
    ],
)
def test_each_estimate_comes_as_its_line_does(start, opening, line, stream):
    running = start("-")
    running.send(opening)
    for n in range(4):
        running.send(line.format(n))
        assert running.record()[:3] == [stream, str(n), f"{n}.5"]
    running.process.stdin.close()
    code, summary = running.end()
    assert code == 0
    assert "4 readings" in summary


def test_a_banner_taken_for_a_reading_is_given_up(start):
    running = start("-")
    running.send("Baud: 9600\n")
    running.record()
    running.send("21.5\n21.6\n")
    assert [running.record()[2] for _ in range(2)] == ["21.5", "21.6"]


def test_the_tail_of_a_number_is_no_reading(start):
    running = start("-")
    running.send("57\r\n23.58\r\n23.61\r\n")
    assert running.record()[2] == "23.58"


def test_lines_are_stamped_as_they_arrive(start):
    running = start("-", "--time", "now")
    for _ in range(3):
        before = datetime.now(UTC)
        running.send("1.5\n")
        assert before <= datetime.fromisoformat(running.record()[1]) <= datetime.now(UTC)


def test_a_pipe_gives_what_the_file_gives(start, replay, noisy):
    running = start("-")
    out, _ = running.process.communicate("".join(noisy[0]).encode(), timeout=120)
    assert out.decode() == replay("log.csv").out


def test_following_a_file_that_grows_and_is_rotated(start, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("t,v\n1,1.5\n2,2")
    running = start("log.csv", "--follow", "--state", "kept", "--plot", "plot.svg")
    assert running.record()[2] == "1.5"
    with log.open("a") as file:
        file.write(".5\n")
    assert running.record()[2] == "2.5"
    log.rename(tmp_path / "log.1")
    log.write_text("t,v\n3,3.5\n")
    assert running.record()[2] == "3.5"
    log.write_text("t,v\n4,4.5\n5,5.5\n6,")  # emptied in place
    assert [running.record()[2] for _ in range(2)] == ["4.5", "5.5"]
    running.process.send_signal(signal.SIGINT)
    code, summary = running.end()
    assert code == 0
    assert "5 readings" in summary
    assert {"kept", "plot.svg"} < {path.name for path in tmp_path.iterdir()}


def test_ctrl_c_gives_up_a_file_and_leaves_nothing(start, noisy, tmp_path):
    running = start("log.csv", "--speed", "1", "--state", "kept")
    running.record()
    running.process.send_signal(signal.SIGINT)
    code, message = running.end()
    assert code == 130
    assert "Traceback" not in message
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]


def test_a_closed_pipe_ends_quietly(start, tmp_path):
    (tmp_path / "log.csv").write_text("1.5\n2.5\n" * 200_000)
    running = start("log.csv")
    running.process.stdout.readline()
    running.process.stdout.close()
    code, message = running.end()
    assert (code, [line for line in message.splitlines() if "Compiling" not in line]) == (0, [])


def test_speed_paces_by_the_logs_clock(replay, noisy):
    at_once, began = replay("log.csv").out, time.monotonic()
    assert replay("log.csv", "--speed", 50_000).out == at_once
    assert time.monotonic() - began >= (noisy[1][-1] - noisy[1][0]).astype(float) / 1e9 / 50_000


@pytest.mark.parametrize(
    ("args", "unwanted"),
    [
        (["replay", "--help"], {"numpy", "numba", "pyarrow"}),
        (["replay", "--sample"], {"pandas", "matplotlib", "river", "scipy.stats", "fastapi"}),
    ],
)
def test_starting_imports_little(environment, args, unwanted):
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
    program += f"import streamkern.cli; streamkern.cli.main({args})"
    ran = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True
    )
    assert not unwanted & set(ran.stdout.splitlines()[-1].split())


def test_a_topic_is_a_key_from_the_first_live_line(start):
    running = start("-")
    for topic in ("home/in", "home/out"):
        running.send(f'{topic} {{"v":1.5}}\n')
        assert running.record()[0] == f"{topic}/v"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_finishes_a_live_run(start, tmp_path, number):
    running = start("-", "--state", "kept", "--plot", "plot.svg")
    running.send("t,v\n1,1.5\n")
    running.record()
    running.process.send_signal(number)
    assert running.end()[0] == 0
    assert {"kept", "plot.svg"} == {path.name for path in tmp_path.iterdir()}


def test_a_second_run_on_one_state_is_refused(start, replay, noisy):
    running = start("-", "--state", "kept")
    running.send("".join(noisy[0][:3]))
    running.record()
    second = replay("log.csv", "--state", "kept")
    assert (second.code, second.out, "in use by another run" in second.err) == (1, "", True)
    running.process.stdin.close()
    assert running.end()[0] == 0
    assert len(replay("log.csv", "--state", "kept").records) == 2 * 398


def test_following_again_adds_to_the_output(start, tmp_path):
    output = tmp_path / "out.csv"
    for log, last in ("1,1.5\n2,2.5\n", "v,2,"), ("1,1.5\n2,2.5\n3,3.5\n", "v,3,"), ("4,4.5\n", "v,4,"):
        (tmp_path / "log.csv").write_text("t,v\n" + log)
        running = start("log.csv", "--follow", "-o", "out.csv", "--state", "kept")
        while running.process.poll() is None and not (output.exists() and last in output.read_text()):
            time.sleep(0.05)
        running.process.terminate()
        assert running.end()[0] == 0
    assert [line.split(",")[2] for line in output.read_text().splitlines()] == [
        "raw",
        "1.5",
        "2.5",
        "3.5",
        "4.5",
    ]
    assert "other columns" in start("log.csv", "--follow", "-o", "out.csv", "--wide").end()[1]
    assert output.read_text().count("\n") == 5
