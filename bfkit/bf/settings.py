"""Every setting of training: one field each, and the presets as tables."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar, get_args

from bfkit._support.validate import at_most, brief, choice, flag, number, whole
from bfkit.bf.machine import to_tokens
from bfkit.bf.memory import MOST_REPLAYED
from bfkit.bf.model import Model
from bfkit.bf.optimizer import OPTIMIZERS
from bfkit.bf.policy import float_name, layer_sizes
from bfkit.errors import InputError

T = TypeVar("T")
Table = dict[str, Any]

QUEUE = ("pqt", "reinforce+pqt")
REINFORCE = ("reinforce", "a2c", *QUEUE)  # they share the BF paper's loss
CLIPPED = ("ppo", "rloo", "grpo", "dr_grpo", "dapo", "best_of_k")  # they share PPO's
LEARNING = (*REINFORCE, *CLIPPED)
NETWORK = (*LEARNING, "sample")
METHODS = (*NETWORK, "random", "genetic")
ADVANTAGES = ("standardised", "centred", "leave_one_out", "best_of_k", "critic")
DIVISORS = ("length", "mean_length", "max_length", "one")
MOST_TOKENS = 50_000_000  # in one batch

# A stored run or checkpoint that does not name one of these had this value.
IMPLIED: Table = {"gradient_share": 1.0, "kl_weight": 0.0, "partial_credit": True}
IMPLIED |= {"discount": 1.0, "workers": 1, "target_entropy": None, "best_of": 16}


def setting(default: T, methods: Sequence[str], check: Callable[..., object], *limits: object) -> T:
    about = {"methods": methods, "check": check, "limits": limits}
    return field(default_factory=lambda: default, metadata=about)


def _advantage(name: str, value: object) -> object:
    return value if callable(value) else choice(name, value, ADVANTAGES)


def _programs(name: str, value: object) -> list[str]:
    if not isinstance(value, list | tuple) or not all(isinstance(code, str) for code in value):
        raise InputError(f"{name} must be a list of programs such as [',[.,]'], not {brief(value)}")
    for code in value:
        to_tokens(code)
    return [code.partition("_")[0] for code in value]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Settings(dict[str, Any]):
    """Each setting has its value in the BF paper, the methods that use it, and its check.

    It is also a dict of those that `method` uses, for JSON and for `train(..., **settings)`.
    """

    method: str
    many: bool = False  # for `train_many`
    given: tuple[str, ...] = ()  # the names of those that the user chose

    max_length: int = setting(100, METHODS, whole, 1, 10_000)
    batch_size: int = setting(64, METHODS, whole, 1, 100_000)
    eos: bool = setting(False, METHODS, flag)
    simplify: bool = setting(False, METHODS, flag)
    stop_on_success: bool = setting(True, METHODS, flag)
    restart_after: int | None = setting(None, METHODS, whole, 1)
    initial_programs: list[str] = setting([], METHODS, _programs)
    max_solutions: int = setting(10_000, METHODS, whole, 1)
    partial_credit: bool = setting(True, METHODS, flag)

    sizes: list[int] = setting([35, 35], NETWORK, layer_sizes)
    embedding_size: int = setting(10, NETWORK, whole, 1, 4096)
    init_scale: float = setting(0.5, NETWORK, number, 0, 1e3)
    temperature: float = setting(1.0, NETWORK, number, 1e-3, 1e6)
    tidy: bool = setting(False, NETWORK, flag)
    dtype: str = setting("float32", NETWORK, float_name)
    workers: int = setting(1, NETWORK, whole, 1, 64)

    optimizer: str = setting("rmsprop", LEARNING, choice, OPTIMIZERS)
    learning_rate: float = setting(1e-4, LEARNING, number, 0)
    clip_norm: float | None = setting(50.0, LEARNING, number, 0)
    entropy_weight: float = setting(0.05, LEARNING, number, 0)
    target_entropy: float | None = setting(None, LEARNING, number, 0)
    kl_weight: float = setting(0.0, LEARNING, number, 0)
    discount: float = setting(1.0, LEARNING, number, 0, 1)
    critic_sizes: list[int] = setting([35, 35], LEARNING, layer_sizes)
    value_weight: float = setting(0.5, LEARNING, number, 0)
    record_norms: bool = setting(False, LEARNING, flag)

    policy_weight: float = setting(1.0, REINFORCE, number, 0)
    gradient_share: float = setting(1.0, REINFORCE, number, 0, 1)
    l2_weight: float = setting(0.0, REINFORCE, number, 0)
    baseline: str = setting("ema", REINFORCE, choice, ["ema", "critic", "quantile", "none"])
    ema_decay: float = setting(0.99, REINFORCE, number, 0, 1)
    quantile: float = setting(0.9, REINFORCE, number, 0, 1)
    queue_weight: float = setting(0.0, REINFORCE, number, 0)
    queue_size: int = setting(10, REINFORCE, whole, 1, 10_000)
    queue_offers: int = setting(1, REINFORCE, whole, 1)
    queue_batch: int = setting(1, REINFORCE, whole, 1, 10_000)
    queue_one_per_reward: bool = setting(False, REINFORCE, flag)
    replay_alpha: float = setting(0.0, REINFORCE, number, 0, 1)
    replay_temperature: float = setting(1.0, REINFORCE, number, 1e-9)
    replay_capacity: int = setting(100_000, REINFORCE, whole, 1, MOST_REPLAYED)
    replay_rescale: bool = setting(True, REINFORCE, flag)

    advantage: str | Callable[..., Any] = setting("standardised", CLIPPED, _advantage)
    group_size: int | None = setting(None, CLIPPED, whole, 2)
    best_of: int = setting(16, CLIPPED, whole, 2)
    drop_equal_groups: bool = setting(False, CLIPPED, flag)
    gae_lambda: float = setting(1.0, CLIPPED, number, 0, 1)
    passes: int = setting(1, CLIPPED, whole, 1, 1000)
    clip_low: float | None = setting(0.2, CLIPPED, number, 0, 1)
    clip_high: float | None = setting(0.2, CLIPPED, number, 0)
    divide_by: str = setting("length", CLIPPED, choice, DIVISORS)

    crossover_rate: float = setting(0.95, ["genetic"], number, 0, 1)
    mutation_rate: float = setting(0.15, ["genetic"], number, 0, 1)
    elites: int = setting(2, ["genetic"], whole, 0, 10_000)

    def __post_init__(self) -> None:
        for name in used_by(self.method):
            self[name] = _checked(name, getattr(self, name))  # this copies the lists
            object.__setattr__(self, name, self[name])
        if self.simplify and not self.eos:
            raise InputError("simplify needs eos=True: without it, all programs are equally long")
        if self.initial_programs and not (self.method == "genetic" or self.queue_weight):
            raise InputError("initial_programs needs a queue or a population: use pqt or genetic")
        if (longest := max(map(len, self.initial_programs), default=0)) > self.max_length:
            raise InputError(f"these initial_programs need a max_length of at least {longest}")
        tokens = max(self.batch_size, len(self.initial_programs)) * self.max_length
        at_most("a batch", tokens, MOST_TOKENS, "tokens", "lower batch_size")
        if self.replayed >= self.batch_size:
            raise InputError("replay_alpha must be below 1, so that some programs are new")
        if self.batch_size % self.group:
            raise InputError(f"batch_size ({self.batch_size}) must be a multiple of group_size")
        if self.method in CLIPPED and self.group < 2 and self.advantage != "critic":
            raise InputError("a group needs two programs to compare: raise batch_size or budget")

    @property
    def replayed(self) -> int:
        """How many programs of a batch come from the replay buffer."""
        return int(self.replay_alpha * self.batch_size + 1e-9)  # 0.29 * 100 is 28.99…

    @property
    def group(self) -> int:
        """How many programs share a task and a baseline."""
        return self.group_size or self.batch_size


_FIELDS = {each.name: each for each in fields(Settings) if each.metadata}


def check_name(name: str) -> str:
    """The name of a setting of any method."""
    return choice("setting", name, _FIELDS)


def _checked(name: str, value: object) -> object:
    """None is allowed where the setting's type allows it."""
    if value is None and type(None) in get_args(_FIELDS[name].type):
        return None
    return _FIELDS[name].metadata["check"](name, value, *_FIELDS[name].metadata["limits"])


