"""Opening weights by what a file holds, whatever its name, and the folders that they come in."""

import json
import re
from pathlib import Path

from ms2torch.formats import ckpt_index, safetensors_files, torch_files
from ms2torch.formats.files import MINDIR_START, unreadable
from ms2torch.formats.mindir import reading
from ms2torch.formats.sharded import ranks, strategies
from ms2torch.formats.stored import Lazy

#: How each kind of file begins.
_STARTS = {
    "torch": rb"PK\x03\x04|\x80[\x02-\x05].{0,9}\x8a\x0al\xfc\x9cF",
    "safetensors": rb'.{4}\x00{4}\{\s*["}]',
    "mindir": MINDIR_START,
    "index": rb'(\xef\xbb\xbf|\xff\xfe)?[\s\x00]*\{[\s\x00]*"',
    "ckpt": rb"\n",
}
#: They decide only whose error a file of no known kind gets.
_SUFFIXES = {".pt": "torch", ".pth": "torch", ".bin": "torch", ".json": "index"}
#: `unified_safetensors` writes an index, and beside it the values that no strategy lists.
UNIFIED_INDEX, UNIFIED_REST = "param_name_map.json", "hyper_param.safetensors"
#: What its folder or Hugging Face's may hold, best first.
_IN_FOLDERS = (
    UNIFIED_INDEX, "*.safetensors.index.json", "*.safetensors", "*.bin.index.json", "*model.bin",
)  # fmt: skip


def kind_of(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(512)
    suffix = path.suffix.lower()
    usual = _SUFFIXES.get(suffix, suffix[1:] if suffix[1:] in _STARTS else "ckpt")
    return next(
        (kind for kind, start in _STARTS.items() if re.match(start, head, re.DOTALL)), usual
    )


def is_model(path: Path) -> bool:
    return path.is_file() and kind_of(path) == "mindir"


def file_in(source: Path) -> Path:
    """The file that stands for a folder."""
    if not source.is_dir():
        if not source.is_file():
            problem = "is not a file" if source.exists() else "does not exist"
            raise ValueError(f"'{source}' {problem}.")
        return source
    found = next(filter(None, (sorted(source.glob(pattern)) for pattern in _IN_FOLDERS)), [])
    usual = [path for path in found if path.name.startswith(("model.safet", "pytorch_model.bin"))]
    if len(usual or found) != 1:
        held = f"has {', '.join(path.name for path in found)}" if found else "has no weights"
        raise ValueError(f"the folder '{source}' {held}.\nName the file to read.")
    return (usual or found)[0]


def _places(index: Path) -> dict[str, Path]:
    """The shard that holds each weight."""
    try:
        shards = json.loads(index.read_bytes())
        is_bare = index.name == UNIFIED_INDEX and "weight_map" not in shards
        shards = shards if is_bare else shards["weight_map"]
        if strays := [name for name in shards.values() if Path(name).name != name]:
            raise ValueError(f"its shard {strays[0]!r} is outside its folder")
    except (KeyError, TypeError, AttributeError):
        raise unreadable(index, "an index of shards", "it has no weight_map") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"'{index}' cannot be read as an index of shards: {error}.") from None
    return {name: index.with_name(shard) for name, shard in shards.items()}


def files_of(source: Path) -> list[Path]:
    """All that are read for it."""
    if ranks.folders_in(source):
        return list(ranks.files_in(source).values())
    path = file_in(source)
    return [path, *dict.fromkeys(_places(path).values() if kind_of(path) == "index" else ())]


def _from_index(index: Path) -> Lazy:
    places, shards = _places(index), {}
    for shard in dict.fromkeys(places.values()):
        if not shard.is_file() or kind_of(shard) == "index":
            raise ValueError(f"'{index}' lists the shard '{shard.name}', which is missing.")
        shards[shard] = open_weights(shard)
    for name in [name for name, shard in places.items() if name not in shards[shard]]:
        raise ValueError(f"'{places[name]}' lacks {name!r}, which '{index.name}' puts there.")
    found = {name: value for own in shards.values() for name, value in own.items()}
    if index.name == UNIFIED_INDEX and (rest := index.with_name(UNIFIED_REST)).is_file():
        found |= safetensors_files.open_lazily(rest)
    return found | {name: shards[shard][name] for name, shard in places.items()}


def _strategy_near(folder: Path) -> strategies.Strategy:
    """In the folder, or in that of a rank. mindformers keeps a folder `strategy` beside it."""
    patterns = ("*strategy*", "rank_*/*strategy*", "../strategy")
    found = next(filter(None, (sorted(folder.glob(pattern)) for pattern in patterns)), [])
    files = [
        own for path in found for own in (strategies.files_in(path) if path.is_dir() else [path])
    ]
    return strategies.slicings_of(strategies.layouts_in(strategies.merged(files)))


def open_weights(source: Path, strategy: Path | None = None, step: str = "") -> Lazy:
    """Large tensors stay in their files. Those of a folder of ranks are merged."""
    if strategy or step or ranks.folders_in(source):
        files = ranks.files_in(source, step)
        slicings = strategies.read(strategy) if strategy else _strategy_near(source)
        return ranks.Ranks(files, slicings, open_weights).merged()
    readers = {
        "torch": torch_files.open_lazily,
        "safetensors": safetensors_files.open_lazily,
        "mindir": reading.open_weights,
        "index": _from_index,
        "ckpt": ckpt_index.open_lazily,
    }
    return readers[kind_of(path := file_in(source))](path)
