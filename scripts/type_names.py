"""Fails if two headers define a type of the same name in one namespace.

The linker would silently take the inline members of one for both.
"""

import collections
import re
import sys
from pathlib import Path

SOURCES = Path(__file__).parents[1] / "src"
MARK = re.compile(
    r"^namespace ([\w:]+) \{|^(\})  // namespace|"
    r"^(?:class|struct|enum class) (\w+)\b(?!::|<)[^;\n]*\{",
    re.MULTILINE,
)


def main() -> int:
    places = collections.defaultdict(list)
    for header in sorted(SOURCES.rglob("*.h")):
        namespaces: list[str] = []
        for opened, closed, name in MARK.findall(header.read_text()):
            if opened:
                namespaces.append(opened)
            elif closed:
                namespaces.pop()
            else:
                places["::".join([*namespaces, name])].append(str(header.relative_to(SOURCES)))
    twice = {name: headers for name, headers in places.items() if len(headers) > 1}
    for name, headers in twice.items():
        print(f"{name} is defined in {' and '.join(headers)}; rename one", file=sys.stderr)
    return 1 if twice else 0


if __name__ == "__main__":
    sys.exit(main())
