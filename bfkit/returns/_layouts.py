"""From named arrays, or lists of steps or episodes, to a DataFrame with a row for each step."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bfkit._support import tables, validate
from bfkit.errors import InputError
from bfkit.returns import _columns
from bfkit.returns._columns import FLAGS, PIECE, STREAM, Options, as_numbers, listed, option, spoken
from bfkit.returns.rollout import FORMAT_KEY, FORMAT_VERSION, MOST_STEPS

Arrays = dict[str, Any]
Roles = Mapping[str, list[str]]


@np.errstate(all="ignore")
def to_frame(data: Any, options: Options) -> pd.DataFrame:
    """`attrs` has the "doubts", and the "others": the arrays with no value for each step."""
    is_table = isinstance(data, pd.DataFrame) or (isinstance(data, Sequence) and not _fields(data))
    if isinstance(data, pd.DataFrame):  # its index shows whether rows were sorted or dropped
        index = data.index
        levels = [(name, index.get_level_values(i)) for i, name in enumerate(index.names)]
        is_plain = index.names == [None] and index.equals(pd.RangeIndex(len(data)))
        unnamed = "time" if index.dtype.kind == "M" else "index"
        found = [(str(k or unnamed), v) for k, v in levels if k not in data and not is_plain]
        found += [(str(name), column) for name, column in data.items()]
    elif _fields(data) is not None or (is_table and data and _fields(data[0]) is not None):
        found = list(_leaves(list(data) if is_table else data))
    else:
        kinds = "a path, a DataFrame, a dict of arrays, or a list of steps or episodes"
        raise InputError(f"a rollout comes from {kinds}, not from a {type(data).__name__}")
    names = _columns.numbered(name.encode(errors="replace").decode() for name, _ in found)
    arrays = {k: _array(v if options.wants(k) else None) for k, (_, v) in zip(names, found)}
    if ours := FORMAT_KEY in arrays:
        validate.check_version("it", arrays.pop(FORMAT_KEY).tolist(), FORMAT_VERSION)
        if not {"rewards", "terminated", "truncated"} <= arrays.keys():
            raise InputError("it is damaged: one of its arrays is missing")
    roles = _columns.choose(list(arrays), options)
    rewards = arrays[roles["reward"][0]]
    # A row with many rewards is an episode, unless an option or a step number says otherwise.
    is_step = options.time_axis is not None or 1 in [arrays[n].ndim for n in roles.get("step", ())]
    if _is_ragged(rewards) or (is_table and len(_squeezed(rewards.shape)) == 2 and not is_step):
        return _from_pieces(arrays, roles)
    frame = _from_arrays(arrays, roles, options, 0 if ours else options.time_axis)
    frame.attrs["ours"] = ours
    return frame


def _fields(thing: Any) -> Mapping | None:
    if isinstance(thing, np.ndarray) and thing.dtype.names:
        return {name: thing[name] for name in thing.dtype.names}
    if dataclasses.is_dataclass(thing):
        return {field.name: getattr(thing, field.name) for field in dataclasses.fields(thing)}
    thing = thing._asdict() if isinstance(thing, tuple) and hasattr(thing, "_asdict") else thing
    thing = dict(thing.items()) if isinstance(thing, pd.DataFrame) else thing
    return thing if isinstance(thing, Mapping) else None


def _leaves(thing: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, object]]:
    """Nested names are joined by dots, and a list of records becomes a list for each name."""
    is_open = len(path) < 8 and not (path and _columns.is_observed(path[-1]))
    if is_open and (fields := _fields(thing)) is not None:
        for key, value in fields.items():
            yield from _leaves(value, (*path, *map(str, key if isinstance(key, tuple) else [key])))
    elif is_open and isinstance(thing, list) and thing and _fields(thing[0]) is not None:
        columns: dict[str, dict[int, object]] = {}
        for row, record in enumerate(thing):
            if _fields(record) is None:
                raise InputError(f"row {row} is a {type(record).__name__}, without named fields")
            for name, value in _leaves(record, path):
                columns.setdefault(name, {})[row] = value
        validate.at_most("it", len(thing) * len(columns), tables.MOST_CELLS, "cells")
        yield from ((k, list(map(cells.get, range(len(thing))))) for k, cells in columns.items())
    else:
        yield ".".join(path), thing


def _array(values: Any) -> Any:
    """Lists of one length become a further axis. Others stay as they are, one to a cell."""
    if isinstance(getattr(values, "dtype", None), pd.CategoricalDtype):
        kinds = [k[:200] if isinstance(k, str | bytes) else k for k in values.array.categories]
        return np.array([*kinds, None], object)[values.array.codes]  # a long text is held once
    if isinstance(values, pd.Series | np.ndarray) and _is_ragged(np.asarray(values)):
        values = list(values)
    has_text = isinstance(values, list) and str in set(map(type, values))
    try:  # as NumPy's own text, every cell would take as much room as the longest
        array = np.asarray(values, object if has_text else None)
    except (ValueError, TypeError, RuntimeError):
        return np.fromiter(values, object) if isinstance(values, list | tuple) else np.array(None)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _is_ragged(array: np.ndarray) -> bool:
    first = array[0] if array.dtype == object and array.ndim == 1 and len(array) else None
    return isinstance(first, list | tuple) or getattr(first, "ndim", 0) > 0


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return _squeezed(shape[:-1]) if len(shape) > 1 and shape[-1] == 1 else shape


def _frame(columns: Arrays, rows: Any, arrays: Arrays, doubts: list[str]) -> pd.DataFrame:
    """Without pandas's own conversions, which fail on huge numbers and broken text."""
    kinds = {name: object if v.dtype.kind in "SUV" else v.dtype for name, v in columns.items()}
    series = {name: pd.Series(v, dtype=kinds[name], copy=False) for name, v in columns.items()}
    frame = pd.DataFrame(series, copy=False).set_axis(rows)
    frame.attrs = {"others": [name for name in arrays if name not in columns], "doubts": doubts}
    return frame


