"""What a column means: its role, by its name or by the user's options, and its cells as numbers."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from bfkit._support import tables, validate
from bfkit.errors import InputError
from bfkit.returns.rollout import shown

# Patterns for the last part of a name, in lower case and with nothing between its words.
_ID = "(ids?|index|idx|num|number)"
ROLES = {
    "reward": "rewards?|rews?",
    "terminated": "terminateds?|terminals?|terminations?|isterminal",
    "truncated": "(timelimit)?truncateds?|timeouts?|truncations?",
    "done": "dones?|islast|episodeterminals",
    "episode_start": "episodestarts?|isfirst|isinit",
    "step_type": "steptype",
    "discount": "discounts?|notdones?",
    "env": f"(env|environment|agent|worker|actor|stream){_ID}?",
    "episode": f"episode|(ep|eps|episode|traj|trajectory){_ID}",
    "step": "(episode|global|time)?step|step(count|index|id)|elapsedsteps|frameindex",
    "mask": "masks?|(is)?valid",
    "padding": "(is)?padding|padded|ispad",
}
FLAGS = ("terminated", "truncated", "done")
_OBSERVED = re.compile(
    r"(?!is |.*state (reset|done|final|terminal))"
    r"(.* )?(obs|observations?|states?|actions?|acts?|images?|pixels|qpos|qvel)( .*)?"
    r"|(next )?[saoxyz]( \d+)?"
)
_REPORTED = re.compile(
    r"(.* )?(values?|(log ?)?(probs?|p)|logits|advantages?|returns?|rewards?|entropy|loss|scores?"
    r"|costs?|lives|success|succeeded|wins?|won|goal|target|pos|position|vel|velocity|angle"
    r"|contact|direction|lr|epsilon|temperature|length|len|notes?|comments?)( \d+)?"
    r"|(.* )?[fs]ps|unroll id|task index"  # the last two are RLlib's and LeRobot's
)
_WORDS = dict.fromkeys(["true", "t", "yes", "y", "wahr", "vrai", "verdadero"], 1.0)
_WORDS |= dict.fromkeys(["false", "f", "no", "n", "falsch", "faux", "falso"], 0.0)
_WORDS |= {"first": 0.0, "mid": 1.0, "last": 2.0}  # dm_env's step types
_BLANKS = ("", "nan", "none", "null", "na", "n/a", "<na>", "nat")
_PRINTED = re.compile(r"(?:[\w.]+\(|\[)[\[ ]*([^\s,\[\]()]+)[\] ]*(?:, *[a-z_]+=.*)?\)?")
_GROUP_GAP = re.compile(r"(?<=\d)[ \u00a0\u202f'’](?=\d{3}(?!\d))")
_STYLES = {
    ".": re.compile(r"[+-]?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d*)?([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d*)?([eE][+-]?\d+)?"),
}
STREAM, PIECE = "(column)", "(episode)"  # the columns in which an adapter says where a row was
ZEROS = "zeros"  # what options call the rows that a buffer left unused
PER_EPISODE = """this is a log with one row per episode ({}), but an audit needs every step. Use \
returns.record, or save each step's reward, terminated and truncated in your training loop"""


@dataclass
class Options:
    """What the user says about a file, to `read_rollout` or to `bfkit audit`.

    In Python, a list may also be one text with commas, and a list of pairs may be a dict.

    Args:
        columns: ROLE=NAME gives a column a role: reward, terminated, truncated, done,
            episode_start, step_type, discount, env, episode, step, mask or padding.
            May be repeated.
        ignore: A column that means nothing. May be repeated.
        where: NAME=VALUE uses only those rows. May be repeated.
        decimal: The decimal mark, a point or a comma.
        time_axis: 1 if arrays are (environments, steps), and 0 if they are the other way round.
        flags_late: Each flag is one row after its step.
        reset_rows: A dummy row follows each episode's end.
        terminal_runs: An ending may be repeated, as in D4RL.
    """

    columns: list[str] | None = None
    ignore: list[str] | None = None
    where: list[str] | None = None
    decimal: str | None = None
    time_axis: int | None = None
    flags_late: bool = False
    reset_rows: bool = False
    terminal_runs: bool = False

    def __post_init__(self) -> None:
        pairs = _pairs("columns", self.columns, "ROLE=NAME")
        roles = [role_of(role) or validate.choice("role", role[:40], ROLES) for role in pairs]
        self.named = dict(zip(roles, pairs.values()))  # an empty name leaves its role empty
        names = [name for name in self.named.values() if name]
        if len(self.named) < len(pairs) or len(set(names)) < len(names):
            raise InputError(f"columns must give each role and each name once, not {pairs!s:.80}")
        self.ignored = [str(name) for name in _parts(self.ignore)]
        self.selected = _pairs("where", self.where, "NAME=VALUE")
        for name in ("flags_late", "reset_rows", "terminal_runs"):
            validate.flag(name, getattr(self, name))
        validate.choice("decimal mark", self.decimal or ".", [".", ","])
        validate.whole("time_axis", 0 if self.time_axis is None else self.time_axis, 0, 1)

    def role(self, name: str) -> str | None:
        """The role that the user gives to a column, or else that of its name."""
        given = {tables.simplify(column): role for role, column in self.named.items() if column}
        return given.get(tables.simplify(name)) or role_of(name)

    def wants(self, name: str) -> bool:
        """Observations can be huge, so they are loaded only if the user mentions them."""
        selects = tables.simplify(name) in map(tables.simplify, self.selected)
        return bool(selects or self.role(name) or not is_observed(name))


