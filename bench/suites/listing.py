"""The whole annotated listing of a ReadyToRun image, against objdump on its bare code bytes."""

import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import Command, Comparison, Context, require

# For each CPU: GNU objdump's options; then the ELF format and triple, for llvm-objdump.
PEERS = {
    "x64": (["-m", "i386:x86-64", "-M", "intel"], None),
    "x86": (["-m", "i386", "-M", "intel"], ("elf32-i386", "i386")),
    "arm64": (["-m", "aarch64"], ("elf64-littleaarch64", "aarch64")),
    "arm": (["-m", "arm", "-M", "force-thumb"], ("elf32-littlearm", "thumbv8a")),
}


def code_bytes(context: Context, image: Path) -> bytes:
    """Each method's body once, with nothing between them."""
    data = image.read_bytes()
    (header,) = struct.unpack_from("<I", data, 0x3C)
    count, optional_size = struct.unpack_from("<H12xH", data, header + 6)
    table = header + 24 + optional_size
    sections = [struct.unpack_from("<8xIIII", data, table + 40 * i) for i in range(count)]
    bodies = {int(m["address"], 16): m["size"] for m in context.records("methods", image)}
    return b"".join(
        data[address - start + offset : address - start + offset + size]
        for address, size in bodies.items()
        for length, start, _, offset in sections
        if start <= address < start + length
    )


def peers_for(context: Context, image: Path) -> list[Command]:
    arch = context.records("info", image)[0]["arch"]
    options, elf = PEERS[arch]
    code = context.scratch / f"{image.stem}-{arch}.bin"
    code.write_bytes(code_bytes(context, image))
    peers: list[Command] = [[require("objdump"), "-D", "-b", "binary", *options, code]]
    if elf:
        wrapped = code.with_suffix(".o")
        as_code = "--rename-section=.data=.text,alloc,code"
        wrap: Command = [require("llvm-objcopy-19"), "-I", "binary", "-O", elf[0], as_code]
        subprocess.run([*wrap, code, wrapped], check=True)
        peers.append([require("llvm-objdump-19"), "-d", f"--triple={elf[1]}", wrapped])
    return peers


def comparisons(context: Context) -> Iterator[Comparison]:
    corelib = "System.Private.CoreLib.dll"
    images = {
        "CoreLib": context.framework_file(corelib),
        "Xml": context.framework_file("System.Private.Xml.dll"),
        "C# compiler": context.installed("sdk/*/Roslyn/bincore/Microsoft.CodeAnalysis.CSharp.dll"),
        "F# compiler": context.installed("sdk/*/FSharp/FSharp.Compiler.Service.dll"),
        "CoreLib, arm64": context.in_corpus(f"r2r/frameworks/linux-arm64-10.*/{corelib}"),
        "CoreLib, arm": context.in_corpus(f"r2r/frameworks/linux-arm-*/{corelib}"),
        "CoreLib, x86": context.in_corpus(f"r2r/frameworks/win-x86-10.*/{corelib}"),
    }
    for name, image in images.items():
        if image is None:
            continue
        peers = peers_for(context, image)
        listing: Command = [context.aotscope, "disasm", image]
        memory = 100 if name.startswith("CoreLib") else None
        yield Comparison(f"{name}: text", listing, peers, at_least=10, memory_mib=memory)
        yield Comparison(f"{name}: JSON", [*listing, "--json"], peers, at_least=10)
        if name == "CoreLib":
            yield Comparison(f"{name}: text, one thread", [*listing, "-j", "1"], peers)
