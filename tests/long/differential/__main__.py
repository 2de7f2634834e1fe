"""Compares generated calls with real MindSpore, and fails on a difference that is not listed.

    python -m tests.long differential FOLDER [--keep] RELEASE=REAL_PYTHON ...

FOLDER keeps each release's recording, which is made only if it is not there. `--keep` rewrites the
samples that the test suite replays.
"""

import argparse
import json
import lzma
import os
import subprocess
import sys
import warnings
import zlib
from collections import Counter, defaultdict
from pathlib import Path

from tests.long.differential import calls, departures, judging, subjects
from tests.support import ROOT

#: Of the calls that agree, the suite replays one of each name and one in this many of the others.
SAMPLED = 8


def record(python, path):
    names, draft = path.with_name("subjects.json"), path.with_suffix(".part")
    names.write_text(json.dumps(subjects.subjects()))
    command = [python, "-m", "tests.long.differential.recording", names, draft]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": str(ROOT)}, check=True)
    draft.replace(path)


def sample(agreeing):
    by_name = defaultdict(list)
    for call in agreeing:
        by_name[call["name"]].append(call)
    for first, *others in by_name.values():
        yield first
        yield from (c for c in others if zlib.crc32(calls.title(c).encode()) % SAMPLED == 0)


def judge(release, recorded):
    """The calls that agree, and how many differences are not listed."""
    agreeing, kinds = [], Counter()
    for call in recorded:
        difference = judging.difference(call, release)
        departure = difference and departures.reason_for(call, release, *difference)
        if difference is None:
            agreeing.append(call)
        elif departure is None:
            print(f"{release}: {calls.title(call)}\n    {': '.join(difference)}")
        kinds[departure.kind if departure else "not listed" if difference else "the same"] += 1
    print(f"{release}: {len(recorded)} calls of {len({c['name'] for c in recorded})} names")
    for kind, count in kinds.most_common():
        print(f"  {count:6} {kind}", flush=True)
    return agreeing, kinds["not listed"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("releases", nargs="+", metavar="RELEASE=REAL_PYTHON")
    parser.add_argument("--keep", action="store_true")
    given, unlisted = parser.parse_args(), 0
    given.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    for release, _, python in (word.partition("=") for word in given.releases):
        path = given.folder.resolve() / f"{release}.jsonl"
        if not path.exists():
            record(python, path)
        agreeing, count = judge(release, [*map(json.loads, path.read_text().splitlines())])
        unlisted += count
        if given.keep:
            kept = json.dumps([*sample(agreeing)], separators=(",", ":"))
            judging.sample_path(release).write_bytes(lzma.compress(kept.encode()))
    sys.exit(bool(unlisted))


if __name__ == "__main__":
    main()
