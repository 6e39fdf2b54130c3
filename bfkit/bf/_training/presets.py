"""The methods, and their settings: as published, for the classroom, and from a model."""

from dataclasses import replace
from typing import Any

from bfkit._support import validate
from bfkit._support.validate import brief
from bfkit.bf._training.settings import (
    Changes,
    ClippedSettings,
    GeneticSettings,
    NetworkSettings,
    NeuralSettings,
    Settings,
    checks,
)
from bfkit.bf.model import Model
from bfkit.errors import InputError

NEURAL_METHODS = ("reinforce", "a2c", "pqt", "reinforce+pqt")
CLIPPED_METHODS = ("ppo", "rloo", "grpo", "dr_grpo", "dapo")
NETWORK_METHODS = (*NEURAL_METHODS, *CLIPPED_METHODS, "sample")
METHODS = (*NETWORK_METHODS, "random", "genetic")
PRESETS = ("classroom", "paper")
CLASSROOM_SECONDS, PAPER_BUDGET = 60, 20_000_000

_KINDS: dict[str, type[Settings]] = {
    **dict.fromkeys(NEURAL_METHODS, NeuralSettings),
    **dict.fromkeys(CLIPPED_METHODS, ClippedSettings),
    "sample": NetworkSettings,
    "random": Settings,
    "genetic": GeneticSettings,
}
_CHECKS = checks(NeuralSettings) | checks(ClippedSettings) | checks(GeneticSettings)

_CLIPPED: Changes = {"optimizer": "adam", "clip_norm": 1.0, "entropy_weight": 0.0}
_PAPER: dict[str, Changes] = {
    "reinforce": {},
    "a2c": {"baseline": "critic"},
    "pqt": {"policy_weight": 0.0, "entropy_weight": 0.01, "queue_weight": 200.0},
    "reinforce+pqt": {"entropy_weight": 0.01, "queue_weight": 50.0},
    "ppo": _CLIPPED | {"advantage": "critic", "passes": 4, "divide_by": "mean_length"},
    "rloo": _CLIPPED | {"advantage": "leave_one_out", "divide_by": "one"},
    "grpo": _CLIPPED,
    "dr_grpo": _CLIPPED | {"advantage": "centred", "divide_by": "max_length"},
    "dapo": _CLIPPED | {"clip_high": 0.28, "drop_equal_groups": True, "divide_by": "mean_length"},
    "sample": {},
    "random": {"batch_size": 200},
    "genetic": {"batch_size": 100},
}
_PAPER_SHORTENING: Changes = {"entropy_weight": 0.05, "queue_weight": 0.5}

# Tuned for time to a solution; docs/bf-training.md shows what each change buys.
_SMALL_NETWORK: Changes = {
    "sizes": [16],
    "critic_sizes": [16],
    "tidy": True,
    "restart_after": 100_000,
}
_SMALL_REINFORCE: Changes = _SMALL_NETWORK | {
    "max_length": 24,
    "learning_rate": 0.01,
    "entropy_weight": 0.002,
}
_SMALL_PQT: Changes = _SMALL_NETWORK | {
    "max_length": 36,
    "batch_size": 124,  # with the queue's four, a multiple of every vector's length
    "learning_rate": 0.003,
    "entropy_weight": 0.06,
    "queue_offers": 10,
    "queue_batch": 4,
    "queue_one_per_reward": True,
}
_CLASSROOM: dict[str, Changes] = {
    "reinforce": _SMALL_REINFORCE,
    "a2c": _SMALL_REINFORCE,
    "pqt": _SMALL_PQT,
    "reinforce+pqt": _SMALL_PQT | {"queue_weight": 200.0},
    "ppo": _SMALL_REINFORCE,
    "rloo": _SMALL_REINFORCE,
    "grpo": _SMALL_REINFORCE | {"entropy_weight": 0.05},
    "dr_grpo": _SMALL_REINFORCE,
    "dapo": _SMALL_REINFORCE | {"entropy_weight": 0.05},
    "sample": _SMALL_NETWORK | {"max_length": 24, "restart_after": None},
    "random": {"max_length": 24},
    "genetic": {"max_length": 36, "mutation_rate": 0.05, "restart_after": 100_000},
}

