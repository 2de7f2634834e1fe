"""Random programs give the same answers eager and captured. `--programs N` runs more of them."""

import runpy

from ms2torch.options import options
from tests.capture.generated_programs import program
from tests.support import assert_close, rand

#: These run under Inductor without --all-fused too.
FUSED = (9, 197)


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", sorted({*range(metafunc.config.getoption("--programs")), *FUSED}))


def outcome(path):
    """The results of two calls, and what the inputs and the Parameters hold after each."""
    names = runpy.run_path(str(path), {"rand": rand})
    seen = []
    for call in range(2):
        inputs = rand(call, 2, 3), rand(call + 2, 2, 3)
        result = names["step"](*inputs)
        weights = tuple(weight.asnumpy().copy() for weight in names["net"].get_parameters())
        seen.append((result, inputs, weights))
    return tuple(seen)


def test_eager_and_captured_agree(seed, tmp_path, request):
    path = tmp_path / "program.py"
    path.write_text(program(seed))
    print(path.read_text())
    options.update(mode="pynative", strict=True)
    eager = outcome(path)
    is_fused = seed in FUSED or request.config.getoption("--all-fused")
    options.update(mode="graph", fuse="always" if is_fused else "never", verify_fusion="never")
    assert_close(outcome(path), eager, 1e-4)
