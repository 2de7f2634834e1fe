"""`MindPage`: the rows that share a value, a page at a time."""

import json
from collections import defaultdict
from typing import Any

from ms2torch.core.errors import located
from ms2torch.formats.record_shards import Shard, open_shards
from ms2torch.mindrecord.exceptions import MRMDefineCategoryError, ParamTypeError, ParamValueError

__all__ = ["MindPage"]


def _check(name: str, value: object, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise located(ParamValueError, f"MindPage: '{name}' is {value!r}, not an int from {least}.")


class MindPage:
    def __init__(self, file_name: str | list[str], num_consumer: int = 4) -> None:
        self._shards = open_shards(file_name)
        self._field: str | None = None
        #: Where each category's rows are, in the order of the categories' names.
        self._categories: dict[str, list[tuple[Shard, int]]] = {}

    @property
    def candidate_fields(self) -> list[str]:
        return [entry["index_field"] for entry in self._shards[0].header["index_fields"] or ()]

    @property
    def category_field(self) -> str | None:
        return self._field

    @category_field.setter
    def category_field(self, category_field: str) -> None:
        if not category_field or not isinstance(category_field, str):
            raise located(ParamTypeError, f"MindPage: {category_field!r} is no name of a field.")
        if category_field not in self.candidate_fields:
            raise located(
                MRMDefineCategoryError,
                f"MindPage: '{category_field}' is none of the indexed {self.candidate_fields}.",
            )
        found = defaultdict(list)
        for shard in self._shards:
            for row, value in enumerate(shard.indexed(category_field)):
                found[str(value)].append((shard, row))
        self._field, self._categories = category_field, dict(sorted(found.items()))

    def _chosen(self) -> dict[str, list[tuple[Shard, int]]]:
        if self._field is None:
            raise located(RuntimeError, "MindPage has no categories.\nSet category_field first.")
        return self._categories

    def read_category_info(self) -> str:
        categories = [
            {"count": len(rows), "id": place, "name": name}
            for place, (name, rows) in enumerate(self._chosen().items())
        ]
        document = {"categories": categories, "key": f"{self._field}_0"}
        return json.dumps(document, ensure_ascii=False, separators=(",", ":"))

    def read_at_page_by_id(self, category_id: int, page: int, num_row: int) -> list[dict[str, Any]]:
        _check("category_id", category_id, 0)
        if category_id >= len(self._chosen()):
            raise located(RuntimeError, f"MindPage: there is no category {category_id}.")
        return self.read_at_page_by_name([*self._categories][category_id], page, num_row)

    def read_at_page_by_name(
        self, category_name: str, page: int, num_row: int
    ) -> list[dict[str, Any]]:
        if not isinstance(category_name, str):
            raise located(ParamValueError, f"MindPage: the name {category_name!r} is not text.")
        _check("page", page, 0)
        _check("num_row", num_row, 1)
        places = self._chosen().get(category_name, [])[page * num_row : (page + 1) * num_row]
        if not places:
            raise located(RuntimeError, f"MindPage: '{category_name}' has no page {page}.")
        return [shard.read(row) for shard, row in places]
