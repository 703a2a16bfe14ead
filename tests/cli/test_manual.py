import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["replay.md", "logs.md"])
def test_the_shell_examples_run(page, tmp_path, environment):
    blocks = re.findall(r"^```sh\n(.*?)^```", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)
    script = f'set -eo pipefail\nstreamkern() {{ "{sys.executable}" -m streamkern "$@"; }}\n' + "".join(
        blocks
    )
    ran = subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    assert "stream,time,raw" in ran.stdout


def test_every_option_is_in_the_manual(replay):
    manual = (DOCS / "replay.md").read_text() + (DOCS / "logs.md").read_text()
    options = set(re.findall(r"--[a-z-]+", replay("--help").out)) - {"--help", "--output"}
    assert {option for option in options if not re.search(rf"{option}\b", manual)} == set()