def _from_pieces(arrays: Arrays, roles: Roles) -> pd.DataFrame:
    """Each row is an episode, unless labels say otherwise, as in RLlib's fragments."""
    lengths = np.array([np.size(_array(cell)) for cell in arrays[roles["reward"][0]]])
    validate.at_most("it", lengths.sum(), MOST_STEPS, "values")
    role_of, columns = {name: role for role in roles for name in roles[role]}, {}
    for name, cells in arrays.items():
        pieces = [_array(cell) for cell in cells] if cells.shape[:1] == lengths.shape else []
        misfits = [i for i, p in enumerate(pieces) if _squeezed(p.shape) not in [(), (lengths[i],)]]
        if name in role_of and (misfits or not pieces):
            place = f"episode {min(misfits, default=0)}"
            raise InputError(f"{listed([name])} is ragged: {place} needs one value for each step")
        for i, piece in enumerate(pieces):
            if not piece.ndim and role_of.get(name) in FLAGS:  # it describes the last step
                pieces[i] = np.append(np.zeros(lengths[i], int), piece.astype(object))[1:]
        if pieces and not misfits:
            columns[name] = np.concatenate([np.resize(p, n) for p, n in zip(pieces, lengths)])
    number = np.repeat(np.arange(len(lengths)), lengths)
    columns |= {PIECE: number} | ({} if "episode" in roles else {"episode": number})
    rows = np.arange(len(number)) - (lengths.cumsum() - lengths)[number]
    return _frame(columns, rows, arrays, [])


def _from_arrays(arrays: Arrays, roles: Roles, options: Options, axis: int | None) -> pd.DataFrame:
    reward = roles["reward"][0]
    shape = _squeezed(arrays[reward].shape)
    if len(shape) not in (1, 2):
        raise InputError(f"{listed([reward])} must be (steps,) or (steps, environments) in shape")
    validate.at_most(listed([reward]), math.prod(shape), MOST_STEPS, "values")
    columns = {k: v.reshape(shape) for k, v in arrays.items() if _squeezed(v.shape) == shape}
    doubts = []
    for name in [k for k in arrays if k not in (*columns, *options.ignored) and _counts(arrays[k])]:
        columns |= (made := _from_bounds(name, arrays, roles, shape))
        if not made and "env" not in roles and (use := _division(name, arrays[name], shape)):
            finding = f"{listed([name])} may divide the steps into environments or episodes."
            ways = f"{option('columns', use)}, and otherwise {option('ignore', name)}"
            doubts.append(f"{finding} If so, say {ways}.")
    for role in (role for role in roles if role in (*FLAGS, "episode_start", *options.named)):
        if (name := roles[role][-1]) in arrays and name not in columns:
            shapes = f"{listed([reward])} has {shape}, {listed([name])} has {arrays[name].shape}"
            raise InputError(f"the arrays must have the same length and shape, but {shapes:.200}")
    rows: Any = pd.RangeIndex(shape[0])
    if len(shape) == 2:
        ended = _endings(columns, roles)
        axis = _time_axis(columns, arrays, ended, options) if axis is None else axis
        steps, streams = shape[::-1] if axis else shape
        if axis is None and (streams > steps or steps >= 20 and (ended.sum(axis=1) == 1).all()):
            doubts.append(
                f"The arrays were read as {steps:,} steps of {streams:,} environments. Confirm it "
                f"with {option('time_axis', 0)}, or transpose them with {option('time_axis', 1)}."
            )
        columns = {name: (grid if axis else grid.T).ravel() for name, grid in columns.items()}
        columns[STREAM], rows = np.indices((streams, steps), np.int32).reshape(2, -1)
    return _frame(columns, rows, arrays, doubts)


