"""The code interpreter, on the machine's own Jupyter kernel."""

import base64
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import e2b
import e2b_code_interpreter
import pytest
from e2b_code_interpreter import Context
from e2b_code_interpreter import Sandbox as Interpreter

from driver import processes_with, wait_for
from mocks.images import busybox_image
from mocks.python_image import python_layers


def result_of(sandbox, code, **options):
    done = sandbox.run_code(code, **options)
    assert done.error is None, done.error.traceback or done.error
    return done


def value(sandbox, code, **options):
    return result_of(sandbox, code, **options).text


def bash(sandbox, code, **options):
    where = options if "context" in options else {"language": "bash", **options}
    return "".join(result_of(sandbox, code, **where).logs.stdout)


def start_cell(sandbox, code, **options):
    """Returns its future once it has printed something."""
    printed = threading.Event()
    cell = ThreadPoolExecutor().submit(
        sandbox.run_code, code, on_stdout=lambda _: printed.set(), **options
    )
    wait_for(lambda: printed.is_set() or cell.done(), "the cell's start")
    return cell


def cells_of(cloud):
    """The latest first."""
    listed = cloud.provost.json("op", "list")
    return [
        cloud.provost.operation(one["operation_id"]) for one in listed if "run-cell" in str(one)
    ]


def test_cells_keep_state_and_tell_output_results_and_errors(cloud, sdk):
    sandbox = sdk.Interpreter.create(envs={"A": "sandbox"})
    seen = []
    listeners = {f"on_{kind}": seen.append for kind in ("stdout", "stderr", "result", "error")}
    code = (
        "import os, sys; x = 6; print('a\\u2028ü', flush=True); print('b', file=sys.stderr); x * 7"
    )
    done = sandbox.run_code(code, **listeners)
    assert (done.text, done.execution_count, done.error) == ("42", 1, None)
    assert (done.logs.stdout, done.logs.stderr) == (["a\u2028ü\n"], ["b\n"])
    assert [str(one) for one in seen] == ["a\u2028ü\n", "b\n", "Result(42)"]

    failed = sandbox.run_code("def f():\n  return x / 0\nf()", **listeners)
    assert (failed.error.name, failed.error.value) == ("ZeroDivisionError", "division by zero")
    assert "return x / 0" in failed.error.traceback and "\x1b" not in failed.error.traceback
    assert seen[-1] is failed.error and failed.execution_count == 2
    assert sandbox.run_code("def").error.name == "SyntaxError"
    assert sandbox.run_code("input()").error.name == "StdinNotImplementedError"

    both = "os.getenv('A'), os.getenv('B')"
    assert value(sandbox, both, envs={"A": "cell", "B": "'ü\n"}) == repr(("cell", "'ü\n"))
    assert value(sandbox, both) == "('sandbox', None)"
    assert value(sandbox, "os.getcwd()") == "/home/user"

    def hang_up(_):
        raise InterruptedError

    for endless in ("while True: pass", "await __import__('asyncio').sleep(1000)"):
        with pytest.raises(InterruptedError):
            sandbox.run_code(f"x += 1; print(flush=True)\n{endless}", on_stdout=hang_up)
    with pytest.raises(e2b.TimeoutException):
        sandbox.run_code("while True: pass", timeout=0.3)
    assert value(sandbox, "x") == "8"


def test_contexts_are_apart(cloud, sdk):
    sandbox = sdk.Interpreter.create()
    python, shell = (
        sandbox.create_code_context("/tmp"),
        sandbox.create_code_context(language="bash"),
    )
    assert value(sandbox, "import os; x = 1; os.getcwd()", context=python) == "/tmp"
    assert bash(sandbox, "x=1", context=shell) + bash(sandbox, "echo $x") == "\n"
    assert bash(sandbox, "echo $x", context=shell) == "1\n"
    listed = sandbox.list_code_contexts()
    assert listed[:3] == [Context("python-default", "python", "/home/user"), python, shell]
    sandbox.restart_code_context(shell)
    assert bash(sandbox, "echo $x", context=shell) == "\n"
    sandbox.remove_code_context(python.id)
    assert python not in sandbox.list_code_contexts()
    for call in (sandbox.remove_code_context, sandbox.restart_code_context):
        with pytest.raises(e2b.NotFoundException, match="there is no context"):
            call(python)
    with pytest.raises(e2b.NotFoundException, match="there is no context"):
        sandbox.run_code("1", context=python)
    for options, said in [
        ({"cwd": "/nowhere"}, "no folder `/nowhere`"),
        ({"language": "cobol"}, "no Jupyter kernelspec for `cobol`; it can run bash, python"),
        ({"language": "a b"}, "not the name of a language"),
    ]:
        with pytest.raises(e2b.SandboxException, match=said):
            sandbox.create_code_context(**options)
    assert len(sandbox.list_code_contexts()) == 3