def _parts(given: Any) -> list[Any]:
    if given is None or isinstance(given, str):
        return [part.strip() for part in (given or "").split(",") if part.strip()]
    return list(given) if isinstance(given, Iterable) else [given]


def _pairs(name: str, given: Any, form: str) -> dict[str, str]:
    if isinstance(given, Mapping):
        return {str(key): "" if value is None else str(value) for key, value in given.items()}
    split = [[side.strip() for side in str(part).split("=", 1)] for part in _parts(given)]
    if any(len(sides) != 2 for sides in split) or len(dict(split)) < len(split):
        raise InputError(f"{name} must be {form}, each once, not {validate.brief(given)}")
    return dict(split)


def option(name: str, value: object = True) -> str:
    """An option as `read_rollout` and lesson 07 take it, and as `bfkit audit` does."""
    flag = "--" + name.replace("_", "-").replace("columns", "column")
    flag += "" if value is True else f" {shlex.quote(str(value)[:60])}"
    written = json.dumps(value[:60], ensure_ascii=False) if isinstance(value, str) else value
    return f"{name}={written} ({flag})"


def listed(names: Iterable[str], most: int = 8) -> str:
    quoted = [repr(name.strip()[:30]) for name in names]
    return ", ".join(quoted[:most]) + f" and {len(quoted) - most:,} more" * (len(quoted) > most)


def numbered(names: Iterable[str]) -> list[str]:
    """A repeated name gains spaces, so that no column hides another."""
    series = pd.Series(list(names), dtype=object)
    return [name + " " * n for name, n in zip(series, series.groupby(series).cumcount())]


@lru_cache(1024)
def spoken(name: str) -> str:
    """`nextObs_3` gives `next obs 3`."""
    return " ".join(tables.words(name[:200]))  # a damaged header may be of any length


@lru_cache(1024)
def role_of(name: str) -> str | None:
    *folders, last = re.split(r"[./]", name.strip().removesuffix(".0"))  # skrl writes rewards.0
    if any(re.fullmatch(r"(next )?(obs|observations?|actions?)", spoken(f)) for f in folders):
        return None
    last = re.sub(r"^((next|steps|collector|infos?|data|meta) )+| ", "", spoken(last))
    return next((role for role in ROLES if re.fullmatch(ROLES[role], last)), None)


def is_observed(name: str) -> bool:
    return not role_of(name) and bool(_OBSERVED.fullmatch(spoken(name)))


def is_content(name: str) -> bool:
    """Whether it is named as an observation, an action or a figure that a learner reports."""
    return is_observed(name) or bool(_REPORTED.fullmatch(spoken(name)))


def find(names: Iterable[str], wanted: str) -> str:
    """The column that the user means."""
    found = [name for name in names if name == wanted]
    found = found or [name for name in names if tables.simplify(name) == tables.simplify(wanted)]
    if len(found) > 1:
        raise InputError(f"{listed([wanted])} is ambiguous: it could be {listed(found)}")
    if not found:
        raise InputError(f"there is no column {listed([wanted])}, only {listed(names)}")
    return found[0]