# The classroom preset for one task, from a model. The model is sure of itself, so a search needs a
# large entropy weight: larger still where advantages are standardised, or against the queue's pull.
_FINE_TUNING: Changes = {
    "batch_size": 128,
    "critic_sizes": [16],
    "optimizer": "adam",
    "learning_rate": 5e-4,
    "entropy_weight": 0.02,
    "restart_after": 20_000,
}
_FINE_TUNING_QUEUE: Changes = _FINE_TUNING | {
    "learning_rate": 1e-3,
    "clip_norm": None,
    "entropy_weight": 0.3,
    "restart_after": 4_000,
    "gradient_share": 0.125,
    "queue_weight": 200.0,
    "queue_size": 16,
    "queue_offers": 16,
    "queue_batch": 16,
    "queue_one_per_reward": True,
}
_FROM_MODEL: dict[str, Changes] = {
    **dict.fromkeys(("reinforce", "a2c", "ppo", "rloo", "dr_grpo"), _FINE_TUNING),
    **dict.fromkeys(("grpo", "dapo"), _FINE_TUNING | {"entropy_weight": 0.2}),
    **dict.fromkeys(("pqt", "reinforce+pqt"), _FINE_TUNING_QUEUE),
    "sample": {"batch_size": 128},
}

_MANY_TASKS: Changes = {
    "partial_credit": False,
    "stop_on_success": False,
    "batch_size": 128,
    "group_size": 16,
    "learning_rate": 2e-4,
    "critic_sizes": [16],
}


def resolve(
    method: str, preset: str = "classroom", start: Model | None = None, /, **given: object
) -> Settings:
    """All the settings that `method` uses. Others are checked and dropped."""
    method = validate.choice("method", method, METHODS)
    preset = validate.choice("preset", preset, PRESETS)
    if start and method not in NETWORK_METHODS:
        raise InputError(f"start needs a method with a network, and {method!r} has none")
    tuned = _FROM_MODEL if start else _CLASSROOM
    if (method, preset) == ("reinforce+pqt", "paper") and given.get("simplify"):
        return _resolve(method, _PAPER_SHORTENING, start, given)
    return _resolve(method, tuned[method] if preset == "classroom" else {}, start, given)


def resolve_many(method: str, start: Model | None, /, **given: object) -> Settings:
    """As `resolve`, for training on many tasks at once."""
    if method in METHODS and method not in (*CLIPPED_METHODS, "sample"):
        raise InputError(
            f"{method!r} works on one task at a time. For many, choose from: "
            f"{', '.join(CLIPPED_METHODS)}, sample"
        )
    method = validate.choice("method", method, (*CLIPPED_METHODS, "sample"))
    if start is None:
        raise InputError("training on many tasks needs a start: a model that can read them")
    if given.get("restart_after") is not None:
        raise InputError("restart_after is for one task at a time: leave it out")
    one_group: Changes = {"batch_size": 16} if method == "sample" else {}
    return _resolve(method, _MANY_TASKS | one_group, start, given)


def _resolve(
    method: str, preset: Changes, start: Model | None, given: dict[str, object]
) -> Settings:
    given = {
        name: _CHECKS[validate.choice("setting", name, _CHECKS)](name, value)
        for name, value in given.items()
    }
    values: dict[str, Any] = {**_PAPER[method], **preset}
    if start:
        values |= _of_model(start, given)
    if given.get("simplify"):
        values |= {"eos": True, "stop_on_success": False}
    values |= given
    kind = _KINDS[method]
    settings = kind(**{name: values[name] for name in checks(kind) if name in values})
    has_queue = isinstance(settings, NeuralSettings) and settings.queue_weight
    if settings.initial_programs and not (method == "genetic" or has_queue):
        raise InputError(
            f"initial_programs needs a queue or a population, and {method!r} has neither: "
            "use 'pqt', 'reinforce+pqt' or 'genetic'"
        )
    return settings


def _of_model(model: Model, given: dict[str, object]) -> dict[str, object]:
    policy = model.policy
    fixed = {
        "sizes": list(policy.sizes),
        "embedding_size": policy.weights["embedding"].shape[1],
        "eos": policy.eos,
    }
    for name, value in fixed.items():
        if given.get(name, value) != value:
            raise InputError(
                f"the starting model has {name}={value}, not {brief(given[name])}: leave {name} out"
            )
    return fixed | {"tidy": policy.tidy, "max_length": model.max_length}


def limits(
    preset: str, budget: int | None, seconds: float | None
) -> tuple[int | None, float | None]:
    """The preset's budget and seconds, unless either is given."""
    if budget is None and seconds is None:
        return (PAPER_BUDGET, None) if preset == "paper" else (None, CLASSROOM_SECONDS)
    return budget, seconds


def within_budget(settings: Settings, budget: int, batch_was_given: bool) -> Settings:
    """A preset's batch shrinks to fit a small budget; the user's own must fit as it is."""
    group, workers = settings.get("group_size") or 1, settings.get("workers", 1)
    least = workers * (settings.batch_size if batch_was_given else group)
    share = validate.whole("budget", budget, least) // workers
    return replace(settings, batch_size=min(settings.batch_size, share // group * group))
