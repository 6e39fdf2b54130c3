"""Small RASP programs. Each takes its sequence last, and works at any length."""

from bfkit.errors import InputError
from bfkit.rasp._graph import Value
from bfkit.rasp.language import SOp, SOpLike, indices, key, query, tokens, where, wrap

REGISTER_BITS = 11


def atoi(seq: SOpLike = tokens) -> SOp:
    """Digit characters as numbers. Numbers stay as they are."""
    return wrap(seq).map(lambda c: ord(c) - ord("0") if isinstance(c, str) else c).name("atoi")


def cumsum(seq: SOpLike = tokens) -> SOp:
    """The sum of the values up to and including each position."""
    return (key(indices) <= query(indices)).value(seq).name("cumsum")


def index(i: SOpLike, seq: SOpLike = tokens) -> SOp:
    """The value at position `i`, or 0 if there is no such position. `i` may be an s-op."""
    return (key(indices) == query(i)).value(seq).name("index")


def shift(i: SOpLike = 1, default: Value = "_", seq: SOpLike = tokens) -> SOp:
    """Everything moved `i` places to the right; a negative `i` goes left."""
    return (key(indices) == query(indices - i)).value(seq, default).name("shift")


def length(seq: SOpLike = tokens) -> SOp:
    """The number of positions."""
    return (key(0) == query(0)).value(where(seq, 1, 1)).name("length")


def minimum(seq: SOpLike = tokens) -> SOp:
    """The smallest value, at every position."""
    earlier_tie = (key(seq) == query(seq)) & (key(indices) < query(indices))
    rank = ((key(seq) < query(seq)) | earlier_tie).width().name("rank")
    return (key(rank) == query(0)).value(seq).name("minimum")


def indexof(v: SOpLike, seq: SOpLike = tokens) -> SOp:
    """The first position that holds `v`, or the length if none does."""
    seen = cumsum(where(wrap(seq) == v, 1, 0))
    return (key(seen) == query(0)).width().name("indexof")


def first(q: SOpLike, seq: SOpLike = tokens) -> SOp:
    """The first position that holds `q`: raspy's name for `indexof`."""
    return indexof(q, seq).name("first")


def ralign(default: Value = "-", seq: SOpLike = tokens) -> SOp:
    """A sequence padded with `_` on the right, padded instead with `default` on the left."""
    padding = (key(seq) == query("_")).width().name("padding")
    return shift(padding, default, seq).name("ralign")


def split(v: SOpLike, first_part: bool, seq: SOpLike = tokens) -> SOp:
    """What stands before (or after) the first `v`, at the right edge and padded with "0"."""
    cut = indexof(v, seq)
    part = shift(length() - cut, "0", seq) if first_part else where(indices > cut, seq, "0")
    return part.name("split")


def slide(match: SOpLike, seq: SOpLike = tokens) -> SOp:
    """The value at the nearest position, here or to the right, where `match` holds; else 0."""
    matches = where(match, 1, 0)
    passed = (key(indices) < query(indices)).value(matches).name("matches passed")
    nearest = (key(passed) == query(passed)) & (key(matches) == query(1))
    return nearest.value(seq).name("slide")


def _digit(token: Value) -> int:
    """-1 for the other tokens that a sum may hold."""
    if str(token) not in [*"0123456789+ "]:
        raise InputError("a sum has only digits, spaces and a +")
    return "0123456789".find(str(token))


def _side(signs: int) -> int:
    if signs > 1:
        raise InputError("a sum has only one +")
    return signs


def add(seq: SOpLike = tokens) -> SOp:
    """The digits of a sum written like "683+345" or "683 + 345", at the right edge."""
    digit, side = wrap(seq).map(_digit), cumsum(where(wrap(seq) == "+", 1, 0)).map(_side)
    later = (key(indices) > query(indices)) & (key(side) == query(side))
    place = where(digit < 0, -1, later.value(where(digit < 0, 0, 1))).name("place")
    columns = (key(place) == query(length() - 1 - indices)).value(digit.map(abs)).name("columns")
    to_the_right = shift(-1, 0, columns)
    # A 9 hands on whatever carry it gets, so the nearest other column decides.
    carry = slide(to_the_right != 9, where(to_the_right > 9, 1, 0))
    return ((columns + carry) % 10).name("add")


def xor(other: SOpLike, seq: SOpLike = tokens) -> SOp:
    """1 where two sequences of bits differ."""
    return ((wrap(seq) + other) % 2).name("xor")


def logical_and(other: SOpLike, seq: SOpLike = tokens) -> SOp:
    """1 where two sequences of bits are both 1."""
    return where(seq, where(other, 1, 0), 0).name("logical_and")


def add_at(index: SOpLike, value: SOpLike, seq: SOpLike = tokens) -> SOp:
    """The sequence with `value` added at one position."""
    return (wrap(seq) + where(indices == index, value, 0)).name("add_at")


def lfsr(seq: SOpLike = tokens) -> SOp:
    """The 11-bit shift register, one tick later. The bit that it draws is then at position 9."""
    bits = atoi(seq)
    feedback = xor(index(REGISTER_BITS - 1, bits), index(REGISTER_BITS - 3, bits))
    return where(indices == 0, feedback, shift(1, 0, bits)).name("lfsr")
