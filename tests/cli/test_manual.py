import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def run_shell(commands, folder, environment):
    script = f'set -eo pipefail\nstreamkern() {{ "{sys.executable}" -m streamkern "$@"; }}\n{commands}'
    ran = subprocess.run(["bash", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.mark.parametrize("page", ["replay.md", "logs.md"])
def test_the_shell_examples_run(page, tmp_path, environment):
    blocks = re.findall(r"^```sh\n(.*?)^```", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)
    assert "stream,time,raw" in run_shell("".join(blocks), tmp_path, environment)


def test_the_readme_examples_run(noisy, tmp_path, environment):
    blocks = re.findall(
        r"^```sh\n(.*?)^```", (DOCS.parent / "README.md").read_text(), re.MULTILINE | re.DOTALL
    )
    commands = [
        command.replace(".venv/bin/", "").replace("tail -f", "cat")  # already installed, and it must end
        for command in re.split(r"\n| && ", "".join(blocks))
        if "streamkern replay" in command and "--to" not in command
    ]
    assert len(commands) >= 5
    assert "stream,time,raw" in run_shell("\n".join(commands), tmp_path, environment)
    assert (tmp_path / "smooth.png").read_bytes().startswith(b"\x89PNG")


def test_every_option_is_in_the_manual(replay):
    manual = (DOCS / "replay.md").read_text() + (DOCS / "logs.md").read_text()
    options = set(re.findall(r"--[a-z-]+", replay("--help").out)) - {"--help", "--output"}
    assert {option for option in options if not re.search(rf"{option}\b", manual)} == set()
