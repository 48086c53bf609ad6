"""The blocking client. Each method is that of the async one, with its signature and its code."""

import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, cast

from .address import StrPath
from .browser import AsyncBrowser, CdpEndpoint
from .client import DEFAULT_RETRIES, AsyncProvost
from .desktop import AsyncDesktop
from .environment import AsyncEnvironment
from .operation import AsyncOperation
from .types import EnvironmentRecord
from .wire import BlockingWire

Core = TypeVar("Core")
Arguments = ParamSpec("Arguments")
T = TypeVar("T")
Handle = TypeVar("Handle")


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
        # Only an `on_output` of the caller's can have suspended it.
        coroutine.throw(TypeError("an async `on_output` needs AsyncProvost"))
    except StopIteration as end:
        return cast(T, end.value)
    raise AssertionError("the coroutine went on after an error")


class _Facade(Generic[Core]):
    def __init__(self, core: Core) -> None:
        self._core = core


def _giving(
    handle: Callable[[T], Handle],
    method: Callable[Concatenate[Core, Arguments], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[_Facade[Core], Arguments], Handle]:
    def call(self: _Facade[Core], /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Handle:
        return handle(_finish(method(self._core, *args, **kwargs)))

    functools.update_wrapper(call, method)
    return call


def _blocking(
    method: Callable[Concatenate[Core, Arguments], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[_Facade[Core], Arguments], T]:
    return _giving(lambda value: value, method)


def _iterating(
    method: Callable[Concatenate[Core, Arguments], AsyncGenerator[T, None]],
) -> Callable[Concatenate[_Facade[Core], Arguments], Generator[T, None, None]]:
    def call(
        self: _Facade[Core], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Generator[T, None, None]:
        items = method(self._core, *args, **kwargs)
        try:
            while True:
                yield _finish(items.__anext__())
        except StopAsyncIteration:
            return
        finally:
            _finish(items.aclose())

    functools.update_wrapper(call, method)
    return call


class Operation(_Facade[AsyncOperation]):
    @property
    def id(self) -> str:
        return self._core.id

    observe = _blocking(AsyncOperation.observe)
    wait = _blocking(AsyncOperation.wait)
    output = _blocking(AsyncOperation.output)
    send_input = _blocking(AsyncOperation.send_input)
    signal = _blocking(AsyncOperation.signal)
    resize = _blocking(AsyncOperation.resize)
    cancel = _blocking(AsyncOperation.cancel)
    record = _blocking(AsyncOperation.record)
    explain = _blocking(AsyncOperation.explain)
    artifacts = _blocking(AsyncOperation.artifacts)
    receipt = _blocking(AsyncOperation.receipt)
    stream = _iterating(AsyncOperation.stream)


class Browser(_Facade[AsyncBrowser]):
    def cdp_endpoint(self) -> CdpEndpoint:
        """Where a CDP client attaches. The headers hold the token."""
        return self._core.cdp_endpoint()

    navigate = _blocking(AsyncBrowser.navigate)
    back = _blocking(AsyncBrowser.back)
    forward = _blocking(AsyncBrowser.forward)
    reload = _blocking(AsyncBrowser.reload)
    snapshot = _blocking(AsyncBrowser.snapshot)
    screenshot = _blocking(AsyncBrowser.screenshot)
    click = _blocking(AsyncBrowser.click)
    hover = _blocking(AsyncBrowser.hover)
    drag = _blocking(AsyncBrowser.drag)
    type = _blocking(AsyncBrowser.type)
    press = _blocking(AsyncBrowser.press)
    select = _blocking(AsyncBrowser.select)
    upload = _blocking(AsyncBrowser.upload)
    scroll = _blocking(AsyncBrowser.scroll)
    wait = _blocking(AsyncBrowser.wait)
    dialog = _blocking(AsyncBrowser.dialog)
    tabs = _blocking(AsyncBrowser.tabs)
    open_tab = _blocking(AsyncBrowser.open_tab)
    switch_tab = _blocking(AsyncBrowser.switch_tab)
    close_tab = _blocking(AsyncBrowser.close_tab)
    viewport = _blocking(AsyncBrowser.viewport)
    cookies = _blocking(AsyncBrowser.cookies)
    clear_cookies = _blocking(AsyncBrowser.clear_cookies)
    start_recording = _blocking(AsyncBrowser.start_recording)
    stop_recording = _blocking(AsyncBrowser.stop_recording)
    downloads = _blocking(AsyncBrowser.downloads)
    recordings = _blocking(AsyncBrowser.recordings)


class Desktop(_Facade[AsyncDesktop]):
    screenshot = _blocking(AsyncDesktop.screenshot)
    windows = _blocking(AsyncDesktop.windows)
    click = _blocking(AsyncDesktop.click)
    move = _blocking(AsyncDesktop.move)
    drag = _blocking(AsyncDesktop.drag)
    scroll = _blocking(AsyncDesktop.scroll)
    type = _blocking(AsyncDesktop.type)
    press = _blocking(AsyncDesktop.press)
    focus = _blocking(AsyncDesktop.focus)
    close = _blocking(AsyncDesktop.close)
    wait = _blocking(AsyncDesktop.wait)
    resize = _blocking(AsyncDesktop.resize)


class Environment(_Facade[AsyncEnvironment]):
    """Leaving its `with` block destroys it. `record` is from the last call that changed it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.destroy()

    @property
    def id(self) -> str:
        return self._core.id

    @property
    def record(self) -> EnvironmentRecord:
        return self._core.record

    @property
    def browser(self) -> Browser:
        return Browser(self._core.browser)

    @property
    def desktop(self) -> Desktop:
        return Desktop(self._core.desktop)

    @staticmethod
    def _of(core: AsyncEnvironment) -> "Environment":
        return Environment(core)

    exec = _blocking(AsyncEnvironment.exec)
    start = _giving(Operation, AsyncEnvironment.start)
    verify = _blocking(AsyncEnvironment.verify)
    run_task = _blocking(AsyncEnvironment.run_task)
    read_file = _blocking(AsyncEnvironment.read_file)
    write_file = _blocking(AsyncEnvironment.write_file)
    upload_file = _blocking(AsyncEnvironment.upload_file)
    download_file = _blocking(AsyncEnvironment.download_file)
    edit_file = _blocking(AsyncEnvironment.edit_file)
    list_files = _blocking(AsyncEnvironment.list_files)
    stat = _blocking(AsyncEnvironment.stat)
    make_folder = _blocking(AsyncEnvironment.make_folder)
    watch = _iterating(AsyncEnvironment.watch)
    move_file = _blocking(AsyncEnvironment.move_file)
    remove_file = _blocking(AsyncEnvironment.remove_file)
    refresh = _blocking(AsyncEnvironment.refresh)
    update = _blocking(AsyncEnvironment.update)
    heartbeat = _blocking(AsyncEnvironment.heartbeat)
    pause = _blocking(AsyncEnvironment.pause)
    resume = _blocking(AsyncEnvironment.resume)
    snapshot = _blocking(AsyncEnvironment.snapshot)
    fork = _giving(_of, AsyncEnvironment.fork)
    destroy = _blocking(AsyncEnvironment.destroy)


class _OnBlockingWire(AsyncProvost):
    _make_wire = BlockingWire


class Provost(_Facade[AsyncProvost]):
    """The arguments default to PROVOST_URL, PROVOST_TOKEN, PROVOST_CA_FILE and PROVOST_HOME.

    Without a URL it uses the daemon of that home, and starts it if need be. Threads can share it.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        ca_file: StrPath | None = None,
        home: StrPath | None = None,
        retries: int = DEFAULT_RETRIES,
    ) -> None:
        super().__init__(_OnBlockingWire(url, token, ca_file=ca_file, home=home, retries=retries))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def operation(self, operation_id: str) -> Operation:
        """A handle, for which nothing is sent."""
        return Operation(self._core.operation(operation_id))

    close = _blocking(AsyncProvost.close)
    run = _blocking(AsyncProvost.run)
    start = _giving(Operation, AsyncProvost.start)
    submit = _blocking(AsyncProvost.submit)
    call = _blocking(AsyncProvost.call)
    run_task = _blocking(AsyncProvost.run_task)
    report = _blocking(AsyncProvost.report)
    capabilities = _blocking(AsyncProvost.capabilities)
    operations = _blocking(AsyncProvost.operations)
    create_environment = _giving(Environment, AsyncProvost.create_environment)
    environment = _giving(Environment, AsyncProvost.environment)
    environments = _blocking(AsyncProvost.environments)
    snapshots = _blocking(AsyncProvost.snapshots)
    remove_snapshot = _blocking(AsyncProvost.remove_snapshot)
    create_profile = _blocking(AsyncProvost.create_profile)
    profiles = _blocking(AsyncProvost.profiles)
    profile = _blocking(AsyncProvost.profile)
    revoke_profile = _blocking(AsyncProvost.revoke_profile)
    export_profile = _blocking(AsyncProvost.export_profile)
    import_profile = _blocking(AsyncProvost.import_profile)
    approvals = _blocking(AsyncProvost.approvals)
    approve = _blocking(AsyncProvost.approve)
    deny = _blocking(AsyncProvost.deny)
    read_artifact = _blocking(AsyncProvost.read_artifact)
    save_artifact = _blocking(AsyncProvost.save_artifact)
    request = _blocking(AsyncProvost.request)
