"""Wrong results that PyTorch's tracker reports for Inductor, as MindSpore programs.

    python -m tests.long reported-faults [NUMBER...]

runs each fused and unchecked, against eager. The numbers are those of pytorch/pytorch.
"""

import sys

import numpy as np

import ms2torch as ms
from ms2torch import mint, nn, ops
from ms2torch.core import notices
from ms2torch.options import options
from tests.long.fused_sweep import arrays_of, difference
from tests.support import Call


def _inputs():
    """What the programs read. p, q and r are Parameters. The first two are compared too, and r is
    overwritten after the call, which shows a result that shares its memory."""
    draw = np.random.RandomState(0)

    def normal(*shape):
        return draw.standard_normal(shape).astype(np.float32)

    def repeated(dtype, *values):
        return np.resize(np.array(values, dtype), 35)

    arrays = {
        "x": normal(4, 35),
        "m": normal(6, 6),
        "image": normal(2, 4, 12, 12),
        "zeroed": normal(4, 8, 9) * (np.arange(8) != 4)[:, None].astype("f"),
        "u8": repeated("u1", 5, 128, 200, 3, 255),
        "i8": repeated("i1", -5, -128, -100, -3),
        "i32": repeated("i4", 2**31 - 1, 2**30, -(2**31), 7),
        "big": repeated("f", 3e22, 7e25, 1e10),
        "huge": repeated("d", 1e200, 1.35e154),
        "edge": repeated("f", 88.85, 89.2, -89.0),
        "near_one": repeated("d", 1 - 1e-16, 1 - 1e-12, 0.999999999),
        "odd": repeated("f", np.nan, 4.6, -np.inf, np.inf, -1, 0),
        "zeros": repeated("f", -0.0, 0.0),
        "ids": np.int32([1, 1, 0, 3]),
    }
    found = {name: ms.Tensor(array) for name, array in arrays.items()}
    found |= {name: ms.Parameter(ms.Tensor(normal(6, 6)), name) for name in "pqr"}
    return found | {"tall": ms.Tensor(normal(66, 5, 35))}


