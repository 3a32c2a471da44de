"""The check of scaling runs, and with it the sweep's draws. Its times are not judged here."""

import subprocess
import sys
from pathlib import Path


def test_every_draw_runs_and_reports():
    command = [sys.executable, "-m", "benchmarks.sweep.scaling", "--count", "3", "--items", "500"]
    lines = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True).splitlines()
    assert len(lines) == 6 and lines[-1].startswith("time per byte: median")
