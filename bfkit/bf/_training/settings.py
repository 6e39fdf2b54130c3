"""Every setting of `train`, with its type, its check and its value in the paper."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, TypedDict, TypeVar

from bfkit._support import validate
from bfkit._support.validate import brief
from bfkit.bf.machine import to_tokens
from bfkit.bf.memory import MOST_REPLAYED
from bfkit.bf.optimizer import OPTIMIZERS
from bfkit.bf.policy import float_name, layer_sizes
from bfkit.errors import InputError

T = TypeVar("T")
Check = Callable[[str, object], object]

# A stored run or checkpoint that does not name one of these had this value.
IMPLIED: dict[str, Any] = {"gradient_share": 1.0, "kl_weight": 0.0, "partial_credit": True}
IMPLIED |= {"discount": 1.0, "workers": 1}
ADVANTAGES = ("standardised", "centred", "leave_one_out", "critic")
DIVISORS = ("length", "mean_length", "max_length", "one")
MOST_TOKENS = 50_000_000  # in one batch


def _setting(paper: T, check: Check) -> T:
    return field(default_factory=lambda: paper, metadata={"check": check})


def _one_of(*options: str) -> Check:
    return partial(validate.choice, options=options)


def _whole(low: int, high: int | None = None) -> Check:
    return partial(validate.whole, low=low, high=high)


def _number(low: float, high: float | None = None) -> Check:
    return partial(validate.number, low=low, high=high)


def _optional(check: Check) -> Check:
    return lambda name, value: None if value is None else check(name, value)


def _sizes(name: str, value: object) -> list[int]:
    return list(layer_sizes(name, value))


def _programs(name: str, value: object) -> list[str]:
    if not isinstance(value, list | tuple) or not all(isinstance(code, str) for code in value):
        raise InputError(f"{name} must be a list of programs such as [',[.,]'], not {brief(value)}")
    for code in value:
        to_tokens(code)
    return [code.partition("_")[0] for code in value]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Settings(dict[str, Any]):
    """Those that every method has. It is a dict too, for JSON and for `train(..., **settings)`."""

    max_length: int = _setting(100, _whole(1, 10_000))
    batch_size: int = _setting(64, _whole(1, 100_000))
    eos: bool = _setting(False, validate.flag)
    simplify: bool = _setting(False, validate.flag)
    stop_on_success: bool = _setting(True, validate.flag)
    restart_after: int | None = _setting(None, _optional(_whole(1)))
    initial_programs: list[str] = _setting([], _programs)
    max_solutions: int = _setting(10_000, _whole(1))
    partial_credit: bool = _setting(True, validate.flag)

    def __post_init__(self) -> None:
        for name, check in checks(type(self)).items():
            self[name] = check(name, getattr(self, name))  # this copies the lists
            object.__setattr__(self, name, self[name])
        if self.simplify and not self.eos:
            raise InputError("simplify needs eos=True: without it, all programs are equally long")
        longest = max(self.initial_programs, key=len, default="")
        if len(longest) > self.max_length:
            raise InputError(
                f"initial_programs holds {brief(longest)}, which needs max_length of at "
                f"least {len(longest)}, not {self.max_length}"
            )
        if max(self.batch_size, len(self.initial_programs)) * self.max_length > MOST_TOKENS:
            raise InputError(
                f"a batch may hold {MOST_TOKENS:,} tokens: lower batch_size or max_length"
            )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NetworkSettings(Settings):
    """Enough to sample from a network."""

    sizes: list[int] = _setting([35, 35], _sizes)
    embedding_size: int = _setting(10, _whole(1, 4096))
    init_scale: float = _setting(0.5, _number(0, 1e3))
    temperature: float = _setting(1.0, _number(1e-3, 1e6))
    tidy: bool = _setting(False, validate.flag)
    dtype: str = _setting("float32", float_name)
    workers: int = _setting(1, _whole(1, 64))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LearningSettings(NetworkSettings):
    optimizer: str = _setting("rmsprop", _one_of(*OPTIMIZERS))
    learning_rate: float = _setting(1e-4, _number(0))
    clip_norm: float | None = _setting(50.0, _optional(_number(0)))
    entropy_weight: float = _setting(0.05, _number(0))
    kl_weight: float = _setting(0.0, _number(0))
    discount: float = _setting(1.0, _number(0, 1))
    critic_sizes: list[int] = _setting([35, 35], _sizes)
    value_weight: float = _setting(0.5, _number(0))
    record_norms: bool = _setting(False, validate.flag)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NeuralSettings(LearningSettings):
    """For the paper's loss: REINFORCE and the queue."""

    policy_weight: float = _setting(1.0, _number(0))
    gradient_share: float = _setting(1.0, _number(0, 1))
    l2_weight: float = _setting(0.0, _number(0))
    baseline: str = _setting("ema", _one_of("ema", "critic", "quantile", "none"))
    ema_decay: float = _setting(0.99, _number(0, 1))
    quantile: float = _setting(0.9, _number(0, 1))
    queue_weight: float = _setting(0.0, _number(0))
    queue_size: int = _setting(10, _whole(1, 10_000))
    queue_offers: int = _setting(1, _whole(1))
    queue_batch: int = _setting(1, _whole(1, 10_000))
    queue_one_per_reward: bool = _setting(False, validate.flag)
    replay_alpha: float = _setting(0.0, _number(0, 1))
    replay_temperature: float = _setting(1.0, _number(1e-9))
    replay_capacity: int = _setting(100_000, _whole(1, MOST_REPLAYED))
    replay_rescale: bool = _setting(True, validate.flag)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.replayed >= self.batch_size:
            raise InputError(
                "replay_alpha must be below 1, so that some programs are new, "
                f"not {self.replay_alpha}"
            )

    @property
    def replayed(self) -> int:
        """How many of a batch come from the replay buffer."""
        return int(self.replay_alpha * self.batch_size + 1e-9)  # 0.29 * 100 is 28.99…


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClippedSettings(LearningSettings):
    """For PPO, RLOO and the kinds of GRPO. The values are GRPO's."""

    advantage: str = _setting("standardised", _one_of(*ADVANTAGES))
    group_size: int | None = _setting(None, _optional(_whole(2)))
    drop_equal_groups: bool = _setting(False, validate.flag)
    gae_lambda: float = _setting(1.0, _number(0, 1))
    passes: int = _setting(1, _whole(1, 1000))
    clip_low: float | None = _setting(0.2, _optional(_number(0, 1)))
    clip_high: float | None = _setting(0.2, _optional(_number(0)))
    divide_by: str = _setting("length", _one_of(*DIVISORS))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch_size % self.group:
            raise InputError(
                f"batch_size ({self.batch_size}) must be a multiple of group_size ({self.group})"
            )
        if self.group < 2 and (self.advantage != "critic" or self.drop_equal_groups):
            raise InputError("a group needs two programs to compare: raise batch_size or budget")

    @property
    def group(self) -> int:
        """How many programs share a task and a baseline."""
        return self.group_size or self.batch_size


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GeneticSettings(Settings):
    crossover_rate: float = _setting(0.95, _number(0, 1))
    mutation_rate: float = _setting(0.15, _number(0, 1))
    elites: int = _setting(2, _whole(0, 10_000))