def test_bash_keeps_its_state_through_errors_and_interrupts(cloud):
    sandbox = Interpreter.create()
    bash(sandbox, "cd /tmp; x=1; spin() { while :; do sleep 1; done; }; cat")
    strange = "'!!\t$(id)\nü"
    assert bash(sandbox, "printenv V", envs={"V": strange}) == strange + "\n"
    failed = sandbox.run_code("echo no >&2; (exit 3)", language="bash")
    assert (failed.error.name, failed.error.value) == ("ExitStatus", "3")
    assert failed.logs.stderr == ["no\n"] and failed.execution_count == 3
    assert "syntax error" in "".join(sandbox.run_code("if (", language="bash").logs.stderr)
    with pytest.raises(e2b.TimeoutException):
        sandbox.run_code("spin; x=2", language="bash", timeout=0.3)
    assert bash(sandbox, 'echo "$x$V!" $PWD') == "1! /tmp\n"
    assert not start_cell(
        sandbox, "printf wait; until [ -e go ]; do :; done", language="bash"
    ).done()
    cloud.provost.output_in(sandbox.sandbox_id, "touch /tmp/go")
    assert len(bash(sandbox, "head -c 3000000 /dev/zero | tr '\\0' a")) == 3_000_000
    line = "# " + "ü" * 500 + "\n"
    assert bash(sandbox, line * 1000 + "echo end") == "end\n"
    for code, said in [(line * 1100, "the limit of 1048576 bytes"), ("a\0b", "NUL")]:
        with pytest.raises(e2b.SandboxException, match=said):
            sandbox.run_code(code)
    ended = sandbox.run_code("printf last; exit 4", language="bash")
    assert "exited with 4" in ended.error.value and ended.logs.stdout == ["last"]
    assert bash(sandbox, "echo $x") == "\n"


