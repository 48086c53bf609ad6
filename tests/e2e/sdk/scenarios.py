"""For the scripts that drive a framework. Their one argument is the README's snippet."""

import contextlib
import io
import sys


def run_snippet(model):
    """Returns what it printed, and its variables."""
    variables = {"model": model}
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(sys.argv[1], variables)
    return printed.getvalue(), variables


def assert_in(text, *parts):
    assert all(part in text for part in parts), f"{parts} are not all in {text!r}"


@contextlib.contextmanager
def refused(kind, part):
    try:
        yield
    except kind as error:
        assert_in(str(error), part)
    else:
        raise AssertionError(f"nothing was refused with {part!r}")
