"""`GraphData`: a graph whose nodes and edges are the rows of a MindRecord dataset."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset import config
from ms2torch.mindrecord import FileReader

__all__ = ["GraphData"]

#: Stands where a node has no further neighbour. Its features are zeros.
_NONE = -1


class _Items:
    """The nodes or the edges."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.types: dict[int, int] = {}
        self.features: dict[int, dict[int, np.ndarray]] = defaultdict(dict)

    def add(self, row: dict[str, Any]) -> None:
        self.types[row["first_id"]] = row["type"]
        for number in row[f"{self.kind}_feature_index"].tolist():
            if number != _NONE:
                self.features[number][row["first_id"]] = row[f"{self.kind}_feature_{number}"]

    def of_type(self, wanted: int) -> np.ndarray:
        found = [item for item, kind in self.types.items() if kind == wanted]
        if not found:
            raise located(RuntimeError, f"GraphData: there is no {self.kind} of type {wanted}.")
        return np.array(found, np.int32)

    def known(self, items: Any) -> list[int]:
        listed = np.ravel(items).tolist()
        for item in listed:
            if item not in self.types:
                raise located(RuntimeError, f"GraphData: there is no {self.kind} {item}.")
        return listed

    def feature(self, items: Any, number: int) -> np.ndarray:
        if number not in self.features:
            raise located(RuntimeError, f"GraphData: no {self.kind} has the feature {number}.")
        values = self.features[number]
        zeros = np.zeros_like(next(iter(values.values())))
        found = np.array([values.get(item, zeros) for item in np.ravel(items).tolist()])
        return found.reshape(*np.shape(items), *zeros.shape).squeeze()


class GraphData:
    def __init__(
        self,
        dataset_file: str | Sequence[str],
        num_parallel_workers: int | None = None,
        working_mode: str = "local",
    ) -> None:
        argument(self, "working_mode", working_mode, Literal["local"])
        self._nodes, self._edges = _Items("node"), _Items("edge")
        self._ends: dict[int, tuple[int, int]] = {}
        try:
            for row in FileReader(dataset_file).get_next():
                (self._nodes if row["attribute"] == "n" else self._edges).add(row)
                if row["attribute"] == "e":
                    self._ends[row["first_id"]] = row["second_id"], row["third_id"]
        except KeyError as error:
            raise located(
                ValueError, f"{dataset_file} holds no graph: it has no {error}."
            ) from None
        self._neighbors: dict[tuple[int, int], list[int]] = defaultdict(list)
        for start, end in self._ends.values():
            self._nodes.known([start, end])
            self._neighbors[start, self._nodes.types[end]].append(end)
        self._chance = np.random.default_rng(config.chosen_seed())

    def get_all_nodes(self, node_type: int) -> np.ndarray:
        return self._nodes.of_type(node_type)

    def get_all_edges(self, edge_type: int) -> np.ndarray:
        return self._edges.of_type(edge_type)

    def get_nodes_from_edges(self, edge_list: object) -> np.ndarray:
        return np.array([self._ends[edge] for edge in self._edges.known(edge_list)], np.int32)

    def get_node_feature(
        self, node_list: Sequence[int] | np.ndarray, feature_types: Sequence[int]
    ) -> list[np.ndarray]:
        return [self._nodes.feature(node_list, number) for number in feature_types]

    def get_edge_feature(self, edge_list: object, feature_types: Sequence[int]) -> list[np.ndarray]:
        return [self._edges.feature(edge_list, number) for number in feature_types]

    def get_all_neighbors(
        self, node_list: Sequence[int] | np.ndarray, neighbor_type: int
    ) -> np.ndarray:
        """Each row is a node, then its neighbours."""
        rows = [[n, *self._neighbors[n, neighbor_type]] for n in self._nodes.known(node_list)]
        width = max(map(len, rows))
        return np.array([row + [_NONE] * (width - len(row)) for row in rows], np.int32)

    def _draw(self, candidates: Any, count: int) -> list[int]:
        """None is repeated until all have been drawn."""
        if len(candidates) == 0:
            return [_NONE] * count
        rounds = [self._chance.permutation(candidates) for _ in range(-(-count // len(candidates)))]
        return np.concatenate(rounds)[:count].tolist()

    def get_sampled_neighbors(
        self,
        node_list: Sequence[int] | np.ndarray,
        neighbor_nums: Sequence[int],
        neighbor_types: Sequence[int],
    ) -> np.ndarray:
        """Each row is a node, then the draws of each hop in turn."""
        rows = []
        for node in self._nodes.known(node_list):
            row, hop = [node], [node]
            for count, kind in zip(neighbor_nums, neighbor_types, strict=True):
                hop = [end for n in hop for end in self._draw(self._neighbors[n, kind], count)]
                row += hop
            rows.append(row)
        return np.array(rows, np.int32)

    def get_neg_sampled_neighbors(
        self, node_list: Sequence[int] | np.ndarray, neg_neighbor_num: int, neg_neighbor_type: int
    ) -> np.ndarray:
        everyone, rows = self.get_all_nodes(neg_neighbor_type), []
        for node in self._nodes.known(node_list):
            strangers = np.setdiff1d(everyone, [node, *self._neighbors[node, neg_neighbor_type]])
            rows.append([node, *self._draw(strangers, neg_neighbor_num)])
        return np.array(rows, np.int32)

    def graph_info(self) -> dict[str, Any]:
        info: dict[str, Any] = {}
        for items in (self._nodes, self._edges):
            counts = Counter(items.types.values())
            info[f"{items.kind}_type"], info[f"{items.kind}_num"] = sorted(counts), dict(counts)
            info[f"{items.kind}_feature_type"] = sorted(items.features)
        return info
