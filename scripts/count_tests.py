"""Add up JUnit reports into one line, and fail if any test or runner did.

    count_tests.py EXIT_STATUS:REPORT...
"""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def count(exit_status: int, report: Path) -> Counter[str]:
    try:
        counts = Counter(map(outcome, ElementTree.parse(report).iter("testcase")))
    except (OSError, ElementTree.ParseError) as error:
        print(f"cannot read {report}: {error}", file=sys.stderr)
        return Counter(failed=1)
    # A program can crash or leak after its last test has passed.
    if exit_status != 0 and counts["failed"] == 0:
        counts["failed"] = 1
    return counts


def main() -> int:
    total: Counter[str] = Counter()
    for run in sys.argv[1:]:
        exit_status, report = run.split(":", 1)
        total += count(int(exit_status), Path(report))
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
