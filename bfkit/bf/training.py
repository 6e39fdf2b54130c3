"""`train` and `train_many`: one loop that samples, scores, takes the loss and steps.

Read `loop` first, and then the four functions under it. The formulas are in `losses.py`.
"""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from bfkit._support import files, validate
from bfkit._support.frontend import Interrupts, held_interrupts, is_watched
from bfkit._support.validate import brief
from bfkit.bf import _checkpoint, _genetic, _recorders, losses
from bfkit.bf._kernels.interpreter import CORRECT
from bfkit.bf._run import Found, Learner, Rewarded, Row, Run, Scores
from bfkit.bf.catalogue import TaskLike, as_task
from bfkit.bf.machine import END, RIGHT, SYMBOLS, to_tokens
from bfkit.bf.model import Model, Start, as_model
from bfkit.bf.optimizer import global_norm
from bfkit.bf.own_method import OwnReward
from bfkit.bf.policy import Batch, Policy
from bfkit.bf.result import Result
from bfkit.bf.reward import score_with_status
from bfkit.bf.settings import CLIPPED, resolve
from bfkit.bf.task import Task
from bfkit.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Programs(NamedTuple):
    tokens: np.ndarray  # the new programs, which are to be run
    tasks: Sequence[int] = (0,)  # the task of each equal group of them
    batch: Batch | None = None  # the queue's programs, the replayed ones, and then new ones
    queued: int = 0
    replayed: np.ndarray = np.zeros((0, 0), int)
    replayed_rewards: np.ndarray = np.zeros(0)
    context: np.ndarray | None = None  # what a model is told about each group's task


def loop(run: Run, own: OwnReward | None, interrupts: Interrupts) -> _recorders.Rounds:
    """Train until the run is finished. Each round yields its new rows of the history."""

    def explore(rng: np.random.Generator) -> tuple[Programs, Scores, losses.Loss | None]:
        # This changes nothing, so replicas can do it side by side, and Ctrl-C can break it off.
        programs = sample(run, rng)
        scores = score(run, programs, own)
        return programs, scores, loss(run, programs, scores)

    with ThreadPoolExecutor(run.settings.workers) as threads:
        while not run.is_finished():
            before = run.rng.bit_generator.state
            seeds = [run.rng.integers(2**63) for _ in range(run.settings.workers - 1)]
            others = threads.map(explore, map(np.random.default_rng, seeds)) if seeds else ()
            updates: Any = interrupts.allow(list, chain(map(explore, [run.rng]), others))
            if updates is None:
                run.rng.bit_generator.state = before  # as if the round had never begun
                return
            # Steps are taken in a fixed order, so that the threads' timing changes no result.
            rows = [step(run, *update) for update in updates]
            del updates  # the next batch then reuses this one's memory, while it is in the cache
            restart_if_stuck(run, max(row["reward_max"] for row in rows))
            yield rows


