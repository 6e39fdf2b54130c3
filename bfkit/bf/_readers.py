"""Tasks and programs from files. Nothing that could change a task's meaning is ignored in silence.

A JSON case's keys are columns too. Names are compared by their letters and digits,
so `heldOut` is `held out`. Lessons and sweeps take no options, so a message says what to change in
the file, and every option has such an equivalent.
"""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from bfkit._support import files, validate
from bfkit._support.validate import at_most, brief
from bfkit.bf.machine import LONGEST_CODE, MAX_BASE, MAX_STEPS, SOLUTIONS_HEADING
from bfkit.bf.task import MOST_CASES, Task, check_cases, check_padding
from bfkit.errors import InputError

FORMAT_VERSION, MOST_BYTES, MOST_COLUMNS = 1, 50_000_000, 1000
MOST_ITEMS = 1_100_000  # lines, JSON's lists, or values in one: a full spreadsheet has fewer rows
SIDES, ROLES = ("input", "output"), ("input", "output", "held_out", "base")
# The first spelling that a file has wins, so that `i` beside `input` stays a counter.
_SPELLINGS = {
    "input": ["inputs?(?:text)?", "in|stdin", "x", "i"],
    "output": ["(?:outputs?|expectedoutput)(?:text)?", "out|stdout|expected|target", "y", "o"],
    "base": ["base", "modulus|modulo|mod|radix"],
}
_TRAINING = re.compile("(is)?train(ing)?(set|cases|examples|data)?")
_UNSEEN = "h[eo]ldout|tests?|testing|val|validation|eval|evaluation|dev|unseen"
_HELD_OUT = re.compile(f"(is)?({_UNSEEN})(set|cases?|examples|data)?")
_YES, _NO = {"yes", "y", "true", "1", "x"}, {"no", "n", "false", "0", ""}
_COMMENTS = "notes?|comments?|remarks?|description|name|title|author|source|date|difficulty|level"
_DESCRIPTIVE = re.compile(rf"(.* )?({_COMMENTS}|id|index|no|number|len|length)|actual.*|column 1")
_PARTS = "(in|out)puts?|expected|split|fold|partition|h[eo]ld(out)?|train(ing)?"
_SUGGESTIVE = re.compile(rf"^[xy]$|\b({_PARTS}|base|mod(ulus|ulo)?|radix|wraps?|alphabet|bits)\b")
_BASE_LINE = re.compile(r"(?im)^[^\w\n]*(base|modulus|radix)[^\w\n]*(\d+)[^\w\n]*$")  # in a title
_WHOLE = re.compile(r"[+-]?\d{1,20}(\.00?)?")
_NUMBERS = re.compile(r"([\d\s,;|()[\]]|(?<!\d)[+−-](?=\d))+")
_NO_LIST = re.compile(r"[1-9]\d{0,2}(?=.*[,\s]0)([,\s]\d{3})+|(0|[1-9]\d*),0\d+")  # 1,000 or 7,00
_GROUPED = re.compile(r"([1-9]\d{0,2}(?:,\d\d){0,3}(?:[,\xa0\u202f]\d{3}){1,3})(\.00?)?")

Columns = dict[str, list]  # each one's cells, with None for a case that lacks it
Named = Mapping[str, list[str]]  # the spellings that the user gave for each role, and to "ignore"


class _Table(NamedTuple):
    labels: list[str]  # what a message calls each case
    columns: Columns
    about: dict[str, Any]  # JSON's own keys, with None for a list of cases; a base above a header


def read_program(path: files.PathLike) -> str:
    """The eight symbols in a text file. All else is a comment, and so is a first line of `#!`."""
    text = files.read_text(validate.path("path", path), 4 * LONGEST_CODE)
    if text.startswith(SOLUTIONS_HEADING):
        raise InputError(f"{path} lists many programs: copy one of its lines to a file of its own")
    if not (code := re.sub(r"\A#!.*|[^][><+\-.,]", "", text)):
        raise InputError(f"{path} holds none of BF's symbols, > < + - [ ] . ,")
    return code


