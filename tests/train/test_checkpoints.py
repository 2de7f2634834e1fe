"""Saving and loading, against files that MindSpore 2.10 wrote."""

import errno
import io
import os
import signal
import struct
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from google.protobuf import descriptor_pool

import ms2torch as ms
from ms2torch import Parameter, nn
from ms2torch.formats import ckpt, ckpt_encryption
from ms2torch.formats.files import replacing
from ms2torch.train import serialization
from ms2torch.train.checkpoint_pb2 import Checkpoint
from ms2torch.train.serialization import saving
from tests.recorded import checkpoints as recorded
from tests.recorded.checkpoints import APPENDED, ARRAYS, FOLDER, KEY, MODES
from tests.support import assert_close, f32, python


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my 模型 é.ckpt"


def assert_arrays(loaded):
    for name, array in ARRAYS.items():
        assert isinstance(loaded[name], Parameter)
        assert loaded[name].name == name
        np.testing.assert_array_equal(loaded[name].asnumpy(), array, strict=True)


def message(*tensors):
    """The bytes of a file, from (name, dims, type, content)."""
    fields = ("dims", "tensor_type", "tensor_content")
    values = [
        {"tag": tag, "tensor": dict(zip(fields, rest, strict=True))} for tag, *rest in tensors
    ]
    return Checkpoint(value=values).SerializeToString()


def test_every_kind_of_value_loads():
    loaded = ms.load_checkpoint(FOLDER / "kinds.ckpt", crc_check=True)
    assert list(loaded) == [*ARRAYS, "bfloat16", *APPENDED]
    assert_arrays(loaded)
    assert (loaded["bfloat16"].dtype, loaded["bfloat16"].tolist()) == (ms.bfloat16, [1.5, -2])
    numbers = [(loaded[name].dtype, loaded[name].tolist()) for name in ("epoch", "rate", "best")]
    assert numbers == [(ms.int64, 3), (ms.float32, 0.25), (ms.bool_, True)]
    assert (loaded["note"], loaded["blank"]) == ("第三 run", "")


def test_a_saved_file_has_the_bytes_that_mindspore_writes(path):
    ms.save_checkpoint(recorded.with_bfloat16(ms), path, append_dict=APPENDED, crc_check=True)
    assert path.read_bytes() == (FOLDER / "kinds.ckpt").read_bytes()
    assert path.stat().st_mode & 0o777 == 0o400


@pytest.mark.parametrize("name", ["sliced.ckpt", "int4.ckpt", "network.ckpt"])
def test_what_is_loaded_saves_as_it_was(path, monkeypatch, name):
    monkeypatch.setattr(ckpt, "RECORD_BYTES", 1024)
    ms.save_checkpoint(ms.load_checkpoint(FOLDER / name), path)
    assert path.read_bytes() == (FOLDER / name).read_bytes()


def test_a_loaded_network_gives_mindspores_output():
    net = recorded.network(nn)
    loaded = ms.load_checkpoint(str(FOLDER / "network.ckpt"), net)
    assert_close(net(ms.Tensor(recorded.IMAGE)), loaded["output"])


def test_safetensors_carry_mindspores_checksum(tmp_path):
    options = {"format": "safetensors", "crc_check": True}
    theirs = (FOLDER / "kinds.safetensors").read_bytes()
    assert_arrays(ms.load_checkpoint(io.BytesIO(theirs), **options))
    ms.save_checkpoint(recorded.entries(ms), tmp_path / "ours", **options)
    ours = (tmp_path / "ours.safetensors").read_bytes()
    assert theirs[theirs.index(b'"crc_num"') :][:20] in ours
    loaded = ms.load_checkpoint_async(tmp_path / "ours.safetensors").result()
    assert list(loaded) == sorted(ARRAYS)
    assert_arrays(loaded)
    with pytest.raises(ValueError, match="checksum is wrong"):
        ms.load_checkpoint(io.BytesIO(ours[:-1] + b"\x07"), **options)


@pytest.mark.parametrize("format", ["ckpt", "safetensors"])
def test_views_and_tied_weights_are_saved_by_value(tmp_path, format):
    x = f32([[1, 2], [3, 4]])
    values = {"a": x, "b": x, "turned": x.T, "column": x[:1, 1], "c": ms.Tensor(np.csingle([2j]))}
    ms.save_checkpoint(values, tmp_path / "x", format=format)
    loaded = ms.load_checkpoint(tmp_path / f"x.{format}", format=format)
    assert {n: v.tolist() for n, v in loaded.items()} == {n: v.tolist() for n, v in values.items()}


