"""`verify` over a whole framework, against objdump on the code of its CoreLib alone."""

from collections.abc import Iterator

from harness import Command, Comparison, Context

from suites.listing import peers_for


def comparisons(context: Context) -> Iterator[Comparison]:
    name = "System.Private.CoreLib.dll"
    corelibs = {
        "x64": context.framework_file(name),
        "arm64": context.in_corpus(f"r2r/frameworks/linux-arm64-10.*/{name}"),
        "arm": context.in_corpus(f"r2r/frameworks/linux-arm-*/{name}"),
        "x86": context.in_corpus(f"r2r/frameworks/win-x86-10.*/{name}"),
    }
    for cpu, corelib in corelibs.items():
        if corelib is None:
            continue
        objdump = peers_for(context, corelib)[:1]
        verify: Command = [context.aotscope, "verify", corelib.parent]
        yield Comparison(f"Framework, {cpu}", verify, objdump, at_least=1)
        if cpu == "x64":
            yield Comparison(f"Framework, {cpu}: one thread", [*verify, "-j", "1"], objdump)
