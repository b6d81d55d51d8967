"""`size` and `diff` of CoreLib, against its own listing."""

from collections.abc import Iterator

from harness import Command, Comparison, Context


def comparisons(context: Context) -> Iterator[Comparison]:
    name = "System.Private.CoreLib.dll"
    corelib = context.framework_file(name)
    if corelib is None:
        return
    listing: Command = [context.aotscope, "disasm", corelib]
    size: Command = [context.aotscope, "size", corelib]
    yield Comparison("size by kind", size, [listing], at_most=1)
    yield Comparison("size by method", [*size, "--by", "method", "--json"], [listing], at_most=1)
    # Equal files take no short cut, so CoreLib can stand in for an older one.
    older = context.in_corpus(f"r2r/frameworks/linux-x64-9.*/{name}") or corelib
    diff: Command = [context.aotscope, "diff", older, corelib]
    yield Comparison("diff of two CoreLibs", diff, [listing], at_most=3)
