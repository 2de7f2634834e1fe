"""`--nproc`, and the `mpirun` and `msrun` that programs find under `ms2torch run`: all torchrun."""

import argparse
import os
import sys

from ms2torch.commands.run import UsageError, command_line

#: Options that only place processes on cores, or tune a transport that is not used.
_MPIRUN_IGNORED = {
    0: "--allow-run-as-root --merge-stderr-to-stdout --oversubscribe --tag-output",
    1: "--bind-to -bind-to --map-by -map-by --prefix",
    2: "--mca -mca",
}
_MSRUN_IGNORED = "--join --cluster_time_out --bind_core --rank_table_file --tail_worker_log"


def torchrun(program: list[str], count: int, *options: str, logs: str | None = None) -> list[str]:
    """The command that starts `count` copies of a command. If one fails, the others are ended."""
    across = ["torch.distributed.run", *options]
    words = [sys.executable, "-m", *(across if options else [__spec__.name, "local"])]
    copies = [] if logs is None else [f"--log-dir={logs}", "--tee=3"]
    return [*words, f"--nproc-per-node={count}", *copies, "--no-python", *program]


def _run_locally(words: list[str]) -> None:
    from torch.distributed import run

    from ms2torch.communication import loopback

    loopback.confine_collectives()
    store = loopback.serve_store(0)
    run.main([f"--master-addr={store.host}", f"--master-port={store.port}", *words])


def _parser(name: str) -> argparse.ArgumentParser:
    about = f"ms2torch's {name}. For what it lacks, use torchrun."
    parser = argparse.ArgumentParser(name, description=about, allow_abbrev=False, add_help=False)
    parser.add_argument("--help", action="help")
    parser.add_argument("program", nargs=argparse.REMAINDER)
    return parser


def _mpirun(words: list[str]) -> list[str]:
    parser = _parser("mpirun")
    parser.add_argument("-n", "-np", "--np", "--n", dest="n", type=int, required=True)
    parser.add_argument("-x", action="append", default=[], metavar="NAME[=VALUE]")
    parser.add_argument("--output-filename", "-output-filename")
    parser.add_argument("-H", "--host", "-host", "--hostfile", "-hostfile", dest="hosts")
    for count, names in _MPIRUN_IGNORED.items():
        takes: dict[str, object] = {"nargs": count} if count else {"action": "store_true"}
        parser.add_argument(*names.split(), help=argparse.SUPPRESS, **takes)  # type: ignore[arg-type]
    given = parser.parse_args(words)
    if given.hosts:
        raise UsageError("it starts processes on this machine only.\n  Use msrun or torchrun.")
    os.environ.update(entry.split("=", 1) for entry in given.x if "=" in entry)
    program = command_line(given.program, dict(os.environ))
    return torchrun(program, given.n, logs=given.output_filename)


def _msrun(words: list[str]) -> list[str]:
    parser = _parser("msrun")
    parser.add_argument("--worker_num", type=int, default=8)
    parser.add_argument("--local_worker_num", type=int)
    parser.add_argument("--master_addr", default="127.0.0.1")
    parser.add_argument("--master_port", default="8118")
    parser.add_argument("--node_rank", default="0")
    parser.add_argument("--log_dir")
    parser.add_argument(*_MSRUN_IGNORED.split(), help=argparse.SUPPRESS)
    given = parser.parse_args(words)
    here = given.local_worker_num or given.worker_num
    machines, spare = divmod(given.worker_num, here)
    if spare or not machines:
        raise UsageError(f"{given.worker_num} workers do not divide into machines of {here}.")
    place = [f"--master-addr={given.master_addr}", f"--master-port={given.master_port}"]
    across = [*place, f"--nnodes={machines}", f"--node-rank={given.node_rank}"]
    program = command_line(given.program, dict(os.environ))
    return torchrun(program, here, *(across if machines > 1 else ()), logs=given.log_dir or None)


def main() -> None:
    name, *words = sys.argv[1:]
    if name == "local":
        _run_locally(words)
        return
    try:
        command = (_mpirun if name == "mpirun" else _msrun)(words)
    except UsageError as error:
        sys.exit(f"ms2torch's {name}: {error}")
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
