"""Under real MindSpore: finds calls that it accepts, and writes down what they give.

    REAL_PYTHON -m tests.long.differential.recording SUBJECTS.json RECORDING.jsonl

SUBJECTS maps each name to some calls of it; for a name with none, calls are guessed.
"""

import contextlib
import json
import os
import random
import signal
import sys
import tempfile

import mindspore as ms

from tests.long.differential import arguments, calls

#: How many calls are guessed to find one that works, and how many more with keywords.
ATTEMPTS, WITH_KEYWORDS = 10, 10
SECONDS_A_CALL = 20


def try_subject(name, given, keep):
    draw, seen = random.Random(name), set()

    def works(call):
        key = calls.title(call)
        if key in seen:
            return False
        seen.add(key)
        signal.alarm(SECONDS_A_CALL)
        try:
            found = calls.outcome(ms, call)
        except Exception:
            return False
        if found["values"]:
            keep({**call, **found})
        return bool(found["values"])

    try:
        thing = given or eval(name, {**calls.scope(ms), "Tensor": ms.Tensor})
        tried = given or [arguments.guessed(draw, name, thing, 0) for _ in range(ATTEMPTS)]
    except Exception:
        return
    valid = []
    for call in tried:
        valid += [call] * (len(valid) < 3 and works(call))
    for count in range(0 if given else WITH_KEYWORDS):
        call = arguments.guessed(draw, name, thing, 1 + count % 3, valid and draw.choice(valid))
        valid += [call] * works(call)
    floats = [call for call in valid if "float32" in str(call["inputs"])] or valid
    for place, call in enumerate(floats[:1] + floats[1:][-1:]):
        for varied in arguments.variations(draw, call):
            if not place or (not varied.get("graph") and draw.random() < 0.5):
                works(varied)


def work(subjects, start, recording, progress):
    with contextlib.suppress(ValueError):  # The oldest releases always wait.
        ms.context.set_context(pynative_synchronize=True)
    for place in range(start, min(start + 40, len(subjects))):
        os.write(progress, b"%d\n" % place)
        try_subject(
            *subjects[place], lambda row: print(json.dumps(row), file=recording, flush=True)
        )


def main(subjects_path, recording_path):
    """MindSpore crashes on some calls, so children make them. The rest of that name is lost."""
    with open(subjects_path) as file:
        subjects = list(json.load(file).items())
    with open(recording_path, "w") as recording, tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        tempfile.tempdir, start = folder, 0
        while start < len(subjects):
            reading, progress = os.pipe()
            child = os.fork()
            if not child:
                try:
                    for stream in (1, 2):
                        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                    work(subjects, start, recording, progress)
                finally:
                    os._exit(0)
            os.close(progress)
            os.waitpid(child, 0)
            start = int(os.read(reading, 4096).split()[-1]) + 1
            os.close(reading)


if __name__ == "__main__":
    main(*map(os.path.abspath, sys.argv[1:]))
