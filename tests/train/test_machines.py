"""Runs over several machines, with processes that only say that they are on different ones."""

import json
import os
import socket
import subprocess
import sys

import pytest

from ms2torch.communication import rank_tables
from tests.support import variables, write

PROGRAM = """
import os, signal, sys, time, ms2torch as ms
ms.communication.init()
if ms.communication.get_rank() == int(sys.argv[2]):
    exec(sys.argv[1])
else:
    time.sleep(4)
    print("finished")
"""


@pytest.mark.parametrize(
    "fate, rank, cause",
    [
        ("pass", 0, None),
        ("1 / 0", 1, "rank 1 raised ZeroDivisionError"),
        ("os.kill(os.getpid(), signal.SIGSTOP)", 1, "has not answered for 2 seconds"),
    ],
)
def test_a_rank_that_fails_ends_the_others_and_one_that_finishes_does_not(
    tmp_path, fate, rank, cause
):
    with socket.create_server(("127.0.0.1", 0)) as free:
        shared = {"MASTER_PORT": str(free.getsockname()[1]), "LOCAL_WORLD_SIZE": "1"}
    shared |= {"RANK_SIZE": "2", "MS2TORCH_RANK_TIMEOUT": "2", "MS2TORCH_DEVICE": "cpu"}
    words = [sys.executable, write(tmp_path / "program.py", PROGRAM), fate, str(rank)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    both = [subprocess.Popen(words, env=variables(RANK_ID=n, **shared), **pipes) for n in "01"]
    try:
        printed, errors = both[1 - rank].communicate(timeout=120)
    finally:
        for process in both:
            process.kill()
            process.wait()
    assert ("finished" in printed, both[1 - rank].returncode) == (not cause, int(bool(cause)))
    assert (cause or "") in errors


def server(address, *pairs):
    devices = [{"device_id": str(number), "rank_id": str(rank)} for number, rank in pairs]
    return {"server_id": address, "device": devices}


@pytest.fixture
def table(tmp_path, monkeypatch):
    def read(content, encoding="utf-8", **given):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "hccl.json").write_text(text, encoding)
        monkeypatch.setattr(os, "environ", {"RANK_TABLE_FILE": f"{tmp_path}/hccl.json", **given})
        return rank_tables.variables()

    return read


def test_a_rank_table_names_the_first_machine_only_if_there_are_several(table):
    two = {"server_list": [server("far", (4, 2), (5, 3)), server("near", (0, 0), (1, 1))]}
    wanted = {"RANK_SIZE": "4", "RANK_ID": "3", "DEVICE_ID": "5", "LOCAL_WORLD_SIZE": "2"}
    assert table(two, "utf-8-sig", RANK_ID="3") == wanted | {"MASTER_ADDR": "near"}
    assert table(two, DEVICE_ID="5")["RANK_ID"] == "3"
    assert "MASTER_ADDR" not in table(two, RANK_SIZE="2", RANK_ID="1")
    old = [{"devices": [{"device_id": "7"}], "rank_id": "0", "server_id": "one"}]
    assert table({"group_list": [{"instance_list": old}]}, RANK_ID="0")["DEVICE_ID"] == "7"
    assert table("") == {}


@pytest.mark.parametrize(
    "content, cause",
    [
        ("{", "Expecting"),
        ({}, "lacks 'group_list'"),
        ({"server_list": [server("a", (0, 1))]}, "count"),
    ],
)
def test_a_bad_rank_table_is_named(table, content, cause):
    with pytest.raises(ValueError, match=f"hccl.json.*{cause}"):
        table(content)