def sample(run: Run, rng: np.random.Generator) -> Programs:
    """Write new programs. Remembered ones are read in the same batch, which costs little."""
    learner, settings = run.learner, run.settings
    if learner.policy is None:
        return Programs(_genetic.breed(learner, settings, rng))
    tasks, context = [0], None
    if run.contexts is not None:
        tasks = rng.integers(len(run.tasks), size=run.batch_size // settings.group).tolist()
        context = run.contexts[tasks]
    queued = replayed = np.zeros((0, settings.max_length), int)
    replayed_rewards = np.zeros(0)
    if learner.queue:
        queued = learner.queue.draw(settings.queue_batch, rng)
    if learner.replay:
        replayed, replayed_rewards = learner.replay.draw(settings.replayed, rng)
    given = np.concatenate([queued, replayed]) if len(queued) or len(replayed) else None

    # Programs beyond `gradient_share` need no backward pass: they teach only through the queue.
    count = max(1, round(settings.gradient_share * run.batch_size))
    batch = learner.policy.sample(count, settings.max_length, rng, given=given, context=context)
    tokens = batch.tokens[-count:]
    if more := run.batch_size - count:
        tokens = np.vstack([tokens, learner.policy.sample(more, settings.max_length, rng).tokens])
    return Programs(tokens, tasks, batch, len(queued), replayed, replayed_rewards, context)


def score(run: Run, programs: Programs, own: OwnReward | None) -> Scores:
    """Run each program on its task's cases, and give it our reward or the user's."""
    settings, width = run.settings, run.settings.max_length
    tasks = [run.tasks[number] for number in programs.tasks]
    groups = list(zip(programs.tokens.reshape(len(tasks), -1, width), tasks))
    scored = [score_with_status(*g, simplify=settings.simplify, max_length=width) for g in groups]
    rewards, statuses = scored[0] if len(scored) == 1 else map(np.concatenate, zip(*scored))
    if not settings.partial_credit:
        rewards = np.where(statuses == CORRECT, rewards, 0.0)
    if own is None:
        return Scores(rewards, statuses)
    paid = np.concatenate([own.by_token(*group) for group in groups])
    if not own.pays_each_token:
        return Scores(paid.sum(axis=1), statuses, task_rewards=rewards)
    # The replay buffer keeps only totals, so the user's reward is asked again.
    again = [own.by_token(programs.replayed, tasks[0])] if len(programs.replayed) else []
    return Scores(paid.sum(axis=1), statuses, np.concatenate([*again, paid]), rewards)


def loss(run: Run, programs: Programs, scores: Scores) -> losses.Loss | None:
    """From rewards to returns, to advantages, to the loss and its gradient."""
    learner, settings, batch = run.learner, run.settings, programs.batch
    if learner.policy is None or batch is None or settings.method == "sample":
        return None
    own = slice(programs.queued, None)
    tokens, lengths = batch.tokens[own], batch.lengths[own]
    values = None if batch.values is None else batch.values[own]

    rewards = np.concatenate([programs.replayed_rewards, scores.rewards])[: len(tokens)]
    returns, paid = rewards[:, None], scores.per_token
    if paid is None and (settings.discount < 1 or settings.advantage == "critic"):
        paid = losses.paid_at_the_end(rewards, lengths, settings.max_length)
    if paid is not None:
        returns = losses.returns_to_go(paid[: len(tokens)], lengths, settings.discount)
    weights = losses.program_weights(returns, lengths, settings)

    if settings.method not in CLIPPED:
        advantages = losses.over_baseline(returns, values, learner.ema, settings)
    elif paid is not None and values is not None:
        advantages = losses.gae(paid, values, settings.discount, settings.gae_lambda)
        returns = advantages + values
    else:
        advantages = losses.group_advantages(returns, settings)

    importance = None if learner.replay is None else np.ones(len(tokens))
    if learner.replay:
        log_p, log_q = batch.log_prob[own], learner.replay.log_prob(tokens)
        share = len(programs.replayed) / len(tokens)
        importance = losses.importance_weights(log_p, log_q, share, settings.replay_rescale)
        advantages = advantages * importance[:, None]

    old, reference = losses.chosen_log_probs(batch)[own], None
    if learner.reference:
        reference = losses.chosen_log_probs(learner.reference.read(tokens, programs.context))
    targets = losses.Targets(advantages, returns, weights, old, reference, importance)
    return losses.total_loss(learner.policy, batch, targets, settings)


def step(run: Run, programs: Programs, scores: Scores, loss: losses.Loss | None) -> Row:
    """Move the weights, remember the good programs, and add a row to the history."""
    learner, settings, batch = run.learner, run.settings, programs.batch
    policy, row = learner.policy, {}
    if batch is None:
        remember(run, programs.tokens, scores.rewards)
    else:
        new = slice(programs.queued + len(programs.replayed), None)
        row["entropy"] = float(batch.entropy[new].sum() / batch.lengths[new].sum())
    if policy and batch and loss:
        norm = learner.optimizer.step(policy.weights, loss.gradients)
        for _ in range(settings.passes - 1):
            again = policy.read(batch.tokens, programs.context)
            loss = losses.total_loss(policy, again, loss.targets, settings, first_pass=False)
            norm = learner.optimizer.step(policy.weights, loss.gradients)

        if settings.baseline == "ema" and settings.method not in CLIPPED:
            lengths = batch.lengths[programs.queued :]
            losses.move_ema(learner.ema, loss.targets.returns, lengths, settings.ema_decay)
        if learner.queue is not None:
            tokens = np.concatenate([programs.replayed, programs.tokens])
            rewards = np.concatenate([programs.replayed_rewards, scores.rewards])
            learner.queue.offer(tokens, rewards, settings.queue_offers)
        if learner.replay is not None:
            learner.replay.add(batch.tokens[new], scores.rewards[: len(batch.tokens[new])])
        row |= _describe(run, policy, scores, loss, norm)
    return run.add_row(programs.tokens, programs.tasks, scores, row)


def remember(run: Run, tokens: np.ndarray, rewards: np.ndarray) -> None:
    """Offer programs to the queue. For `genetic` they also become the population."""
    if run.learner.queue is not None:
        elites = run.settings.elites if run.settings.method == "genetic" else None
        run.learner.queue.offer(tokens, rewards, elites)
    if run.settings.method == "genetic":
        run.learner.population = Rewarded(tokens, rewards)


def restart_if_stuck(run: Run, reward: float) -> None:
    """Start afresh after `restart_after` programs with no better reward, unless it is solved."""
    patience, waited = run.settings.restart_after, run.programs_run - run.attempt_improved_at
    if run.attempt_best is None or reward > run.attempt_best:
        run.attempt_best, run.attempt_improved_at = reward, run.programs_run
    elif patience and waited >= patience and not run.solutions:
        run.restarts += 1
        run.learner = Learner(run.settings, run.start, run.rng)
        run.attempt_best, run.attempt_improved_at = None, run.programs_run
        if run.initial:
            remember(run, *run.initial)


def _describe(run: Run, policy: Policy, scores: Scores, loss: losses.Loss, norm: float) -> Row:
    """The history's columns about one step."""
    settings, row = run.settings, dict(loss.terms)
    limit = np.inf if settings.clip_norm is None else settings.clip_norm
    row["gradient_norm"], row["clipped_gradient_norm"] = norm, min(norm, limit)
    row["weight_norm"] = global_norm(policy.weights.values())
    if settings.method in CLIPPED:
        spread = np.ptp(scores.rewards.reshape(-1, settings.group), axis=1)
        row["equal_groups_share"] = float(np.mean(spread == 0))
    if (weights := loss.targets.importance) is not None:
        run.importance.append(weights)
        relative = weights / weights.max() if weights.any() else np.ones(len(weights))
        row["importance_min"], row["importance_max"] = weights.min(), weights.max()
        row["importance_std"], row["replay_size"] = weights.std(), len(run.learner.replay or ())
        row["effective_sample_size"] = relative.sum() ** 2 / np.sum(relative**2)
    for name, array in policy.weights.items() if settings.record_norms else ():
        row[f"weight_norm/{name}"] = global_norm([array])
        row[f"gradient_norm/{name}"] = global_norm([loss.gradients[name]])
    return row


def _begin(run: Run, own: OwnReward | None) -> None:
    """Score the initial programs. Without an end token, moves to the right are the padding."""
    settings = run.settings
    padding = SYMBOLS[END if settings.eos else RIGHT]
    codes = [code.ljust(settings.max_length, padding) for code in settings.initial_programs]
    tokens = np.array(list(map(to_tokens, codes)))
    scores = score(run, Programs(tokens), own)
    run.notice(tokens, scores)
    run.initial = Rewarded(tokens, scores.rewards)
    remember(run, *run.initial)


def _train(
    tasks: list[Task],
    method: str,
    preset: str | None,  # None for `train_many`
    model: Model | None,
    /,
    budget: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    reward: Callable[..., object] | None = None,
    batch_reward: Callable[..., object] | None = None,
    checkpoint: files.PathLike | None = None,
    checkpoint_seconds: float = 60,
    progress: bool | None = None,
    callback: Callable[[Row], object] | None = None,
    tensorboard: files.PathLike | None = None,
    solutions_file: files.PathLike | None = None,
    **given: Any,
) -> Run:
    """Check the arguments, run `loop`, and let the user watch."""
    checkpoint_seconds = validate.number("checkpoint_seconds", checkpoint_seconds, 0)
    progress = is_watched() if progress is None else validate.flag("progress", progress)
    callback = None if callback is None else validate.function("callback", callback)
    checkpoint = None if checkpoint is None else validate.path("checkpoint", checkpoint)
    settings, seed = resolve(method, preset, model, budget, given), validate.whole("seed", seed, 0)
    own = None if reward is batch_reward is None else OwnReward(reward, batch_reward, settings.many)
    for task in tasks if own is None else ():
        task.check_printable()
    run = Run(tasks, settings, model, seed, budget=budget, seconds=seconds)
    run.has_own_reward = own is not None
    if checkpoint is not None:  # saving at once finds a bad path now, not after an hour
        (_checkpoint.resume if checkpoint.exists() else _checkpoint.save)(checkpoint, run)

    saved_at = run.seconds
    with held_interrupts() as interrupts:
        if settings.initial_programs and not run.programs_run:
            _begin(run, own)
        rounds = loop(run, own, interrupts)
        if progress:
            rounds = _recorders.with_bar(rounds, run)
        if tensorboard:
            rounds = _recorders.with_events(rounds, run, validate.path("tensorboard", tensorboard))
        if solutions_file:
            solutions = validate.path("solutions_file", solutions_file)
            rounds = _recorders.with_solutions(rounds, run, solutions)
        with closing(rounds):
            for rows in rounds:
                if checkpoint is not None and run.seconds >= saved_at + checkpoint_seconds:
                    _checkpoint.save(checkpoint, run)
                    saved_at = run.seconds
                # Only True stops it: a callback such as `file.write` returns a count.
                answers = [interrupts.allow(callback, row) for row in rows] if callback else ()
                if any(answer is True or answer is np.True_ for answer in answers):
                    break
        run.stopped = time.perf_counter()
        if checkpoint is not None:
            _checkpoint.save(checkpoint, run)
    run.interrupted = interrupts.seen
    return run


@dataclass(init=False)
class Training(Result):
    """What `train` returns. `history` has a row for each update."""

    method: str
    reward: float | None  # of `program`; None if nothing was run

    def __init__(self, run: Run) -> None:
        import pandas as pd

        super().__init__(**run.outcome(run.tasks[0]), history=run.history_frame())
        self.method, self.seed, self.settings = run.settings.method, run.seed, run.settings
        self.reward = run.best[0].reward if run.best else None
        self.improvements = pd.DataFrame(run.improvements, columns=Found._fields)
        solutions = pd.DataFrame(list(run.solutions.values()), columns=Found._fields)
        self.solutions = solutions.drop(columns="solved")  # the first `max_solutions` distinct ones
        queue = run.learner.queue  # for `genetic`, its elites
        queued = zip(queue.rewards, queue.programs) if queue else []
        self.queue = pd.DataFrame(queued, columns=["reward", "program"])
        self.policy, self._run = run.learner.policy, run

    def plot(self) -> "Figure":
        """Everything in `history`, against programs run."""
        from bfkit.bf import plots

        return plots.training(self, self.method)

    def save(self, path: files.PathLike) -> None:
        """Write a checkpoint that `train(..., checkpoint=path)` goes on from."""
        if (path := validate.path("path", path)).exists():
            _checkpoint.read(path)  # refuses a file that is not ours to replace
        _checkpoint.save(path, self._run)


@dataclass(init=False)
class ManyTraining:
    """What `train_many` returns. `tasks` has a row for each task, `history` for each update."""

    model: Model
    method: str
    programs_run: int
    seconds: float
    interrupted: bool

    def __init__(self, run: Run, model: Model) -> None:
        import pandas as pd

        self.model, self.history = model, run.history_frame()
        self.method, self.seed, self.settings = run.settings.method, run.seed, run.settings
        self.programs_run, self.seconds = run.programs_run, run.seconds
        self.interrupted = run.interrupted
        self.tasks = pd.DataFrame([_about_task(run, *each) for each in enumerate(run.tasks)])


def _about_task(run: Run, number: int, task: Task) -> dict[str, object]:
    best, solved = run.best.get(number), number in run.solved_at
    program = best.program if best else ""
    return {
        "task": task.name,
        "program": program,
        "reward": best and best.reward,
        "solved": solved,
        "programs_to_solve": run.solved_at.get(number),
        "held_out_accuracy": task.held_out_accuracy(program) if solved else None,
        "longer_accuracy": task.longer_accuracy(program) if solved else None,
    }


def train(
    task: Task | files.PathLike,
    method: str = "reinforce",
    *,
    preset: str = "classroom",
    start: Start | None = None,
    budget: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    reward: Callable[[str], object] | None = None,
    batch_reward: Callable[[list[str]], object] | None = None,
    checkpoint: files.PathLike | None = None,
    checkpoint_seconds: float = 60,
    progress: bool | None = None,
    callback: Callable[[Row], object] | None = None,
    tensorboard: files.PathLike | None = None,
    solutions_file: files.PathLike | None = None,
    **settings: Any,
) -> Training:
    """Search for a program that passes the task's training cases.

    `method` is "reinforce", "a2c", "pqt", "reinforce+pqt", "ppo", "rloo", "grpo", "dr_grpo",
    "dapo", "best_of_k", "sample", "random" or "genetic". `preset` ("classroom" or "paper") fills in
    the `settings` that are not given. docs/training.md lists them, and the result's `.settings`
    shows them all. One is `advantage`, which may be a function of your own.

    A network begins with random weights, or as a copy of `start`: "pretrained", a model, or the
    path of a saved one.

    The run ends at the first solution (unless `stop_on_success=False`), before the batch that would
    take it past `budget` programs, after `seconds`, or at an interrupt. With neither limit, the
    classroom preset has 60 seconds and the paper's 20 million programs.

    `reward(program)` replaces our reward with a number, or one for each token, and
    `batch_reward(programs)` with a list of those. The cases still decide what is solved.

    `checkpoint` is a file to save to, every `checkpoint_seconds` and at the end. If it exists the
    run goes on from there, and the limits count from the first start.

    `progress` shows a bar, by default only to a person. `callback(row)` gets each new row of the
    history, and returns True to stop.

    `tensorboard` is a folder for its events, and each new solution is added to `solutions_file`.
    """
    if isinstance(task, list | tuple):
        raise InputError("train takes one task: make a Task of cases, or use train_many for many")
    task, model = as_task(task), None if start is None else as_model(start)
    if preset == "paper" and budget is seconds is None:
        budget = 20_000_000
    hooks = reward, batch_reward, checkpoint, checkpoint_seconds, progress, callback, tensorboard
    settings["solutions_file"] = solutions_file
    run = _train([task], method, str(preset), model, budget, seconds, seed, *hooks, **settings)
    return Training(run)


def train_many(
    tasks: Iterable[TaskLike], method: str = "grpo", *, start: Start = "pretrained", **settings: Any
) -> ManyTraining:
    """Reinforce a copy of the model `start` on all of `tasks`. The result's `.model` is that copy.

    `method` is "grpo", "dr_grpo", "dapo", "rloo", "ppo", "best_of_k" or "sample". Each group of a
    batch is written for a task drawn at random. A program earns 1 if it passes its task's training
    cases and otherwise 0, unless `reward(program, task)` says what it earns, or
    `batch_reward(programs, task)` does for a group. The other arguments are those of `train`.
    """
    if isinstance(tasks, str | os.PathLike) or not isinstance(tasks, Iterable):
        raise InputError(f"tasks must be a list of tasks, not {brief(tasks)}")
    chosen, model = [as_task(task) for task in tasks], as_model(start)
    if not chosen:
        raise InputError("tasks must hold at least one task")
    if "solutions_file" in settings:
        raise InputError("solutions_file is for one task at a time: leave it out")
    with threadpool_limits(1):  # the encoder's products are too small to share out
        run = _train(chosen, method, None, model, **settings)
    made = {"method": method, "tasks": len(chosen), "programs": run.programs_run}
    notes = {"reinforced": made, "start": {"digest": run.start_digest, **model.notes}}
    assert run.learner.policy
    policy = run.learner.policy.copy(critic_sizes=None, temperature=1.0)
    return ManyTraining(run, Model(policy, run.settings.max_length, notes))
