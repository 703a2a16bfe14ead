"""First runs, in processes of their own."""

import os
import subprocess
import sys

SCRIPT = """
import sys, streamkern as sk
from streamkern.core.jit import on_compile
on_compile(lambda: print("compiling"))
print(sk.smooth([1, 2, 3], [5, 5, 5]).smooth.tolist(), "scipy.linalg" in sys.modules, "river" in sys.modules)
"""


def start(script, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, env=os.environ | environment
    )


def test_four_first_runs_at_once_leave_a_cache_that_loads_lightly(tmp_path):
    for process in [start(SCRIPT, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(4)]:
        assert "[5.0, 5.0, 5.0]" in process.communicate()[0]
    assert start(SCRIPT, NUMBA_CACHE_DIR=str(tmp_path)).communicate()[0] == "[5.0, 5.0, 5.0] False False\n"


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, streamkern; print({'numpy', 'numba', 'river'} & set(sys.modules))"
    assert start(script).communicate()[0] == "set()\n"