#: Statements, of which the last is the result.
PROGRAMS = {
    93784: "ops.maximum(odd, x[0]), odd.clamp(0.5), ops.relu(odd.half())",
    100466: "x * (x >= 0)",
    100775: "ops.softmax(m @ m.T * -1.7e14)",
    100793: "grad(lambda t: ops.pad(t, (1, 0, 6, 6), 'reflect') ** 2)(image)",
    100794: "grad(lambda t: ops.interpolate(t * t, (1, 1)))(image)",
    101950: "ops.assign(p, p.flip((0,)))",
    102064: "image[:, [-1], :]",
    105264: "(u8 + u8).astype(ms.int16), (u8[1] + u8[1]).astype(ms.int16), i8[1] - i8[0] * 9 > 0",
    108520: "(i32[0] + i32[0]).long()",
    113013: "ops.adaptive_avg_pool1d(image[0, :3, :3, :3].double(), 2).argmax()",
    118266: "ops.log1p(odd).argmax()",
    119883: "(ops.arange(-9, 9) // 4) % 3, x[0][(ops.arange(35) - 40) % 7]",
    126848: "x * 2.0**-124 * 2.0**124",
    131910: "x.astype(ms.uint8), x.astype(ms.int8)",
    132107: "ops.cumsum(odd[3:4].tile((100,)), 0)",
    136662: "def f(u): t = ops.zeros_like(u);t[:, 0] += u[:, 2].abs();t[:, 0] += u[:, 2].abs();"
    "return t.sum(); grad(f)(m[:2, :3])",
    136896: "(x.half() * (m[0, 0] * 0 + 1.00048828125).half()).float()",
    138908: "p[ids] += p[ids]; p",
    142839: "nn.InstanceNorm2d.construct(norm, image * 0.1 + 30)",
    143566: "ops.bitwise_left_shift(i32, i32 % 70 - 9), ops.bitwise_right_shift(u8, u8)",
    148859: "ops.interpolate(image.floor(), (24, 24), mode='bilinear', align_corners=True)",
    150114: "ops.cond(ops.atan(m))",
    150165: "ops.inverse(ops.interpolate(image, (6, 6), mode='bilinear'))",
    159154: "t = (-image * ids[:2, None, None, None]).exp(); t / t.sum((1, 2, 3), keepdims=True)",
    160730: "t = x.half().tan().broadcast_to((3, 4, 35)); (t - t * 0.5).sin()",
    167313: "ops.relu(mint.addmm(m[0, :2], m[:2, :3], m[3:, :2], beta=0.5, alpha=0.5))",
    168358: "grad(lambda t: ops.unsorted_segment_max(t, ids * 0, 1))(m[0, :4])",
    169738: "ops.adaptive_max_pool1d(zeroed, 4)",
    170682: "F.interpolate(image.astype(ms.bfloat16), scale_factor=2.0).float()",
    170688: "t = image.astype(ms.bfloat16); "
    "F.interpolate(t, None, (2.0, 3.0), recompute_scale_factor=True).float()",
    170745: "nn.PoissonNLLLoss(full=True, reduction='none')(x[0].double(), u8.long() % 32)",
    171190: "t = image.half(); (ops.softmax((t @ t.swapaxes(2, 3)).float()).half() @ t)",
    171282: "t = m.half(); F.binary_cross_entropy_with_logits(t, t.T, m[0], 'sum')",
    173793: "ops.layer_norm(x * 0 + 8.5e37, (35,), x[0], x[1])",
    174016: "grad(lambda t: t.cumprod(1))(zeroed)",
    174172: "ops.copysign(x, -0.0)",
    174459: "ops.sort(u8[:24].reshape(8, 3).long() % 2, descending=True)",
    174891: "ops.Complex()(m[:2, :2], m[2:4, :2]) + ops.ones((2, 1), ms.complex64)",
    175154: "F.interpolate(image[:1, :1, :1, :2].double(), scale_factor=1.3)",
    175966: "ops.arange(11) * ms.Tensor([10**9]), ops.arange(9) * 1500000000",
    178871: "ops.unsorted_segment_sum(x[0] + m[0, 0], (u8 * 0).int(), 1)",
    178964: "mint.max(zeroed[0, :, :8].T + zeroed[1, :, :8], 1)",
    179571: "ops.cumsum(ops.full((35,), 0.5), 0) + ops.cumsum(ops.full((35,), 0.1), 0).flip((0,))",
    179575: "ops.softmax(mint.einsum('bhid,bhjd->bhij', image, image) / 3.0) @ image",
    181696: "t = F.group_norm(ops.elu(ops.ones((6, 10, 12)) * 0.999995), 10); t.clamp(1e-6).log()",
    182012: "grad(lambda t: ops.diagonal_scatter(t, m[0]))(m)",
    183082: "x.sin().T.argmax(), (x * 2).T.argmin()",
    183575: "ops.assign(p, ops.lerp(p, m, 0.05)); ops.assign_sub(q, p * 0.01); m.half().float()",
    183763: "ops.sinh(edge)",
    183765: "ops.cosh(edge)",
    183767: "ops.asinh(big), ops.asinh(-huge)",
    183768: "ops.acosh(big)",
    183901: "ops.arange(9) * ms.Tensor([1500000000])",
    185509: "grad(lambda t: ops.where(t > 0, t, ops.max_pool2d(t, 3, 1, 1)))(image)",
    185696: "ops.atan2(zeros.half(), -zeros.half())",
    186799: "grad(lambda t: ops.atan2(t, m[3:, :3]).amin(-1))(m[:3, :3]), "
    "grad(lambda t: ops.atan2(t, x.flip((0,))).amax(-1))(x)",
    188225: "ops.softmax(ops.acosh(ops.log2(ops.atan2(ops.ones((2, 2)), ops.ones((2, 2))))))",
    189518: "mint.cumsum(ops.ones((2, 4), ms.bool_), 1, dtype=ms.float16)",
    189799: "1 / (zeros + ops.zeros_like(zeros)), 1 / ops.elu(zeros), ops.rsqrt(zeros.sqrt())",
    189808: "ops.copysign(x[0] * 0 + 1, ops.sqrt(x[0].abs()))",
    190764: "(i32 + i32).long(), (i32[0] * 2 + 5).long(), (-i32[2]).long(), i32 + 1 > i32",
    191308: "mint.matmul(i8[:2].reshape(1, 1, 2), i8[:4].reshape(1, 2, 2))",
    191499: "u8.min(), u8.argmin(), i8.max(), i8.argmax()",
    193680: "t = image[0, :, :8, :3].swapaxes(0, 1); mint.argmax(t.mean(-1))",
    194347: "1 / ops.minimum(zeros[:1], zeros[1:2]), 1 / ops.minimum(zeros, -zeros)",
    195214: "t = x.astype(ms.bfloat16) / 3.3; (t == t.amax(1, True)).sum(1)",
    195451: "t = ops.slice_scatter(p, m[:1], 0, 0, 1); ops.assign(p, t); t",
    195484: "t = ops.select_scatter(r, m[0], 0, 1); ops.assign(r, t); t, t[1:]",
    195582: "w = tall.view(-1, 50); "
    "t = F.conv2d(image[0, :3, None, :4, :4], w[:4].view(50, 1, 2, 2)); "
    "t = F.batch_norm(t, w[4], w[5].abs(), w[6], w[7]).view(3, -1); "
    "F.linear(F.pad(t, (0, -400)), w[:10], x[0, :10])",
    196577: "mint.addmm(m[0, :4] + 10, x.T.tile((300, 1)), m[:4, :4], beta=0)",
    196681: "t = tall.transpose(1, 2, 0); "
    "(tall.reshape(5, 35, 66)[:, 2:] * t[:, 2:] + t[:, 1:-1] * t[:, :-2]).sum(1)",
    197089: "mint.std(x * 1e30, 1), grad(lambda t: mint.std(t, 1))(x * 1e-30), mint.var(x + 1e5)",
    197098: "t = m.half().sigmoid(); F.binary_cross_entropy(t, t.T, m), ops.huber_loss(t, m)",
    197434: "ops.adaptive_max_pool2d(image.swapaxes(2, 3), (2, 2), True), "
    "ops.max_pool2d(image.swapaxes(2, 3), 6, return_indices=True), "
    "grad(lambda t: ops.max_pool2d(t.swapaxes(2, 3), 6))(image)",
    197739: "mint.argmin(m[:2, :2].T + 0.5), mint.argmin(x.T.contiguous()), (x.T + 0.5).argmin()",
    197893: "r / 1.0, r * 1, r + 0, r / ms.Tensor(1.0)",
    197895: "t = ops.ones_like(x[0]); t // (t * 0.1), (t * 6).double() // 0.2",
    198033: "ops.assign_add(p, p.flip((0,))); ops.assign_add(q, q.T); m",
    198094: "t = ops.slice_scatter(p, m[1:3], 0, 1, 3); ops.assign(p, ops.zeros_like(p)); t",
    198096: "t = ops.diagonal_scatter(p, p.diagonal()); ops.assign(p, p * 0 + 2); t",
    198101: "t = p.view(ms.int16) * 2; t.sub_(-4); p[:, 2:5] = 2; t.view(ms.int32)",
    198119: "grad(lambda t: F.avg_pool2d(t, 3, 2, 0, True))(image)",
    198131: "q[0:, :] = p[0:, :]; ops.assign_add(p, m); m",
    198133: "ops.erfinv(near_one)",
    198134: "ops.acosh(huge)",
    198201: "F.interpolate(image[:1, :1, :3, :4], scale_factor=(1.3, 1.5))",
    198270: "p[ops.arange(6)] = p * 2.0; ops.assign_add(p, p.flip((0,))); m",
    198280: "ops.assign(p, p.T * 1.0); t = q.value(); ops.assign(q, p); ops.assign(p, t)",
}
#: Those that were seen open in the tracker.
OPEN = (
    "108520 119883 136662 136896 150114 150165 167313 168358 170682 170688 170745 171190 171282 "
    "173793 174016 174172 174459 174891 175154 175966 178964 179571 179575 181696 183768 183901 "
    "185696 186799 188225 189799 189808 191308 191499 193680 194347 195451 195484 195582 196577 "
    "196681 197089 197098 197739 197893 197895 198033 198094 198096 198101 198119 198131 198133 "
    "198134 198201 198270 198280"
)