def read_task(
    path: files.PathLike,
    *,
    base: int | None = None,
    text: bool | str = False,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    ignore: str | Sequence[str] = (),
) -> Task:
    """A task from a JSON file, or from a CSV file with `input` and `output` columns.

    `base` replaces the file's own, or 256. With `text=True` both columns are text, read as UTF-8
    bytes; `text="input"` or `"output"` says so of one. `columns` names the columns or keys that
    hold the "input", "output", "held_out" or "base", and `ignore` those that mean nothing. The
    task's `notes` say what was read and what was left unused.
    """
    validate.choice("text", text, [False, True, *SIDES])
    as_text = [side for side in SIDES if text in (True, side)]
    base = None if base is None else validate.whole("base", base, 2, MAX_BASE)
    if not isinstance(columns, Mapping | None):
        raise InputError(f"columns must be like {{'input': 'a'}}, not {brief(columns)}")
    given = {validate.choice("role", role, ROLES): names for role, names in (columns or {}).items()}
    named = {role: _spellings(names) for role, names in (given | {"ignore": ignore}).items()}
    content = files.read_text(path := validate.path("path", path), MOST_BYTES)
    is_json = path.suffix.lower() == ".json" or re.match(r"\s*(\{|\[\s*[\[{\]])", content)
    try:
        table = _json(content, named) if is_json else _csv(content, named, bool(as_text))
        return _task(path.stem, table, named, base, as_text)
    except (ValueError, RecursionError) as error:  # json's own too
        raise InputError(f"{path}: {error}") from None


def _spelling(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())


def _words(name: str) -> str:
    from bfkit._support import tables

    return " ".join(tables.words(name))


def _is_text(name: str) -> bool:
    return bool(re.fullmatch("(inputs?|outputs?|expectedoutput)text", _spelling(name)))


def _spellings(names: Any) -> list[str]:
    return list(map(_spelling, names if isinstance(names, list | tuple) else [names]))


def _find(role: str, names: Collection[str], named: Named) -> list[str]:
    """The column for a role, or for a side its numbered columns in order."""
    spelled = {name: _spelling(name) for name in names if _spelling(name) not in named["ignore"]}
    if role in named:
        return [name for wanted in named[role] for name in spelled if spelled[name] == wanted]
    for pattern in _SPELLINGS.get(role, ()):
        numbered = {n: re.fullmatch(rf"(?:{pattern})(\d*)", each) for n, each in spelled.items()}
        places = {name: int(found[1] or -1) for name, found in numbered.items() if found}
        if len(whole := [name for name in places if places[name] < 0]) > 1:
            raise InputError(f"it has {len(whole)} {role} columns; keep one")
        if whole or (places and role in SIDES):
            return whole or sorted(places, key=places.__getitem__)
    return []


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        twice = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the name {brief(twice)} is given twice; rename or delete one")
    return fields


def _csv(content: str, named: Named, any_text: bool) -> _Table:
    from bfkit._support import tables

    def is_header(names: list[str]) -> bool:
        return all(_find(side, names[:MOST_COLUMNS], named) for side in SIDES)

    if not (header := tables.find_header(content, is_header)):
        raise InputError(
            "no row names the columns input and output. Put those headings above the cases"
            " (bf.read_task also takes columns={'input': NAME, 'output': NAME})"
        )
    at_most("it", content.count("\n"), MOST_ITEMS, "lines")
    line, separator, names = header
    at_most("it", len(names), MOST_COLUMNS, "columns")
    _once_each([(n, None) for n in names if n and not _DESCRIPTIVE.fullmatch(_words(n))])
    verbatim = any_text or any(map(_is_text, names))
    table: Any = tables.parse(content, is_header, verbatim=verbatim, most_rows=MOST_CASES)
    lines = content.split("\n", line)
    if verbatim and all(f"{separator} " in part for part in lines[line - 1 :]):
        raise InputError(f"spaces count in text, so remove those that follow each {separator!r}")
    columns = {name: cells.tolist() for name, cells in table.items()}
    if any(_HELD_OUT.fullmatch(_spelling(said)) for said in re.findall("(?m)^#.*", lines[-1])):
        raise InputError("a comment cannot hold cases out: give them yes in a column held_out")
    about = dict(_BASE_LINE.findall("\n".join(lines[: line - 1])))
    return _Table([f"row {number}" for number in table.index], columns, about)


