import bz2
import gzip

import numpy as np
import pytest
from scipy.sparse import issparse

from regretlab.experiments import classify, datasets

PLAIN = "+1 1:0.5 3:2\n-1 2:1e-1\n1\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain", PLAIN.encode()),
        ("windows", PLAIN.replace("\n", " \r\n").encode("utf-8-sig")),
        ("old-mac", PLAIN.replace("\n", "\r").encode()),
        ("tabs", ("# café\n\n" + PLAIN.replace(" ", "\t").strip()).encode()),
        ("from-zero", b"1 0:.5 2:2\n-1 1:.1 # note\n1\n"),
        ("hashed", b"1 7:.5 2000000000:2\n-1 900:.1\n1\n"),
        ("a.bz2", bz2.compress(PLAIN.encode())),
        ("a.gz", gzip.compress(PLAIN.encode(), mtime=0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_encodings_separators_and_compression_give_equal_data(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    features, labels = datasets.read_libsvm(tmp_path / name)
    assert features.toarray().tolist() == [[0.5, 0, 2], [0, 0.1, 0], [0, 0, 0]]
    assert labels.tolist() == [1, -1, 1]


@pytest.mark.parametrize(
    "line",
    ["1 2:1 1:1", "1 1:1 1:2", "1 1:0,5", "cat 1:1", "1,2 1:1", "1 1:nan", "1 2 3", "1 -1:1"],
)
def test_error_quotes_the_invalid_line_and_its_number(tmp_path, line):
    (tmp_path / "data").write_text(PLAIN * 400 + line + "\n" + PLAIN)
    with pytest.raises(ValueError, match=f"data: line 1201 must be .*; got '{line}'"):
        datasets.load_libsvm(tmp_path / "data")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "got 0, 0 and 0"),
        ("1 1:1\n" * 9, "2 classes.*; got 1, 9 and 9"),
        (PLAIN * 3 + "0.5 1:1", "labels must be integers; got 0.5"),
    ],
)
def test_file_without_valid_classes_is_rejected(tmp_path, text, message):
    (tmp_path / "data").write_text(text)
    with pytest.raises(ValueError, match=message):
        datasets.load_libsvm(tmp_path / "data")


def test_size_limit_applies_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "MAX_FILE_BYTES", 1000)
    (tmp_path / "big.gz").write_bytes(gzip.compress(PLAIN.encode() * 100))
    with pytest.raises(ValueError, match="decompressed size exceeds"):
        datasets.read_libsvm(tmp_path / "big.gz")


def test_sparse_file_sorted_by_label_is_classified_correctly(tmp_path):
    rng = np.random.default_rng(0)
    lines = [f"{10 * c} {c}:1e200 {rng.integers(9, 10**9)}:1" for c in np.repeat([1, 2, 3], 50)]
    (tmp_path / "data").write_text("\n".join(lines))
    assert issparse(datasets.load_libsvm(tmp_path / "data").features)
    assert [row["accuracy"] for row in classify(tmp_path / "data", 30, nodes=3).results] == [1] * 3