def test_records_of_other_releases(path):
    parts = [{"dims": [1], "tensor_type": "int32", "tensor_content": struct.pack("<i", 7)}] * 3
    table = Checkpoint(value=[{"tag": "map", "maptensor": {"tensor": parts}}]).SerializeToString()
    old = message(
        ("scalar", [0], "Float32", struct.pack("<f", 1.5)),
        ("empty", [0], "Float32", b""),
        ("random_op", [0], "random_op", b"state"),
    )
    path.write_bytes(old + table + table)
    loaded = ms.load_checkpoint(path)
    assert (loaded["scalar"].tolist(), loaded["empty"].shape) == (1.5, (0,))
    ms.save_checkpoint(loaded, path)
    loaded = ms.load_checkpoint(path)
    assert loaded["random_op"] == b"state"
    assert [array.tolist() for array in loaded["map"]] == [[7, 7]] * 3


def test_the_messages_leave_the_default_pool_to_real_mindspore():
    assert Checkpoint.DESCRIPTOR.file.pool is not descriptor_pool.Default()


@pytest.mark.parametrize("mode", MODES)
def test_encryption(path, monkeypatch, mode):
    assert_arrays(ms.load_checkpoint(FOLDER / f"{mode}.ckpt", dec_key=KEY, dec_mode=mode))
    monkeypatch.setattr(ckpt_encryption, "BLOCK_BYTES", 100)
    ms.save_checkpoint(recorded.entries(ms), path, enc_key=KEY, enc_mode=mode, crc_check=True)
    assert b"Float32" not in path.read_bytes()
    assert_arrays(ms.load_checkpoint(path, dec_key=KEY, dec_mode=mode, crc_check=True))
    with pytest.raises(ValueError, match="seems to be an encrypted file"):
        ms.load_checkpoint(path)
    with pytest.raises(ValueError, match="Check dec_key"):
        ms.load_checkpoint(path, dec_key=KEY[::-1], dec_mode=mode)


@pytest.mark.parametrize("nonce_bytes, has_tag", [(12, False), (16, True)], ids=["1.3", "2.6"])
def test_the_gcm_blocks_of_earlier_releases(path, nonce_bytes, has_tag):
    iv = bytes(range(16))
    encryptor = Cipher(algorithms.AES(KEY), modes.GCM(iv[:nonce_bytes])).encryptor()
    text = encryptor.update(message(("w", [1], "Int8", b"\5"))) + encryptor.finalize()
    header = struct.pack("<II16sI", 24 + len(text), 16, iv, len(text))
    path.write_bytes(struct.pack("<I", 0x7F3A5ED8) + encryptor.tag * has_tag + header + text)
    assert ms.load_checkpoint(path, dec_key=KEY)["w"].tolist() == [5]


def torch_file():
    buffer = io.BytesIO()
    torch.save({"w": torch.ones(1)}, buffer)
    return buffer.getvalue()


BAD_FILES = {
    "seems to be empty": b"",
    "an HTML": b"\n<!DOCTYPE html><html><body>404</body></html>",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
    "a PyTorch file": torch_file(),
    "a safetensors file": (FOLDER / "kinds.safetensors").read_bytes(),
    "a text file": b'{"error": "not found"}',
    "filled with zeros": bytes(100),
    "cut short, where": (FOLDER / "network.ckpt").read_bytes()[:-3],
    "needs 4611686018427387904 more": b"\n" + b"\x80" * 8 + b"\x40",
    "of 4000000000000 bytes": message(("w", [10**6, 10**6], "Float32", b"1234")),
    "impossible shape": message(("w", [-1, -4], "Int8", b"1234")),
    "only 1 of its 2": message(("w", [2], "Int8", b"1"), ("x", [1], "Int8", b"1")),
    "more data": message(("w", [1], "Int8", b"12")),
    "unknown type 'Float7'": message(("w", [1], "Float7", b"1")),
    "checksum is wrong": (FOLDER / "kinds.ckpt").read_bytes().replace(b"epoch", b"Epoch"),
}


@pytest.mark.parametrize("says", BAD_FILES)
def test_a_bad_file_is_named_and_described(path, says):
    path.write_bytes(BAD_FILES[says])
    with pytest.raises(ValueError, match=f"{path.name}.*{says}"):
        ms.load_checkpoint(path, crc_check=True)


@pytest.mark.parametrize(
    "name, options",
    [
        ("sliced.ckpt", {}),
        ("AES-GCM.ckpt", {"dec_key": KEY}),
        ("kinds.safetensors", {"format": "safetensors"}),
    ],
)
def test_a_file_cut_anywhere_is_refused(tmp_path, name, options):
    whole = (FOLDER / name).read_bytes()
    for end in [*range(45), *range(45, len(whole), 31)]:
        (tmp_path / name).write_bytes(whole[:end])
        with pytest.raises(ValueError, match=name):
            ms.load_checkpoint(tmp_path / name, **options)


