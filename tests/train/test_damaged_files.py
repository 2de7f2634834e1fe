"""A short run of `python -m tests.long fuzz`, in a process of its own for the cap on memory."""

import subprocess
import sys
from pathlib import Path

from tests.long import fuzz


def test_a_mutated_file_is_read_or_refused_by_its_name():
    command = [sys.executable, "-m", "tests.long", "fuzz", "--count", "200"]
    run = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.count("'refused'") == run.stdout.count("'read'") == len(fuzz.READERS)