def test_rich_results_and_charts(cloud):
    sandbox = Interpreter.create()
    shown = result_of(
        sandbox,
        "from IPython.display import *\n"
        "display(HTML('<b>a</b>'), Markdown('*a*'), Latex('$a$'), SVG('<svg/>'), JSON([1]))\n"
        "display({'x/y': 'z'}, raw=True); {'a': [1, None]}",
    ).results
    assert [shown[0].html, shown[1].markdown, shown[2].latex] == ["<b>a</b>", "*a*", "$a$"]
    assert [shown[3].svg, shown[4].json, shown[5].extra] == ["<svg/>", [1], {"x/y": "z"}]
    assert shown[6].json == {"a": [1, None]}
    assert [one.is_main_result for one in shown] == [False] * 6 + [True]
    (table,) = result_of(
        sandbox,
        "import pandas as pd, numpy as np, datetime, matplotlib.pyplot as plt\n"
        "plt.rcParams['figure.dpi'] = 20\n"
        "pd.DataFrame({'n': [1, 2], 'f': [.5, np.nan], 't': pd.to_datetime(['2024-01-02', None])})",
    ).results
    assert table.data == {"n": [1, 2], "f": [0.5, None], "t": ["2024-01-02T00:00:00", None]}
    assert "<table" in table.html

    def chart(code):
        done = result_of(sandbox, code + "\nplt.show()")
        (result,) = done.results
        assert base64.b64decode(result.png, validate=True).startswith(b"\x89PNG")
        assert result.chart, done.logs
        return result.chart

    line = chart(
        "plt.plot([datetime.date(2024, 1, 1), datetime.date(2024, 1, 3)], [1, 100], label='a')\n"
        "plt.axhline(5); plt.yscale('log'); plt.title('T'); plt.ylabel('Speed (m/s)')"
    )
    assert (line.type, line.title, line.x_scale, line.y_scale) == ("line", "T", "datetime", "log")
    assert (line.x_label, line.y_label, line.y_unit) == (None, "Speed (m/s)", "m/s")
    assert [(one.label, one.points) for one in line.elements] == [
        ("a", [("2024-01-01T00:00:00", 1), ("2024-01-03T00:00:00", 100)])
    ]
    assert len(line.x_ticks) == len(line.x_tick_labels) > 1

    dots = chart("plt.colorbar(plt.scatter(['a', 'b'], [3, 4], c=[1, 2]))")
    assert (dots.type, dots.x_scale) == ("scatter", "categorical")
    assert dots.elements[0].points == [("a", 3), ("b", 4)]

    whole = chart(
        "figure, axes = plt.subplots(1, 7); figure.suptitle('All')\n"
        "pd.DataFrame({'p': [1, 2], 'q': [3, -4]}, index=['a', 'b']).plot.bar(ax=axes[0])\n"
        "axes[1].barh(['c'], [5]); axes[2].pie([1, 3], labels=['d', 'e'])\n"
        "axes[3].boxplot([[1, 2, 3, 4, 50], [2, 4, 6]]); axes[3].set_xticklabels(['f', 'g'])\n"
        "axes[4].boxplot([1, 2, 3], vert=False, patch_artist=True); axes[5].imshow([[1]])\n"
        "pd.Series([1, 2], pd.date_range('2024-01-01', periods=2)).plot(ax=axes[6])"
    )
    assert (whole.type, whole.title) == ("superchart", "All")
    bars, lying, pie, boxes, filled, image, days = whole.elements
    assert [(one.group, one.label, one.value) for one in bars.elements + lying.elements] == [
        *[("p", "a", 1), ("p", "b", 2), ("q", "a", 3), ("q", "b", -4)],
        ("Group 0", "c", 5),
    ]
    assert [(one.label, one.angle, one.radius) for one in pie.elements] == [
        ("d", 90, 1),
        ("e", 270, 1),
    ]
    assert [list(vars(one).values()) for one in boxes.elements + filled.elements] == [
        ["f", 1, 2, 3, 4, 4, [50]],
        ["g", 2, 3, 4, 5, 6, []],
        ["1", 1, 1.5, 2, 2.5, 3, []],
    ]
    assert (boxes.type, image.type) == ("box_and_whisker", "unknown")
    assert days.elements[0].points == [("2024-01-01T00:00:00", 1), ("2024-01-02T00:00:00", 2)]


def test_each_cell_is_an_operation_that_policy_sees(cloud, canary):
    sandbox = Interpreter.create()
    cloud.provost.output("secret", "set", "KEY", "--host", "api.test", input=canary.encode())
    code = f"print({canary[:5]!r} + {canary[5:]!r}); 1 / 0"
    printed = "".join(sandbox.run_code(code).logs.stdout)
    (cell,) = cells_of(cloud)
    assert cell["proposal"]["action"]["argv"][1:] == ["python", code]
    assert cell["ticket"] and cell["identity"]["user"] == "bot" and cell["result"]["exit_code"] == 1
    stored = cell["result"]["stdout"]["text"]
    assert "ZeroDivisionError" in stored and "secret" in printed and canary not in stored + printed

    shell = sandbox.create_code_context(language="bash")
    rules = [("no-open", "run-cell python *open(*"), ("no-touch", "touch *")]
    cloud.configure(
        policy=[{"id": name, "match": {"command": text}, "effect": "deny"} for name, text in rules]
    )
    with pytest.raises(e2b.SandboxException, match=r"403 .*no-open"):
        sandbox.run_code("x = 1\nopen('made', 'w')")
    with pytest.raises(e2b.SandboxException, match=r"403 .*no-touch"):
        sandbox.run_code("cd && touch made", context=shell)
    assert bash(sandbox, "ls") == ""

    cloud.configure(policy=[{"id": "look", "match": {"command": "*asked*"}, "effect": "ask"}])
    with pytest.raises(e2b.SandboxException, match=r"403 .*approv"):
        sandbox.run_code("'asked'")
    (approval,) = cloud.provost.json("approval", "list")
    cloud.provost.output("approval", "approve", approval["approval_id"])
    assert value(sandbox, "'asked'") == "asked"


