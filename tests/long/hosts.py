"""Two hosts, as network namespaces: they train together, and cutting the link ends both.

    python -m tests.long hosts

It needs root and iproute2. Each way of starting is tried: msrun, torchrun and a rank table.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import ms2torch as ms
from tests.support import variables
from tests.train import sharded_programs as programs

ADDRESSES, PATIENCE = ("10.231.0.1", "10.231.0.2"), 10
NAMES = [f"m2t{os.getpid()}{end}" for end in "ab"]
PROGRAM = """
import itertools, mindspore as ms
from tests.train import sharded_programs as programs

ms.set_context(mode=ms.GRAPH_MODE)
ms.communication.init()
step, rows = programs.configure("gpt-2-1-opt")
print("losses", programs.train(step, range(5), rows), flush=True)
batches = [programs.np.ones((4, programs.LENGTH + 1), "i4")] * 100_000
data = ms.dataset.GeneratorDataset(batches, ["words"], shuffle=False)
config = ms.CheckpointConfig(1, keep_checkpoint_max=1, integrated_save=False)
saving = ms.ModelCheckpoint("net", f"run/rank_{ms.communication.get_rank()}", config)
ms.Model(step).train(1, data, saving)
"""


def ip(*words):
    subprocess.run(["ip", *words], check=True)


@contextlib.contextmanager
def linked():
    try:
        for name in NAMES:
            ip("netns", "add", name)
        ip("-n", NAMES[0], "link", "add", "wire", "type", "veth", "peer", "wire", "netns", NAMES[1])
        for name, address in zip(NAMES, ADDRESSES, strict=True):
            ip("-n", name, "addr", "add", f"{address}/24", "dev", "wire")
            for link in ("wire", "lo"):
                ip("-n", name, "link", "set", link, "up")
        yield
    finally:
        for name in NAMES:
            subprocess.run(["ip", "netns", "del", name])


def started(way, host, folder):
    words, own = {
        "msrun": (f"msrun --worker_num 2 --local_worker_num 1 --node_rank {host}", {}),
        "torchrun": (f"torchrun --nnodes 2 --node-rank {host}", {}),
        "rank table": ("", {"RANK_TABLE_FILE": "table.json", "RANK_ID": str(host)}),
    }[way]
    words = [*words.split(), *["--master_addr", ADDRESSES[0]] * bool(words), "train.py"]
    ours = [sys.executable, "-m", "ms2torch", "run", "--device", "cpu", "--api", "2.10"]
    with Path(folder, f"{host}.log").open("w") as log:
        return subprocess.Popen(
            ["ip", "netns", "exec", NAMES[host], *ours, *words],
            cwd=folder,
            env=variables(MS2TORCH_RANK_TIMEOUT=str(PATIENCE), **own),
            stdout=log,
            stderr=log,
        )


def trial(way, folder, wanted):
    Path(folder, "train.py").write_text(PROGRAM)
    servers = [
        {"server_id": address, "device": [{"device_id": "0", "rank_id": str(rank)}]}
        for rank, address in enumerate(ADDRESSES)
    ]
    Path(folder, "table.json").write_text(json.dumps({"server_list": servers}))
    hosts, began = [started(way, host, folder) for host in (0, 1)], time.monotonic()
    try:
        while not any(Path(folder).glob("run/rank_1/net-1_??.ckpt")):
            is_running = all(host.poll() is None for host in hosts)
            assert is_running and time.monotonic() < began + 120, Path(folder, "0.log").read_text()
            time.sleep(0.05)
        ip("-n", NAMES[0], "link", "set", "wire", "down")
        began = time.monotonic()
        assert all(host.wait(3 * PATIENCE) for host in hosts)
    finally:
        for host in hosts:
            host.terminate()
    print(f"{way}: both ended {time.monotonic() - began:.0f} s after the cut.")
    for host in (0, 1):
        lines = Path(folder, f"{host}.log").read_text().splitlines()
        [losses] = [json.loads(line.partition(" ")[2]) for line in lines if "losses [" in line]
        np.testing.assert_allclose(losses, wanted, 1e-5)
        [cause] = [line for line in lines if "has not answered" in line]
        print(" ", cause)
    saved = [{path.stem for path in own.glob("*.ckpt")} for own in Path(folder, "run").iterdir()]
    step = max(set.intersection(*saved)).partition("-")[2]
    merging = [sys.executable, "-m", "ms2torch", "convert", "run", "whole.ckpt", "--step", step]
    subprocess.run(merging, cwd=folder, env=variables(), check=True)


def main():
    ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU")
    wanted = programs.train(programs.step_of("gpt"), range(5))
    for way in ("msrun", "torchrun", "rank table"):
        with linked(), tempfile.TemporaryDirectory() as folder:
            trial(way, folder, wanted)


if __name__ == "__main__":
    main()