def used_by(method: str) -> list[str]:
    """The names of the settings that a method uses."""
    return [name for name, each in _FIELDS.items() if method in each.metadata["methods"]]


def spelled_out(method: str, stored: Table) -> Table:
    """Stored settings, with the values that they leave implied."""
    return {name: IMPLIED[name] for name in used_by(method) if name in IMPLIED} | stored


def by_method(*rows: tuple[Sequence[str], Table]) -> dict[str, Table]:
    """Each row gives values to some methods. A later row overrides an earlier one."""
    tables: dict[str, Table] = {method: {} for method in METHODS}
    for methods, values in rows:
        for method in methods:
            tables[method] |= values
    return tables


# What makes each method what it is, as published. This is the preset "paper".
PAPER = by_method(
    (["a2c"], {"baseline": "critic"}),
    (["pqt"], {"policy_weight": 0.0, "entropy_weight": 0.01, "queue_weight": 200.0}),
    (["reinforce+pqt"], {"entropy_weight": 0.01, "queue_weight": 50.0}),
    (CLIPPED, {"optimizer": "adam", "clip_norm": 1.0, "entropy_weight": 0.0}),
    (["ppo"], {"advantage": "critic", "passes": 4, "divide_by": "mean_length"}),
    (["rloo"], {"advantage": "leave_one_out", "divide_by": "one"}),
    (["dr_grpo"], {"advantage": "centred", "divide_by": "max_length"}),
    (["dapo"], {"clip_high": 0.28, "drop_equal_groups": True, "divide_by": "mean_length"}),
    (["best_of_k"], {"advantage": "best_of_k", "divide_by": "one"}),
    (["random"], {"batch_size": 200}),
    (["genetic"], {"batch_size": 100}),
)
PAPER_SHORTENING: Table = {"entropy_weight": 0.05, "queue_weight": 0.5}

