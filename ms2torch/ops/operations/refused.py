"""Primitives that raise when one is called, with the reason.

Making one is allowed, since programs make them for branches that only another device takes.
`compat/lookup.py` gives them out, so that a test for a feature does not find one.
"""

from typing import Any

from ms2torch.core.errors import located
from ms2torch.core.primitive import Primitive

_NAMES_BY_REASON = {
    "It describes a kernel or memory layout of Ascend's hardware. Use the plain operation.": (
        "CusBatchMatMul CusCholeskyTrsm CusFusedAbsMax1 CusImg2Col CusMatMulCube "
        "CusMatMulCubeDenseLeft CusMatMulCubeDenseRight CusMatMulCubeFraczLeftCast "
        "CusMatMulCubeFraczRightMul CusMatrixCombine CusTranspose02314 AvgPoolGradVm "
        "ApplyCamePart1 ApplyCamePart2 ApplyCamePart3 ApplyCamePart4 DSDGrad DSDMatmul LoadIm2Col "
        "MatmulDDS MatmulDDSGrad NewIm2Col WKV WKVGrad"
    ),
    "It reads a queue on the device. Pass the data to construct.": "GetNext",
    "It talks to a parameter server. Keep the Parameters in this process.": (
        "Pull PullWeight Push PushWeight CacheSwapTable MapCacheIdx EmbeddingLookupCommGrad "
        "EmbeddingApplyAdaGrad EmbeddingApplyAdam EmbeddingApplyAdamW EmbeddingApplyFtrl "
        "EmbeddingApplyRmsprop EmbeddingApplySgd EmbeddingComputeVarExport "
        "EmbeddingComputeVarImport EmbeddingFeatureMappingExport EmbeddingFeatureMappingFileSize "
        "EmbeddingFeatureMappingFind EmbeddingFeatureMappingImport EmbeddingFeatureMappingInsert "
        "EmbeddingFeatureMappingTableSize EmbeddingFeatureMappingV2 EmbeddingTableEvict "
        "EmbeddingTableExport EmbeddingTableFind EmbeddingTableFindAndInit EmbeddingTableImport "
        "FakeRemoteLookupUniqued InitEmbeddingHashmap InitPartitionMap"
    ),
    "It is a step of Ascend's own OCR or image pipeline. Use OpenCV or Pillow.": (
        "BatchDilatePolys BatchEnqueue DecodeImage Dequeue GetShape OCRDetectionPostHandle "
        "OCRDetectionPreHandle OCRFindContours OCRIdentifyPreHandle OCRRecognitionPreHandle "
        "ResizeAndClipPolys StringLength"
    ),
    "It runs an environment that is built into MindSpore's GPU kernels. Use one in Python.": (
        "EnvCreate EnvReset EnvStep"
    ),
    "It talks to the other roles of a MindSpore cluster. Use mint.distributed.send and recv.": (
        "MuxReceive MuxSend"
    ),
    "MindSpore's compiler puts it in a sharded graph. Use nn.SyncBatchNorm or ops.interpolate.": (
        "ParallelResizeBilinear ParallelResizeBilinearGrad SyncBatchNorm SyncBatchNormGrad"
    ),
    "It reads what another kernel left in an opaque buffer. Differentiate the forward primitive.": (
        "GRUV2Grad GruGradData GruGradWeight MultiScaleDeformableAttnGrad"
    ),
    "It is a node of a MapParameter in MindSpore's graph. Call the MapParameter's own method.": (
        "MapTensorErase MapTensorGet MapTensorGetData MapTensorGetGrad MapTensorGetKeys "
        "MapTensorGetValues MapTensorPut"
    ),
    "It is a node of MindSpore's own graph format. Write the Python that it stands for.": (
        "GeSwitch Merge MakeRefKey RefToEmbed"
    ),
    "In MindSpore 1.3 it steps from memory that was never set. Use MDIterationLeapFrogLiujian.": (
        "MDIterationLeapFrog"
    ),
    "MindSpore 1.3 has no kernel for it on any device. Use MDIterationLeapFrogLiujian.": (
        "MDIterationLeapFrogWithRF"
    ),
    "MindSpore 1.3 has only its name left. Use BatchNorm.": "FusedBatchNorm FusedBatchNormEx",
}
REASONS = {name: why for why, names in _NAMES_BY_REASON.items() for name in names.split()}


class _Refused(Primitive):
    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__(type(self).__name__)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise located(
            NotImplementedError,
            f"mindspore.ops.{self.name} is not supported by ms2torch.\n{REASONS[self.name]}",
        )


globals().update({name: type(name, (_Refused,), {}) for name in REASONS})
