"""Protobuf's classes from a short description of their fields.

They are built at import, in a private pool, for the reasons in `ckpt_messages`.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


def classes_of(schema: dict[str, str]) -> dict[str, Any]:
    """Each field is `number name type`, and a star marks one that is repeated."""
    file, types = descriptor_pb2.FileDescriptorProto(), descriptor_pb2.FieldDescriptorProto
    file.name = "schema.proto"
    for message, fields in schema.items():
        described = file.message_type.add(name=message)
        for number, name, kind in map(str.split, fields.split(",")):
            label = types.LABEL_REPEATED if kind.endswith("*") else types.LABEL_OPTIONAL
            field = described.field.add(number=int(number), name=name, label=label)
            if (kind := kind.rstrip("*")) in schema:
                field.type, field.type_name = types.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(types, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {n: message_factory.GetMessageClass(pool.FindMessageTypeByName(n)) for n in schema}