def _json(content: str, named: Named) -> _Table:
    at_most("it", content.count("[") + content.count("{"), MOST_ITEMS, "lists and objects")
    try:
        about = json.loads(content, object_pairs_hook=_once_each)
    except json.JSONDecodeError as error:
        raise InputError(f"this is not valid JSON at line {error.lineno}: {error.msg}") from None
    about = about if isinstance(about, dict) else {"cases": about}
    keys = _once_each([(_spelling(key) or key, key) for key in about])
    validate.check_version("it", _unquoted(about.get(keys.get("version"), 1)), FORMAT_VERSION)
    words = [w for w in keys if w not in named["ignore"] and not isinstance(about[keys[w]], str)]
    training = [w for w in words if w in ("examples", "data") or _TRAINING.fullmatch(w)]
    held_out = [w for w in words if w in named.get("held_out", ()) or _HELD_OUT.fullmatch(w)]
    if not (training := ["cases"] if "cases" in words else training[:1]):
        raise InputError('it needs "cases": [{"input": [...], "output": [...]}, ...]')
    labels: list[str] = []
    cases: list = []
    for word in training + held_out:
        listed, about[keys[word]] = about[keys[word]] or [], None
        if not isinstance(listed, list):
            raise InputError(f"{brief(keys[word])} must be a list of cases, not {brief(listed)}")
        if word == "data" and isinstance(names := about.get("columns"), list):  # pandas's "split"
            names = list(map(str, names))
            listed = [dict(zip(names, r, strict=True)) if type(r) is list else r for r in listed]
        at_most("it", len(cases := cases + listed), MOST_CASES, "cases")
        labels += [f"{'held-out ' * (word in held_out)}case {n + 1}" for n in range(len(listed))]
    return _Table(labels, _as_columns(cases, named), about)


def _as_columns(cases: list, named: Named) -> Columns:
    """A case is an object, or a pair. Keys that differ only in spelling are one column."""
    keys = dict.fromkeys(key for case in cases if isinstance(case, dict) for key in case)
    at_most("it", len(keys), MOST_COLUMNS, "keys in its cases")
    sides = [[*_find(side, {_spelling(key) for key in keys}, named), side][0] for side in SIDES]
    names = {_spelling(key): key for key in reversed([*keys, *sides])}
    columns: Columns = {names[_spelling(key)]: [None] * len(cases) for key in [*keys, *sides]}
    for number, case in enumerate(cases):
        is_pair = isinstance(case, list) and len(case) == 2
        cells = case.items() if isinstance(case, dict) else zip(sides, case if is_pair else ())
        for word, cell in _once_each([(_spelling(key), cell) for key, cell in cells]).items():
            columns[names[word]][number] = cell
    return columns


def _base(table: _Table, keys: list[str]) -> int:
    cells = [cell for key in keys for cell in [*table.columns.get(key, ()), table.about.get(key)]]
    bases = {validate.whole("base", _unquoted(cell), 2, MAX_BASE) for cell in cells if _mark(cell)}
    if len(bases) > 1:
        raise InputError(f"a task has one base, and this has {brief(sorted(bases))}")
    return min(bases, default=256)


