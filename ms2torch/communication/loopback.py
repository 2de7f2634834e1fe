"""Processes on one machine meet on the loopback interface, where no other machine can join them.

torch's store listens on every interface, and Gloo and NCCL on the machine's own address. None of
them asks who is calling.
"""

import contextlib
import os
import socket
from datetime import timedelta

import torch.distributed as dist

ADDRESSES = ("127.0.0.1", "localhost")
_SIOCGIFADDR = 0x8915
_INTERFACE_VARIABLES = ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME", "HCCL_SOCKET_IFNAME")


def _interfaces_towards(host: str) -> list[str]:
    """Gloo would take the one that the machine's name resolves to, which often is the loopback."""
    import fcntl

    found = []
    with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((host, 9))  # This sends nothing.
        for _, name in socket.if_nameindex():
            with contextlib.suppress(OSError):
                answer = fcntl.ioctl(probe, _SIOCGIFADDR, name.encode().ljust(40, b"\0"))
                found += [name] * (socket.inet_ntoa(answer[20:24]) == probe.getsockname()[0])
    return [name for name in found if name != "lo"]


def confine_collectives(host: str = ADDRESSES[0]) -> None:
    """To the interface that leads to `host`. One that the user has named is kept."""
    if host not in ADDRESSES:
        for name in _interfaces_towards(host):
            os.environ.setdefault(_INTERFACE_VARIABLES[0], name)
        return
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
