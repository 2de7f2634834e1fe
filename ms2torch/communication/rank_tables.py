"""`RANK_TABLE_FILE`, in which an Ascend script lists its machines and their devices."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from ms2torch.core.errors import located


class _Device(NamedTuple):
    rank: int
    number: int
    host: str


def _devices(table: Any) -> list[_Device]:
    """From `server_list`, or from the first format's `group_list`."""
    servers = table.get("server_list") or table["group_list"][0]["instance_list"]
    return sorted(
        _Device(
            int(device.get("rank_id", server.get("rank_id"))),
            int(device["device_id"]),
            str(server.get("host_ip") or server["server_id"]),
        )
        for server in servers
        for device in server.get("device") or server["devices"]
    )


def variables() -> dict[str, str]:
    """What the table says of this process. A script may name an empty file, or none."""
    path = Path(os.getenv("RANK_TABLE_FILE") or os.getenv("MINDSPORE_HCCL_CONFIG_PATH") or "")
    if not path.is_file() or not (content := path.read_bytes()).strip():
        return {}
    try:
        devices = _devices(json.loads(content))
        if not devices or [device.rank for device in devices] != list(range(len(devices))):
            raise ValueError("its ranks do not count from 0 up")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise located(ValueError, f"the rank table '{path}' cannot be read: {cause}.") from None
    size = int(os.getenv("RANK_SIZE") or len(devices))
    devices, found = devices[:size], {"RANK_SIZE": str(size)}
    own = [x for x in devices if str(x.rank) == os.getenv("RANK_ID")]
    own = own or [x for x in devices if str(x.number) == os.getenv("DEVICE_ID")]
    if len(own) == 1:
        found |= {"RANK_ID": str(own[0].rank), "DEVICE_ID": str(own[0].number)}
        found["LOCAL_WORLD_SIZE"] = str(sum(x.host == own[0].host for x in devices))
    if len({device.host for device in devices}) > 1:
        found["MASTER_ADDR"] = devices[0].host
    return found
