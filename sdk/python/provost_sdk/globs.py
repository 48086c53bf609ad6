"""The patterns of `hide`, read as the daemon reads them."""

import re
from collections.abc import Callable

from .errors import invalid

_TOKEN = re.compile(r"\\(.)|\[([!^]?+)(\]?+[^\]]*)\]|(\*+)|(.)", re.DOTALL)


def _translate(token: re.Match[str]) -> str:
    escaped, negation, members, stars, letter = token.groups()
    if members is not None:
        choices = "".join(member if member == "-" else re.escape(member) for member in members)
        return f"(?!/)[{'^' if negation else ''}{choices}]"
    if stars:
        return "[^/]*"
    return "[^/]" if letter == "?" else re.escape(escaped or letter)


def _expression(pattern: str) -> str:
    names = [name for name in pattern.split("/") if name]
    is_anchored = pattern.startswith("/") or len(names) > 1
    names = [name for name in names if name != "."]
    # What is misread would be sent, so all that is in doubt is refused.
    is_foreign = re.search(r"^!|\{.*,.*\}|\[[^\]]*(\\|\[[:=.])", re.sub(r"\\[!{\[]", "", pattern))
    if not pattern or ".." in names or is_foreign:
        raise invalid(f"cannot hide `{pattern}`: write it like .env, *.log or build/**")
    if not names or names[-1] == "**":
        names.append("*")
    return "".join(
        "(?:[^/]+/)*" if name == "**" else _TOKEN.sub(_translate, name) + "/"
        for name in (names if is_anchored else ["**", *names])
    )


def matcher(patterns: list[str]) -> Callable[[str], bool]:
    """Tells whether a relative path, or a folder above it, matches any of them."""
    try:
        expressions = [re.compile(_expression(pattern)) for pattern in patterns]
    except re.error as error:
        raise invalid(f"cannot hide {patterns}: {error.msg}") from None
    return lambda path: any(expression.match(path + "/") for expression in expressions)
