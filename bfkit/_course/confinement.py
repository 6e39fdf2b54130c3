"""Keeping a student's process to its own folder, by bubblewrap or else by Landlock and seccomp.

Run as a module, it confines itself as far as it must and becomes that process.
"""

import ctypes
import errno
import json
import os
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_IN_A_PREFIX = ["bin", "sbin", "lib", "lib64", "share", "pyvenv.cfg"]
_SYSTEM_FILES = ["/etc/ld.so.cache", "/etc/localtime", "/etc/alternatives", "/etc/fonts"]
_SYSTEM_FILES += ["/sys/devices/system/cpu"]
_PROCESS_FILES = ["/dev/urandom", "/proc/self", "/proc/cpuinfo"]
_MOST_MEMORY, _LARGEST_FILE = 8 << 30, 1 << 30

# From linux/landlock.h: the calls, and the rights up to its third version.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_RUN_AND_READ, _WRITE, _LIST, _ALL, _SCOPE_SIGNALS = 0b101, 0b10, 0b1000, 2**15 - 1, 0b10
_SIGNALS = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal"
# Landlock covers neither these ways out nor a file's mode, owner and times. A change of those
# seems to succeed, so that `shutil.copy` still works.
_REFUSED = "socket io_uring_setup setsid setpgid keyctl add_key request_key shmget msgget semget"
_IGNORED = """chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat
utimensat setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"""


def available() -> str | None:
    """The first of "bubblewrap" and "Landlock" that works here."""
    if sys.platform != "linux":
        return None
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "/bin/true"]
    if shutil.which("bwrap") and not subprocess.run(trial, capture_output=True).returncode:
        return "bubblewrap"
    with suppress(OSError):
        ctypes.CDLL("libseccomp.so.2")
        return "Landlock" if ctypes.CDLL(None).syscall(_CREATE_RULESET, None, 0, 1) >= 3 else None
    return None


def readable(libraries: Sequence[Path], hidden: Sequence[Path]) -> dict[str, list[str]]:
    """The system's programs, Python and the `libraries`: each root, and what is `hidden` in it."""
    prefixes = ["/", "/usr", "/usr/local", sys.prefix, sys.base_prefix]
    roots = {Path(prefix, part) for prefix in prefixes for part in _IN_A_PREFIX}
    roots |= {*map(Path, _SYSTEM_FILES), Path(sys.executable), _PACKAGE, *libraries}
    roots = {form for root in roots for form in (root, root.resolve()) if root.exists()}
    found = {}
    for root in sorted(root for root in roots if roots.isdisjoint(root.parents)):
        inside = [at for at in hidden if at.is_relative_to(root.resolve()) and at.exists()]
        found[str(root)] = [str(root / at.relative_to(root.resolve())) for at in sorted(inside)]
    return found


def command(method: str | None, roots: dict[str, list[str]], own: Path) -> list[str]:
    """What starts a student's process that may read the `roots`, and write only in `own`."""
    python = [sys.executable, "-P", "-m", __name__]
    if method == "bubblewrap":
        binds = []
        for root, hidden in roots.items():
            binds += ["--ro-bind", root, root]
            for at in hidden:
                binds += ["--tmpfs", at] if os.path.isdir(at) else ["--ro-bind", os.devnull, at]
        binds += ["--proc", "/proc", "--dev", "/dev", "--bind", str(own), str(own)]
        alone = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
        return [str(shutil.which("bwrap")), *alone, *binds, "--remount-ro", "/", *python]
    return [*python, str(own), json.dumps(roots)] if method == "Landlock" else python


def _around(path: Path, hidden: Sequence[Path]) -> Iterator[str]:
    """`path`, or if something hidden lies in it, all of its other parts but links."""
    if not any(each.is_relative_to(path) for each in hidden):
        yield str(path)
    elif path not in hidden:
        for part in path.iterdir():
            yield from () if part.is_symlink() else _around(part, hidden)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(f"the process could not be confined: error {ctypes.get_errno() or -result}")
    return result


def _landlock(own: str, roots: dict[str, list[str]]) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    has_scopes = libc.syscall(_CREATE_RULESET, None, 0, 1) >= 6
    handled = struct.pack("QQQ", _ALL, 0, _SCOPE_SIGNALS * has_scopes)
    ruleset = _checked(libc.syscall(_CREATE_RULESET, handled, len(handled), 0))
    rights = {own: _ALL, os.devnull: _RUN_AND_READ | _WRITE}
    for root in [*roots, *_PROCESS_FILES]:
        for at in _around(Path(root), [*map(Path, roots.get(root, []))]):
            rights[at] = _RUN_AND_READ
        if os.path.isdir(root):  # an import lists its folder, so the names there are no secret
            rights[root] = rights.get(root, 0) | _LIST
    for path, allowed in rights.items():
        rule = struct.pack("=Qi", allowed, opened := os.open(path, os.O_PATH))
        _checked(libc.syscall(_ADD_RULE, ruleset, 1, rule, 0))
        if path != "/proc/self":  # its rule lasts only while it is open
            os.close(opened)
    _checked(libc.prctl(1, 9, 0, 0, 0))  # be killed with the grader
    _checked(libc.prctl(38, 1, 0, 0, 0))  # gain no privileges, and next give up those of root
    _checked(libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24)))
    _checked(libc.syscall(_RESTRICT_SELF, ruleset, 0))
    _seccomp(f"{_REFUSED} {'' if has_scopes else _SIGNALS}".split())


def _seccomp(refused: list[str]) -> None:
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    rules, fail = ctypes.c_void_p(library.seccomp_init(0x7FFF0000)), 0x50000  # allow; give an errno
    datagram = struct.pack("IIQQ", 1, 7, 2, 2)  # argument 1 has this bit: it could name an address
    for name in [*refused, "socketpair", *_IGNORED.split()]:
        action = fail if name in _IGNORED.split() else fail | errno.EPERM
        conditions = [datagram] if name == "socketpair" else []
        call = 452 if name == "fchmodat2" else library.seccomp_syscall_resolve_name(name.encode())
        if call != -1:  # an older libseccomp lacks the newest names
            _checked(library.seccomp_rule_add_array(rules, action, call, len(conditions), datagram))
    _checked(library.seccomp_load(rules))


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
            resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_FILE, _LARGEST_FILE))
    if sys.argv[1:]:
        _landlock(sys.argv[1], json.loads(sys.argv[2]))
    from bfkit._course.in_kernel import serve  # only now, since its imports may start threads

    serve()
