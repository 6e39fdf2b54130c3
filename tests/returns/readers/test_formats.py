import functools
import io
import pickle
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bfkit import returns
from tests.returns import streams

_rng = np.random.default_rng(0)
REWARDS, DONE = _rng.normal(size=600), _rng.random(600) < 0.1
DONE[-1] = True
NEVER, LATE = np.zeros(600, bool), np.append(True, DONE[:-1])
EPISODE = np.cumsum(DONE) - DONE
FRAME = pd.DataFrame({"reward": REWARDS, "terminated": DONE, "truncated": NEVER})


def npz(folder, **arrays):
    np.savez(folder / "a.npz", **arrays)
    return folder / "a.npz"


def hdf5(folder, **arrays):
    with pytest.importorskip("h5py").File(folder / "a.hdf5", "w") as file:
        file.update(arrays)
    return folder / "a.hdf5"


def parquet(path, columns):
    pytest.importorskip("pyarrow")
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_parquet(path)
    return path


def text(folder, separator):
    FRAME.to_csv(folder / "a.txt", sep=separator)
    return folder / "a.txt"


def saved(folder, ending):
    returns.Rollout(REWARDS, DONE).save(folder / f"a.{ending}")
    return folder / f"a.{ending}"


def lerobot(folder):
    frame = pd.DataFrame({"next.reward": REWARDS, "next.done": DONE, "episode_index": EPISODE})
    for chunk, rows in frame.groupby(EPISODE // 5):
        parquet(folder / "data" / "chunk-000" / f"file-{chunk}.parquet", rows)
    return folder


WRITERS = {
    "frame": lambda folder: FRAME,
    "dict": lambda folder: {"rewards": list(REWARDS), "done": list(DONE)},
    "csv": lambda folder: text(folder, ","),
    "tsv": lambda folder: text(folder, "\t"),
    "saved csv": lambda folder: saved(folder, "csv"),
    "saved npz": lambda folder: saved(folder, "npz"),
    "npz": lambda folder: npz(folder, rewards=REWARDS, terminations=DONE, infos=np.array([{}])),
    "parquet": lambda folder: parquet(folder / "a.parquet", FRAME),
    "d4rl": lambda folder: hdf5(folder, rewards=REWARDS, terminals=DONE, timeouts=NEVER),
    "d4rl, (T, 1)": lambda folder: hdf5(folder, rewards=REWARDS[:, None], terminals=DONE * 1.0),
    "lerobot": lerobot,
    "lerobot, lists": lambda folder: parquet(
        folder / "a.parquet", {"next.reward": list(REWARDS[:, None]), "next.done": DONE}
    ),
}


@functools.cache
def expected_audit():
    return returns.audit(returns.Rollout(REWARDS, DONE))


def assert_same_audit(rollout):
    pd.testing.assert_frame_equal(returns.audit(rollout), expected_audit(), check_exact=True)
    assert not rollout.warnings


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_same_audit(kind, tmp_path):
    assert_same_audit(returns.read_rollout(WRITERS[kind](tmp_path)))


@pytest.mark.parametrize(("name", "late"), [("episode_starts", False), ("dones", True)])
def test_late_formats_give_the_same_audit(name, late, tmp_path):
    # Such a buffer shows a step's flag only on the next row, so the last one is lost.
    path = npz(tmp_path, rewards=REWARDS[:, None], **{name: LATE[:, None].astype(np.float32)})
    expected = returns.audit(returns.Rollout(REWARDS, np.append(DONE[:-1], False)))
    found = returns.audit(returns.read_rollout(path, flags_late=late))
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.parametrize("data_format", ["hdf5", "arrow", "parquet"])
@pytest.mark.filterwarnings("ignore")
def test_data_set_written_by_minari(data_format, tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    pytest.importorskip("h5py" if data_format == "hdf5" else "pyarrow")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episodes = [
        minari.data_collector.EpisodeBuffer(
            observations=[0] * (len(rows) + 1),
            actions=[0] * len(rows),
            rewards=rows["reward"].tolist(),
            terminations=rows["terminated"].tolist(),
            truncations=rows["truncated"].tolist(),
            infos={"paid": np.append(9, 7 * rows["reward"]), "step": np.arange(len(rows) + 1)},
        )
        for _, rows in FRAME.groupby(EPISODE)
    ]
    space = streams.Playback.action_space
    minari.create_dataset_from_buffers(
        "playback-v0",
        episodes,
        observation_space=space,
        action_space=space,
        data_format=data_format,
    )
    folder = tmp_path / "playback-v0"
    inside = [folder / "data" / "main_data.hdf5"] if data_format == "hdf5" else []
    for path in [folder, folder / "data", *inside]:
        assert_same_audit(returns.read_rollout(path))
    from_infos = returns.read_rollout(folder, columns="reward=infos.paid")
    assert_array_equal(from_infos.rewards, 7 * REWARDS)  # without the value from reset()
    if not inside:
        first = returns.read_rollout(next((folder / "data" / "0").glob("part*")))
        assert_array_equal(first.rewards, REWARDS[EPISODE == 0])


def test_a_folder_of_parquet_keeps_its_index_and_the_columns_in_its_folders_names(tmp_path):
    pytest.importorskip("pyarrow")
    labelled = FRAME.assign(env=np.arange(600) % 2)
    for number, part in enumerate((labelled[:300], labelled[300:])):
        parquet(tmp_path / "parts" / f"{number}.parquet", part.set_index("env"))
    assert_array_equal(returns.read_rollout(tmp_path / "parts").rewards, REWARDS.reshape(-1, 2))

    both = pd.concat([FRAME.assign(split="train", seed=1), FRAME[:9].assign(split="eval", seed=1)])
    both.to_parquet(tmp_path / "split", partition_cols=["seed", "split"], index=False)
    with pytest.warns(UserWarning, match="'split' has no role"):
        returns.read_rollout(tmp_path / "split")
    assert_same_audit(returns.read_rollout(tmp_path / "split", where="split=train"))


def test_parts_of_several_kinds_are_neither_joined_nor_left_out(tmp_path):
    for name in ("a.parquet", "eval/a.parquet"):
        parquet(tmp_path / "run" / name, FRAME)
    groups = {f"{kind}_0/{name}": FRAME[name] for kind in ("train", "eval") for name in FRAME}
    for path in (tmp_path / "run", hdf5(tmp_path, **groups)):
        with pytest.raises(ValueError, match="several kinds, .*eval"):
            returns.read_rollout(path)


def test_groups_that_end_in_the_same_number_are_all_read(tmp_path):
    groups = {
        f"env_{n // 20}_episode_{n % 20}/{name}": rows[name]
        for n, rows in FRAME.groupby(EPISODE)
        for name in FRAME
    }
    assert_same_audit(returns.read_rollout(hdf5(tmp_path, **groups)))


def test_a_list_of_data_frames_is_a_list_of_episodes():
    assert_same_audit(returns.read_rollout([rows for _, rows in FRAME.groupby(EPISODE)]))


@pytest.mark.parametrize("ending", ["csv", "npz"])
def test_uneven_environments_survive_saving(ending, tmp_path):
    rollout = returns.Rollout(
        *streams.mixed(np.random.default_rng(0), (50, 3)), lengths=[9, 50, 30]
    )
    rollout.save(tmp_path / f"a.{ending}")
    again = returns.read_rollout(tmp_path / f"a.{ending}")
    for name in ("rewards", "terminated", "truncated", "lengths"):
        assert_array_equal(getattr(again, name), getattr(rollout, name))


class Loud:
    def __reduce__(self):
        return pytest.fail, ("a pickle was opened",)


def test_nothing_is_unpickled(tmp_path):
    with pytest.raises(ValueError, match="'rewards' holds Python objects"):
        returns.read_rollout(npz(tmp_path, rewards=np.array([Loud()]), dones=[1]))
    (tmp_path / "b.npz").write_bytes(pickle.dumps(Loud()))
    with pytest.raises(ValueError, match="it is a pickle"):
        returns.read_rollout(tmp_path / "b.npz")


@pytest.mark.parametrize("kind", ["npz", "parquet", "d4rl"])
@pytest.mark.parametrize("keep", [8, 300, -20])
def test_a_cut_file_is_refused(kind, keep, tmp_path):
    path = WRITERS[kind](tmp_path)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(ValueError, match="cannot read"):
        returns.read_rollout(path)


@pytest.mark.parametrize(
    ("shape", "kind"), [((10**9,), "<f8"), ((10, 10**8), "|b1"), ((9,), "<U99999999")]
)
def test_an_npz_is_refused_by_its_header(shape, kind, tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": kind, "fortran_order": False, "shape": shape}
    )
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("rewards.npy", header.getvalue())
        archive.writestr("dones.npy", header.getvalue())
    with pytest.raises(ValueError, match="the limit is"):
        returns.read_rollout(tmp_path / "a.npz")


def test_a_small_hdf5_file_that_unpacks_past_the_limit(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "a.hdf5", "w") as file:
        for name in ("rewards", "terminals"):
            file.create_dataset(name, (10**10,), "f8", compression="gzip")
    with pytest.raises(ValueError, match="10,000,000,000 values, and the limit is 50,000,000"):
        returns.read_rollout(tmp_path / "a.hdf5")


def test_environments_that_would_need_too_much_padding():
    env = np.append(np.zeros(8000), np.arange(8000))
    with pytest.raises(ValueError, match="padded .* the limit is 50,000,000"):
        returns.read_rollout({"reward": env * 0, "done": env * 0, "env": env})


def test_a_parquet_file_is_refused_by_its_header(tmp_path):
    arrow = pytest.importorskip("pyarrow")
    part = arrow.table({"reward": arrow.nulls(10_200_000, arrow.bool_())})
    pytest.importorskip("pyarrow.parquet").write_table(
        arrow.concat_tables([part] * 5), tmp_path / "a"
    )
    with pytest.raises(ValueError, match="51,000,000 rows, and the limit is"):
        returns.read_rollout(tmp_path / "a")


def test_a_huge_array_that_is_not_needed_stays_on_disk(tmp_path):
    path = hdf5(tmp_path, rewards=REWARDS, terminals=DONE, timeouts=NEVER)
    with pytest.importorskip("h5py").File(path, "a") as file:
        file.create_dataset("features", (600, 10**7), "f8", compression="gzip")
    assert_same_audit(returns.read_rollout(path))


@pytest.mark.parametrize(
    ("start", "module"), [(b"\x89HDF\r\n\x1a\n", "h5py"), (b"PAR1", "pyarrow.dataset")]
)
def test_a_missing_extra_is_named_with_its_command(start, module, tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(start)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ValueError, match=f"pip install {module.split('.')[0]}$"):
        returns.read_rollout(tmp_path / "a")


def test_files_that_hold_no_rollout(tmp_path):
    with pytest.raises(ValueError, match="folder holds no"):
        returns.read_rollout(tmp_path)
    with pytest.raises(ValueError, match="upgrade bfkit"):
        returns.read_rollout(npz(tmp_path, bfkit_rollout_format=2))
    no_reward = parquet(tmp_path / "a.parquet", {"next.done": DONE, "episode_index": EPISODE})
    with pytest.raises(ValueError, match="no reward column among 'next.done'"):
        returns.read_rollout(no_reward)
    episodes = {"episode_0/rewards": [1, np.nan], "episode_0/terminations": [0, 1]}
    with pytest.raises(ValueError, match="NaN at row 1 of episode 0"):
        returns.read_rollout(hdf5(tmp_path, **episodes))
