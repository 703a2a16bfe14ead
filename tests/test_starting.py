"""First runs, in processes of their own."""

import os
import subprocess
import sys

SCRIPT = """
import sys, streamkern as sk
from streamkern.core.jit import on_compile
on_compile(lambda: print("compiling"))
print(sk.smooth([1, 2, 3], [5, 5, 5]).smooth.tolist(), "river" in sys.modules)
"""

# Each way to use an index, at the last place that is allowed and at the next, still within the block.
OVERRUN = """
from streamkern.core.blocks import Block, Layout
from streamkern.core.jit import entry
from streamkern.core.packs import lane, load, store, zeros
from streamkern.core.window import Window

def read(window: Window, at: int): return window.x[at]
def load_pack(window: Window, at: int): return lane(load(window.x, at), 0)
def store_pack(window: Window, at: int): store(window.x, at, zeros())
def pick(window: Window, at: int): return lane(load(window.x, 0), at)

block = Block(Layout(Window, {"x": 16, "y": 16}, {}))
for function, last in (read, 15), (load_pack, 8), (store_pack, 8), (pick, 7):
    for at in last, last + 1:
        try:
            entry(function)(block.address, at)
            print("fine", end=" ")
        except IndexError:
            print("caught", end=" ")
"""


def start(script, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, env=os.environ | environment
    )


def test_four_first_runs_at_once_leave_a_cache_that_loads_lightly(tmp_path):
    for process in [start(SCRIPT, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(4)]:
        assert "[5.0, 5.0, 5.0]" in process.communicate()[0]
    assert start(SCRIPT, NUMBA_CACHE_DIR=str(tmp_path)).communicate()[0] == "[5.0, 5.0, 5.0] False\n"


def test_a_damaged_cache_is_compiled_again(tmp_path):
    script = """if True:
        from streamkern.core.jit import entry, on_compile
        from streamkern.core.polynomial import pair
        on_compile(lambda: print("compiling"))
        print(entry(pair)(3, 1))
    """
    for ending, left in [
        ("nothing", b""),
        ("nb?", b""),
        ("nbc", b""),
        ("nbi", bytes(99)),
        ("nbc", bytes(99)),
    ]:
        for path in tmp_path.rglob(f"*.{ending}"):
            path.write_bytes(left)
        for expected in "compiling\n7\n", "7\n":
            assert start(script, NUMBA_CACHE_DIR=str(tmp_path)).communicate()[0] == expected


def test_a_checked_build_catches_an_overrun_and_has_a_cache_of_its_own(tmp_path):
    (tmp_path / "overrun.py").write_text(OVERRUN)
    for checked, expected in ("0", "fine " * 8), ("1", "fine caught " * 4):
        variables = {"NUMBA_BOUNDSCHECK": checked, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        script = f"import sys; sys.path.append({str(tmp_path)!r}); import overrun"
        assert start(script, **variables).communicate()[0] == expected


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, streamkern; print({'numpy', 'numba', 'river'} & set(sys.modules))"
    assert start(script).communicate()[0] == "set()\n"
