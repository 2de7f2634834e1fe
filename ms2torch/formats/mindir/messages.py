"""The protobuf messages of a MindIR file, with the fields that are read or written here."""

import enum
from typing import Any

from google.protobuf.message import DecodeError as DecodeError

from ms2torch.formats.schemas import classes_of

_SCHEMA = {
    "Model": "1 ir_version string, 2 producer_name string, 5 model_version string, 7 graph Graph, "
    "8 functions Graph*, 10 little_endian bool, 12 primitives Primitive*, 13 mind_ir_version int64",
    "Graph": "1 node Node*, 2 name string, 3 parameter Tensor*, 5 input ValueInfo*, "
    "6 output ValueInfo*, 10 map_parameter bytes*",
    "Node": "1 input string*, 2 output string*, 3 name string, 4 op_type string, "
    "5 attribute Attribute*, 7 domain string",
    "Primitive": "1 name string, 2 op_type string, 3 attribute Attribute*, 5 prim_type int32",
    "ValueInfo": "1 name string, 2 tensor Tensor*, 4 denotation string, 5 attr_info Attribute",
    "Attribute": "1 name string, 2 f float, 3 i int64, 4 d double, 5 s bytes, 8 floats float*, "
    "9 doubles double*, 10 ints int64*, 11 strings bytes*, 12 tensors Tensor*, "
    "15 ref_attr_name string, 16 type int32, 17 values Attribute*",
    "Tensor": "1 dims int64*, 2 data_type int32, 7 name string, 9 raw_data bytes, "
    "12 external_data External, 13 ref_key string, 16 compression_type int32",
    "External": "1 location string, 2 offset int64, 3 length int64",
}
#: What an attribute holds, numbered from 0. A tensor's dtypes have the same numbers up to 16.
Kind: Any = enum.IntEnum(  # type: ignore[misc]
    "Kind",
    "UNDEFINED FLOAT UINT8 INT8 UINT16 INT16 INT32 INT64 STRING BOOL FLOAT16 DOUBLE UINT32 UINT64 "
    "COMPLEX64 COMPLEX128 BFLOAT16 TENSOR GRAPH TENSORS TUPLE LIST DICT UMONAD IOMONAD NONE "
    "PRIMITIVECLOSURE FUNCGRAPHCLOSURE PARTIALCLOSURE UNIONFUNCCLOSURE CSR_TENSOR COO_TENSOR "
    "ROW_TENSOR CLASS_TYPE NAME_SPACE SYMBOL TYPE_NULL MAP_TENSOR FUNCTOR SCALAR",
    start=0,
)
#: The `prim_type` of a primitive whose attributes are its last inputs, as most are from 2.3.
FUNCTION_FORM = 2


_CLASSES = classes_of(_SCHEMA)
Model: Any = _CLASSES["Model"]
Graph: Any = _CLASSES["Graph"]
