"""`place` is a provider of the type that a test's parameter names. `user` has a daemon for it."""

import os

import pytest

from engines.places import Place


def on(*kinds):
    """Runs a test, or those of a file, on each of these. One worker has all tests of a type."""

    def marks(kind):
        needs = [pytest.mark.needs_kubectl] if kind == "kubernetes" else []
        return [pytest.mark.needs_root, pytest.mark.xdist_group(kind), *needs]

    cases = [pytest.param(kind, marks=marks(kind)) for kind in kinds]
    return pytest.mark.parametrize("kind", cases)


class Places:
    """Keeps the last one, which the next test is likely to want too."""

    def __init__(self, programs):
        self.programs = programs
        self.last = None

    def get(self, kind):
        if self.last is None or self.last.kind != kind:
            self.close()
            self.last = Place(self.programs, kind).__enter__()
            with self.last.network():
                self.last.user = self.last.new_user()
        return self.last

    def close(self):
        if self.last is not None:
            self.last.close()
            self.last = None


@pytest.fixture(scope="session")
def places(programs):
    kept = Places(programs)
    yield kept
    kept.close()


@pytest.fixture
def place(places, kind):
    found = places.get(kind)
    with found.network():
        yield found


@pytest.fixture
def user(place):
    """Shared with other tests, but with an empty workspace and no rules."""
    shared = place.user
    shared.workspace = shared.make_folder(os.urandom(4).hex())
    place.configure(shared)
    yield shared
    place.configure(shared)
    place.destroy_all(shared)
    place.await_nothing_left(shared)


@pytest.fixture
def own_user(place):
    """With a home of its own, for a test that changes the provider's settings or state."""
    own = place.new_user()
    yield own
    place.finish(own)
