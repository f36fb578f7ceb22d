"""The native search against NumPy in float64, on every instruction set."""

import numpy as np
import pytest

from pyprivface import _native

pytestmark = pytest.mark.usefixtures("target")


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def assert_exact(vectors, queries, *, k, sizes, offsets=None, owners=None, threads=1):
    offsets = np.zeros(len(vectors), np.float32) if offsets is None else offsets
    owners = np.arange(len(vectors)) if owners is None else owners
    starts = np.cumsum([0, *sizes])
    parts = zip(*(np.split(column, starts[1:]) for column in (vectors, offsets, owners)), strict=True)
    blocks = _native.SearchBlocks(tuple(_native.SearchBlock(*part) for part in parts))
    scores, block, row = blocks.search(queries, k, threads)
    for got, rows, exact in zip(
        scores, starts[block] + row, queries @ vectors.T.astype(float) - offsets, strict=True
    ):
        best = np.full(owners.max() + 1, -np.inf)
        np.maximum.at(best, owners, exact)
        assert got == pytest.approx(np.sort(best)[::-1][:k], abs=1e-6)
        assert got == pytest.approx(exact[rows], abs=1e-6)
        assert len(set(owners[rows])) == k


@pytest.mark.parametrize("dimension", [2, 7, 128, 515])
@pytest.mark.parametrize("cone", [0, 3, 100])  # at 100, all rows differ by less than one 8-bit step
def test_results_are_exact_for_odd_shapes_and_close_rows(dimension, cone):
    rng = np.random.default_rng(dimension)
    vectors, queries = (unit(rng.normal(size=(n, dimension)) + cone) for n in (700, 7))
    offsets, owners = 0.02 * rng.random(700, np.float32), rng.integers(200, size=700)
    assert_exact(vectors, queries, k=1, sizes=[1, 63, 64, 65])
    assert_exact(vectors, queries, k=9, sizes=[1, 63, 64, 65], offsets=offsets, owners=owners)


def test_the_largest_products_do_not_saturate():
    signs = unit(np.r_[np.random.default_rng(0).choice([-1, 1], (200, 256), p=[0.1, 0.9]), np.ones((1, 256))])
    assert_exact(np.r_[-signs, signs], np.r_[signs[-5:], -signs[-5:]], k=3, sizes=[])


@pytest.mark.parametrize("coarse", ["row", "query"])
def test_a_winner_that_rounding_hides_is_found(coarse):
    hidden, even = unit(np.r_[1, np.full(127, 0.0039)]), unit(np.r_[0, np.ones(127)])
    query, winner = (even, hidden) if coarse == "row" else (hidden, even)
    rivals = np.tile(np.eye(128, dtype=np.float32)[0], (64, 1))
    offsets = np.r_[rivals @ query - 0.9 * (query @ winner), 0].astype(np.float32)
    assert_exact(np.r_[rivals, [winner]], query[None], k=1, sizes=[64], offsets=offsets)


def test_threads_agree():
    rng = np.random.default_rng(0)
    vectors, queries = (unit(rng.normal(size=(n, 128))) for n in (8000, 41))
    assert_exact(vectors, queries, k=20, sizes=[200] * 39, owners=rng.integers(50, size=8000), threads=4)


@pytest.mark.parametrize("means", [1, 31, 33, 96])
def test_largest_dots(means):
    rng = np.random.default_rng(0)
    vectors, means = unit(rng.normal(size=(11, 37))), unit(rng.normal(size=(means, 37)))
    assert _native.largest_dots(vectors, means) == pytest.approx((vectors @ means.T).max(1), abs=1e-6)


def test_wrong_arrays_are_refused():
    vectors, offsets, owners = np.eye(4, dtype=np.float32), np.zeros(4, np.float32), np.arange(4)
    blocks = _native.SearchBlocks((_native.SearchBlock(vectors, offsets, owners),))
    for call in (
        lambda: _native.SearchBlock(vectors, offsets[1:], owners),
        lambda: _native.SearchBlock(2 * vectors, offsets, owners),
        lambda: blocks.search(vectors[:, 1:], 1, 1),
        lambda: blocks.search(np.nan * vectors, 1, 1),
        lambda: blocks.search(vectors, 0, 1),
    ):
        with pytest.raises(ValueError):
            call()
