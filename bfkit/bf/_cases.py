"""Cases: checking them, and packing them for the compiled code."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bfkit._support.validate import brief
from bfkit.bf.machine import MAX_STEPS, check_values
from bfkit.errors import InputError

MOST_PACKED_VALUES = 100_000_000


class Case(NamedTuple):
    input: list[int]
    output: list[int]


class Packed(NamedTuple):
    """Cases as the compiled code reads them: one padded row each."""

    inputs: np.ndarray
    targets: np.ndarray
    target_lengths: np.ndarray
    input_lengths: np.ndarray


def pack(cases: Sequence[Case], steps: int = MAX_STEPS) -> Packed:
    """Every row ends in at least one 0, which is what `,` reads once the input has run out."""

    def padded(rows: list[list[int]]) -> np.ndarray:
        longest = max(map(len, rows))
        if len(rows) * longest > MOST_PACKED_VALUES:
            raise InputError(
                f"{len(rows):,} cases, padded to the longest's {longest:,} values, pass the limit "
                f"of {MOST_PACKED_VALUES:,} values: use fewer or shorter cases"
            )
        table = np.zeros((len(rows), longest + 1), np.int32)
        for index, row in enumerate(rows):
            table[index, : len(row)] = row
        return table

    # No run reads more values than it has steps.
    inputs, outputs = [case.input[:steps] for case in cases], [case.output for case in cases]
    lengths = [np.array([len(row) for row in rows], np.int32) for rows in (outputs, inputs)]
    return Packed(padded(inputs), padded(outputs), *lengths)


def visible_input(values: Sequence[int]) -> tuple[int, ...]:
    """An input as far as a program can tell: zeros at the end look like no input at all."""
    length = len(values)
    while length and values[length - 1] == 0:
        length -= 1
    return tuple(values[:length])


def check_cases(labelled: Iterable[tuple[str, object]], base: int) -> list[Case]:
    """Cases from (label, pair) items. An error names the label, which may be a file's row."""
    cases: list[Case] = []
    seen: dict[tuple[int, ...], tuple[str, Case]] = {}
    for label, pair in labelled:
        if isinstance(pair, Mapping) and {"input", "output"} <= pair.keys():
            pair = pair["input"], pair["output"]
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise InputError(f"{label} must be an input and an output, not {brief(pair)}")
        try:
            case = Case(check_values("input", pair[0], base), check_values("output", pair[1], base))
        except ValueError as error:
            raise InputError(f"{label}: {error} (the base is {base})") from None
        earlier_label, earlier = seen.setdefault(visible_input(case.input), (label, case))
        if earlier.output != case.output:
            alike = "" if earlier.input == case.input else " (a used-up input reads as 0)"
            raise InputError(
                f"{earlier_label} and {label} contradict each other: {brief(earlier.input)} gives "
                f"{brief(earlier.output)}, but {brief(case.input)} gives "
                f"{brief(case.output)}{alike}"
            )
        cases.append(case)
    return cases
