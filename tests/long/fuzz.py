"""Read files with seeded mutations: each gives a result, or an error that names the file.

    python -m tests.long fuzz [--count 2000] [--seed 0] [READER ...]

A read that takes 20 seconds ends the process, and memory may grow by 1 GB at most.
"""

import argparse
import faulthandler
import logging
import random
import resource
import shutil
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np

import ms2torch as ms
from ms2torch import dataset, mindrecord
from ms2torch.formats import sources
from ms2torch.formats.stored import Stored
from tests.recorded.pipelines import tfrecord

RECORDED = Path(__file__).parents[1] / "recorded"
#: What a length or a count could be damaged to: as varints, and in 4 and 8 bytes.
EXTREMES = [b"\xff" * 9 + b"\x01", b"\xff\xff\xff\xff\x07", b"\xff\xff\xff\x7f", bytes(8), b"\x80"]


def mutated(data, draw):
    """Pages are mostly zeros, so a place is drawn among the other bytes."""
    data, used = bytearray(data), np.flatnonzero(np.frombuffer(data, np.uint8))
    for _ in range(draw.choice([1, 1, 2, 8])):
        at, other, length = int(draw.choice(used)), int(draw.choice(used)), draw.randint(1, 40)
        match draw.randrange(12):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + length]
            case 2:
                data[at:at] = data[other : other + length]
            case 3:
                data[at : at + length] = data[other : other + length]
            case 4 | 5:
                extreme = draw.choice(EXTREMES)
                data[at : at + len(extreme)] = extreme
            case 6 | 7:
                data[at : at + 1] = bytes([draw.randrange(256)])
            case _:
                data[at : at + 1] = bytes(b ^ 1 << draw.randrange(4) for b in data[at : at + 1])
    return bytes(data)


def mindir_files(folder):
    for release in ("1.3", "2.10"):
        zipfile.ZipFile(RECORDED / f"mindir_{release}.zip").extractall(folder / release)
    return [p for p in sorted(folder.rglob("*.mindir")) if p.stem not in ("encrypted", "training")]


def checkpoints(folder):
    large = [{"name": name, "data": ms.ops.zeros(17000)} for name in "bc"]
    ms.save_checkpoint(large, str(folder / "large.ckpt"))
    for name in ("kinds", "network", "sliced", "int4"):
        shutil.copy(RECORDED / "checkpoint_files" / f"{name}.ckpt", folder)
    return sorted(folder.iterdir())


def read_lazily(path):
    for value in sources.open_weights(path).values():
        if isinstance(value, Stored):
            list(value.pieces())


def mindrecord_files(folder):
    writer = mindrecord.FileWriter(str(folder / "rows.mindrecord"))
    writer.set_header_size(1 << 14)
    writer.set_page_size(1 << 15)
    fields = {"n": {"type": "int32"}, "name": {"type": "string"}, "data": {"type": "bytes"}}
    writer.add_schema(fields | {"ids": {"type": "int64", "shape": [-1]}})
    rows = [{"n": n, "name": "ab", "data": b"xy" * n, "ids": np.arange(n) * 99} for n in (1, 2, 9)]
    writer.write_raw_data(rows)
    writer.commit()
    return [folder / "rows.mindrecord"] * 2 + [folder / "rows.mindrecord.db"]


def tfrecord_files(folder):
    (path := folder / "rows.tfrecord").write_bytes(tfrecord([1, 2], b"ab", 0.5) * 3)
    return [path]


def strategy_files(folder):
    zipfile.ZipFile(RECORDED / "sharded.zip").extractall(folder)
    return [folder / f"{name}.ckpt" for name in ("grid", "groups", "nested", "stages")]


def rows_of(kind):
    def read(path):
        rows = kind(str(path).removesuffix(".db"), shuffle=False, num_parallel_workers=1)
        return list(rows.create_dict_iterator(num_epochs=1, output_numpy=True))

    return read


#: For each reader, what writes its sound files, and what reads one.
READERS = {
    "mindir": (mindir_files, lambda path: ms.load(str(path))),
    "ckpt": (checkpoints, lambda path: ms.load_checkpoint(str(path))),
    "convert": (checkpoints, read_lazily),
    "strategy": (strategy_files, lambda path: ms.build_searched_strategy(str(path))),
    "mindrecord": (mindrecord_files, rows_of(dataset.MindDataset)),
    "tfrecord": (tfrecord_files, rows_of(dataset.TFRecordDataset)),
}


def outcome_of(read, path):
    faulthandler.dump_traceback_later(20, exit=True)
    try:
        read(path)
    except Exception as error:
        is_clear = isinstance(error, ValueError | RuntimeError) and path.stem in str(error)
        return "refused" if is_clear else f"UNCLEAR {type(error).__name__}: {error!s:.200}"
    finally:
        faulthandler.cancel_dump_traceback_later()
    return "read"


def fuzz(reader, folder, seeds):
    write, read = READERS[reader]
    paths, outcomes = write(folder), Counter()
    for path in paths:
        read(path)
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    cap = pages * resource.getpagesize() + (1 << 30)
    resource.setrlimit(resource.RLIMIT_AS, (cap, resource.RLIM_INFINITY))
    for seed in seeds:
        draw = random.Random(seed)
        sound = (path := draw.choice(paths)).read_bytes()
        path.write_bytes(mutated(sound, draw))
        if (outcome := outcome_of(read, path)).startswith("UNCLEAR"):
            print(f"{reader}, seed {seed}: {outcome}")
        outcomes[outcome.split()[0]] += 1
        path.write_bytes(sound)
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", default=READERS)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    asked, unclear = parser.parse_args(), 0
    logging.disable()
    faulthandler.enable()
    for reader in asked.readers:
        with tempfile.TemporaryDirectory() as folder:
            outcomes = fuzz(reader, Path(folder), range(asked.seed, asked.seed + asked.count))
        print(f"{reader}: {dict(outcomes)}", flush=True)
        unclear += outcomes["UNCLEAR"]
    sys.exit(unclear > 0)


if __name__ == "__main__":
    main()