#: It still differs, as docs/graph-mode.md says.
LEFT = (194347,)


def outcome(number):
    """How fused differs from eager, if it does."""
    *statements, result = PROGRAMS[number].split("; ")
    lines = "".join(f"    {line}\n" for line in [*statements, f"return {result}"])
    scope = {"ms": ms, "mint": mint, "nn": nn, "ops": ops, "F": mint.nn.functional, "grad": ms.grad}
    scope["norm"] = nn.InstanceNorm2d(4).set_train()
    exec(f"def program({', '.join(_inputs())}):\n{lines}", scope)
    ms.set_context(mode=ms.GRAPH_MODE)
    found = []
    for mode in ("pynative", "graph"):
        options.update(mode=mode, fuse="always", verify_fusion="never")
        given = _inputs()
        results = Call(scope["program"])(*given.values())
        ops.assign(given["r"], given["m"])
        found.append(arrays_of((results, given["p"], given["q"])))
    return difference(*found)


if __name__ == "__main__":
    numbers, wrong = [*map(int, sys.argv[1:])] or PROGRAMS, []
    for number in numbers:
        how = outcome(number)
        unfused = [line.strip() for line in notices.take_summary() if "failed" in line]
        print(number, how or "agrees", *unfused, flush=True)
        wrong += [number] * bool(how)
    still_open = sum(str(number) in OPEN.split() for number in numbers)
    print(f"{len(wrong)} of {len(numbers)} differ; {still_open} of the {len(numbers)} are open")
    sys.exit(not set(wrong) <= set(LEFT))
