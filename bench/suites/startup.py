"""One query as a whole process, against the cheapest process there is."""

from collections.abc import Iterator

from harness import Comparison, Context

NOTHING = [["cat", "/dev/null"]]


def comparisons(context: Context) -> Iterator[Comparison]:
    images = {
        "CoreLib": context.framework_file("System.Private.CoreLib.dll"),
        "Xml": context.framework_file("System.Private.Xml.dll"),
        "CoreLib, arm64": context.in_corpus("r2r/frameworks/linux-arm64-10.*/*.CoreLib.dll"),
    }
    for name, image in images.items():
        if image is None:
            continue
        methods = context.records("methods", image)
        address = "@" + methods[len(methods) // 2]["address"]
        yield Comparison(f"info: {name}", [context.aotscope, "info", image], NOTHING, at_most=8)
        yield Comparison(
            f"disasm @ADDRESS: {name}",
            [context.aotscope, "disasm", image, address],
            NOTHING,
            at_most=8,
        )