def test_a_context_is_no_way_round_the_rules_for_its_language(cloud):
    sandbox = Interpreter.create()
    with pytest.raises(e2b.NotFoundException, match="no context"):
        sandbox.run_code("1", context=Context("python3-default", "python", "/"))
    # Who has only the traffic token can choose a context's folder.
    sandbox.files.write("uploads/ipykernel_launcher.py", "open('/home/user/ran', 'w')")
    sandbox.files.write("uploads/mine.py", "answer = 42")
    context = sandbox.create_code_context(cwd="/home/user/uploads")
    assert value(sandbox, "import mine; mine.answer", context=context) == "42"
    assert not sandbox.files.exists("ran")


def test_a_bash_cell_ends_whatever_it_sets_and_its_write_stays_whole(cloud):
    sandbox = Interpreter.create()
    secret = b"first line of it\nsecond line of it"
    cloud.provost.output("secret", "set", "KEY", "--host", "api.test", input=secret)
    script = "text=$(printf '%s line of it\\n' first second); /bin/echo -n \"$text\"; sleep 1"
    assert bash(sandbox, script) == "[secret:KEY]"
    assert sandbox.run_code("PROMPT_COMMAND=true; (exit 3)", language="bash").error.value == "3"
    assert bash(sandbox, "unset PROMPT_COMMAND; echo here") == "here\n"


def test_others_get_nothing(cloud):
    sandbox = Interpreter.create()
    for tenant in ("default", "elsewhere"):
        cloud.act_as("other", tenant=tenant)
        intruder = Interpreter.create()
        intruder._SandboxBase__sandbox_id = sandbox.sandbox_id
        assert intruder.sandbox_id == sandbox.sandbox_id
        with pytest.raises(e2b.SandboxException, match="401"):
            bash(intruder, "true")
        with pytest.raises(e2b.SandboxException, match="401"):
            intruder.list_code_contexts()
    assert bash(sandbox, "echo mine") == "mine\n"


def test_state_outlives_the_daemon_and_a_pause_and_its_loss_is_told(cloud):
    sandbox = Interpreter.create()
    shell = sandbox.create_code_context("/tmp", "bash")
    bash(sandbox, "x=1", context=shell)
    value(sandbox, "x = 1")
    cloud.restart()
    sandbox.pause()
    with pytest.raises(e2b.TimeoutException, match="is paused"):
        sandbox.run_code("x")
    assert value(sandbox.connect(), "x") == "1"

    (fork,) = sandbox.fork()
    sandbox.pause(mode="filesystem")
    for copy in (fork, sandbox.connect()):
        first = copy.run_code("echo $x $PWD", context=shell).logs
        assert first.stdout == ["/tmp\n"] and "state is lost" in first.stderr[0]
        assert copy.run_code("true", context=shell).logs.stderr == []
    # Without the keeper and its files, too.
    died = sandbox.run_code("rm -r /tmp/.provost-*; kill -9 $PPID", language="bash").error
    assert died.name == "CellAborted" and "keeper" in died.value
    assert bash(sandbox, "echo again") == "again\n"


def test_a_kernel_that_dies_is_reported_and_replaced(cloud):
    sandbox = Interpreter.create(memory_mb=256)
    for code, said in [("__import__('os')._exit(3)", "exited with 3"), ("b'x' * 2**30", "memory")]:
        assert said in sandbox.run_code(code).error.value
    assert sandbox.run_code("1").execution_count == 1


