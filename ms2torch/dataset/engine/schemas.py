"""`Schema`: the names, types and shapes of a source's columns."""

import json
import os
from typing import Any, NamedTuple

from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ms2torch.core.hints import DTypeLike
from ms2torch.dataset.rows import numpy_type, type_name

__all__ = ["Schema"]

_TYPES = (
    *("bool", "string", "float16", "float32", "float64"),
    *[f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)],
)


class Column(NamedTuple):
    type: str
    #: None if it is not given. One size may be -1.
    shape: tuple[int, ...] | None
    rank: int = 1


class Schema:
    def __init__(self, schema_file: str | os.PathLike[str] | None = None) -> None:
        self.schema_file = schema_file
        self.columns: dict[str, Column] = {}
        self.num_rows = 0
        if schema_file is None:
            return
        if not os.path.isfile(schema_file):
            raise located(ValueError, f"Schema: the file {schema_file} does not exist.")
        with open(schema_file, "rb") as source:
            try:
                self.from_json(json.load(source))
            except (ValueError, RecursionError) as error:
                raise located(RuntimeError, f"Schema: {schema_file}: {error}") from None

    def add_column(self, name: str, de_type: DTypeLike, shape: Any = None) -> None:
        if isinstance(de_type, mstype.Type):
            de_type = type_name(numpy_type(de_type))
        if de_type not in _TYPES:
            raise located(ValueError, f"Schema: column '{name}' has the unknown type {de_type!r}.")
        self.columns[name] = Column(de_type, None if shape is None else tuple(shape))

    def parse_columns(self, columns: Any) -> None:
        """A list keeps its order; a dict is sorted by name, as in MindSpore."""
        if isinstance(columns, dict):
            columns = [{"name": name, **columns[name]} for name in sorted(columns)]
        self.columns = {}
        for entry in columns:
            if "name" not in entry or "type" not in entry:
                raise located(RuntimeError, f"Schema: the column {entry} needs a name and a type.")
            self.add_column(entry["name"], entry["type"], entry.get("shape"))
            column = self.columns[entry["name"]]
            self.columns[entry["name"]] = column._replace(rank=entry.get("rank", 1))

    def from_json(self, json_obj: dict[str, Any]) -> None:
        if not isinstance(json_obj, dict) or "columns" not in json_obj:
            raise ValueError("a schema is a JSON object with the key 'columns'.")
        self.parse_columns(json_obj["columns"])
        self.num_rows = json_obj.get("numRows", 0)

    def to_json(self) -> str:
        columns = [
            {"name": name, "type": kind, **({} if shape is None else {"shape": list(shape)})}
            for name, (kind, shape, _) in self.columns.items()
        ]
        rows = {"numRows": self.num_rows} if self.num_rows else {}
        return json.dumps({"columns": columns, **rows}, indent=2)

    def __str__(self) -> str:
        return self.to_json()

    @staticmethod
    def get_num_rows(schema: object) -> int:
        return as_schema(schema).num_rows


def as_schema(schema: Any) -> Schema:
    return schema if isinstance(schema, Schema) else Schema(schema)