def checks(kind: type[Settings]) -> dict[str, Check]:
    return {setting.name: setting.metadata["check"] for setting in fields(kind)}


class Changes(TypedDict, total=False):
    """Any of the settings above, as the keywords that an editor offers for `train`."""

    max_length: int
    batch_size: int
    eos: bool
    simplify: bool
    stop_on_success: bool
    restart_after: int | None
    initial_programs: Sequence[str]
    max_solutions: int
    partial_credit: bool
    sizes: Sequence[int]
    embedding_size: int
    init_scale: float
    temperature: float
    tidy: bool
    dtype: str
    workers: int
    optimizer: str
    learning_rate: float
    clip_norm: float | None
    policy_weight: float
    entropy_weight: float
    kl_weight: float
    discount: float
    gradient_share: float
    l2_weight: float
    baseline: str
    ema_decay: float
    critic_sizes: Sequence[int]
    value_weight: float
    quantile: float
    queue_weight: float
    queue_size: int
    queue_offers: int
    queue_batch: int
    queue_one_per_reward: bool
    replay_alpha: float
    replay_temperature: float
    replay_capacity: int
    replay_rescale: bool
    record_norms: bool
    advantage: str
    group_size: int | None
    drop_equal_groups: bool
    gae_lambda: float
    passes: int
    clip_low: float | None
    clip_high: float | None
    divide_by: str
    crossover_rate: float
    mutation_rate: float
    elites: int
