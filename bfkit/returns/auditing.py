"""Each normaliser's estimate of the variance, measured against the true returns, and judged."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import gymnasium as gym
import numpy as np
import pandas as pd

from bfkit._support import validate
from bfkit.errors import InputError
from bfkit.returns import _live
from bfkit.returns.normalisers import EPSILON, NORMALISERS, PRESETS, Preset, replay
from bfkit.returns.reading import Source, read_rollout
from bfkit.returns.rollout import READINGS, Rollout, as_columns, checked
from bfkit.returns.sequences import forward_v1, forward_v2, true_return

NAMES = (*PRESETS, *_live.INSTALLED)
_MOST_WINDOWS, _RESAMPLES, _WARM_UP_STEPS = 200, 1000, 100
TOLERANCE, _SURE = 1.1, 1.25  # right means within 10%, with the whole interval within 25%
OTHER_READING = {"ends": "continues", "continues": "ends"}
_CAUSES = {
    "rewards on final steps": "those steps pay {:.0%} of all the reward here. The true return "
    "spreads such a reward over its episode, but a normaliser that clears its sum after an ending "
    "counts it once",
    "a stream that is not reversible": "played backwards, these episodes look different. These "
    "normalisers sum past rewards, not future ones, so no way to clear the sum is always right",
    "clearing twice": "the sum is cleared both before and after a terminating step",
    "masked resets": "resetting one environment clears the sums of all of them",
    "separate statistics": "each environment's normaliser misses how the environments differ",
    "skipped steps": "each episode's first step is taken for a reset row, and left out of the sum",
    "earlier steps": "the normaliser never forgets, and the returns before this window had another "
    "variance. Only fresh statistics will help",
    "starting values": "the normaliser's first guess, and the 1e-8 that it adds, outweigh the sums",
}
_FINAL, _DIRECTION, _TWICE, _MASKED, _SEPARATE, _SKIPPED, _EARLIER, _START = _CAUSES
_UNFINISHED = """Unfinished episodes hold {:.1%} of the steps. They enter the true variance as \
they stand, with no reward after the last row."""
_SWAYED = """Unfinished episodes change the true variance: it is {:.3g} with them and {:.3g} \
without. The intervals cover both. Record more steps of each environment."""
_ONE_FLAG = """If the longest episodes hit a time limit, the factor of {} is {:.3g}, which its \
interval covers. Save `truncated` too, or if none did, name the flag's role as terminated."""

Normaliser: TypeAlias = str | _live.Own
Normalisers: TypeAlias = Normaliser | Iterable[Normaliser] | Mapping[str, Normaliser]


def audit(
    rollout: Rollout | Source,
    gamma: float = 0.99,
    truncation: str = "ends",
    *,
    normalisers: Normalisers = NORMALISERS,
    seed: int = 0,
    window: tuple[int | None, int | None] | None = None,
    autoreset: str | None = None,
) -> pd.DataFrame:
    """One row for each normaliser, with the verdict in words as `.attrs["verdict"]`.

    `scale_factor` is how many times too large the rewards come out. `truncation` says whether a
    time limit "ends" the return or it "continues"; the `other_` columns take the other reading.
    With too few episodes, or doubts about the file, there is a warning and the verdict is None.

    A normaliser is a preset's name, a function that wraps an environment, or a function of
    `rewards` and `done`. `autoreset` is the mode in which a vector wrapper is run. With
    `window=(start, stop)`, the estimate at `stop` is judged by the returns of those rows alone.
    """
    gamma, seed = validate.number("gamma", gamma, 0, 1), validate.whole("seed", seed, 0)
    truncation, asked = validate.choice("truncation", truncation, READINGS), _by_name(normalisers)
    autoreset = autoreset and validate.choice("autoreset mode", autoreset, _live.MODES)
    whole = checked(rollout) if isinstance(rollout, Rollout) else read_rollout(rollout)
    settings = _rows(window, whole), gamma, truncation, seed
    steps = _Window(whole, *settings)
    measures = {name: steps.measure(name, one, autoreset) for name, one in asked.items()}
    rivals = {}
    if whole.time_limit:
        limited = _Window(_with_limits(whole), *settings)
        rivals = {k: limited.factor(limited.measure(k, asked[k], autoreset)) for k in asked}
    report = _report(steps, measures, rivals)
    stale = _other_gymnasium(asked.values())
    report.attrs["notes" if normalisers is NORMALISERS else "warnings"] += stale
    for caution in report.attrs["warnings"][len({*whole.doubts, *whole.warnings}) :]:
        warnings.warn(caution, stacklevel=2)  # reading has already given the others
    return report


