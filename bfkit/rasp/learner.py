"""A whole step of Q-learning (world, random bits, choice and update) as one RASP program."""

import math
import re
import warnings
from collections.abc import Sequence

import numpy as np

from bfkit._support import validate
from bfkit._support.validate import brief
from bfkit.errors import InputError
from bfkit.rasp import maze
from bfkit.rasp._compiler.compiler import compile
from bfkit.rasp.language import SOp, indices, key, query, tokens, where, wrap
from bfkit.rasp.library import REGISTER_BITS, index, shift
from bfkit.rasp.transformer import Transformer

HEX = "0123456789abcdef"
VOCABULARY = HEX + ".#SG@$|"
UNIT, LARGEST = 16, 255  # a table entry is Q × 16, in two hex digits
DRAWS = 5
Offer = tuple[SOp, SOp]  # a cost, and its action


def _generator(register_at: int) -> tuple[list[SOp], SOp]:
    """The five bits that a step draws, and the register five ticks later."""
    bit = where(tokens == "1", 1, 0)
    drawn = [index(register_at + 8 - k, bit).name(f"bit {k}") for k in range(DRAWS)]
    feedback = shift(-6, 0, bit).name("tap 10") ^ shift(-4, 0, bit).name("tap 8")
    moved = shift(DRAWS, 0, bit).name("register moved")
    return drawn, where(indices < register_at + DRAWS, feedback, moved).map(str)


def _smaller(first: Offer, second: Offer) -> Offer:
    better = second[0] - first[0] < 0  # comparing the two directly would take 256 × 256 entries
    return where(better, second[0], first[0]), where(better, second[1], first[1])


def _smallest(costs: list[SOp]) -> Offer:
    """The smallest cost, and the first action that has it, in two rounds."""
    left, up, right, down = zip(costs, map(wrap, range(4)))
    return _smaller(_smaller(left, up), _smaller(right, down))


def _mark(symbol: str, has_agent: bool) -> str:
    swaps = {".": "@", "S": "$"} if has_agent else {"@": ".", "$": "S"}
    return swaps.get(symbol, symbol)


def _target(cost_to_go: int, gamma: float) -> int:
    return min(LARGEST, UNIT + math.ceil(gamma * cost_to_go))


def _change(gap: int, alpha: float) -> int:
    return int(math.copysign(math.ceil(alpha * abs(gap)), gap))