# The preset "classroom", from random weights: tuned for the time to a solution.
CLASSROOM = by_method(
    (METHODS, {"max_length": 24}),
    (NETWORK, {"sizes": [16], "critic_sizes": [16], "tidy": True}),
    (LEARNING, {"learning_rate": 0.01, "entropy_weight": 0.002, "restart_after": 100_000}),
    (["grpo", "dapo", "best_of_k"], {"entropy_weight": 0.05}),
    # With the queue's four programs, a batch is a multiple of every vector's length.
    (QUEUE, {"max_length": 36, "batch_size": 124, "learning_rate": 0.003, "entropy_weight": 0.06}),
    (QUEUE, {"queue_weight": 200.0, "queue_one_per_reward": True}),
    (QUEUE, {"queue_offers": 10, "queue_batch": 4}),
    (["genetic"], {"max_length": 36, "mutation_rate": 0.05, "restart_after": 100_000}),
)

# The preset "classroom", from a model. On one task a policy gradient soon collapses onto a near
# miss, so it holds its entropy at a target, and goes back to the model when it is stuck.
FROM_MODEL = by_method(
    (LEARNING, {"critic_sizes": [16], "optimizer": "adam", "learning_rate": 5e-4}),
    (LEARNING, {"entropy_weight": 0.05, "target_entropy": 12.0, "restart_after": 640}),
    (["grpo", "dapo"], {"entropy_weight": 0.1}),
    (["ppo"], {"learning_rate": 2.5e-4, "passes": 2}),
    (["best_of_k"], {"learning_rate": 1e-3, "entropy_weight": 0.2, "restart_after": 1_500}),
    (QUEUE, {"batch_size": 128, "gradient_share": 0.125, "learning_rate": 1e-3, "clip_norm": None}),
    (QUEUE, {"entropy_weight": 0.3, "target_entropy": None, "restart_after": 4_000}),
    (QUEUE, {"queue_weight": 200.0, "queue_one_per_reward": True}),
    (QUEUE, {"queue_size": 16, "queue_offers": 16, "queue_batch": 16}),
    (["sample"], {"batch_size": 128}),
)

# The only preset of `train_many`.
MANY = by_method(
    (METHODS, {"partial_credit": False, "stop_on_success": False, "batch_size": 16}),
    (CLIPPED, {"batch_size": 128, "group_size": 16, "learning_rate": 2e-4, "critic_sizes": [16]}),
    (["best_of_k"], {"best_of": 4}),
)


def resolve(
    method: str, preset: str | None, start: Model | None, budget: int | None, given: Table
) -> Settings:
    """The `given` settings, and the preset's for the rest. `train_many`'s preset is None."""
    method = choice("method", method, METHODS)
    given = _usable(method, given)
    values = PAPER[method] | _preset(method, preset, start, given)
    if start:
        values |= _of_model(start, given)
    if given.get("simplify"):
        values |= {"eos": True, "stop_on_success": False}
    settings = Settings(method=method, many=preset is None, given=tuple(given), **values | given)
    if budget is None:
        return settings
    # A preset's batch shrinks to fit a small budget. The user's own must fit as it is.
    group = settings.group_size or 1
    least = settings.workers * (settings.batch_size if "batch_size" in given else group)
    budget = whole("budget", budget, max(least, len(settings.initial_programs)))
    fitting = budget // settings.workers // group * group
    return replace(settings, batch_size=min(settings.batch_size, fitting))


def _usable(method: str, given: Table) -> Table:
    given = {name: _checked(check_name(name), value) for name, value in given.items()}
    if unused := [name for name in given if name not in used_by(method)]:
        users = ", ".join(_FIELDS[unused[0]].metadata["methods"])
        fault = f"{method!r} does not use {', '.join(unused)}. {unused[0]} is for: {users}"
        # A control learns nothing, and may be run with the settings of the method that it checks.
        if method not in ("random", "sample"):
            raise InputError(fault)
        warnings.warn(fault, stacklevel=5)
    return {name: value for name, value in given.items() if name not in unused}


def _preset(method: str, preset: str | None, start: Model | None, given: Table) -> Table:
    if preset is None:
        if method not in (*CLIPPED, "sample"):
            raise InputError(f"{method!r} works on one task at a time. Try 'grpo' or 'ppo'")
        if given.get("restart_after") is not None:
            raise InputError("restart_after is for one task at a time: leave it out")
        return MANY[method]
    if start and method not in NETWORK:
        raise InputError(f"start needs a method with a network, and {method!r} has none")
    if choice("preset", preset, ("classroom", "paper")) == "classroom":
        return (FROM_MODEL if start else CLASSROOM)[method]
    return PAPER_SHORTENING if method == "reinforce+pqt" and given.get("simplify") else {}


def _of_model(model: Model, given: Table) -> Table:
    names = "sizes", "embedding_size", "eos"
    fixed = {name: _checked(name, getattr(model.policy, name)) for name in names}
    for name, value in fixed.items():
        if given.get(name, value) != value:
            raise InputError(f"the starting model has {name}={value}: leave {name} out")
    return fixed | {"tidy": model.policy.tidy, "max_length": model.max_length}
