#!/usr/bin/env python3
"""Times aotscope against its peers as whole processes, and prints a Markdown table for each suite.

A suite is a module in suites/ with a function `comparisons(context)` that yields Comparisons; see
harness.py. The exit status is 1 if a goal is missed or a command fails.
"""

import argparse
import functools
import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Comparison, Context, Skip, median_seconds, peak_mib, require

HERE = Path(__file__).resolve().parent
COLUMNS = ["Job", "aotscope", "Memory", "Peer", "Peer's time", "Ratio", "Goal", "Met"]

# Several rows often share a slow peer.
peer_seconds = functools.cache(median_seconds)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f} ms"


def measure(comparison: Comparison, runs: int) -> tuple[list[str], bool]:
    """A table row, and whether the goals are met."""
    ours = median_seconds(comparison.product, comparison.stdin, runs)
    memory = peak_mib(comparison.product, comparison.stdin)
    goals: dict[str, bool] = {}
    peer_cells = ["", "", ""]
    if comparison.peers:
        theirs, peer = min(
            (peer_seconds(tuple(peer), comparison.stdin, runs), Path(peer[0]).name)
            for peer in comparison.peers
        )
        ratio = f"{theirs / ours:.1f}x as fast"
        if comparison.at_least is not None:
            goals[f"at least {comparison.at_least:g}x"] = theirs / ours >= comparison.at_least
        if comparison.at_most is not None:
            goals[f"at most {comparison.at_most:g}x"] = ours / theirs <= comparison.at_most
            ratio = f"{ours / theirs:.1f}x the time"
        peer_cells = [peer, milliseconds(theirs), ratio]
    if comparison.memory_mib is not None:
        goals[f"under {comparison.memory_mib:g} MiB"] = memory < comparison.memory_mib
    met = all(goals.values())
    verdict = ("yes" if met else "**no**") if goals else ""
    cells = [comparison.name, milliseconds(ours), f"{memory:.0f} MiB", *peer_cells]
    return [*cells, ", ".join(goals), verdict], met


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def run_suite(name: str, context: Context, runs: int, only: str) -> bool:
    print(f"\n### {name}\n")
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    all_met = True
    try:
        for comparison in importlib.import_module(f"suites.{name}").comparisons(context):
            if only in comparison.name:
                row, met = measure(comparison, runs)
                print_row(row)
                all_met &= met
    except Skip as reason:
        print(f"\nSkipped: {reason}.")
    except subprocess.CalledProcessError as error:
        print(error, (error.stderr or b"").decode(errors="replace"), sep="\n", file=sys.stderr)
        return False
    return all_met


def main() -> int:
    suites = sorted(path.stem for path in (HERE / "suites").glob("[!_]*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(suites))
    parser.add_argument("--aotscope", type=Path, default=HERE.parent / "build" / "aotscope")
    parser.add_argument("--corpus", type=Path, help="default: use the installed .NET runtime")
    parser.add_argument("--runs", type=int, default=5, help="the fewest runs of each command")
    parser.add_argument("--only", default="", help="run the jobs whose name holds this text")
    args = parser.parse_args()
    if unknown := sorted(set(args.suites) - set(suites)):
        parser.error(f"no such suite: {', '.join(unknown)}")
    try:
        for program in ("hyperfine", "time", str(args.aotscope)):
            require(program)
    except Skip as reason:
        parser.error(str(reason))
    with tempfile.TemporaryDirectory() as scratch:
        context = Context(args.aotscope.resolve(), args.corpus, Path(scratch))
        met = [run_suite(name, context, args.runs, args.only) for name in args.suites or suites]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
