import itertools
import shutil

import pytest
from pandas.testing import assert_frame_equal

import regretlab as rl
from regretlab.arena.store import bundle, reader

SETTINGS = {"rounds": 30, "runs": 4, "workers": 1, "attack_budget": 8, "policy_regret": True}


@pytest.fixture
def run_tournament(tmp_path, monkeypatch):
    monkeypatch.setattr(bundle, "MIN_BUNDLED_MATCHES", 2)
    return lambda agents: rl.tournament(["jordan", "chicken"], agents, out=tmp_path, **SETTINGS)


def assert_results_equal(a, b):
    for kind in b.kinds:
        assert_frame_equal(a.table(kind), b.table(kind), check_exact=True)
    for game in b.games:
        assert_frame_equal(a.curves(game), b.curves(game), check_exact=True)
        assert_frame_equal(a.action_shares(game), b.action_shares(game), check_exact=True)


def test_bundled_matches_load_without_reading_parquet_files(run_tournament, tmp_path, monkeypatch):
    results = run_tournament(["giga", "uniform"])
    monkeypatch.setattr(reader, "read_table", lambda *_: pytest.fail("opened a table"))
    assert_results_equal(rl.load_results(tmp_path), results)


def test_stale_or_corrupt_bundle_is_ignored(run_tournament, tmp_path):
    path = tmp_path / bundle.BUNDLE_FILENAME
    run_tournament(["giga", "uniform"])
    shutil.copy(path, tmp_path / ".stale")
    results, original = run_tournament(["uniform", "giga"]), path.read_bytes()
    flipped = bytearray(original)
    flipped[original.index(b"0-runs.npy") + 500] ^= 1
    for data in ((tmp_path / ".stale").read_bytes(), flipped, original[:2000], b""):
        path.write_bytes(data)
        assert_results_equal(rl.load_results(tmp_path), results)


def test_a_flipped_bit_in_an_array_header_invalidates_the_bundle(run_tournament, tmp_path):
    results, path = run_tournament(["giga", "uniform"]), tmp_path / bundle.BUNDLE_FILENAME
    data, match_keys = path.read_bytes(), results._spec.list_match_keys()
    assert len(bundle.read_bundle(tmp_path, match_keys)) == len(match_keys)
    start = data.index(b"{'descr'", data.index(b"0-curves.npy"))
    for index, bit in itertools.product(range(start, data.index(b"}", start)), range(8)):
        path.write_bytes(data[:index] + bytes([data[index] ^ 1 << bit]) + data[index + 1 :])
        assert not bundle.read_bundle(tmp_path, match_keys)
    assert_results_equal(rl.load_results(tmp_path), results)
