"""Brings docs/reference up to date with the code: python -m tools.write_reference

It refuses to record a change that would break a program written against the recorded surface.
"""

import sys
from pathlib import Path

from tools.public_surface import breaks, surface
from tools.reference_pages import pages

REFERENCE = Path(__file__).parent.parent / "docs" / "reference"


def main() -> None:
    current = surface()
    released = {file: (REFERENCE / file).read_text() for file in current if (REFERENCE / file).exists()}
    if broken := breaks(released, current):
        sys.exit("\n".join(["These changes would break users' programs:", *broken]))
    for file, text in (current | pages()).items():
        (REFERENCE / file).write_text(text)


if __name__ == "__main__":
    main()
