"""`report` of CoreLib, against the listing that its page holds."""

import subprocess
from collections.abc import Iterator

from harness import Command, Comparison, Context

GOAL_MB = 25


def comparisons(context: Context) -> Iterator[Comparison]:
    corelib = context.framework_file("System.Private.CoreLib.dll")
    page = context.scratch / "report.html"
    report: Command = [context.aotscope, "report", corelib]
    subprocess.run([*report, "-o", page], capture_output=True, check=True)
    size = page.stat().st_size / 1e6
    name = f"CoreLib: a page of {size:.1f} MB, {'under' if size < GOAL_MB else 'OVER'} {GOAL_MB} MB"
    yield Comparison(name, report, [[context.aotscope, "disasm", corelib]])