def _task(name: str, table: _Table, named: Named, base: int | None, as_text: list[str]) -> Task:
    labels, columns, about = table
    used, unused = _roles(table, named)
    base = base or _base(table, used["base"])
    cells = [cell for side in SIDES for key in used[side] for cell in columns[key]]
    if cells and not as_text and all(re.fullmatch(r"\d{1,20},0", str(cell)) for cell in cells):
        raise InputError(f"{cells[0]!r} may be one formatted number or two; write 4, or 4 0")
    split: tuple[list, list] = [], []
    for row, label in enumerate(labels):
        said = {_is_held_out(key, columns[key][row]) for key in used["held_out"]}
        if None in said or len(said) > 1:
            raise InputError(f"{label}: held_out must be yes or no, or else train or test")
        split[True in said or label.startswith("held-out")].append(row)
    as_text += [side for side in SIDES if any(map(_is_text, used[side]))]
    for side in SIDES:
        if side not in as_text and _may_be_bits([c for key in used[side] for c in columns[key]]):
            raise InputError(f"{side}s such as 011 may be bits or one number; write 0 1 1, or 11")

    def read(row: int, side: str) -> list:
        cells = [columns[key][row] for key in used[side]]
        try:
            return _joined(cells, base, side in as_text, side in named)
        except InputError as error:
            raise InputError(f"{labels[row]}, {side}: {error}") from None

    # Reading every row takes seconds, so a file that is too large is refused by its longest.
    for side, most in (("input", MAX_STEPS), ("output", MOST_BYTES)):
        sizes = {row: sum(len(str(columns[key][row])) for key in used[side]) for row in split[0]}
        if sizes:
            check_padding(len(sizes), len(read(max(sizes, key=sizes.__getitem__), side)[:most]))
    pairs = ([read(row, side) for side in SIDES] for row in range(len(labels)))
    cases = check_cases(zip(labels, pairs), base)
    sources = "; ".join(f"{role} from {_listed(keys)}" for role, keys in used.items() if keys)
    counts = f"{len(split[0]):,} training and {len(split[1]):,} held-out cases"
    notes = [f"Read {counts} in base {base}: {sources}."]
    notes += [f"Left unused: {_listed(unused)}."] if unused else []
    own = [value for key, value in about.items() if _spelling(key) == "name" and value]
    training, held_out = ([cases[row] for row in rows] for rows in split)
    return Task(str(own[0]) if own else name, base, training, held_out, notes=notes)


def _may_be_bits(cells: list) -> bool:
    """All are made of 0 and 1, and one starts with a 0 that no number would."""
    are_binary = all(re.fullmatch("[ ']*[01]*[ ']*", str(cell)) for cell in cells if cell)
    return are_binary and any(re.match("[ ']*0[01]", str(cell)) for cell in cells)


def _listed(names: Collection[str]) -> str:
    return brief(", ".join(names))[1:-1]


def _roles(table: _Table, named: Named) -> tuple[dict[str, list[str]], list[str]]:
    """Each role's columns or keys, and the others. One that might matter is refused."""
    _, columns, about = table
    for wanted in {word for words in named.values() for word in words}:
        if wanted not in _spellings([*columns, *about]):
            raise InputError(f"it has no column or key {wanted!r}, only {_listed(columns)}")
    used, unused = {role: _find(role, columns, named) for role in ROLES}, []
    used["base"] += _find("base", about, named)
    taken = {name for names in used.values() for name in names}
    keys = [(key, [value]) for key, value in about.items() if value is not None]
    for name, cells in [*columns.items(), *keys]:
        is_key, is_ignored = name not in columns, _spelling(name) in named["ignore"]
        if name in taken or (is_key and _spelling(name) in ("name", "version")):
            continue
        if not (is_key or is_ignored) and _marks_held_out(name, cells):
            used["held_out"].append(name)
        elif is_ignored or (_is_remark(name, cells[0]) if is_key else _is_harmless(name, cells)):
            unused.append(name)
        else:
            raise InputError(
                f"{brief(name)} might change what the task means. Rename it to one of "
                f"{', '.join(ROLES)} or notes, or delete it (bf.read_task also takes "
                f"ignore={brief(name)} or columns={{ROLE: NAME}}, and bfkit solve takes --ignore)"
            )
    return used, unused


def _is_harmless(name: str, cells: list) -> bool:
    """An unused column is empty, named as a description, counts rows, is constant, or is prose."""
    marks = list(map(_mark, cells))
    filled, words = [mark for mark in marks if mark], _words(name)
    if not filled or _DESCRIPTIVE.fullmatch(words):
        return True
    counts = marks in ([str(n + first) for n in range(len(marks))] for first in (0, 1))
    is_constant = len(marks) > 1 and len(set(marks)) == 1 and marks[0] not in _YES
    is_prose = not any(mark in _YES or _NUMBERS.fullmatch(mark) for mark in filled)
    are_groups = 2 <= len(set(marks)) <= min(3, len(marks) / 2)
    return not _SUGGESTIVE.search(words) and (counts or is_constant or is_prose and not are_groups)