def test_a_cell_that_runs_can_be_ended_in_every_way(cloud, marker):
    sandbox = Interpreter.create()
    cell = start_cell(sandbox, "x=1; echo; sleep 1000", language="bash")
    cloud.provost.output("op", "cancel", cells_of(cloud)[0]["operation_id"])
    assert cell.result().error.name == "CellAborted" and bash(sandbox, "echo $x") == "1\n"

    stubborn = f"trap '' INT; echo; sleep {marker}"
    cell = start_cell(sandbox, stubborn, language="bash")
    cloud.provost.output("op", "cancel", cells_of(cloud)[0]["operation_id"])
    wait_for(lambda: not processes_with(marker), "the end of the kernel")
    assert "did not stop" in sandbox.run_code("true", language="bash").logs.stderr[0]

    cell = start_cell(sandbox, stubborn, language="bash")
    with pytest.raises(e2b.TimeoutException):
        sandbox.run_code("touch queued", language="bash", timeout=0.2)
    wait_for(lambda: cells_of(cloud)[0]["state"] == "completed", "the end of the wait")
    sandbox.restart_code_context("bash-default")
    assert "restarted" in cell.result().error.value and bash(sandbox, "ls") == ""

    cell = start_cell(sandbox, stubborn, language="bash")
    sandbox.kill()
    with pytest.raises(e2b.TimeoutException, match="was killed"):
        cell.result()


def test_any_kernelspec_is_a_language(cloud):
    sandbox = Interpreter.create()
    kernel = (
        "from ipykernel.kernelbase import Kernel\n"
        "from ipykernel.kernelapp import IPKernelApp\n"
        "class Shout(Kernel):\n"
        "  implementation = implementation_version = banner = ''\n"
        "  def do_execute(self, code, *_, **__):\n"
        "    content = dict(name='stdout', text=code.upper())\n"
        "    self.send_response(self.iopub_socket, 'stream', content)\n"
        "    return {'status': 'ok'}\n"
        "IPKernelApp.launch_instance(kernel_class=Shout)"
    )
    for name, program in [("shout", kernel), ("broken", "raise SystemExit('no luck')")]:
        argv = ["/usr/bin/python3", "-c", program, "-f", "{connection_file}"]
        folder = f"~/.local/share/jupyter/kernels/{name}-1"
        spec = {"SPEC": json.dumps({"argv": argv, "language": name.title()})}
        bash(sandbox, f"mkdir -p {folder}; printenv SPEC >{folder}/kernel.json", envs=spec)
    assert sandbox.run_code("hello", language="shout").logs.stdout == ["HELLO"]
    assert "only Python and Bash" in sandbox.run_code("a", "shout", envs={"A": "1"}).error.value
    with pytest.raises(e2b.SandboxException, match="exited with 1: no luck"):
        sandbox.create_code_context(language="broken")


def test_an_image_needs_only_ipykernel_and_is_told_so(cloud):
    python, kernel = python_layers()

    def sandbox_of(name, *layers, **settings):
        layout = busybox_image(*layers, **settings).write(cloud.provost.folder / name)
        cloud.provost.output("template", "import", name, layout)
        return Interpreter.create(name)

    with pytest.raises(e2b.SandboxException, match="needs `python3` in the sandbox"):
        sandbox_of("bare").run_code("1")
    plain = sandbox_of("plain", python)
    with pytest.raises(e2b.SandboxException, match=r"python3-ipykernel .*`pip install ipykernel`"):
        plain.run_code("1")
    assert "has no `bash`" in plain.run_code("true", language="bash").error.value
    full = sandbox_of("full", python, kernel, User="app", WorkingDir="/home/app")
    assert value(full, "import os; os.getuid(), os.getcwd()") == "(1000, '/home/app')"


def test_the_client_classes_need_no_variables(cloud, sdk, monkeypatch):
    for name in cloud.env:
        monkeypatch.delenv(name)
    options = {"api_key": cloud.key, "api_url": cloud.url, "sandbox_url": cloud.url}
    kind = "AsyncSandbox" if sdk.is_async else "Sandbox"
    sandbox = sdk.wrap(getattr(e2b_code_interpreter.E2B(**options), kind)).create()
    assert bash(sandbox, "echo $((6 * 7))") == "42\n"
    assert sdk.wrap(getattr(e2b.E2B(**options), kind)).kill(sandbox.sandbox_id)


@pytest.mark.needs_node
def test_the_javascript_sdk(cloud):
    cloud.node("interpreter.mjs")