def _counts(values: np.ndarray) -> bool:
    """Whether it is one whole number, or a list of them."""
    is_numbers = values.dtype.kind in "iuf" and values.ndim <= 1 and values.size > 0
    return is_numbers and not (values % 1).any()


def _division(name: str, values: np.ndarray, shape: tuple[int, ...]) -> str:
    """ROLE=NAME, if whole numbers beside flat arrays may count environments or bound episodes."""
    if len(shape) == 1 and values.size == 1:
        counts = spoken(name).endswith(("envs", "agents", "workers", "actors"))
        return f"env={values.item()}" if counts and values.item() > 1 else ""
    may_bound = len(shape) == 1 and values.size < shape[0] and not _columns.is_content(name)
    return f"episode={name}" if may_bound else ""


def _from_bounds(name: str, arrays: Arrays, roles: Roles, shape: tuple[int, ...]) -> Arrays:
    """Episodes' lengths or offsets, as a label on each step, or as a mask of padding."""
    bounds, is_label = arrays[name].astype(np.int64), roles.get("episode") == [name]
    is_named = spoken(name).endswith(("indices", "ends", "lengths", "length", "lens"))
    is_within = bounds.ndim == 1 and bounds.min() >= 0 and bounds.max() <= shape[-1]
    if not (is_within and (is_named or is_label)):
        return {}
    if len(shape) == 2:
        fits = "mask" not in roles and len(bounds) == shape[0]
        return {"mask": np.arange(shape[1]) < bounds[:, None]} if fits else {}
    are_offsets = "len" not in name and (np.diff(bounds) > 0).all()
    if "episode" in roles and not is_label or not (bounds.sum() == shape[0] or are_offsets):
        return {}
    lengths = bounds if bounds.sum() == shape[0] else np.diff(np.unique([0, *bounds, shape[0]]))
    number = np.repeat(np.arange(len(lengths)), lengths)
    made = {name if is_label else "episode": number}
    for flag in (roles[role][0] for role in FLAGS if role in roles):
        if arrays[flag].shape == lengths.shape:  # imitation has one for each episode
            made[flag] = as_numbers(arrays[flag])[number] * (np.diff(number, append=-1) != 0)
    return made


def _endings(grids: Arrays, roles: Roles) -> np.ndarray:
    ended = np.zeros(grids[roles["reward"][0]].shape, bool)
    for name in (roles[role][0] for role in FLAGS if role in roles):
        ended |= as_numbers(grids[name].ravel()).reshape(ended.shape) == 1
    return ended


def _time_axis(grids: Arrays, arrays: Arrays, ended: np.ndarray, options: Options) -> int | None:
    """Along time, labels seldom change, a counter goes up by one, and a mask changes once."""
    roles = _columns.choose(list(grids), options)
    for role in ("env", "episode", "mask", "padding", "step"):
        if (grid := grids.get(roles.get(role, [""])[0])) is not None and min(grid.shape) > 1:
            flat = as_numbers(grid.ravel()) * 1.0
            flat = _columns.as_texts(grid.ravel()).codes if np.isnan(flat).any() else flat
            breaks = [np.diff(flat.reshape(grid.shape), axis=a) != (role == "step") for a in (0, 1)]
            if role in ("mask", "padding"):
                fits = [breaks[a].sum(axis=a).max() <= 1 for a in (0, 1)]
            else:
                fits = [breaks[a].mean() < breaks[1 - a].mean() / 2 for a in (0, 1)]
            if fits[0] != fits[1]:
                return int(fits[1])
    flags = [roles[role][0] for role in FLAGS if role in roles]
    is_torchrl = any(_columns.is_next(name) and arrays[name].ndim == 3 for name in flags)
    return 1 if is_torchrl or (ended[:, -1].all() and not ended[:, :-1].any()) else None