def audit_windows(
    rollout: Rollout | Source,
    gamma: float = 0.99,
    truncation: str = "ends",
    *,
    windows: int = 10,
    **settings: Any,
) -> pd.DataFrame:
    """`audit`, with its `settings`, on equal stretches of a run: a row a stretch and normaliser."""
    whole = checked(rollout) if isinstance(rollout, Rollout) else read_rollout(rollout)
    count = validate.whole("windows", windows, 1, min(_MOST_WINDOWS, len(whole.rewards)))
    edges = np.linspace(0, len(whole.rewards), count + 1).astype(int).tolist()
    settings["normalisers"] = _by_name(settings.get("normalisers", NORMALISERS))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the verdicts show them
        pairs = zip(edges, edges[1:])
        reports = {one: audit(whole, gamma, truncation, window=one, **settings) for one in pairs}
    table = pd.concat(reports, names=["start", "stop"]).reset_index()
    table.attrs = {"source": whole.source}
    return table


def _by_name(given: Any) -> dict[str, Normaliser]:
    named: dict[str, Any] = {}
    if isinstance(given, Mapping):  # whose keys may be names, whatever they map to
        named = {str(k): one if callable(one) or one in NAMES else k for k, one in given.items()}
    else:
        for one in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
            name = getattr(getattr(one, "func", one), "__name__", "<lambda>")
            name = one if isinstance(one, str) else name.replace("<lambda>", "yours")
            named[name if named.get(name, one) == one else f"{name} {len(named) + 1}"] = one
    if not named or not all(isinstance(one, str) or callable(one) for one in named.values()):
        kinds = "names of presets, and functions such as lambda env: MyWrapper(env)"
        raise InputError(f"normalisers takes {kinds}, not {validate.brief(given)}")
    for one in named.values():
        if isinstance(one, str):
            validate.choice("normaliser", one, NAMES)
    return named


def _rows(window: object, rollout: Rollout) -> slice:
    pair = (0, None) if window is None else window
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"window must be a pair, (start, stop), not {validate.brief(window)}")
    ends = (None if n is None else validate.whole("an end of the window", n) for n in pair)
    start, stop, _ = slice(*ends).indices(len(rollout.rewards))
    if start >= min(stop, count := rollout.lengths.max()):
        raise InputError(f"the window {validate.brief(window)} holds none of the {count:,} rows")
    return slice(start, stop)


def _with_limits(rollout: Rollout) -> Rollout:
    """The same steps, if the episodes that reach the suspected time limit were truncated."""
    done = as_columns(rollout.done())
    row = np.arange(len(done))[:, None]
    start = np.maximum.accumulate(np.roll(done, 1, axis=0) * row)
    cut = (done & (row - start + 1 == rollout.time_limit)).reshape(rollout.rewards.shape)
    return Rollout(rollout.rewards, rollout.done() & ~cut, cut, lengths=rollout.lengths)


def _variance(values: np.ndarray) -> float:
    """Equal values give exactly 0, and not their rounding errors."""
    variance = float(values.var())
    return variance if variance > 1e-20 * values.mean() ** 2 else 0.0


def _is_close(factor: float, tolerance: float = TOLERANCE) -> bool:
    return bool(1 / tolerance <= factor <= tolerance)


class _Measure(NamedTuple):
    """What one normaliser does to the audited steps."""

    estimate: float
    resamples: np.ndarray | float  # of the estimate
    spike: float
    share_clipped: float
    preset: Preset | None = None  # the rule that it follows, if that is known
    sums: float = 0.0  # their plain variance, without starting values or earlier steps
    versions: str = ""
    note: str = ""


