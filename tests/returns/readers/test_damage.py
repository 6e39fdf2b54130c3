"""Whatever is done to a file, the reader gives a rollout or one short message."""

import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bfkit import returns
from bfkit.errors import InputError
from tests.mutations import mutants
from tests.returns.readers.test_structure import log

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
TABLE = log(1, 6).rename(columns={"cut": "truncated"}).assign(agent="a", mask=1, quux=0)
JUNK = ["", "nan", "inf", "-1", "1e999", "2", "0.5", "Total", "1,5", "x" * 5000, "9" * 400, None]
JUNK += [[1, 2], [], {"a": 1}, 10**400, 1e300, True]


def write(kind, path):
    if kind == "hdf5":
        with pytest.importorskip("h5py").File(path, "w") as file:
            file.update(TABLE.drop(columns="agent").to_dict("list"))
    elif kind == "parquet":
        pytest.importorskip("pyarrow")
        TABLE.to_parquet(path)
    elif kind == "npz":
        returns.read_rollout(TABLE).save(path)
    elif kind == "xlsx":
        TABLE.to_excel(path, index=False)
    elif kind == "jsonl":
        TABLE.to_json(path, orient="records", lines=True)
    else:
        TABLE.to_csv(path, index=False)
    return path.read_bytes()


def read_or_refuse(source, **options):
    try:
        rollout = returns.read_rollout(source, **options)
    except InputError as error:
        assert len(str(error)) < 600 and "\n" not in str(error)
        return None
    assert max(map(len, [*rollout.notes, *rollout.warnings, *rollout.doubts])) < 700
    return rollout.to_frame()


@pytest.mark.parametrize("kind", ["csv", "csv.gz", "jsonl", "xlsx", "npz", "parquet", "hdf5"])
def test_mutated_files(kind, tmp_path):
    path = tmp_path / f"a.{kind}"
    content = write(kind, path)
    intact, refused = read_or_refuse(path), 0
    for mutant in mutants(content, 100):
        path.write_bytes(mutant)
        found = read_or_refuse(path)
        refused += found is None
        if found is not None and kind in ("csv.gz", "xlsx", "npz"):  # these have checksums
            pd.testing.assert_frame_equal(found, intact)
    assert refused > 5


@pytest.mark.parametrize("keep", [0, 3, 100, -1])
def test_a_cut_rollout_is_called_damaged(keep, tmp_path):
    path = tmp_path / "a.npz"
    path.write_bytes(write("npz", path)[:keep])
    with pytest.raises(InputError, match="damaged"):
        returns.read_rollout(path)


@pytest.mark.parametrize("seed", range(2))
def test_mutated_tables_under_any_options(seed):
    rng = np.random.default_rng(seed)
    names = [*TABLE, "terminated", "is_first", "is_last", "step_type", "discount", "lengths", "ep"]
    read = 0
    for _ in range(150):
        rows = int(rng.choice([1, 2, 12, 60]))
        sources = [list(TABLE)[rng.integers(8)] for _ in names]
        columns = {
            name: TABLE[name if name in TABLE and rng.random() < 0.9 else other][:rows].tolist()
            for name, other in zip(names, sources)
            if name == "reward" or rng.random() < 0.25
        }
        for name in columns:
            if rng.random() < 0.1:
                columns[name][rng.integers(rows)] = JUNK[rng.integers(len(JUNK))]
            elif rng.random() < 0.05:
                columns[name] = [columns[name][:1], 3, [columns[name]] * 2, []][rng.integers(4)]
        options = {
            key: rng.random() < 0.15 for key in ("flags_late", "reset_rows", "terminal_runs")
        }
        read += (
            read_or_refuse([columns] * 2 if rng.random() < 0.2 else columns, **options) is not None
        )
    assert read > 15


def far_corner():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1000"] = "reward", 1
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda: gzip.compress(b"0,0\n" * 1_000_000) * 51,
        lambda: b"reward,done" + b",x" * 20_000 + b"\n0,0" * 20_000,
        lambda: b"".join(b'{"reward": 0, "k%d": 0}\n' % i for i in range(40_000)),
        lambda: b'{"reward": ' + b"[" * 5000,
        lambda: b"," * 1_500_000,
        far_corner,
    ],
)
def test_small_files_that_would_fill_the_memory(make, tmp_path):
    (tmp_path / "a").write_bytes(make())
    with pytest.raises(InputError, match="limit|recursion|no header|more cells"):
        returns.read_rollout(tmp_path / "a")


def test_a_long_text_on_every_row_of_a_parquet_file_is_held_once(tmp_path):
    arrow = pytest.importorskip("pyarrow")
    label = arrow.DictionaryArray.from_arrays(np.arange(100_000) % 2, ["a" * 10**6, "b"])
    table = arrow.table({"reward": np.ones(100_000), "done": np.zeros(100_000), "env": label})
    pytest.importorskip("pyarrow.parquet").write_table(table, tmp_path / "a", store_schema=False)
    assert returns.read_rollout(tmp_path / "a").lengths.tolist() == [50_000] * 2
