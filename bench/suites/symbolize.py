"""Addresses to lines, against llvm-symbolizer on a file that gives it the same answers."""

import random
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import Command, Comparison, Context, require

STREAM = 1_000_000
CHECKED = 20_000


def random_addresses(context: Context, image: Path) -> list[str]:
    """Each byte of each method is as likely as any other."""
    methods = context.records("methods", image)
    chance = random.Random(1)
    chosen = chance.choices(methods, [method["size"] for method in methods], k=STREAM)
    return [f"{int(m['address'], 16) + chance.randrange(m['size']):#x}\n" for m in chosen]


def require_same_answers(ours: Command, theirs: Command, addresses: list[str]) -> None:
    requests = "".join(addresses[:CHECKED]).encode()
    answers = [
        subprocess.run(command, input=requests, capture_output=True, check=True).stdout
        for command in (ours, theirs)
    ]
    if answers[0] != answers[1] or not re.search(rb":[1-9]\d*:\d+\n", answers[0]):
        raise subprocess.CalledProcessError(1, ours, stderr=b"the answers differ, or have no lines")


def comparisons(context: Context) -> Iterator[Comparison]:
    llvm = require("llvm-symbolizer-19")
    images = {
        "Protobuf": context.in_corpus("r2r/protobuf-net10-linux-x64/Google.Protobuf.dll"),
        "embedded PDB": context.in_corpus("r2r/embeddedpdb-net10-linux-x64/*.dll"),
        "F# compiler": context.installed("sdk/*/FSharp/FSharp.Compiler.Service.dll"),
    }
    for name, image in images.items():
        if image is None:
            continue
        elf, stream = context.scratch / f"{name}.elf", context.scratch / f"{name}.txt"
        subprocess.run([context.aotscope, "export", image, "--format=elf", "-o", elf], check=True)
        addresses = random_addresses(context, image)
        stream.write_text("".join(addresses))
        ours: Command = [context.aotscope, "symbolize", "--obj", image]
        theirs: Command = [llvm, "--obj", elf]
        require_same_answers(ours, theirs, addresses)
        json = "--output-style=JSON"
        million = f"{name}: a million addresses"
        yield Comparison(million, ours, [theirs], at_least=10, stdin=stream)
        yield Comparison(f"{million}, one thread", [*ours, "-j1"], [theirs], stdin=stream)
        yield Comparison(
            f"{million}, JSON", [*ours, json], [[*theirs, json]], at_least=10, stdin=stream
        )
        one: Command = [*ours, addresses[0].strip()]
        yield Comparison(f"{name}: one address", one, [["cat", "/dev/null"]], at_most=8)
