"""The differences that remain, each with why ms2torch does not follow MindSpore there.

`docs/differential.md` lists the same reasons, and a test keeps the two in step.
"""

import re
from typing import NamedTuple

from tests.long.differential import calls

#: The kinds of departure.
WRONG = "MindSpore contradicts its documentation or mathematics"
OPEN = "The documentation leaves the answer open"
REFUSED = "ms2torch raises an error"


class Departure(NamedTuple):
    kind: str
    reason: str
    #: The last parts of the names, in lower case and without underscores; "" for any.
    names: str = ""
    #: What differs, as `judging` names it.
    differs: str = "value"
    #: To be found in the call's title.
    call: str = ""
    #: To be found in the details.
    detail: str = ""
    releases: str = ""


VALUES, SLOPES, BOTH = "value|shape|count", "gradient .*", "(gradient )?(value|shape|count)"
_INTS = r"=(u?int\d+|bool)\["
_OLD = "1.3 1.10 2.0"
_NOT_FINITE = r"nan|inf"

DEPARTURES = [
    Departure(
        OPEN,
        "NaN or an infinity in an input, which CPU kernels skip, clamp or spread in their own ways",
        differs=VALUES,
        call=r":(nan|inf)\b",
    ),
    Departure(
        OPEN,
        "An input outside the function's domain, a pole, or a singular matrix",
        "acosh arccosh addcdiv applyproximaladagrad atan2 binarycrossentropy cond cumprod digamma "
        "erfinv fmod floatpower lbeta lgamma logdet logmatrixdeterminant lppool1d lppool2d "
        "matrixdeterminant mod mulnonan pow a**b slogdet truncatediv var varmean zeta norm sinc",
        BOTH,
        detail=_NOT_FINITE,
    ),
    Departure(
        OPEN,
        "The same, where both answers are finite: probabilities outside 0 to 1, negative labels, "
        "a negative determinant's logarithm, a Hermitian flag on a matrix that is not",
        "bceloss binarycrossentropy kldiv kldivloss logdet pinv",
        SLOPES,
    ),
    Departure(
        OPEN,
        "The slope at a kink or a tie, and signs of a determinant that is 0 up to rounding",
        "hingeembeddingloss marginrankingloss maxpool matrixdeterminant logmatrixdeterminant "
        "slogdet rgbtohsv nmswithmask fmod cond digamma",
        f"{BOTH}|strided",
        call=":ties",
    ),
    Departure(
        OPEN,
        "The slope at a kink, on 1.x and 2.0",
        "marginrankingloss cosineembeddingloss",
        SLOPES,
        releases=_OLD,
    ),
    Departure(
        OPEN,
        "The order and signs of eigenvalues and singular vectors, the order of `TopK(sorted=False)`"
        " and the index of one of several medians",
        "eig eigvals svd topk median",
        BOTH,
    ),
    Departure(
        OPEN,
        "Results that only a backward kernel reads, and the padding of `Coalesce`",
        "lstm reluv2 coalesce",
        BOTH,
    ),
    Departure(
        OPEN,
        "A repeated index in a scatter or a sparse update",
        "scatter scatterdiv scattermax scattermin scattermul scattersub tensorscatterdiv "
        "tensorscattermul sparseapplyadagrad sparseapplyftrl",
        BOTH,
    ),
    Departure(
        OPEN,
        "An integer that overflows, is shifted by more than its width, or is divided by zero",
        "a**b pow bitwiseleftshift bitwiserightshift leftshift rightshift inv reciprocal sum "
        "sumtosize trapz mseloss marginrankingloss diceloss cov",
        "value|dtype",
        call=_INTS,
    ),
    Departure(
        OPEN,
        "Integers or bools in a formula for floats",
        "addcmul addmv addr add sub subtract clipbynorm clipbyglobalnorm frac l1loss leakyrelu "
        "lppool2d psnr sinc tanhshrink trace inner matmul logaddexp2 fmod choose cropandresize "
        "copysign cross where",
        "value|dtype",
        call=_INTS,
    ),
    Departure(
        OPEN,
        "Arguments that the documentation does not allow: values of `one_hot` that are not "
        "scalars, a full matrix as a Cholesky factor, a window or a region that holds no element",
        "onehot choleskyinverse avgpool2d roialign nextafter tile",
        BOTH,
    ),
    Departure(
        WRONG,
        "An int that the Tensor's dtype cannot hold is wrapped before it is compared",
        "a<b a>b a<=b a>=b a==b a!=b ge le gt lt greater greaterequal less lessequal clip",
        call=_INTS,
    ),
    Departure(
        WRONG,
        "`any`, `mean`, `std` and `var` of other dtypes than they were written for",
        "any reduceany mean reducemean std var",
        "value|dtype",
        call=rf"{_INTS}|Any|any",
    ),
    Departure(
        WRONG,
        "float16 overflows or underflows on the way, or its kernel is wrong",
        "batchnorm batchnorm1d batchnorm3d binarycrossentropy conv3d iou l2normalize rgbtohsv sgd "
        "scatteradd scatterndsub scatterupdate unsortedsegmentmax unsortedsegmentmin",
        call="float16",
    ),
    Departure(
        WRONG,
        "The result has another float dtype than the documented one",
        "bcewithlogitsloss clipbynorm cov gelu hammingwindow hannwindow kaiserwindow layernorm "
        "nllloss trapz unique xlogy matrixsolve real",
        "(gradient )?dtype",
    ),
    Departure(
        WRONG,
        "Update rules on a CPU: `use_nesterov`, `update_slots` and `lr_power` are misread, and "
        "epsilon or l1 is in the wrong place",
        "applyadagrad applyadagradda applyadagradv2 applyftrl applymomentum fusedsparseadam "
        "sparseapplyadagradv2",
    ),
    Departure(
        WRONG,
        "A binary cross entropy of one item or row has the wrong scale",
        "bceloss bcewithlogitsloss binarycrossentropy binarycrossentropywithlogits",
        BOTH,
        call=r"a=\w+\[1[],]",
    ),
    Departure(
        WRONG,
        "An argument is ignored: `ignore_index`, `zero_infinity`, `half_pixel_centers`, a "
        "sequence's length in `CTCLoss`, the padding of `MaxPoolWithArgmax`, the order in `cond`",
        "nllloss ctclossv2 resizenearestneighbor ctcloss maxpoolwithargmax cond",
        BOTH,
    ),
    Departure(
        WRONG,
        "Wrong values: `fmod` near a multiple, `clip_by_norm` by axis, `Betainc`, `Xlogy(0, y)`, "
        "`LBeta`, a start of `StridedSlice` before the axis, extreme logits, `argmax()` in a graph",
        "fmod clipbynorm betainc xlogy lbeta stridedslice softmaxcrossentropywithlogits "
        "bcewithlogitsloss argmax",
        BOTH,
    ),
    Departure(
        WRONG,
        "Wrong or missing gradients",
        "besseli1 cropandresize embeddinglookup fftshift ifftshift gather indexfill inplaceadd "
        "inplacesub inplaceupdate inplaceupdatev2 matrixinverse mod prod reduceprod selu "
        "sparsesoftmaxcrossentropywithlogits",
        SLOPES,
    ),
    Departure(WRONG, "tanh is a coarse approximation", "tanh mish", "gradient value"),
    Departure(
        OPEN,
        "`mint.nn.GroupNorm(affine=False)` keeps its constants as Parameters",
        "groupnorm",
        "count",
    ),
    Departure(
        WRONG,
        "Up to 2.0, BatchNorm's moving variance is biased, LayerNorm ignores epsilon, and 1.3 "
        "differentiates BatchNorm in inference as in training",
        "batchnorm batchnorm1d batchnorm2d batchnorm3d conv2dbnfoldquantoneconv layernorm",
        BOTH,
        releases=_OLD,
    ),
    Departure(
        WRONG,
        "Wrong values or shapes that later releases corrected",
        "binarycrossentropy clip iou pow addr argmin avgpool1d diagonal digamma geqrf groupnorm "
        "hsplit vsplit tensorsplit max maxpool2d maxpoolwithargmaxv2 norm range reflectionpad1d "
        "reflectionpad2d repeatinterleave searchsorted smoothl1loss truncatediv xdivy",
        VALUES,
        releases=_OLD,
    ),
    Departure(
        WRONG,
        "Wrong gradients that later releases corrected",
        "evolution lgamma maxpool2d maxpool3d rint split unstack a**b pow floatpower",
        SLOPES,
        releases=_OLD,
    ),
    Departure(
        REFUSED,
        "An integer is divided by zero, an index is out of range, or a matrix is singular or not "
        "finite",
        differs="error",
        detail="divided by|out of range for|out of bounds|singular|is zero|converge|NaN|not finite"
        "|from inf|non-negative|without overflow",
    ),
    Departure(
        REFUSED,
        "A dtype that the operation is not made for: integers or bools in a formula for floats, "
        "float16 in a factorization, or two dtypes at once",
        differs="error",
        detail=r"' is (Bool|U?Int\d+|Float\d+)\.|no kernel for|one dtype|same dtype|scalar type"
        "|floating.point|different dtypes|Low precision|bool (tensor|input)|promoting|narrowing"
        "|for inputs of Bool",
    ),
    Departure(
        REFUSED,
        "Shapes, modes or kinds of argument that the documentation does not allow",
        "addbmm addmm addr approximateequal bidense bucketize choose conv3d cosineembeddingloss "
        "cross crossentropy dense diag gaussiannllloss gridsample hfftn lcm logicalxor maxpool3d "
        "meshgrid multilabelsoftmarginloss nllloss onehot outer permute sequencemask stack t "
        "uniquewithpad",
        "error",
    ),
    Departure(
        REFUSED,
        "The gradients of `igamma` and `igammac` for `a`, of `zeta` for `x`, and of mint's "
        "`binary_cross_entropy` for `weight`",
        "igamma igammac zeta binarycrossentropy",
        "error",
        detail="in the gradient",
    ),
]


def reason_for(call, api, differs, detail):
    name = re.sub("[ _]", "", call["name"].split(" of ")[0].rpartition(".")[2].lower())
    for departure in DEPARTURES:
        if (
            name in (departure.names or name).split()
            and api in (departure.releases or api).split()
            and re.fullmatch(departure.differs, differs)
            and re.search(departure.call, calls.title(call))
            and re.search(departure.detail, detail)
        ):
            return departure
    return None
