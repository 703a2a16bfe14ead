import subprocess
import sys

from .harness import environment

SCRIPT = """
import asyncio, pathlib, sys
from streamkern.core.jit import on_compile
from streamkern.service.engine.engine import Engine
from streamkern.service.formats.batch import Batch

def use(engine, name):
    times = [second * 10**9 for second in range(600)]
    engine.write(Batch.of_rows([name] * 600, times, [i % 7 for i in range(599)] + [900])).result()
    engine.smoothers.drop([engine.registry.held[name]])
    engine.predict(name, 601 * 10**9).result()
    engine.settle(name).result()
    engine.health.survey()
    engine.chart(name, 0, 10**12, 10, "all")

async def main(engine):
    change = asyncio.create_task(engine.configure("b", {"method": "nw", "degree": 1}))
    await asyncio.sleep(0.5)
    use(engine, "a")
    assert not change.done()
    await change
    use(engine, "b")

compiled = []
on_compile(lambda: compiled.append(1))
with Engine(pathlib.Path(sys.argv[1])) as engine:
    before = len(compiled)
    asyncio.run(main(engine))
    assert len(compiled) == before > 0
"""


def test_with_a_cold_cache_nothing_is_compiled_in_a_running_service(tmp_path):
    variables = environment(NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, tmp_path], env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