def in_child(action):
    """The exit status of a forked process that does `action`."""
    child = os.fork()
    if child == 0:
        try:
            action()
        except OSError as error:
            os._exit(error.errno or errno.EFBIG)
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


forks = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@forks
@pytest.mark.parametrize("format", ["ckpt", "safetensors"])
def test_a_save_that_runs_out_of_room_leaves_the_old_file(tmp_path, format):
    resource = pytest.importorskip("resource")
    path = tmp_path / f"net.{format}"
    path.write_bytes(b"old")
    values = {"w": ms.from_torch(torch.ones(5000))}

    def save():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        ms.save_checkpoint(values, path, format=format)

    assert in_child(save) == errno.EFBIG
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == {path: b"old"}


@forks
def test_a_save_that_is_killed_leaves_the_old_file(path, monkeypatch):
    def records_then_death(name, value):
        yield bytes(100_000)
        os.kill(os.getpid(), signal.SIGKILL)

    path.write_bytes(b"old")
    monkeypatch.setattr(ckpt, "_records_of", records_then_death)
    assert in_child(lambda: ms.save_checkpoint({"note": "text"}, path)) == -signal.SIGKILL
    assert path.read_bytes() == b"old"


def test_a_save_in_the_background_has_the_values_at_the_call(path, monkeypatch):
    may_write, write = threading.Event(), saving.write
    monkeypatch.setattr(saving, "write", lambda *job: may_write.wait() and write(*job))
    weight = Parameter(f32([1]), "w")
    ms.save_checkpoint([weight], path, async_save="thread")
    ms.ops.assign_add(weight, f32([1]))
    was_saving = ms.async_ckpt_thread_status()
    may_write.set()
    assert ms.load_checkpoint(path)["w"].tolist() == [1]
    assert (was_saving, ms.async_ckpt_thread_status()) == (True, False)


