"""Processes on one machine meet on the loopback interface, where no other machine can join them.

torch's store listens on every interface, and Gloo and NCCL on the machine's own address. None of
them asks who is calling.
"""

import os
import socket
from datetime import timedelta

import torch.distributed as dist

ADDRESSES = ("127.0.0.1", "localhost")
_INTERFACE_VARIABLES = ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME", "HCCL_SOCKET_IFNAME")


def confine_collectives() -> None:
    """An interface that the user has named is kept."""
    name = next(name for _, name in socket.if_nameindex() if name in ("lo", "lo0"))
    for variable in _INTERFACE_VARIABLES:
        os.environ.setdefault(variable, name)


def serve_store(
    port: int, host: str = ADDRESSES[0], timeout: timedelta = timedelta(minutes=5)
) -> dist.TCPStore:
    """While it lives, torch takes this store for any that the process starts on its port."""
    listener = socket.create_server((host, port), backlog=socket.SOMAXCONN)
    return dist.TCPStore(
        host,
        listener.getsockname()[1],
        is_master=True,
        timeout=timeout,
        wait_for_workers=False,
        multi_tenant=True,
        master_listen_fd=listener.detach(),
    )
