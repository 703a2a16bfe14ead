import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_benchmark_runs_and_the_gaussian_process_wins():
    script = "import runpy; runpy.run_path('benchmarks/pipelines.py', run_name='__main__')"
    run = subprocess.run([sys.executable, "-c", script, "--quick"], cwd=ROOT, capture_output=True, check=True)
    line = next(line for line in run.stdout.decode().splitlines() if "geometric mean" in line)
    assert float(line.split("|")[2]) <= 0.70