def choose(names: list[str], options: Options) -> dict[str, list[str]]:
    """The columns of each role. Only env and step can have several."""
    taken = {tables.simplify(name) for name in (*options.named.values(), *options.ignored)}
    free = {name: role_of(name) for name in names if tables.simplify(name) not in taken}
    # TorchRL keeps what a step led to under `next`, and what it started from under the bare name.
    has_next = any(is_next(name) and free[name] in FLAGS for name in free)
    roles = {}
    for role in ROLES:
        wants_next = has_next and role in ("reward", "discount", *FLAGS)
        rank = {n: (is_next(n) != wants_next, _depth(n)) for n in free if free[n] == role}
        best = [name for name in rank if rank[name] == min(rank.values())]
        if (name := options.named.get(role)) and role == "env":  # it joins the other labels
            roles[role] = [*rank, name if name.isdecimal() else find(names, name)]
        elif name:
            roles[role] = [name if (role, name) == ("padding", ZEROS) else find(names, name)]
        elif best and role not in options.named:
            if len(best) > 1 and role in ("reward", "episode_start", "step_type", *FLAGS):
                fault = f"the {role} column is ambiguous: it could be {listed(best)}"
                raise InputError(f"{fault}. Choose with {option('columns', f'{role}=NAME')}")
            roles[role] = best if role in ("env", "step") else best[:1]
    if "reward" in roles:
        return roles
    totals = re.compile(r"r|(episod\w+ |total |.*ep )(rew|return).*|return|ep lengths")
    if not roles.keys() & set(FLAGS) and any(totals.fullmatch(spoken(name)) for name in names):
        raise InputError(PER_EPISODE.format(f"its columns are {listed(names)}"))
    naming = option("columns", "reward=NAME")
    raise InputError(f"there is no reward column among {listed(names)}. Name it with {naming}")


def is_next(name: str) -> bool:
    return spoken(name).startswith("next ")


def _depth(name: str) -> int:
    return len(re.findall(r"[./]|^infos?_", name))


def as_texts(cells: Any) -> pd.Categorical:
    """Without the brackets of a printed array. Every kind of blank becomes ''."""
    try:
        codes, found = pd.factorize(cells, use_na_sentinel=False)
    except (TypeError, NotImplementedError, OverflowError):  # lists, huge numbers and the like
        codes, found = pd.factorize(np.array([str(cell)[:100] for cell in cells], object))
    texts = (x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in list(found))
    bare = (m[1] if (m := _PRINTED.fullmatch(text)) else text.strip() for text in texts)
    kept = pd.Index(["" if text.casefold() in _BLANKS else text for text in bare], object)
    merged, kinds = kept.factorize()
    return pd.Categorical.from_codes(merged[codes], kinds)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return _WORDS.get(re.sub(r"^(steptype|np)\.|_$", "", text.casefold()), np.nan)


def _is_numeric(cells: Any) -> bool:
    return isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf"


def as_numbers(cells: Any) -> np.ndarray:
    """Flags and counters as numbers, with NaN for whatever is none."""
    with suppress(ValueError, TypeError, OverflowError):
        return np.asarray(cells) if _is_numeric(cells) else np.asarray(cells, object).astype(float)
    texts = as_texts(cells)
    return np.array([_number(text.replace(",", ".")) for text in texts.categories])[texts.codes]


