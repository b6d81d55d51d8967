"""The listing of an OAT file against llvm-objdump, and one address against the cheapest process."""

from collections.abc import Iterator

from harness import Command, Comparison, Context, Skip, require


def comparisons(context: Context) -> Iterator[Comparison]:
    found = {
        cpu: context.in_corpus(f"art/*-{cpu}/guava.odex") for cpu in ("arm64", "arm", "x86_64")
    }
    images = {cpu: image for cpu, image in found.items() if image is not None}
    if not images:
        raise Skip("the corpus has no art/VERSION-CPU/guava.odex")
    for cpu, image in images.items():
        # No symbol in a stripped file says that its code is Thumb.
        triple = ["--triple=thumbv8a"] if cpu == "arm" else []
        peer: Command = [require("llvm-objdump-19"), "-D", "-j", ".text", *triple, image]
        listing: Command = [context.aotscope, "disasm", image]
        yield Comparison(f"Guava, {cpu}: text", listing, [peer], at_least=20)
        yield Comparison(f"Guava, {cpu}: JSON", [*listing, "--json"], [peer])

        methods = [m for m in context.records("methods", image) if "dex_method_index" in m]
        address = methods[len(methods) // 2]["address"]
        queries: dict[str, Command] = {
            "symbolize": [context.aotscope, "symbolize", "--obj", image, address],
            "disasm @ADDRESS": [*listing, f"@{address}"],
        }
        for name, query in queries.items():
            yield Comparison(f"Guava, {cpu}: {name}", query, [["cat", "/dev/null"]], at_most=8)