def build(height: int, width: int, alpha: float, gamma: float) -> SOp:
    """The step for every grid of one shape. Walls, start and goal are read from the string."""
    cells, no_walls = height * width, ["." * width] * height
    register_at = cells + 1
    table_at = register_at + REGISTER_BITS + 1
    digit = tokens.map(lambda token: max(0, HEX.find(token)))
    entries = 16 * digit + shift(-1, 0, digit).name("next digit")

    def read(entry: SOp, name: str) -> SOp:
        return index(table_at + 2 * entry, entries).name(name)

    def neighbour(place: tuple[int, int], action: int) -> int:
        return maze.move(no_walls, place[0] * width + place[1], action)

    bits, register = _generator(register_at)
    # A pair cannot be summed, so this has one value a cell and a second agent is an error.
    places = indices.map(lambda i: divmod(i % cells, width))
    is_agent = tokens.has("@$").name("is agent")
    place = (key(is_agent) == query(True)).value(places, (0, 0)).name("place")
    cell = place.map(lambda place: place[0] * width + place[1]).name("cell")
    _, greedy = _smallest([read(4 * cell + a, f"Q(cell, {a})") for a in range(4)])
    explores = (bits[0] + bits[1] + bits[2] == 3).name("explores")
    action = where(explores, 2 * bits[3] + bits[4], greedy.name("greedy")).name("action")

    ahead = SOp.zip(neighbour, place, action).name("ahead")
    look = key(indices) == query(ahead)
    blocked = look.value(tokens == "#").name("blocked")
    arrived = look.value(tokens == "G").name("arrived")
    new_cell = where(blocked, cell, ahead).name("new cell")

    best, _ = _smallest([read(4 * new_cell + a, f"Q(new cell, {a})") for a in range(4)])
    target = where(arrived, 0, best).name("m").map(lambda m: _target(m, gamma)).name("target")
    chosen = 4 * cell + action
    entry = read(chosen, "entry")
    change = (target - entry).map(lambda gap: _change(gap, alpha))
    updated = (entry + change).name("updated entry")

    has_agent = where(arrived, tokens.has("S$"), indices - new_cell == 0)
    offset = indices - table_at
    # The entry is in range already, but the compiler cannot know that.
    byte = updated.map(lambda entry: min(max(entry, 0), LARGEST))
    new_digit = where(offset % 2 == 0, byte // 16, byte % 16).map(lambda d: HEX[d])
    table = where((offset // 2 - chosen == 0).name("is chosen"), new_digit, tokens)
    rest = where(indices.has(range(register_at, table_at - 1)), register, table)
    return where(indices < cells, SOp.zip(_mark, tokens, has_agent), rest).name("next state")


def _is_halving(value: float) -> bool:
    return math.frexp(value)[0] == 0.5


def _check_register(register: object) -> None:
    if not (isinstance(register, str) and re.fullmatch(f"[01]{{{REGISTER_BITS}}}", register)):
        wanted = 'a string of 11 bits, such as "00010100001"'
        raise InputError(f"register must be {wanted}, not {brief(register)}")
    if "1" not in register:
        raise InputError("an all-zero register stays zero and never explores: set at least one bit")


class QLearner:
    """Tabular Q-learning on a grid, as a map from the string `grid|register|table` to the next.

    `start` is the first string, `program` the s-op, and `shortest` the fewest moves to the goal.
    """

    def __init__(
        self,
        grid: Sequence[str],
        alpha: float = 0.5,
        gamma: float = 15 / 16,
        register: str = "00010100001",
    ) -> None:
        self.grid = maze.check_grid(grid)
        self.alpha = validate.number("alpha", alpha, 0, 1)
        self.gamma = validate.number("gamma", gamma, 0, 1)
        if not _is_halving(self.alpha):
            raise InputError(f"alpha must be 1, 1/2, 1/4, 1/8 and so on, not {alpha!r}")
        if not (self.gamma == 1 or _is_halving(1 - self.gamma)):
            raise InputError(f"gamma must be 1, or 0, 1/2, 3/4, 7/8 and so on, not {gamma!r}")
        _check_register(register)
        cells = "".join(self.grid)
        self.start = f"{cells.replace('S', '$')}|{register}|{'00' * 4 * len(cells)}"
        self.shortest = maze.distances(self.grid)[cells.index("G")]
        self.program = build(len(self.grid), len(self.grid[0]), self.alpha, self.gamma)
        self._warn_if_too_far()

    def _warn_if_too_far(self) -> None:
        longest, cost = 0, UNIT
        while (one_more := _target(cost, self.gamma)) > cost:
            longest, cost = longest + 1, one_more
        if self.shortest > longest:
            warnings.warn(
                f"the shortest path has {self.shortest} moves, which is too long for the table: "
                f"with gamma = {self.gamma:g} its two hex digits saturate at a cost of "
                f"{cost / UNIT:g}, so all paths of more than {longest} moves look alike and the "
                "greedy path may never be the shortest",
                stacklevel=3,
            )

    def _fields(self, state: object) -> tuple[str, str, bytearray]:
        """The grid, the register and the table of a valid state."""
        cells = len(self.grid) * len(self.grid[0])
        form = rf"([.#SG@$]{{{cells}}})\|([01]{{{REGISTER_BITS}}})\|([0-9a-f]{{{8 * cells}}})"
        found = re.fullmatch(form, state) if isinstance(state, str) else None
        if not found:
            raise InputError(
                f"a state is grid|register|table, with {cells} cells, {REGISTER_BITS} bits and "
                f"{8 * cells} lower-case hex digits, not {brief(state)}"
            )
        for symbols, meaning in (("@$", "agent (@ or $)"), ("S$", "start (S or $)"), ("G", "goal")):
            if sum(map(found[1].count, symbols)) != 1:
                raise InputError(f"the state's grid {found[1]!r} must have exactly one {meaning}")
        _check_register(found[2])
        return found[1], found[2], bytearray.fromhex(found[3])

    def step(self, state: str) -> str:
        """The next state. Any maze of this learner's shape will do."""
        self._fields(state)
        return "".join(self.program(state).val)

    def q_values(self, state: str) -> np.ndarray:
        """The state's costs to go, indexed [row, column, action]."""
        return np.frombuffer(self._fields(state)[2], np.uint8).reshape(len(self.grid), -1, 4) / UNIT

    def greedy_moves(self, state: str) -> float:
        """How many greedy moves lead from start to goal: infinity if they go round in a loop."""
        cells = self._fields(state)[0].replace("$", "S")
        rows = maze.rows(cells, len(self.grid[0]))
        policy = self.q_values(state).argmin(axis=2).ravel()
        cell = cells.index("S")
        for moves in range(1, len(cells)):
            cell = maze.move(rows, cell, policy[cell])
            if cells[cell] == "G":
                return moves
        return math.inf

    def _plainly(self, state: str) -> tuple[str, bool]:
        """The next state, and whether the agent reached the goal."""
        cells, register, q = self._fields(state)
        bits = []
        for _ in range(DRAWS):
            register = str(int(register[10] != register[8])) + register[:10]
            bits.append(int(register[9]))
        cell = max(cells.find("@"), cells.find("$"))
        costs = q[4 * cell : 4 * cell + 4]
        action = 2 * bits[3] + bits[4] if all(bits[:3]) else costs.index(min(costs))
        new = maze.move(maze.rows(cells, len(self.grid[0])), cell, action)
        arrived = cells[new] == "G"
        target = _target(0 if arrived else min(q[4 * new : 4 * new + 4]), self.gamma)
        q[4 * cell + action] += _change(target - costs[action], self.alpha)
        marked = (_mark(s, s in "S$" if arrived else i == new) for i, s in enumerate(cells))
        return f"{''.join(marked)}|{register}|{q.hex()}", arrived

    def plain_step(self, state: str) -> str:
        """The same as `step`, in plain Python: quick enough for a widget."""
        return self._plainly(state)[0]

    def arrivals(self, states: Sequence[str]) -> list[int]:
        """The steps of a run, counted from 1, on which the agent reached the goal."""
        return [step for step, state in enumerate(states[:-1], 1) if self._plainly(state)[1]]

    def compile(self) -> Transformer:
        """The same step as a transformer's weights."""
        return compile(self.program, VOCABULARY, len(self.start), exact_length=True)

    def __repr__(self) -> str:
        return f"QLearner({list(self.grid)}, alpha={self.alpha:g}, gamma={self.gamma:g})"

    def _repr_html_(self) -> str:
        return self.program.input(self.start)._repr_html_()
