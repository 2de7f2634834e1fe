"""A suite run survives its device."""

import json

import pytest

from tests.support import cli, write

TROUBLE = """
    import pytest, torch, mindspore as ms
    from mindspore import Tensor, mint, ops

    def sound():
        assert float(Tensor([1.0]) + 1) == 2 and not torch.backends.cudnn.allow_tf32

    def bad_embedding():
        mint.nn.functional.embedding(Tensor([7]), Tensor([[1.0]]))

    def test_our_check(): ops.gather(Tensor([1.0, 2.0]), Tensor([7]), 0)
    def test_our_check_expected():
        for gather in (ops.gather, ms.jit(ops.gather)):
            with pytest.raises(RuntimeError, match="out of range"):
                gather(Tensor([1.0, 2.0]), Tensor([7]), 0)
    def test_first(): sound()
    def test_kernel(): bad_embedding()
    def test_second(): sound()
    def test_kernel_expected():
        with pytest.raises(RuntimeError):
            bad_embedding()
    def test_unnoticed():
        try:
            torch._assert_async(torch.zeros(1, device="cuda"))
        except RuntimeError:
            pass
    def test_memory(): ops.zeros((1 << 20, 1 << 20))
    def test_last(): sound()
    """


@pytest.mark.parametrize("workers", ["", "-n 1", "-n 1 --dist loadfile"])
def test_each_trouble_fails_its_own_test_alone(tmp_path, workers):
    write(tmp_path / "tests/test_trouble.py", TROUBLE)
    words = f"--device cuda --fuse never --report r.json --junitxml j.xml {workers}".split()
    done = cli("test", "tests", *words, cwd=tmp_path)
    assert done.returncode == 1
    assert "4 failed, 5 passed" in done.stdout, done.stdout + done.stderr
    assert "TF32 was off." in done.stdout
    assert (tmp_path / "j.xml").read_text().count("<testcase ") == 9
    results = json.loads((tmp_path / "r.json").read_text())["tests"]
    assert {name.partition("::")[2]: r["cause"] for name, r in results.items() if r["cause"]} == {
        "test_our_check": "other error",
        "test_kernel": "device lost",
        "test_unnoticed": "device lost",
        "test_memory": "out of memory",
    }