def _is_remark(key: str, value: object) -> bool:
    """A JSON key that holds text, or else no cases and nothing named like a part of the task."""
    if isinstance(value, dict | list) and not _SUGGESTIVE.search(_words(key)):
        if isinstance(value, dict):
            return all(map(_is_remark, value, value.values()))
        return not any(isinstance(item, dict | list) for item in value)
    return isinstance(_unquoted(value), str) or not _SUGGESTIVE.search(_words(key))


def _unquoted(cell: object) -> Any:
    is_number = isinstance(cell, str) and _WHOLE.fullmatch(cell.strip())
    return int(str(cell).partition(".")[0]) if is_number else cell


def _mark(cell: object) -> str:
    return "" if cell is None else str(_unquoted(cell)).strip().casefold()


def _is_held_out(name: str, cell: object) -> bool | None:
    """What a flag or a split's label says, or None if it is neither."""
    if (mark := _mark(cell)) in _YES | _NO:
        return (mark in _YES) != bool(_TRAINING.fullmatch(_spelling(name)))
    if _HELD_OUT.fullmatch(_spelling(mark)):
        return True
    return False if _TRAINING.fullmatch(_spelling(mark)) else None


def _marks_held_out(name: str, cells: list) -> bool:
    """Whether this column clearly says which cases are held out, by its name or by its labels."""
    marks, word = set(map(_mark, cells)), _spelling(name)
    by_name = _TRAINING.fullmatch(word) or _HELD_OUT.fullmatch(word)
    by_labels = marks != {""} and not (marks - {""}) & (_YES | _NO)
    is_clear = {_is_held_out(name, mark) for mark in marks} in ({False}, {False, True})
    return word in ("heldout", "holdout") or (is_clear and bool(by_name or by_labels))


def _joined(cells: list, base: int, is_text: bool, is_chosen: bool) -> list:
    """A case's input or output, from its cells in one or more columns."""
    if all(cell is None for cell in cells):
        raise InputError("it is missing; write [] for an empty list")
    parts = [_values(cell, base, is_text) for cell in cells]
    while parts and not parts[-1]:
        parts.pop()
    if not is_chosen and any(len(part) != 1 for part in parts[:-1]):
        raise InputError("joining its columns would lose where each ends; put them in one")
    return [value for part in parts for value in part]


def _values(cell: object, base: int, is_text: bool) -> list:
    if isinstance(cell, list):
        at_most("it", len(cell), MOST_ITEMS, "values")
        return list(map(_unquoted, cell))
    if not isinstance(cell, str):
        return [] if cell is None else [cell]
    if not is_text:
        if any(map(str.isalpha, cell)):
            raise InputError(
                f"{brief(cell)} is not a list of whole numbers. If it is text, name the columns "
                "'input text' and 'output text' (bf.read_task also takes text=True)"
            )
        return parse_values(cell, base)
    if not cell.isascii():
        import ftfy

        if "\ufffd" in cell or ftfy.fix_encoding(cell) != cell:
            raise InputError(f"{brief(cell)} looks garbled; retype it, and save the file as UTF-8")
    return list(cell.encode())


def parse_values(cell: str, base: int = 256) -> list[int]:
    """The values in `1 2 3`, `[1, 2, 3]` and the like."""
    inner = cell = cell.strip().removeprefix("'")
    if inner[:1] + inner[-1:] in ("[]", "()", "{}"):
        inner = inner[1:-1]
    words = re.split(r" ?[,;|] ?| ", " ".join(inner.strip().rstrip(",;").split()))
    if words == [""]:
        return []
    if not all(map(_WHOLE.fullmatch, words)):
        raise InputError(f"{brief(cell)} is not a list of whole numbers such as 1 2 3")
    grouped = _GROUPED.fullmatch(cell)
    if _NO_LIST.fullmatch(inner) or (grouped and int(re.sub(r"\D", "", grouped[1])) < base):
        raise InputError(
            f"{brief(cell)} may be one formatted number; write it as 1234, or a list as 1 2 3"
        )
    return [int(word.partition(".")[0]) for word in words]
