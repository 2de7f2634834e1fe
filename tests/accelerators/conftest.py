"""These tests need `--device cuda`. Those that count launches and waits need the simulated GPU."""

import pytest


@pytest.fixture(autouse=True)
def needs_cuda(request):
    if not request.config.getoption("--device").startswith("cuda"):
        pytest.skip("pass --device cuda")


@pytest.fixture
def cost():
    """The launches, copies and waits of a function's last call."""
    standin = pytest.importorskip("standin")

    def measured(run, warm=2):
        for _ in range(warm):
            run()
        before = standin.counts()
        run()
        return {name: count - before[name] for name, count in standin.counts().items()}

    return measured