@pytest.mark.parametrize(
    "options, error, says",
    [
        ({"save_obj": 3}, TypeError, "not int"),
        ({"save_obj": {"w": 3}}, TypeError, "'w', which is int"),
        ({"save_obj": [{"name": "w"}]}, TypeError, "'name' and 'data'"),
        ({"append_dict": {"w": [1]}}, TypeError, "which is list"),
        ({"append_dict": {"w": "text"}, "format": "safetensors"}, TypeError, "only tensors"),
        ({"async_save": "later"}, ValueError, "async_save"),
        ({"format": "pt"}, ValueError, "format"),
        ({"enc_key": "text"}, TypeError, "bytes, not str"),
        ({"enc_key": b"abc"}, ValueError, "has 3 bytes"),
        ({"enc_key": KEY, "format": "safetensors"}, ValueError, "no encryption"),
        ({"ckpt_file_name": "."}, IsADirectoryError, "directory"),
        ({"ckpt_file_name": "absent/net.ckpt"}, FileNotFoundError, "absent"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, monkeypatch, options, error, says):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=says):
        ms.save_checkpoint(**{"save_obj": nn.Dense(1, 1), "ckpt_file_name": "net", **options})
    assert not list(tmp_path.iterdir())


def test_choosing_names(path):
    ms.save_checkpoint(recorded.network(nn), path, choice_func=lambda name: "moving" not in name)
    assert list(ms.load_checkpoint(path, specify_prefix="1")) == ["1.gamma", "1.beta"]
    assert list(ms.load_checkpoint(path, filter_prefix=["1", "4."])) == ["0.weight"]
    assert list(ms.load_checkpoint(path, choice_func=lambda name: "bias" in name)) == ["4.bias"]
    with pytest.raises(ValueError, match="nothing was loaded"):
        ms.load_checkpoint(path, specify_prefix="9")
    with pytest.raises(ValueError, match="does not exist"):
        ms.load_checkpoint(path.with_name("absent.ckpt"))


def test_a_prefix_is_removed_unless_loading_is_strict():
    net = nn.Dense(1, 1)
    values = {"net.weight": Parameter(f32([[5]])), "epoch": Parameter(f32(1))}
    assert ms.load_param_into_net(net, values, True) == (["weight", "bias"], list(values))
    assert ms.load_param_into_net(net, values) == (["bias"], list(values))
    values["net.weight"][0, 0] = 7
    assert net.weight.tolist() == [[5]]


def test_shapes_and_dtypes_that_fit_and_those_that_do_not():
    net = nn.Dense(2, 1, has_bias=False)

    def load(value, **options):
        return ms.load_param_into_net(net, {"weight": Parameter(value)}, **options)

    assert load(f32([[[3], [4]]]).half()) == ([], [])
    assert (net.weight.dtype, net.weight.tolist()) == (ms.float32, [[3, 4]])
    with pytest.raises(RuntimeError, match=r"\(1, 2\) in the network, but \(2, 1\)"):
        load(f32([[3], [4]]))
    with pytest.raises(RuntimeError, match="but Float16"):
        load(f32([[3, 4]]).half(), strict_load=True)
    with pytest.raises(RuntimeError, match="but Int32"):
        load(f32([[3, 4]]).astype(ms.int32))
    with pytest.raises(TypeError, match="'weight' is Tensor"):
        ms.load_param_into_net(net, {"weight": f32([[3, 4]])})
    with pytest.raises(NotImplementedError, match="remove_redundancy"):
        load(f32([[3, 4]]), remove_redundancy=True)


def test_folders_of_ranks_convert_both_ways(tmp_path):
    rank = Path(ms.train._utils._make_directory(tmp_path / "rank_0"))
    for name in ("last", "first"):
        ms.save_checkpoint(recorded.entries(ms), rank / name)
    ms.ckpt_to_safetensors(tmp_path, tmp_path / "out", {"bool": "flag"}, "last")
    [made] = (tmp_path / "out/rank_0").iterdir()
    ms.safetensors_to_ckpt(made, name_map={"flag": "bool"})
    assert_arrays(ms.load_checkpoint(made.with_name("last.ckpt")))
    with pytest.raises(ValueError, match="two values the name 'int8'"):
        ms.safetensors_to_ckpt(made, name_map={"flag": "int8"})


def test_slices_merge_along_their_first_axis():
    slices = [Parameter(f32([[1, 2]]), "w"), Parameter(f32([[3, 4]]), "w")]
    merged = serialization.merge_sliced_parameter(slices)
    assert (merged.name, merged.tolist()) == ("w", [[1, 2], [3, 4]])


def test_a_failed_save_in_the_background_is_raised_by_the_next(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(saving, "write", lambda *job: 1 / 0)
        ms.save_checkpoint([Parameter(f32([1]), "w")], path, async_save=True)
        with pytest.raises(RuntimeError, match=f"{path.name}' in the background failed"):
            ms.save_checkpoint([Parameter(f32([1]), "w")], path)
    ms.save_checkpoint([Parameter(f32([2]), "w")], path)
    assert ms.load_checkpoint(path)["w"].tolist() == [2]


def test_a_failed_last_save_fails_the_run_and_loses_no_other_file(tmp_path):
    program = """
import resource, ms2torch as ms
log = open("log", "w")
log.write("not flushed")
resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))
ms.save_checkpoint(ms.nn.Dense(99, 99), "last.ckpt", async_save=True)
"""
    done = python("-B", "-c", program, cwd=tmp_path)
    assert (done.returncode, (tmp_path / "log").read_text()) == (1, "not flushed")
    assert "last.ckpt' in the background failed" in done.stderr


@pytest.mark.parametrize(
    ("before", "asked", "after"), [(0o600, None, 0o600), (0o666, 0o400, 0o400)]
)
def test_a_replaced_file_is_never_open_to_more_people(path, before, asked, after):
    path.touch()
    path.chmod(before)
    with replacing(path, asked) as draft:
        assert draft.stat().st_mode & 0o777 == 0o600
    assert path.stat().st_mode & 0o777 == after


def test_libraries_save_records_and_parse_messages(tmp_path):
    from ms2torch.train.serialization.tools import _exec_save, _parse_ckpt_proto

    path, w = tmp_path / "m.ckpt", np.arange(6, dtype=np.float32)
    records = {"w": [[2, 3], "Float32", w], "n": [[0], "Int64", np.array([7])]}
    _exec_save(path, records | {"s": [[0], "str", np.array("note")]}, crc_check=True)
    loaded = ms.load_checkpoint(path)
    assert (loaded["w"].shape, loaded["n"].tolist(), loaded["s"]) == ((2, 3), 7, "note")
    first = _parse_ckpt_proto(path, None, "AES-GCM", True).value[0]
    assert (first.tag, first.tensor.dims, first.tensor.tensor_content) == ("w", [2, 3], w.tobytes())


def test_check_checkpoint_finds_a_changed_byte(tmp_path):
    path = tmp_path / "net.ckpt"
    ms.save_checkpoint([{"name": "w", "data": ms.Tensor([7.0] * 9)}], str(path), crc_check=True)
    assert ms.check_checkpoint(str(path))
    saved = path.read_bytes()
    path.write_bytes(saved[:-20] + b"\1" + saved[-19:])
    assert not ms.check_checkpoint(str(path))
