"""NativeAOT programs against llvm-symbolizer, addr2line and objdump.

The large programs are taken from NuGet's package folder, if they are there: `ilc` of
runtime.linux-x64.Microsoft.DotNet.ILCompiler 8.0, which has its debug file, and `aspire` of
Aspire.Cli.linux-x64.
"""

import os
import random
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness import Command, Comparison, Context, Skip, require

PACKAGES = Path(os.environ.get("NUGET_PACKAGES", Path.home() / ".nuget/packages"))


def in_packages(pattern: str) -> Path | None:
    return max(PACKAGES.glob(pattern), default=None)


def random_addresses(context: Context, program: Path, count: int) -> list[str]:
    """Evenly spread over the managed code."""
    methods = context.records("methods", program)
    chance = random.Random(1)
    chosen = chance.choices(methods, [method["size"] for method in methods], k=count)
    return [hex(int(m["address"], 16) + chance.randrange(m["size"])) for m in chosen]


def with_debug_file(
    context: Context, name: str, original: Path, debug: Path
) -> Iterator[Comparison]:
    # A copy has no debug file beside it.
    program = Path(shutil.copy(original, context.scratch / name))
    addresses = random_addresses(context, program, 1_000_000)
    batch = context.scratch / f"{name}.addresses"
    batch.write_text("\n".join(addresses) + "\n")
    one = addresses[0]

    stripped: Command = [context.aotscope, "symbolize", "--obj", program]
    ours: Command = [*stripped, "--symbols", debug]
    llvm: Command = [require("llvm-symbolizer-19"), "--no-debuginfod", f"--obj={debug}"]
    gnu: Command = [require("addr2line"), "-f", "-e", debug]
    yield Comparison(f"{name}: a million addresses", ours, [llvm], at_least=10, stdin=batch)
    yield Comparison(
        f"{name}: one address with its line", [*ours, one], [[*llvm, one], [*gnu, one]], at_least=3
    )
    nothing: Command = ["cat", os.devnull]
    yield Comparison(f"{name}: one name, stripped", [*stripped, one], [nothing], at_most=8)
    objdump: Command = [require("objdump"), "-d", program]
    listing: Command = [context.aotscope, "disasm", program]
    yield Comparison(f"{name}: listing", listing, [objdump], at_least=10)
    yield Comparison(f"{name}: listing with lines", [*listing, "--symbols", debug], [objdump])


def comparisons(context: Context) -> Iterator[Comparison]:
    small = context.in_corpus("nativeaot/net10-linux-x64/app")
    ilc = in_packages("runtime.linux-x64.microsoft.dotnet.ilcompiler/8.*/tools/ilc")
    aspire = in_packages("aspire.cli.linux-x64/*/tools/*/*/aspire")
    if not (small or ilc or aspire):
        raise Skip("no NativeAOT program is in a corpus or among NuGet's packages")
    if small:
        yield from with_debug_file(context, "app", small, small.parent / "debug/app.dbg")
    if ilc:
        yield from with_debug_file(context, "ilc", ilc, ilc.with_suffix(".dbg"))
    if aspire:
        objdump: Command = [require("objdump"), "-d", aspire]
        listing: Command = [context.aotscope, "disasm", aspire]
        yield Comparison("aspire: listing", listing, [objdump], at_least=10)
