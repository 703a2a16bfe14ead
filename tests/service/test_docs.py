"""The shell examples and the tables of the service's pages."""

import re
import shlex
import sqlite3
import subprocess
from contextlib import closing

import pytest

from streamkern.cli.serve import serve as serve_command
from streamkern.service.engine.templates import Defaults
from streamkern.service.mqtt.payloads import readings
from streamkern.smoother.config import Config, read_tables

from .harness import ROOT, Server, library, numbers, signal


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def test_the_curl_examples(serve, tmp_path):
    server = serve()
    examples = re.findall(
        r"^curl .*", (page("service") + page("health") + page("export")).replace("\\\n", ""), re.M
    )
    for example in examples:
        arguments = shlex.split(example.replace("localhost:8000", server.url), comments=True)
        subprocess.run(
            [*arguments, "--fail", "--noproxy", "*"], check=True, capture_output=True, cwd=tmp_path
        )
    assert [record["raw"] for record in server.estimates("tank/level")] == [1.5, 1.6, 1.4]


@pytest.mark.parametrize("name", ["service", "mqtt", "operations"])
def test_the_commands_have_real_options(name):
    commands = re.findall(r"streamkern serve( .*)", page(name))
    assert commands
    for line in commands:
        arguments = shlex.split(re.sub(r"%d/\w+", shlex.quote(__file__), line), comments=True)
        assert serve_command.make_context("serve", arguments).params


def test_the_settings_files_are_sound(tmp_path):
    (example := tmp_path / "s.toml").write_text(re.search(r"```toml\n(.*?)```", page("settings"), re.S)[1])
    for file in example, ROOT / "deploy/settings/streamkern.toml":
        assert Defaults(Config(read_tables(file))).config.unit("tank/1/level") == "%"


def test_the_table_of_payloads():
    rows = re.findall(r"^\| \w+ \| `(.*?)` \| `(.*?)` \| (.*) \|$", page("mqtt"), re.M)
    assert len(rows) == 5
    for topic, payload, streams in rows:
        assert list(readings(topic, payload.encode(), [])[1]) == re.findall("`(.*?)`", streams)


def test_a_backup_of_a_running_service_carries_on(server, name, tmp_path):
    times, values = signal(700)
    server.send(name, times[:600], values[:600])
    server.send(name, times[600:650], values[600:650])
    restored = Server(tmp_path)
    restored.data.mkdir()
    *options, _, statement = shlex.split(re.search(r"^sqlite3 (.*)", page("operations"), re.M)[1])
    assert options == ["-readonly"]
    with closing(sqlite3.connect(f"{(server.data / 'streamkern.db').as_uri()}?mode=ro", uri=True)) as db:
        db.execute(statement.replace("'backup.db'", "?"), [str(restored.data / "streamkern.db")])
    restored.start()
    try:
        restored.send(name, times[650:], values[650:])
        assert numbers(restored.estimates(name)) == library(times, values)
    finally:
        restored.kill()
