"""The protobuf messages of a .ckpt file.

They are described here and built at import, since generated code ties itself to some protobuf
releases. The pool is private, since real MindSpore puts the same names in the default one.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.message import DecodeError as DecodeError

__all__ = ["Checkpoint", "MapTensorProto", "TensorProto"]

_SCHEMA = """
name: "checkpoint.proto"
message_type {
  name: "TensorProto"
  field { number: 1 name: "dims" label: LABEL_REPEATED type: TYPE_INT64 }
  field { number: 2 name: "tensor_type" label: LABEL_REQUIRED type: TYPE_STRING }
  field { number: 3 name: "tensor_content" label: LABEL_REQUIRED type: TYPE_BYTES }
}
message_type {
  name: "MapTensorProto"
  field {
    number: 1 name: "tensor" label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".TensorProto"
  }
}
message_type {
  name: "Checkpoint"
  field {
    number: 1 name: "value" label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".Checkpoint.Value"
  }
  nested_type {
    name: "Value"
    oneof_decl { name: "value" }
    field { number: 1 name: "tag" label: LABEL_REQUIRED type: TYPE_STRING }
    field {
      number: 2 name: "tensor" label: LABEL_OPTIONAL oneof_index: 0
      type: TYPE_MESSAGE type_name: ".TensorProto"
    }
    field {
      number: 3 name: "maptensor" label: LABEL_OPTIONAL oneof_index: 0
      type: TYPE_MESSAGE type_name: ".MapTensorProto"
    }
  }
}
"""

_pool = descriptor_pool.DescriptorPool()
_pool.Add(text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto()))


def _message(name: str) -> Any:
    return message_factory.GetMessageClass(_pool.FindMessageTypeByName(name))


Checkpoint = _message("Checkpoint")
Record = _message("Checkpoint.Value")
TensorProto = _message("TensorProto")
MapTensorProto = _message("MapTensorProto")
