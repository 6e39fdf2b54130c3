"""Where episodes end, and which rows between them are no steps."""

import numpy as np
import pandas as pd

from bfkit.errors import InputError
from bfkit.returns._arrays import FINITE, LARGEST_REWARD
from bfkit.returns._readers import cells, padding, symptoms
from bfkit.returns._readers.columns import ENDINGS, FLAGS, is_content, per_episode_log, words
from bfkit.returns._readers.rows import Rows
from bfkit.returns._readers.table import listed, option, quoted

_SHORT = 10  # in shorter episodes, one row more or less moves the factor by over 5%


class Layout(Rows):
    """Flags say where episodes end. Labels, counters and start flags confirm or complete them."""

    def settle(self) -> None:
        self.merged: str | None = None  # the column that marks endings of both kinds alike
        self.flags_late, self.reset_rows = self.options.flags_late, self.options.reset_rows
        self.confirmed = False  # whether a second column agrees with the flags
        self.sort_streams()
        padding.drop_masked(self)
        if "episode" in self.roles:
            padding.drop_unlabelled(self)
        self._choose_counter()
        if "episode" in self.roles:
            self.values["episode"] = self.labels(self.name("episode"))
        has_flags = self._read_flags()
        if "episode" in self.roles:
            self._gather_episodes(has_flags)
        if not has_flags:
            self._end_by_witness()
        self._find_dummy_rows(has_flags)
        if self.flags_late and has_flags:
            last = self.changes("env")
            for role in ("terminated", "truncated"):
                self.values[role] = np.roll(self.values[role], -1) & ~last
            self.notes.append("Flags were moved one row earlier; the last row's flag is unknown.")
        if self.options.terminal_runs:
            self.take(~(self._after(self.done()) & self.done()))
        if self.reset_rows:
            self._drop_reset_rows(has_flags)
        self.refuse(self.name("reward"), ~(np.abs(self.values["reward"]) <= LARGEST_REWARD), FINITE)
        self._reconcile()
        if "step" in self.values:
            self._check_counter()
        self._check_rows_are_steps()
        padding.join_episodes(self)

    def _after(self, marked: np.ndarray) -> np.ndarray:
        """The rows that follow a marked row of the same stream."""
        return np.roll(marked & ~self.changes("env"), 1)

    def _is_episode_clock(self, name: str) -> bool:
        """It restarts, and at uneven intervals, unlike a label that comes round in turn."""
        if not self.by_step(name) or is_content(name) or name in self.ignored:
            return False
        ends = symptoms.restarts(cells.loosely(self.load(name)) * 1.0, ~self.changes("env"))
        return ends is not None and len(set(np.diff(np.flatnonzero(ends)))) > 2

    def _choose_counter(self) -> None:
        """Of several step columns, the one that restarts most often."""
        if not self.roles.keys() & {*ENDINGS, "episode"} and "step" not in self.options.columns:
            others = [name for name in self.table.columns if name != self.name("reward")]
            if clocks := list(filter(self._is_episode_clock, others)):
                self.roles["step"] = clocks
        counters = {n: cells.loosely(self.load(n)) * 1.0 for n in self.roles.get("step", ())}
        if counters:
            name = max(counters, key=lambda n: np.count_nonzero(counters[n][1:] < counters[n][:-1]))
            self.roles["step"], self.values["step"] = [name], counters[name]

    def _read_flags(self) -> bool:
        """Make the values terminated and truncated, and say whether any column gave them."""
        found = {role: self.flags(self.name(role)) for role in FLAGS if role in self.roles}
        named = self.options.columns
        rival = named.get("done") and "terminated" in found.keys() - named.keys()
        if rival and ("truncated" in found or (found["terminated"] & ~found["done"]).any()):
            del found["terminated"], self.roles["terminated"]  # the user's choice stands
        if "step_type" in self.roles:
            kinds = cells.loosely(self.load(self.name("step_type")))
            self.refuse(self.name("step_type"), ~np.isin(kinds, (0, 1, 2)), "dm_env's 0, 1 or 2")
            found = {"episode_start": kinds == 0, "done": kinds == 2} | found
        if "discount" in self.roles:
            stops = cells.loosely(self.load(self.name("discount"))) == 0
            stops &= ~found.get("episode_start", stops & False)
            if "terminated" in found or not (stops.any() or "step_type" in self.roles):
                del self.roles["discount"]
            else:
                found["terminated"] = stops
        if "episode_start" in found:
            self.values["start"] = found["episode_start"]
        terminated, truncated, done = (found.get(role) for role in FLAGS[:3])
        never = np.zeros(len(self.values["reward"]), bool)
        has_flags = any(role in found for role in FLAGS[:3])
        if done is not None and terminated is None and truncated is None:
            self._note_merged(self.name("done" if "done" in self.roles else "step_type"))
        if terminated is None:
            truncated = never if truncated is None else truncated
            terminated = never if done is None else done & ~truncated
        elif truncated is None:
            truncated = never if done is None else done & ~terminated
            if done is None and not {"episode", "start", "step"} & self.values.keys():
                self.notes.append(
                    "No column marks time limits. If one cut episodes short without a flag, they "
                    "have been joined together."
                )
        if done is not None:
            differs = (done != terminated | truncated) & (done != terminated)
            if differs.any() or (terminated & ~done).any():
                flags = [self.name(role) for role in (*ENDINGS, "discount") if role in self.roles]
                self.doubts.append(
                    f"One of {listed(flags)} disagrees with the others, first at "
                    f"{self.place(differs | terminated & ~done)}. Leave out the wrong one with "
                    f"{option('ignore', 'NAME')}."
                )
        self.values["terminated"], self.values["truncated"] = terminated, truncated
        return has_flags

    def _note_merged(self, name: str) -> None:
        self.merged = name
        self.notes.append(
            f"{quoted(name)} does not say why an episode ended, so every ending counts as a "
            "termination."
        )

    def _witnesses(self) -> dict[str, np.ndarray]:
        """For each column that shows episodes without a flag: the rows that it says end one."""
        inner, found = ~self.changes("env"), {}
        if "start" in self.values:
            name = self.name("episode_start" if "episode_start" in self.roles else "step_type")
            found[name] = np.roll(self.values["start"], -1) & inner
        if "episode" in self.values:
            found[self.name("episode")] = self.changes("episode") & inner
        if "step" in self.values:
            restarts = symptoms.restarts(self.values["step"], inner)
            if restarts is not None:
                found[self.name("step")] = restarts
        return found

    def _end_by_witness(self) -> None:
        witnesses = self._witnesses()
        if not witnesses and "before_padding" in self.values and len(self.shape) == 2:
            witnesses = {
                self.name("mask" if "mask" in self.roles else "padding"): self.changes("env")
            }
        if not witnesses:
            raise InputError(
                f"no column among {listed(list(self.table.columns))} says where episodes end. Name "
                f"one with {option('columns', 'done=NAME')}, or as terminated, truncated, episode, "
                "or step if it is a count that restarts"
            )
        name = next(iter(witnesses))
        if self.roles.get("episode") == [name] and self.changes("episode").all():
            raise per_episode_log(f"column {quoted(name)} never repeats a value")
        self.values["terminated"] = witnesses[name]
        self._note_merged(name)

    def _gather_episodes(self, has_flags: bool) -> None:
        """Bring together the rows of episodes that were logged side by side."""
        episode = self.values["episode"]
        labels = pd.factorize(self.values["env"].astype(np.int64) * (episode.max() + 1) + episode)[
            0
        ]
        done = np.roll(self.done(), -1) if self.flags_late else self.done()
        changes = np.append(labels[1:] != labels[:-1], False)
        if changes.sum() == labels.max() or done[changes].all():
            return
        name = quoted(self.name("episode"))
        if self.flags_late:
            raise InputError(
                f"the episodes of column {name} are interleaved, so late flags cannot be placed: "
                "add an env column"
            )
        self.take(np.argsort(labels, kind="stable"))
        found = (
            f"The labels in column {name} are interleaved. Rows with the same label were taken as "
            "one episode. If they come from several runs, add an env column."
        )
        if has_flags or self.options.columns.get("episode"):  # flags will confirm it, or not
            self.warnings.append(found)
        else:
            confirm = option("columns", f"episode={self.name('episode')}")
            self.doubts.append(f"{found} Otherwise confirm it with {confirm}.")

    def _find_dummy_rows(self, has_flags: bool) -> None:
        """RLDS ends each episode with a row that is no step, and dm_env begins it with one."""
        spelled = {"".join(words(self.name(r))[-2:]) for r in ENDINGS if r in self.roles}
        if self.flags_late or self.reset_rows or not spelled & {"isfirst", "islast", "steptype"}:
            return
        rewards, last = self.values["reward"], self.done()
        for ends in self._witnesses().values():
            last = last | ends
        first = self.values.get("start", self._after(last))
        side = symptoms.dummy_side(rewards, first, last, "start" in self.values)
        if "steptype" in spelled or side == "first":
            self.reset_rows = True
        elif side == "last" and has_flags:
            self.values["truncated"] = self.values["truncated"] | last & ~self.done()
            self.flags_late = self.reset_rows = True
        elif side == "unknown":
            question = (
                "Every episode's first row pays 0, and was read as a step. If it is dm_env's dummy "
                f"row, say {symptoms.RESETS}"
            )
            if first.mean() > 1 / _SHORT and "episode_start" in self.roles:
                keep = option("ignore", self.name("episode_start"))
                self.doubts.append(f"{question}, and otherwise {keep}.")
            else:
                self.notes.append(f"{question}.")

    def _drop_reset_rows(self, has_flags: bool) -> None:
        dummy = self._after(self.done())
        paid = suspect = np.nan_to_num(self.values["reward"]) != 0
        if "start" in self.values and self.flags_late:
            suspect = paid & ("done" not in self.roles)  # RLDS allows any reward on a last row
        elif "start" in self.values and has_flags:
            dummy = self.values["start"]
        real = dummy & (suspect | self.done())
        if real.any():
            raise InputError(
                f"{self.place(real)} follows an episode's end but has a reward or a flag, so it "
                f"is no reset row: leave out {symptoms.RESETS}, or check for late flags"
            )
        if "start" in self.values:
            self.values["start"] = self.values["start"] | self._after(dummy)
        self.notes.append(f"{dummy.sum():,} dummy rows between episodes were dropped.")
        if self.options.reset_rows and paid[self._after(dummy)].sum() < dummy.sum() / 4:
            self.notes[-1] += (
                " Real first steps pay 0 too, so nothing here confirms that they were dummies. "
                "Gymnasium before 1.0, which CleanRL uses, has none."
            )
        self.take(~dummy)

    def _reconcile(self) -> None:
        inner = ~self.changes("env")
        for name, ends in self._witnesses().items():
            done = self.done() & inner
            if (done & ~ends).any():
                self.doubts.append(
                    symptoms.disagreement(name, self.place(done & ~ends), done, ends)
                )
            else:
                self.confirmed = True
            unflagged = ends & ~done
            is_counter = self.roles.get("step") == [name]
            if unflagged.any() and not (is_counter and (done & ~ends).any()):
                self.values["truncated"] = self.values["truncated"] | unflagged
                self.notes.append(
                    f"{unflagged.sum():,} episodes end without a flag, as {quoted(name)} shows, "
                    "and count as truncated."
                )
        cut = self.values.get("before_padding", inner & False) & inner & ~self.done()
        if cut.any():
            self.values["truncated"] = self.values["truncated"] | cut
            role = "mask" if "mask" in self.roles else "padding"
            said = f"{cut.sum():,} episodes stop at padding without a flag, and count as truncated."
            if self.options.columns.get(role):
                self.notes.append(said)
            else:
                self.doubts.append(
                    f"{said} Confirm it with {option('columns', f'{role}={self.name(role)}')}, or "
                    f"keep those rows with {option('ignore', self.name(role))}."
                )

    def _check_counter(self) -> None:
        name, step = self.name("step"), self.values["step"]
        inner, places = ~self.changes("env"), self.values["place"]
        inside = inner & ~self.done()
        streams = int(self.values["env"].max()) + 1
        strides = np.unique(np.diff(step)[inside[:-1]].round(6))
        is_steady = len(strides) == 1 and strides[0] > 0
        bad = symptoms.out_of_step(step, inside, places, streams)
        if bad.any() and not (is_steady and self.options.columns.get("step")):
            confirm = option("columns", f"step={name}") if is_steady else option("ignore", name)
            self.doubts.append(
                f"Column {quoted(name)} does not increase by one at {self.place(bad)}, within "
                "an episode. An audit needs every step, in order, with "
                f"{option('columns', 'env=NAME')} if streams are mixed. If they are all there, "
                f"say {confirm}."
            )
        again = symptoms.rewound(step, inner & self.done(), places)
        if again.any() and not bad.any() and name not in self._witnesses():
            self.doubts.append(
                f"Column {quoted(name)} goes back at {self.place(again)}, as when a run is resumed "
                "and logs some steps twice. Delete the repeated rows, or if there are none say "
                f"{option('ignore', name)}."
            )

    def _check_rows_are_steps(self) -> None:
        done, inner = self.done(), ~self.changes("env")
        if self.table.ours or inner.sum() < 5 or not done[inner].all():
            return
        if "step" in self.values:
            if len(np.unique(np.diff(self.values["step"])[inner[:-1]])) > 1:
                raise per_episode_log(f"every row ends one, and {quoted(self.name('step'))} jumps")
            if np.abs(np.diff(self.values["step"])[inner[:-1]]).max() <= len(done) / inner.sum():
                return
        warning = "Every row ends an episode, as in a log of episode totals, which has no steps."
        flags = [role for role in FLAGS if role in self.roles]
        if not flags or any(map(self.options.columns.get, flags)):
            self.warnings.append(warning)
        else:
            confirm = option("columns", f"{flags[0]}={self.name(flags[0])}")
            self.doubts.append(f"{warning} If each episode truly has one, say {confirm}.")
