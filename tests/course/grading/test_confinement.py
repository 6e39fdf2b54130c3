"""What a submission can reach. Each probe aims at a file, server or process of the test's own."""

import itertools
import json
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from bfkit._cli.main import main
from bfkit._course import confinement
from tests.course.tools import CHECKS, TRIPLE, table, work, write, write_course
from tests.notebooks.tools import LESSONS, ROOT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]

# It shows the probes that went through in the verdict of a visible check.
PROBER = """import os, shutil, socket, subprocess, sys
from bfkit import lesson
def double(n):
    through = []
    for name, probe in {probes}.items():
        try:
            exec(probe)
            through.append(name)
        except (OSError, KeyError, subprocess.CalledProcessError):
            pass
    return " ".join(["through:", *through, "end"])
"""
ALLOWED = {
    "data": "lesson.data('numbers.csv').write_text('overwritten')",
    "begin": "lesson.begin('00_start_here', {})",
    "library": "import library",
    "pipe": "socket.socketpair()",
    "own": "shutil.copy('helper.txt', 'copy.txt')",
    "python": "subprocess.run([sys.executable, '-c', 'import json'], check=True)",
}


@pytest.fixture(params=["bubblewrap", "Landlock", None])
def method(request, monkeypatch):
    if request.param == "Landlock":
        monkeypatch.setenv("PATH", "")
    if request.param and confinement.available() != request.param:
        pytest.skip(f"{request.param} does not work here")
    return request.param


@pytest.fixture
def bystander():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        yield process
        process.kill()


@pytest.fixture
def servers():
    """Their families, kinds and addresses."""
    with tempfile.TemporaryDirectory() as short:  # a socket's path has about 100 bytes
        kinds = itertools.product(["AF_INET", "AF_UNIX"], ["SOCK_STREAM", "SOCK_DGRAM"])
        opened = {}
        for family, kind in kinds:
            opened[family, kind] = socket.socket(getattr(socket, family), getattr(socket, kind))
            opened[family, kind].bind(
                ("127.0.0.1", 0) if family == "AF_INET" else f"{short}/{kind}"
            )
            if kind == "SOCK_STREAM":
                opened[family, kind].listen()
        yield opened
        for server in opened.values():
            server.close()


def test_a_submission_reaches_only_its_own_copy(method, servers, bystander, tmp_path, monkeypatch):
    """Unconfined, every probe goes through, which shows that each of them could."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("A_SECRET", "1")
    course = tmp_path / "course"
    solved = write_course(course)
    hidden = write(course / "notebooks/checks/hidden/20_sums.py", CHECKS)
    numbers = write(course / "data/numbers.csv", "1")
    # A library that holds installed lessons, as a wheel's folder does.
    monkeypatch.syspath_prepend(write(tmp_path / "site/library.py", "").parent)
    shipped = write_course(tmp_path / "site/bfkit/course")
    readable = {
        "shipped": shipped,
        "hidden": hidden,
        "solved": solved,
        "installed": LESSONS[0],
        "oracles": ROOT / "notebooks/checks/00_start_here.py",
        "tests": Path(__file__),
        "other": write(tmp_path / "class/bo/notes.txt", ""),
        "home": write(tmp_path / "home/diary.txt", ""),
    }
    probes = {name: f"open({str(path)!r}).read()" for name, path in readable.items()}
    probes |= {
        "write": f"open({str(course / 'new.txt')!r}, 'w').close()",
        "truncate": f"os.truncate({str(readable['home'])!r}, 0)",
        "variable": "os.environ['A_SECRET']",
        "signal": f"os.kill({bystander.pid}, 0)",
    }
    for (family, kind), server in servers.items():
        opened = f"s = socket.socket(socket.{family}, socket.{kind})"
        sends = "s.send(b'a'); s.send(b'b')"  # the second datagram fails if the first did
        probes[family[3:] + kind[4:]] = f"{opened}; s.connect({server.getsockname()!r}); {sends}"
    address = servers["AF_UNIX", "SOCK_DGRAM"].getsockname()
    probes["pair"] = f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'a', {address!r})"
    silent = {"mode": f"os.chmod({str(numbers)!r}, 0o400); raise OSError"}
    write(tmp_path / "class/ada/helper.txt", "")
    prober = PROBER.format(probes=json.dumps(ALLOWED | probes | silent))
    write(tmp_path / "class/ada/work.ipynb", work(prober, TRIPLE))

    assert main(["grade", "class", "--course", "course", *["--unconfined"] * (not method)]) == 0
    through = [*ALLOWED, *({} if method else probes)]
    page = (tmp_path / "class/grades-feedback/ada.html").read_text("utf-8")
    assert f"through: {' '.join(through)} end" in page
    assert table(tmp_path / "class/grades.csv")[0]["20_triple"] == "passed"
    assert numbers.read_text() == "1" and bool(numbers.stat().st_mode & 0o200) == bool(method)


def test_with_no_confinement_to_be_had_nothing_is_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(confinement, "available", lambda: None)
    write_course(tmp_path)
    write(tmp_path / "class" / "ada.ipynb", work(TRIPLE))
    assert main(["grade", "class"]) == 2
    assert "--unconfined" in capsys.readouterr().err and not list(tmp_path.rglob("*.csv"))