class _Window:
    """The steps that are audited, in blocks of episodes that can be resampled.

    Where there are enough, about ten neighbouring episodes make a block, because v1 carries one
    episode's last reward into the next. A limit on the blocks keeps the cost fixed.
    """

    def __init__(self, whole: Rollout, rows: slice, gamma: float, truncation: str, seed: int):
        self.whole, self.rows, self.gamma, self.truncation = whole, rows, gamma, truncation
        seen = np.minimum(whole.lengths, rows.stop)  # a normaliser has seen the earlier steps too
        self.history = Rollout(*(array[: rows.stop] for array in whole.arrays()), lengths=seen)
        self.lengths, self._real = (seen - rows.start).clip(0), whole.real()[rows].ravel()
        self.true = {one: _variance(self.sequence(true_return, one)) for one in READINGS}
        self.v1 = {one: _variance(self.sequence(forward_v1, one)) for one in READINGS}
        self.v2 = _variance(self.sequence(forward_v2, "ends"))
        ends = np.ascontiguousarray(as_columns(whole.done(truncation))[rows])
        episode, finished = np.cumsum(ends, axis=0) - ends, ends.sum(axis=0)
        unfinished = (episode == finished) & self._real.reshape(ends.shape)
        counts = finished + unfinished.any(axis=0)
        episode = (episode + (np.cumsum(counts) - counts)).ravel()[self._real]
        self.finished, self.unfinished = int(finished.sum()), unfinished.ravel()[self._real]
        self.paying = int((np.bincount(episode[self.of(whole.rewards) != 0]) > 0).sum())
        blocks = min(counts.sum(), np.clip(counts.sum() // 10, 100, 1000))
        self._block = episode * blocks // counts.sum()
        chances = np.full(blocks, 1 / blocks)
        self._draws = np.random.default_rng(seed).multinomial(blocks, chances, _RESAMPLES) * 1.0
        self._sizes = self._draws @ np.bincount(self._block)
        self._measured: dict[Preset, _Measure] = {}

    def of(self, values: np.ndarray) -> np.ndarray:
        """The window's steps, flat, from an array that starts where the rollout does."""
        flat = values[self.rows].ravel()
        return flat if self._real.all() else flat[self._real]

    def sequence(self, function: Callable[..., np.ndarray], reading: str) -> np.ndarray:
        return self.of(function(self.whole.rewards, self.whole.done(reading), self.gamma))

    def resampled(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The variance of `values`, which are overwritten, and their variance in each resample."""
        values -= values.mean()
        means = self._draws @ np.bincount(self._block, values) / self._sizes
        squares = np.bincount(self._block, np.square(values, out=values))
        return squares.sum() / len(values), (self._draws @ squares / self._sizes - means**2).clip(0)

    def factor(self, measure: _Measure, reading: str = "") -> float:
        true = self.true[reading or self.truncation]
        return np.sqrt((true or np.nan) / (measure.estimate + EPSILON))

    def measure(self, name: str, normaliser: Normaliser, autoreset: str | None) -> _Measure:
        if not isinstance(normaliser, str):
            return self._black_box(name, normaliser, autoreset, "your own")
        if normaliser in PRESETS:
            return self._preset(normaliser)._replace(versions=PRESETS[normaliser].versions)
        return self._black_box(name, *_live.installed(normaliser))

    def _extremes(self, sizes: np.ndarray, clip: float) -> tuple[float, float]:
        first_paid = np.unravel_index((sizes > 0).argmax(), sizes.shape)[0]
        return sizes[: first_paid + _WARM_UP_STEPS].max(), (self.of(sizes) >= clip).mean()

    def _preset(self, name: str) -> _Measure:
        rule = PRESETS[name]._replace(versions="")
        if rule not in self._measured:
            run = replay(self.history, name, self.gamma)
            estimate = float(np.average(np.ravel(run.variance), weights=self.lengths))
            # About each normaliser's own mean, since environments may keep separate statistics.
            plain, resampled = self.resampled(self.of(np.subtract(run.sums, run.mean, run.sums)))
            noise = (resampled - plain) * self.lengths.sum() / self.history.steps
            extremes = self._extremes(np.abs(run.rewards, out=run.rewards), rule.clip)
            resamples = (estimate + noise).clip(0)
            self._measured[rule] = _Measure(estimate, resamples, *extremes, rule, plain)
        return self._measured[rule]

    def _black_box(self, name: str, own: _live.Own, mode: str | None, versions: str) -> _Measure:
        """It shows no sums to resample, unless a preset ends at the same estimate."""
        scaled, divisors, note = _live.run(name, own, self.history, self.gamma, mode)
        estimate = max(float(np.average(divisors**2, weights=self.lengths)) - EPSILON, 0.0)
        # A running scale gives no size twice, so a repeated largest one is a clip.
        sizes = np.abs(scaled)
        top, paid = sizes.max() * (1 - 1e-9), sizes > 0
        ratios = sizes[paid] / np.abs(self.history.rewards[paid]).clip(1e-300)
        is_clip = top and (sizes >= top).sum() > 1 and np.ptp(ratios) > 1e-6 * ratios.max()
        extremes = self._extremes(sizes, top if is_clip else np.inf)
        scale = {k: (estimate + EPSILON) / (self._preset(k).estimate + EPSILON) for k in PRESETS}
        gaps = {key: abs(1 / ratio - 1) for key, ratio in scale.items()}
        twin = next((key for key in gaps if gaps[key] < min(*gaps.values(), 0.005) + 1e-7), None)
        if twin is None:
            note += " It is like no preset, so its interval leaves out the estimate's own noise."
            return _Measure(estimate, estimate, *extremes, versions=versions, note=note)
        like, note = self._preset(twin), f"{note} Its estimate is that of the preset {twin}."
        resamples = like.resamples * scale[twin]
        return _Measure(estimate, resamples, *extremes, like.preset, like.sums, versions, note)


def _report(steps: _Window, measures: Mapping[str, _Measure], rivals: Mapping) -> pd.DataFrame:
    """`rivals` are the factors under another reading of the flags, which the intervals cover."""
    whole, reading = steps.whole, steps.truncation
    true, other = steps.true[reading], steps.true[OTHER_READING[reading]]
    obstacle, values, sway = _obstacle(steps), steps.sequence(true_return, reading), 1.0
    about = f" on {whole.source}" if whole.source else ""
    cautions = [f"No verdict{about}: {obstacle}."] if obstacle else []
    notes = [*whole.notes, *(one.note for one in measures.values() if one.note)]
    notes += [] if obstacle else _drift(values)
    if steps.rows.stop == len(whole.rewards):  # otherwise later rows finish the episodes
        notes.append(_UNFINISHED.format(steps.unfinished.mean()))
        finished = true if obstacle else _variance(values[~steps.unfinished])
        if not obstacle and not _is_close(np.sqrt(finished / true)):
            sway = np.sqrt(finished / true)
            cautions.append(_SWAYED.format(true, finished))
    resampled, rows = steps.resampled(values)[1], {}
    for name, one in measures.items():
        low, high = np.quantile(np.sqrt(resampled / (one.resamples + EPSILON)), [0.025, 0.975])
        factor, low, high = steps.factor(one), low * min(sway, 1), high * max(sway, 1)
        if not obstacle and not _is_close((rival := rivals.get(name, factor)) / factor):
            low, high = np.fmin(low, rival), np.fmax(high, rival)
            cautions.append(_ONE_FLAG.format(name, rival))
        rows[name] = {
            "estimated_variance": one.estimate,
            "true_variance": true,
            "scale_factor": factor,
            "factor_low": np.nan if obstacle else low,
            "factor_high": np.nan if obstacle else high,
            "other_true_variance": other,
            "other_scale_factor": steps.factor(one, OTHER_READING[reading]),
            "warm_up_spike": one.spike,
            "share_clipped": one.share_clipped,
            "verdict": None,
            "versions": one.versions,
        }
    report = pd.DataFrame.from_dict(rows, orient="index").rename_axis("normaliser")
    cautions += _already_normalised(steps.history, steps.gamma)
    report.attrs = {
        "source": whole.source,
        "gamma": steps.gamma,
        "truncation": reading,
        "window": [steps.rows.start, steps.rows.stop],
        "steps": int(steps.lengths.sum()),
        "environments": int(np.count_nonzero(steps.lengths)),
        "finished_episodes": steps.finished,
        "unfinished_share": float(steps.unfinished.mean()),
        "readings_differ": max(true, other) > TOLERANCE**2 * min(true, other),
        "verdict": None,
        "notes": notes,
        "warnings": [*dict.fromkeys(whole.doubts + whole.warnings), *cautions],
    }
    if not obstacle:
        report["verdict"] = [_judge(row, report.attrs) for row in report.itertuples()]
        report.attrs["verdict"] = _explain(report, steps, measures)
    return report


def _obstacle(steps: _Window) -> str:
    """The reason for which there can be no verdict, if there is one."""
    finished, paying = steps.finished, steps.paying
    if steps.whole.doubts:
        return "it may have been misread. Settle the doubts about it first"
    if finished < 30 <= finished + steps.of(steps.whole.truncated).sum() > 2 * finished:
        advice = 'Audit with truncation="ends" (--truncation ends) to see both readings'
        return f"{finished} episodes terminate, and time limits cut off the others. {advice}"
    if not steps.true[steps.truncation]:
        return "the true returns have zero variance, so no scale is right"
    if finished < 30:
        return f"too few episodes finish, {finished} of the 30 needed. Record a longer rollout"
    if paying < 10:
        return f"too few episodes pay any reward, {paying} of the 10 needed. Record more of them"
    return ""


def _drift(returns: np.ndarray) -> list[str]:
    """One factor for a whole run says little if the returns' spread changed on the way."""
    early, late = (half.std() for half in np.array_split(returns, 2))
    note = (
        f"The returns' standard deviation is {early:.3g} in the first half and {late:.3g} in the "
        "second. If the policy was changing, audit it in windows (audit_windows, or --windows 10)."
    )
    return [note] if max(early, late) > 1.5 * min(early, late) else []


def _already_normalised(rollout: Rollout, gamma: float) -> list[str]:
    """A running divisor gives no value twice. It starts with a spike, and ends at variance 1."""
    stream = as_columns(rollout.rewards)[:100_000, 0]
    paid = np.abs(stream[stream != 0])
    unclipped = paid[paid != 10]
    if len(unclipped) < 20 or len(np.unique(unclipped)) < len(unclipped) / 2:
        return []
    late = slice(len(rollout.rewards) // 2, None)
    sums = (f(rollout.rewards, rollout.done(), gamma) for f in (forward_v1, forward_v2))
    spread = min((s[late][rollout.real()[late]].var() for s in sums), key=lambda v: abs(v - 1))
    drifts = paid.max() == 10 or (np.abs(np.diff(np.log(unclipped))) < 0.01).mean() > 0.1
    spikes = paid[0] == paid.max() and (paid[0] == 10 or paid[0] > 5 * np.quantile(paid, 0.99))
    tolerance = 2 if drifts else 1.35 if len(paid) > len(stream) / 2 else 1
    warning = (
        f"The rewards look already normalised: they seldom repeat, the first is {paid[0]:.3g}, "
        f"and their sums have a variance of {spread:.2f}. An audit needs the environment's own."
    )
    return [warning] if spikes or _is_close(spread, tolerance) else []


def _other_gymnasium(asked: Iterable[object]) -> list[str]:
    """A caution for each preset of Gymnasium whose range of versions leaves out this one."""
    cautions = []
    for name in (name for name in NORMALISERS if name in asked and name.startswith("gymnasium")):
        versions = [gym.__version__, *PRESETS[name].versions.split()[1::2]]
        installed, *stated = (tuple(map(int, one.split(".")[:2])) for one in versions)
        if not stated[0] <= installed <= stated[-1]:
            advice = f"To run the installed wrapper itself, audit installed-{name}."
            cautions.append(f"{name} does not describe Gymnasium {gym.__version__}. {advice}")
    return cautions


def _judge(row: Any, facts: Mapping[str, Any]) -> str:
    """The short verdict on one row of an audit."""
    here, there = _is_close(row.scale_factor), _is_close(row.other_scale_factor)
    if here and not (_is_close(row.factor_low, _SURE) and _is_close(row.factor_high, _SURE)):
        return "unclear"
    if facts["readings_differ"] and here != there:
        reading = facts["truncation"] if here else OTHER_READING[facts["truncation"]]
        return f"right if truncation {reading}"
    if here or row.factor_low <= 1 <= row.factor_high:
        return "right" if here else "unclear"
    return "too large" if row.scale_factor > 1 else "too small"


def _causes(steps: _Window, measure: _Measure) -> list[str]:
    """Walk from the truth to the estimate one change at a time, and name the steps that matter."""
    if (preset := measure.preset) is None:
        return []
    reading = "ends" if preset.zero_after else "continues"
    path = {"": steps.true[reading], _DIRECTION: steps.v1[reading]}
    path |= {_FINAL: steps.v2} if preset.zero_after else {}
    own_rules = {
        _MASKED: preset.zero_others and np.count_nonzero(steps.lengths) > 1,
        _TWICE: preset.zero_before and preset.zero_after,
        _SEPARATE: not preset.shared,
        _SKIPPED: preset.skips_first_step,
    }
    path |= dict.fromkeys([rule for rule in own_rules if own_rules[rule]][:1], measure.sums)
    path[_EARLIER if steps.rows.start else _START] = measure.estimate + EPSILON
    levels = pd.Series(path) + 1e-12 * max(path.values())
    sizes = (np.log(levels).diff().abs() / 2).dropna().sort_values(ascending=False)
    return list(sizes.index[sizes >= min(sizes.max(), np.log(TOLERANCE))])


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e9 else f"{value:#.3g}".rstrip(".")


def _size(factor: float) -> str:
    if np.isnan(factor):
        return "with no right size, as the returns do not vary"
    if _is_close(factor):
        return f"the right size (factor {factor:.2f})"
    return f"{_figure(max(factor, 1 / factor))} times too {'large' if factor > 1 else 'small'}"


def _finding(row: Any, facts: Mapping[str, Any]) -> str:
    low, high, reading = row.factor_low, row.factor_high, facts["truncation"]
    finding = f"rewards come out {_size(row.scale_factor)}"
    if row.verdict == "unclear":
        finding = f"unclear. The factor is anywhere from {_figure(low)} to {_figure(high)}"
    elif row.verdict.startswith("too"):
        low, high = (low, high) if row.scale_factor > 1 else (1 / high, 1 / max(low, 1e-300))
        finding += f" (95% interval {_figure(low)} to {_figure(high)})"
    if facts["readings_differ"]:
        otherwise = f"{_size(row.other_scale_factor)} if it {OTHER_READING[reading]}"
        finding += f" if truncation {reading}, and {otherwise}"
    return finding


def _explain(report: pd.DataFrame, steps: _Window, measures: Mapping[str, _Measure]) -> str:
    """The verdict: a paragraph for each finding, each cause and the advice."""
    facts, verdicts, advice = report.attrs, report["verdict"], []
    findings: dict[str, list[str]] = {}
    causes: dict[str, None] = {}
    for row in report.itertuples():
        found = _causes(steps, measures[row.Index]) if "too" in row.verdict else []
        named = f" Cause: {', and '.join(found)}." * bool(found)
        findings.setdefault(f"{_finding(row, facts)}.{named}", []).append(row.Index)
        causes |= dict.fromkeys(found)
    paragraphs = [f"{', '.join(names)}: {finding}" for finding, names in findings.items()]
    if facts["readings_differ"]:
        paragraphs.append(
            f"Time limits matter here. The true variance is {_figure(steps.true['ends'])} "
            f"if truncation ends the return, and {_figure(steps.true['continues'])} on "
            "these steps if the return continues. Neither reading is a mistake."
        )
        advice.append("Choose a reading: it continues if your learner bootstraps at a time limit.")
    sizes = np.abs(steps.of(steps.whole.rewards))
    share = sizes[steps.of(steps.whole.done())].sum() / sizes.sum()
    paragraphs += [f"{cause.capitalize()}: {_CAUSES[cause].format(share)}." for cause in causes]
    if verdicts.str.startswith("too").any():
        right = ", ".join(report.index[verdicts == "right"])
        advice.append(
            "If your normaliser's scale is wrong, replace it by bfkit.returns.ScaleReward (or "
            f"ScaleVectorReward){f', or by one that is right here: {right}' * bool(right)}. Then "
            "tune the learning rate again, or with Adam the weight of the critic's loss."
        )
    if (verdicts == "unclear").any():
        advice.append("Where the verdict is unclear, see any warnings, or record more episodes.")
    if (spike := report["warm_up_spike"].max()) > 10:
        advice.append(f"Clip at 10: during warm-up, a reward is as large as {_figure(spike)}.")
    paragraphs.append(f"What to do: {' '.join(advice) or 'nothing. The scale is right.'}")
    about = [f"This verdict is about {steps.whole.source}."] if steps.whole.source else []
    return "\n\n".join(paragraphs + about)