class Table:
    """A DataFrame while it is read: its columns' roles, its steps, and what there is to say of it.

    `steps` has an entry for each row that remains, one stream after another, in each of its
    arrays: the "row" in the DataFrame and the "stream", and later the "reward", the flags and more.
    `witnesses` likewise has a label for the episode, from each column that shows episodes without
    flagging their ends. An array that is called `marked` is true on some of these rows.
    """

    def __init__(self, frame: pd.DataFrame, options: Options) -> None:
        self.frame, self.options, self.facts = frame, options, frame.attrs
        self.names = [name for name in frame if name not in (STREAM, PIECE)]
        self.roles = choose(self.names, options)
        rows = np.arange(len(frame), dtype=np.int32)
        self.steps: dict[str, np.ndarray] = {"row": rows, "stream": np.zeros_like(rows, np.int8)}
        self.witnesses: dict[str, np.ndarray] = {}
        self.notes: list[str] = list(self.facts.get("notes", ()))
        self.doubts: list[str] = list(self.facts.get("doubts", ()))
        self.warnings: list[str] = []
        self.flags: list[str] = []  # which of FLAGS are known, from any column
        known = [*self.names, *self.facts.get("others", ()), ZEROS]
        self._settled = {find(known, name) for name in (*options.ignored, *options.selected)}
        self._settled |= {name for name in known if options.named.get(role_of(name) or "") == ""}

    def unused(self) -> list[str]:
        """The columns that have no role, and of which the user has said nothing."""
        taken = self._settled.union(*self.roles.values())
        return [name for name in self.names if name not in taken]

    def marks(self, *more: str) -> list[str]:
        """The columns that flag an episode's first or last row, and those of `more` roles."""
        return [self.name(role) for role in (*more, *FLAGS, "episode_start") if role in self.roles]

    def name(self, role: str) -> str:
        return self.roles[role][0]

    def cells(self, name: str, some: Any = slice(None)) -> pd.Series:
        return self.frame[name].iloc[self.steps["row"][some]]

    def numbers(self, name: str) -> np.ndarray:
        return as_numbers(self.cells(name))

    def blanks(self, name: str, some: Any = slice(None)) -> np.ndarray:
        return as_texts(self.cells(name, some)) == ""

    @property
    def done(self) -> np.ndarray:
        return self.steps["terminated"] | self.steps["truncated"]

    @property
    def last(self) -> np.ndarray:
        """Each stream's last row."""
        return np.append(np.diff(self.steps["stream"]) != 0, True)

    def changes(self, *labels: np.ndarray) -> np.ndarray:
        """The rows after which one of the labels changes, within a stream."""
        return np.any([np.roll(label, -1) != label for label in labels], axis=0) & ~self.last

    def after(self, marked: np.ndarray) -> np.ndarray:
        """The rows that follow a marked row of the same stream."""
        return np.roll(marked & ~self.last, 1)

    def keep(self, some: np.ndarray) -> None:
        """Select rows, or put them in another order."""
        self.steps = {key: values[some] for key, values in self.steps.items()}
        self.witnesses = {name: labels[some] for name, labels in self.witnesses.items()}

    def drop(self, marked: np.ndarray, what: str) -> None:
        if marked.all():
            raise InputError("it has no rows that are steps")
        if marked.any():
            place = self.place(marked)
            self.notes.append(f"Dropped {marked.sum():,} row(s), from {place}: {what}.")
            self.keep(~marked)

    def place(self, marked: np.ndarray) -> str:
        """Where the first marked row is, as the user would look for it."""
        row = self.frame.iloc[[self.steps["row"][marked].min()]]
        within = f" of episode {row[PIECE].item()}" if PIECE in row else ""
        column = f", column {row[STREAM].item()}" if STREAM in row else ""
        return f"row {row.index[0]}{within}{column}"

    def refuse(self, name: str, marked: np.ndarray, wanted: str) -> None:
        if marked.any():
            cell = self.frame[name].iloc[self.steps["row"][marked].min()]
            found = f"{shown(cell)} at {self.place(marked)}"
            raise InputError(f"column {listed([name])} has {found}; it must hold {wanted}")

    def suspect(self, role: str, finding: str) -> None:
        """A doubt about a role's column, which the user can overrule by naming that column."""
        if finding and not (self.options.named.get(role) or self.facts.get("ours")):
            confirm = option("columns", f"{role}={self.name(role)}")
            finding += f" If the file is right as it is, say {confirm}."
            self.doubts.append(finding)
        if finding:
            self.warnings.append(finding)

    def rewards(self) -> np.ndarray:
        """With NaN for whatever is no number. No decimal mark is guessed."""
        cells = self.cells(name := self.name("reward"))
        if _is_numeric(cells):
            return cells.to_numpy(float, copy=True)
        found = as_texts(cells)
        texts = [_GROUP_GAP.sub("", text.replace("−", "-")) for text in found.categories]
        mark = self.options.decimal or _decimal_mark(texts, self.facts.get("separator", ","))
        if mark is None:
            marked = np.array(["," in text or "." in text for text in texts])[found.codes]
            ways = f"{option('decimal', '.')} or {option('decimal', ',')}"
            self.refuse(name, marked, f"no mark for both thousands and decimals: {ways}")
        elif other := "." if mark == "," else "," * any("," in text for text in texts):
            misfits = np.array([other in t and not _STYLES[mark].fullmatch(t) for t in texts], bool)
            self.refuse(name, misfits[found.codes], "numbers with one kind of decimal mark")
            texts = [text.replace(other, "").replace(mark, ".") for text in texts]
        return np.array([np.nan if t.isalpha() else _number(t) for t in texts])[found.codes]


def _decimal_mark(texts: list[str], separator: str) -> str | None:
    marked = [text for text in texts if "," in text or "." in text]
    if any("," in text and not _STYLES["."].fullmatch(text) for text in marked):
        return ","
    if not marked or not all(_STYLES[","].fullmatch(text) for text in marked):
        return "."
    if any("," in text for text in marked):
        return "," if separator == ";" else None
    # Every point could group thousands. A program that wrote 1.000 for one would write no bare 2.
    mixed = any(t.endswith("0") for t in marked) and any(t.strip("+-").isdigit() for t in texts)
    return "." if separator == "," and not mixed else None
