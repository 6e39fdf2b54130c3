"""The tokens that `solve` edits: the plain symbols, then its words."""

import re
from collections.abc import Iterable

import numpy as np

from bfkit.bf._solver import arithmetic_words, transfer_loops
from bfkit.bf.machine import SYMBOLS

_FAMILIES: list[list] = [*transfer_loops.FAMILIES, *arithmetic_words.FAMILIES]
TEXTS = [*SYMBOLS, *(word.text for family in _FAMILIES for word in family)]
LENGTHS = np.array([len(text) for text in TEXTS])
# What a search is charged for each: a word is one idea, however long its text.
SIZES = np.repeat(
    [1.0, 1.0, 1.25, 1.75, 1.75, 2.5],
    [len(SYMBOLS), *map(len, transfer_loops.FAMILIES), len(arithmetic_words.EFFECTS)],
)
_TOKENS = {text: token for token, text in enumerate(TEXTS)}
_LONGEST_FIRST = re.compile("|".join(map(re.escape, sorted(TEXTS, key=len, reverse=True))))


def read(text: str) -> np.ndarray:
    """The text's tokens, with the longest word wherever there is one."""
    return np.array([_TOKENS[word] for word in _LONGEST_FIRST.findall(text)], np.uint8)


def size(text: str) -> float:
    return float(SIZES[read(text)].sum())


def spell(tokens: Iterable[int]) -> str:
    return "".join(TEXTS[token] for token in tokens)
