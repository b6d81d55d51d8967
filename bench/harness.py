"""What a suite of whole-process benchmarks is made of, and how its commands are measured."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]


class Skip(Exception):
    """Raised by a suite that lacks an input or a program. The message says which."""


@dataclass(frozen=True)
class Comparison:
    """The product against the fastest of its peers, with at most one goal for their ratio."""

    name: str
    product: Command
    peers: Sequence[Command] = ()
    at_least: float | None = None  # times as fast as the peer
    at_most: float | None = None  # times the peer's time
    memory_mib: float | None = None  # the most that the product may use
    stdin: Path | None = None  # for the product and the peers


@dataclass(frozen=True)
class Context:
    """What a suite's `comparisons(context)` is given."""

    aotscope: Path
    corpus: Path | None
    scratch: Path  # removed after the run

    def records(self, *arguments: str | Path) -> list[dict[str, Any]]:
        """The JSON Lines of one aotscope command."""
        command: Command = [self.aotscope, *arguments, "--json"]
        done = subprocess.run(command, capture_output=True, check=True)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def in_corpus(self, pattern: str) -> Path | None:
        return max(self.corpus.glob(pattern), default=None) if self.corpus else None

    def installed(self, pattern: str) -> Path | None:
        """A file of the installed .NET, such as "sdk/*/Roslyn/bincore/csc.dll"."""
        dotnet = shutil.which("dotnet")
        return max(Path(dotnet).resolve().parent.glob(pattern), default=None) if dotnet else None

    def framework_file(self, name: str) -> Path:
        """From the corpus's .NET 10 for Linux x64, or else from the installed runtime."""
        found = self.in_corpus(f"r2r/frameworks/linux-x64-10.*/{name}") or self.installed(
            f"shared/Microsoft.NETCore.App/*/{name}"
        )
        if found is None:
            raise Skip(f"{name} is neither in a corpus nor in an installed .NET runtime")
        return found


def require(program: str) -> str:
    if shutil.which(program) is None:
        raise Skip(f"{program} is not installed")
    return program


def median_seconds(command: Command, stdin: Path | None, runs: int) -> float:
    """Wall time, with the output going to /dev/null. A quick command gets more runs."""
    words = shlex.join(map(str, command))
    # Only a shell can redirect the input. hyperfine subtracts the time that the shell takes.
    line = [f"{words} < {shlex.quote(str(stdin))}"] if stdin else ["--shell=none", words]
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        limits = ["--warmup=1", f"--min-runs={runs}", f"--max-runs={runs * 20}"]
        subprocess.run(
            ["hyperfine", "--style=none", *limits, "--export-json", report.name, *line],
            capture_output=True,
            check=True,
        )
        return float(json.loads(Path(report.name).read_text())["results"][0]["median"])


def peak_mib(command: Command, stdin: Path | None) -> float:
    """Through time(1), since a child of this interpreter would start with its peak."""
    with open(stdin or os.devnull, "rb") as source:
        done = subprocess.run(
            ["time", "--format=\n%M", *command],
            stdin=source,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=True,
        )
    return int(done.stderr.split()[-1]) / 1024
