"""`TCPStore`, a table of bytes that processes share."""

import time
from datetime import timedelta
from typing import Annotated

import torch.distributed as dist

from ms2torch.communication import loopback
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ops_map.signatures import PositiveInt, within

_ARRIVED = "ms2torch/arrived"


class TCPStore:
    """The master listens on `host_name` alone. torch's own would on every interface."""

    def __init__(
        self,
        host_name: str,
        port: int,
        world_size: int | None = None,
        is_master: bool = False,
        timeout: timedelta = timedelta(seconds=300),
        wait_for_workers: bool = True,
        multi_tenant: bool = False,
        master_listen_fd: int | None = None,
        use_libuv: bool = True,
    ) -> None:
        self.host = argument(self, "host_name", host_name, str)
        argument(self, "port", port, Annotated[int, within(0, 65535)])
        size = 1 if world_size is None else argument(self, "world_size", world_size, PositiveInt)
        argument(self, "timeout", timeout, timedelta)
        argument(self, "wait_for_workers", wait_for_workers, bool)
        if argument(self, "is_master", is_master, bool):
            self.instance = loopback.serve_store(port, host_name, timeout)
        else:
            self.instance = dist.TCPStore(host_name, port, timeout=timeout)
        self.port = self.instance.port
        arrived, began = self.instance.add(_ARRIVED, 1), time.monotonic()
        while is_master and wait_for_workers and arrived < size:
            if time.monotonic() - began > timeout.total_seconds():
                raise located(RuntimeError, f"TCPStore: {arrived} of {size} processes came.")
            time.sleep(0.01)
            arrived = self.instance.add(_ARRIVED, 0)

    def add(self, key: str, amount: int) -> int:
        key = argument(self, "key", key, str)
        return self.instance.add(key, argument(self, "amount", amount, int))

    def set(self, key: str, value: str | bytes) -> None:
        key = argument(self, "key", key, str)
        self.instance.set(key, argument(self, "value", value, str | bytes))

    def get(self, key: str) -> bytes:
        return self.instance.get(argument(self, "key", key, str))

    def delete_key(self, key: str) -> bool:
        return self.instance.delete_key(argument(self, "key", key, str))
