import csv
import json

import numpy as np
import pandas as pd
import pytest

from bfkit._support import files, validate


@pytest.mark.parametrize("text", ["café", "in,out\n€,£", "naïve;NAÏVE", "señor – “ß”"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_text_reads_the_same_however_it_was_saved(text, encoding, ending, tmp_path):
    (tmp_path / "a").write_bytes(f"{text}{ending}1{ending}".encode(encoding))
    assert files.read_text(tmp_path / "a") == f"{text}\n1\n"


def test_an_accent_at_the_end_of_a_long_file_counts(tmp_path):
    text = "1,0\n" * 100_000 + "é\n"
    for encoding in ("utf-8", "cp1252"):
        (tmp_path / "a").write_bytes(text.encode(encoding))
        assert files.read_text(tmp_path / "a") == text


@pytest.mark.parametrize("version", [0, 3, "1", None, 1.5, [1]])
def test_only_known_format_versions_are_read(version):
    validate.check_version("a.json", 1, 2)
    with pytest.raises(ValueError, match="a.json has format version .* up to 2"):
        validate.check_version("a.json", version, 2)


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    files.write_text(tmp_path / "kept", "old")
    with pytest.raises(KeyboardInterrupt), files.atomic(tmp_path / "kept") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"kept": "old"}


@pytest.mark.parametrize("name", ["folder", "file/inside", "x" * 300], ids=lambda name: name[:9])
def test_a_place_that_cannot_be_written_is_named(name, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match=f"cannot write .*{name}: (?!File exists)"):
        files.write_text(tmp_path / name, "")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "folder"]


def test_json_is_strict(tmp_path):
    files.write_json(tmp_path / "a", {"x": np.array([1.5, np.nan]), 2: (np.int64(3), np.True_)})
    assert json.loads((tmp_path / "a").read_text()) == {"x": [1.5, None], "2": [3, True]}


def test_programs_are_not_formulas_and_numbers_stay_numbers(tmp_path):
    files.write_csv(tmp_path / "a", pd.DataFrame({"=code": ["+[.]", ",."], "reward": [-1, 2]}))
    rows = list(csv.reader((tmp_path / "a").read_text().splitlines()))
    assert rows == [["'=code", "reward"], ["'+[.]", "-1"], [",.", "2"]]
