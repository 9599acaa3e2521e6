"""Uses `cofferdam serve --e2b` through E2B's Python SDK. Prints the id of the one sandbox that it leaves."""

import io
import os
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from e2b import (
    AuthenticationException,
    CommandExitException,
    FileNotFoundException,
    FileType,
    Sandbox,
    SandboxException,
    SandboxQuery,
    SandboxState,
    TimeoutException,
)


def refusal(kind: type[Exception], call: Callable[[], object]) -> str:
    try:
        call()
    except kind as error:
        return str(error)
    raise AssertionError(f"no {kind.__name__}")


def reaches(box: Sandbox, host: str) -> bool:
    request = rf"exec 3<>/dev/tcp/{host}/80 && printf 'GET / HTTP/1.0\r\nHost: {host}\r\n\r\n' >&3 && cat <&3"
    return "hello" in box.commands.run(f"({request}) || true").stdout


def commands(box: Sandbox) -> None:
    done = box.commands.run("echo $BOX $OWN ${PWD##*/}; echo é >&2", envs={"OWN": "a-private-value"}, cwd="docs")
    assert (done.stdout, done.stderr, done.exit_code) == ("box a-private-value docs\n", "é\n", 0)
    assert "code 3" in refusal(CommandExitException, lambda: box.commands.run("exit 3"))
    refusal(TimeoutException, lambda: box.commands.run("sleep 600", timeout=1))
    assert "force-push" in refusal(SandboxException, lambda: box.commands.run("touch never; git push -f"))
    assert not box.files.exists("never")

    reader = box.commands.run("od -An -tx1", background=True, stdin=True)
    assert [it.args[-1] for it in box.commands.list() if it.pid == reader.pid] == ["od -An -tx1"]
    reader.disconnect()
    again = box.commands.connect(reader.pid)
    box.commands.send_stdin(reader.pid, b"\xff\x00")
    box.commands.stream_input(reader.pid, ["a", b"b"])
    box.commands.close_stdin(reader.pid)
    assert again.wait().stdout == " ff 00 61 62\n"

    sleeper = box.commands.run("sleep 600", background=True)
    assert sleeper.kill()
    refusal(CommandExitException, sleeper.wait)
    assert not sleeper.kill()


def files(box: Sandbox) -> None:
    noise = os.urandom(9 << 20)
    assert box.files.write("/tmp/noise", io.BytesIO(noise), gzip=True).path == "/tmp/noise"
    assert box.files.read("/tmp/noise", format="bytes") == noise
    box.files.write_files([{"path": "scratch/a b.txt", "data": "1"}, {"path": "~/scratch/deep/b.txt", "data": "22"}])
    assert box.commands.run("cat scratch/a* scratch/deep/b.txt").stdout == "122"
    listed = [(it.name, it.type) for it in box.files.list("scratch", depth=2)]
    assert listed == [("a b.txt", FileType.FILE), ("deep", FileType.DIR), ("b.txt", FileType.FILE)]
    assert box.files.make_dir("scratch/-new; $(x)") and not box.files.make_dir("scratch/-new; $(x)")
    moved = box.files.rename("scratch/deep/b.txt", "scratch/other/c.txt")
    assert (moved.name, moved.size, box.files.get_info(moved.path).permissions) == ("c.txt", 2, "-rw-r--r--")
    box.files.remove("scratch")
    refusal(FileNotFoundException, lambda: box.files.read("scratch/a b.txt"))

    assert "syntax" in refusal(SandboxException, lambda: box.files.write("src/cart.py", "def total(:\n"))
    assert "Read(.env)" in refusal(SandboxException, lambda: box.files.read(".env"))
    assert "blocked" in refusal(SandboxException, lambda: box.files.rename(".env", "plain"))
    assert "blocked" in refusal(SandboxException, lambda: box.files.write(os.path.expanduser("~/.bashrc"), "x"))
    assert "does not support" in refusal(SandboxException, lambda: box.files.watch_dir("."))


def network(box: Sandbox) -> None:
    assert reaches(box, "api.test") and not reaches(box, "other.test")
    assert "refused other.test" in str(box.commands.run("getent hosts other.test || true").error)
    box.update_network({"allow_out": ["other.test"], "deny_out": ["0.0.0.0/0"]})
    assert not reaches(box, "api.test") and not reaches(box, "other.test")
    box.update_network({"allow_out": ["*.test"], "deny_out": ["0.0.0.0/0"]})
    assert reaches(box, "api.test") and not reaches(box, "other.test")
    box.update_network({"allow_out": ["0.0.0.0/0", "other.test"], "allow_internet_access": True})
    assert reaches(box, "api.test") and not reaches(box, "other.test")


def lifecycle(box: Sandbox) -> None:
    refusal(AuthenticationException, lambda: Sandbox.create(api_key="e2b_0000"))
    made = [Sandbox.create(metadata={"run": "r 1&%+é"}, idempotency_key=key) for key in ("a", "b", "c", "a")]
    pages, ids = Sandbox.list(SandboxQuery(metadata={"run": "r 1&%+é"}), limit=2), []
    while pages.has_next:
        ids.append([it.sandbox_id for it in pages.next_items()])
    assert ids == [[made[2].sandbox_id, made[1].sandbox_id], [made[3].sandbox_id]]
    assert [it.kill() for it in made] == [True, True, True, False] and not made[0].is_running()
    assert not Sandbox.list(SandboxQuery(started_after=datetime.now(UTC) + timedelta(hours=1))).next_items()

    box.set_timeout(7200)
    assert box.get_info().end_at > datetime.now(UTC) + timedelta(hours=1)
    box.commands.run("sleep 600 >/dev/null 2>&1 & echo $! >/tmp/pid")
    assert box.pause() and not box.pause() and not box.is_running()
    assert [it.sandbox_id for it in Sandbox.list(SandboxQuery(state=[SandboxState.PAUSED])).next_items()] == [
        box.sandbox_id
    ]
    Sandbox.connect(box.sandbox_id, timeout=600).commands.run("kill $(</tmp/pid)")

    dozing = Sandbox.create(timeout=1, allow_internet_access=False, lifecycle={"on_timeout": "pause"})
    for _ in range(900):
        if dozing.get_info().state == SandboxState.PAUSED:
            break
        time.sleep(0.1)
    assert not dozing.is_running() and not reaches(dozing.connect(timeout=600), "api.test") and dozing.kill()
    waking = Sandbox.create(lifecycle={"on_timeout": "pause", "auto_resume": True})
    assert waking.pause() and waking.files.read("README.md") == "# Shop\n" and waking.kill()


if __name__ == "__main__":
    sandbox = Sandbox.create(envs={"BOX": "box"}, timeout=900)
    for check in (commands, files, network, lifecycle):
        check(sandbox)
    sandbox.files.write("made/by/sdk.txt", "hello\n")
    print(sandbox.sandbox_id)
