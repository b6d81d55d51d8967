"""Every thread's stack from dumps of the Bakery sample, against dotnet-dump."""

import contextlib
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import Command, Comparison, Context, Skip, median_seconds, require

SAMPLE = Path(__file__).resolve().parents[2] / "tests/samples/stack"


def build(context: Context) -> Path:
    source, app = shutil.copytree(SAMPLE, context.scratch / "bakery"), context.scratch / "app"
    command = [require("dotnet"), "build", source, "-c", "Release", "-o", app]
    subprocess.run([*command, "--disable-build-servers"], capture_output=True, check=True)
    return app / "Bakery.dll"


@contextlib.contextmanager
def running(program: Path, threads: int, depth: int, megabytes: int) -> Iterator[str]:
    """Yields the id of a process whose threads are all parked."""
    command = [str(shutil.which("dotnet")), str(program), *map(str, (threads, depth, megabytes))]
    pipe = subprocess.PIPE
    empty: dict[str, str] = {}  # a dump holds its process's environment
    with subprocess.Popen(command, env=empty, stdin=pipe, stdout=pipe) as process:
        if process.stdout is None or process.stdout.readline() != b"ready\n":
            raise Skip("the sample did not start")
        yield str(process.pid)


def createdump(context: Context, pid: str, dump: Path) -> Command:
    program = context.installed("shared/Microsoft.NETCore.App/10.*/createdump")
    if program is None:
        raise Skip("the .NET 10 runtime is not installed")
    return [program, "--withheap", "--name", dump, pid]


def take_dump(context: Context, program: Path, threads: int, depth: int, megabytes: int) -> Path:
    dump = context.scratch / f"dump-{threads}-{megabytes}"
    with running(program, threads, depth, megabytes) as pid:
        subprocess.run(createdump(context, pid, dump), capture_output=True, check=True)
    return dump


def print_stops(context: Context, program: Path) -> None:
    """createdump holds a process for nearly all of its run; aotscope says for how long it did."""
    with running(program, 15, 12, 0) as pid:
        theirs = median_seconds(createdump(context, pid, context.scratch / "dump"), None, 3)
        variants: list[list[str]] = [[], ["--roots"]]
        for flags in variants:
            runs = [context.records("stack", "--pid", pid, *flags)[0] for _ in range(9)]
            ours = statistics.median(run["stopped_microseconds"] for run in runs) / 1e6
            print(
                f"\n`{' '.join(['--pid', *flags])}` stops the process for {ours * 1000:.1f} ms, "
                f"1/{theirs / ours:.0f} of createdump's {theirs * 1000:.0f} ms (goal: 1/10)."
            )


def comparisons(context: Context) -> Iterator[Comparison]:
    def ours(dump: Path, *flags: str) -> Command:
        return [context.aotscope, "stack", dump, *flags]

    def peer(dump: Path) -> list[Command]:
        return [[require("dotnet-dump"), "analyze", dump, "-c", "clrstack -all", "-c", "exit"]]

    require("dotnet-dump")
    program = build(context)
    small = take_dump(context, program, 15, 12, 0)
    yield Comparison("20 threads: text", ours(small), peer(small), at_least=10)
    yield Comparison("20 threads: JSON", ours(small, "--json"), peer(small), at_least=10)
    large = take_dump(context, program, 15, 12, 2048)
    yield Comparison("The same with a 2 GiB heap", ours(large), [ours(small)], at_most=1.25)
    large.unlink()
    many = take_dump(context, program, 1000, 100, 0)
    for flags in (["--all"], ["--json"], ["--json", "--roots"]):
        name = f"1,000 threads, 100 deep: {' '.join(flags)}"
        yield Comparison(name, ours(many, *flags), peer(many), at_least=50)
    print_stops(context, program)
