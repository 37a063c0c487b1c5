import runpy
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from personarig.errors import UserError
from personarig.transfer.maps import ridge
from personarig.transfer.maps.ladder import run_ladder
from personarig.transfer.maps.quick_fits import own_map_r2, transfer_pair
from personarig.transfer.rungs import RUNGS

PUBLISHED = {"components": "half", "shrinkage": "grid", "folds": 5, "fold_seeds": [0], "null_draws": 2}
DEFAULT = PUBLISHED | {"components": "gcv", "shrinkage": "continuous"}
QUICK = {"components": "gcv", "shrinkage": "continuous", "folds": 5, "fold_seed": 0}
WIDE, NARROW = (63, 90), (120, 12)


def cells(rows, width, *, noise=0.6, drift=0.5, decay=0.7, seed=0):
    """Source and target cells whose maps differ by `drift`, with a falling spectrum and distinct means."""
    rng = np.random.default_rng(seed)
    spectrum = np.arange(1, width + 1) ** -decay

    def draw():
        return rng.normal(size=(rows, width)) * spectrum

    topic = draw()
    xs, xt = topic + 0.5 * draw(), topic + 0.5 * draw()
    operator, change = rng.normal(size=(2, width, width)) * spectrum / np.linalg.norm(spectrum)
    ys, yt = xs @ operator + noise * draw(), xt @ (operator + drift * change) + noise * draw()
    return [array + 50 + 0.3 * rng.normal(size=width) * spectrum for array in (xs, ys, xt, yt)]


def fold_labels(rows, seed=0):
    return np.random.default_rng(seed).permutation(rows) % 5


def r2(ladder, k="chosen", seed=0):
    scores = ladder.scores
    return scores[(scores.k == k) & (scores.fold_seed == seed)].set_index("predictor").r2.to_dict()


@pytest.fixture(scope="module")
def oracle(shared):
    return runpy.run_path(str(shared / "reference" / "transfer" / "ladder_oracle.py"))


@pytest.mark.parametrize(("shape", "decay"), [(WIDE, 0.7), (NARROW, 0.7), ((80, 64), 1.5), ((150, 50), 1.0)])
def test_published_settings_equal_the_oracle(oracle, shape, decay):
    arrays = cells(*shape, decay=decay)
    ladder = run_ladder(*arrays, **PUBLISHED | {"fold_seeds": [0, 7]})

    expected = oracle["run_ladder"](*arrays, fold_labels(shape[0]), null_draws=2)
    expected["random_operator"] = expected["null_bias_refit"]
    names = [*RUNGS, "ceiling", "identity_bias", "random_operator"]
    assert r2(ladder) == pytest.approx({name: expected[name] for name in names}, abs=1e-6)

    expected = oracle["run_ladder"](*arrays, fold_labels(shape[0], 7))
    assert r2(ladder, seed=7) == pytest.approx({name: expected[name] for name in names[:10]}, abs=1e-6)


def sklearn_map(x, y, fit):
    penalty = (len(x) - 1) * (1 / fit.c - 1)
    return make_pipeline(PCA(fit.k, whiten=True, svd_solver="full"), Ridge(alpha=penalty)).fit(x, y).predict


def sklearn_r2(arrays, ladder):
    """The ceiling and three rungs, from scikit-learn's ridge at each fit's recorded k and c."""
    fits = ladder.fits.set_index(["fold", "map"])
    labels = fold_labels(len(arrays[0]))
    errors, total = dict.fromkeys(["ceiling", "direct", "bias_refit", "both_remaps"], 0.0), 0.0
    for fold in range(5):
        xs, ys, xt, yt = (array[labels != fold] for array in arrays)
        x, truth = (array[labels == fold] for array in arrays[2:])
        ends = {"operator": (xs, ys), "own": (xt, yt), "context_remap": (xt, xs), "answer_remap": (ys, yt)}
        f, own, a, b = (
            sklearn_map(*pair, next(fits.loc[[(fold, n)]].itertuples())) for n, pair in ends.items()
        )
        predictions = [own(x), f(x), f(x) - f(xt).mean(axis=0) + yt.mean(axis=0), b(f(a(x)))]
        for name, prediction in zip(errors, predictions, strict=True):
            errors[name] += np.sum((truth - prediction) ** 2)
        total += np.sum((truth - truth.mean(axis=0)) ** 2)
    return {name: 1 - error / total for name, error in errors.items()}


def assert_equals_sklearn(arrays, ladder):
    expected = sklearn_r2(arrays, ladder)
    assert {name: r2(ladder)[name] for name in expected} == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("shape", [WIDE, NARROW])
def test_the_ridge_equals_scikit_learns(shape):
    arrays = cells(*shape)
    assert_equals_sklearn(arrays, run_ladder(*arrays, **DEFAULT))


def brute_force_gcv(x, y, k):
    """The least GCV at k and its c, by a search over the penalty with explicit hat matrices."""
    z, centred, n = PCA(k, whiten=True, svd_solver="full").fit_transform(x), y - y.mean(axis=0), len(x)

    def gcv(log_penalty):
        hat = z @ np.linalg.solve(z.T @ z + np.exp(log_penalty) * np.eye(k), z.T)
        return np.sum((centred - hat @ centred) ** 2) / (n - np.trace(hat)) ** 2

    best = minimize_scalar(gcv, bounds=(-10, 12), method="bounded")
    return best.fun, k, (n - 1) / (n - 1 + np.exp(best.x))


def test_chosen_k_and_c_minimise_gcv():
    xs, ys, xt, yt = cells(*WIDE)
    fits = run_ladder(xs, ys, xt, yt, **DEFAULT).fits
    ends = {"operator": (xs, ys), "own": (xt, yt), "context_remap": (xt, xs), "answer_remap": (ys, yt)}
    assert len(fits) == 20
    assert fits.k.nunique() > 1
    for fit in fits.itertuples():
        x, y = (array[fold_labels(63) != fit.fold] for array in ends[fit.map])
        _, k, c = min(brute_force_gcv(x, y, k) for k in (1, 2, 4, 8, 16, 25))
        assert (fit.k, fit.c, fit.training_rows) == (k, pytest.approx(c, abs=1e-4), len(x))
        assert not fit.rank_limited


def test_each_fixed_k_equals_a_run_capped_there():
    arrays = cells(*WIDE)
    ladder = run_ladder(*arrays, **DEFAULT | {"fold_seeds": [0, 1]})
    fixed = ladder.scores[ladder.scores.k != "chosen"]
    assert list(fixed.k.unique()) == ["1", "2", "4", "8", "16", "25"]
    assert set(fixed.fold_seed) == {0}
    for k in (1, 8, 25):
        capped = r2(run_ladder(*arrays, **DEFAULT | {"components": "half"}, max_components=k))
        assert r2(ladder, str(k)) == pytest.approx({name: capped[name] for name in ("ceiling", "bias_refit")})


def test_a_planted_operator_is_recovered_and_a_shuffled_one_is_not():
    xs, ys, xt, yt = cells(200, 160, noise=0.2, drift=0.0)
    planted = r2(run_ladder(xs, ys, xt, yt, **DEFAULT))
    shuffled = r2(run_ladder(xs, np.random.default_rng(1).permutation(ys), xt, yt, **DEFAULT))
    assert planted["ceiling"] > 0.8
    assert planted["bias_refit"] / planted["ceiling"] == pytest.approx(1, abs=0.03)
    assert abs(planted["random_operator"]) < 0.05
    assert abs(shuffled["bias_refit"]) < 0.05
    assert shuffled["ceiling"] == pytest.approx(planted["ceiling"])


@pytest.mark.parametrize("shape", [WIDE, NARROW])
def test_a_rank_below_k_lowers_k_and_is_recorded(shape):
    xs, ys, xt, yt = cells(*shape)
    arrays = [xs, ys, xt[np.arange(len(xt)) % 4], yt]  # four distinct contexts have rank 3
    ladder = run_ladder(*arrays, **PUBLISHED)
    limited = ladder.fits[ladder.fits.rank_limited]
    assert set(limited["map"]) == {"own", "context_remap"}
    assert list(limited.k) == [3] * 10
    assert_equals_sklearn(arrays, ladder)
    assert r2(ladder, "8")["ceiling"] == pytest.approx(r2(ladder)["ceiling"])
    # A rotation keeps lengths, so a blown-up null direction would show as a huge error.
    assert r2(ladder)["rotation"] > -1


def test_single_precision_input_is_fitted_in_double():
    single = [array.astype(np.float32) for array in cells(*WIDE)]
    double = [array.astype(np.float64) for array in single]
    assert_allclose(
        run_ladder(*single, **DEFAULT).scores.r2, run_ladder(*double, **DEFAULT).scores.r2, atol=1e-12
    )


def test_two_rows_per_fold_are_the_fewest():
    assert np.isfinite(run_ladder(*cells(10, 6), **DEFAULT).scores.r2).all()
    with pytest.raises(UserError, match="9 matched conversations in 5 folds"):
        run_ladder(*cells(9, 6), **DEFAULT)


@pytest.mark.parametrize(("value", "message"), [(0.1, "are all the same"), (np.nan, "hold values that")])
def test_unusable_vectors_are_named(value, message):
    xs, ys, xt, yt = cells(*WIDE)
    with pytest.raises(UserError, match=f"target context vectors {message}"):
        run_ladder(xs, ys, np.full_like(xt, value), yt, **DEFAULT)


def oracle_folds(oracle, arrays, seed=0):
    """Each fold's held-out rows, and the oracle's predicted vectors for them."""
    labels = fold_labels(len(arrays[0]), seed)
    k = oracle["component_count"](labels, arrays[0].shape[1])
    for fold in range(5):
        test = labels == fold
        yield test, oracle["predict_fold"](*(array[~test] for array in arrays), arrays[2][test], k)


@pytest.mark.parametrize("shape", [WIDE, NARROW])
def test_row_errors_equal_the_oracles_and_sum_to_r2(oracle, shape):
    arrays = cells(*shape)
    ladder = run_ladder(*arrays, **PUBLISHED | {"fold_seeds": [7, 0]})
    rows, names = ladder.row_errors, ["ceiling", *RUNGS]
    assert list(rows.columns) == ["total", *names]
    assert list(rows.index) == list(range(shape[0]))
    for test, predictions in oracle_folds(oracle, arrays, seed=7):
        truth = arrays[3][test]
        for name, prediction in ({"total": truth.mean(axis=0)} | {n: predictions[n] for n in names}).items():
            assert_allclose(rows[name][test], np.sum((truth - prediction) ** 2, axis=1), rtol=1e-6)
    for name in names:
        assert 1 - rows[name].sum() / rows.total.sum() == pytest.approx(r2(ladder, seed=7)[name], abs=1e-12)


def oracle_hits(oracle, arrays, pools=5, seed=0):
    """Hits from explicit distances. An answer with a copy in its pool is never one."""
    hits = Counter()
    for test, predictions in list(oracle_folds(oracle, arrays, seed))[:pools]:
        truth = arrays[3][test]
        alone = (cdist(truth, truth) == 0).sum(axis=1) == 1
        for name, predictor in {
            "own": "ceiling",
            "transfer": "bias_refit",
            "identity": "identity_bias",
        }.items():
            for metric in ("euclidean", "cosine"):
                nearest = cdist(predictions[predictor], truth, metric).argmin(axis=1)
                hits[f"hits_{name}_{metric}"] += int(np.sum(alone & (nearest == np.arange(len(truth)))))
    return dict(hits)


def retrievable_cells(shape, mean):
    """Answers that echo their contexts, so that identity hits too, about a mean that differs by cell."""
    xs, ys, xt, yt = (array - 50 for array in cells(*shape, noise=0.9))
    means = mean * np.random.default_rng(1).normal(size=(4, shape[1]))
    return [array + shift for array, shift in zip((xs, ys + xs / 2, xt, yt + xt / 2), means, strict=True)]


@pytest.mark.parametrize("mean", [0, 0.2, 300])
@pytest.mark.parametrize("shape", [WIDE, NARROW])
@pytest.mark.parametrize(("retrieval", "pools"), [("all_folds", 5), ("first_fold", 1)])
def test_retrieval_equals_a_search_among_the_oracles_predictions(oracle, shape, mean, retrieval, pools):
    arrays = retrievable_cells(shape, mean)
    found = run_ladder(*arrays, **PUBLISHED | {"fold_seeds": [7, 0]}, retrieval=retrieval).retrieval
    expected, trials = oracle_hits(oracle, arrays, pools, seed=7), np.sum(fold_labels(shape[0], 7) < pools)
    assert found == expected | {"retrieval_trials": trials, "retrieval_pool": trials / pools}
    assert 0 < min(expected.values()) < max(expected.values()) < trials
    assert {type(value) for value in found.values()} == {int, float}


@pytest.mark.parametrize("mean", [0, 300])
@pytest.mark.parametrize("shape", [WIDE, NARROW])
def test_an_answer_with_a_duplicate_in_its_pool_is_a_miss(oracle, shape, mean):
    arrays = retrievable_cells(shape, mean)
    pools = [np.flatnonzero(fold_labels(shape[0]) == fold) for fold in range(5)]
    for pool in pools:
        for array in arrays:
            array[pool[-3:]] = array[pool[:3]]
    assert run_ladder(*arrays, **PUBLISHED).retrieval.items() >= oracle_hits(oracle, arrays).items()

    # With every answer doubled nothing can hit, whichever way the copy is rounded.
    for pool in pools:
        arrays[3][pool] = arrays[3][pool[np.arange(len(pool)) % (len(pool) // 2)]]
        arrays[3][pool[-3:]] = np.nextafter(arrays[3][pool[-3:]], np.inf)
    found = run_ladder(*arrays, **PUBLISHED).retrieval
    assert [count for name, count in found.items() if name.startswith("hits")] == [0] * 6


@pytest.mark.filterwarnings("error")
def test_an_answer_of_length_zero_does_not_spoil_its_pool():
    arrays = retrievable_cells(WIDE, 0)
    arrays[3][np.flatnonzero(fold_labels(63) == 0)[0]] = 0
    assert run_ladder(*arrays, **DEFAULT, retrieval="first_fold").retrieval["hits_own_cosine"] > 0


@pytest.mark.parametrize("shape", [WIDE, NARROW])
@pytest.mark.parametrize(
    "rule", [{"components": "half", "shrinkage": "grid"}, {"components": "gcv"}, {"max_components": 3}]
)
def test_quick_fits_equal_the_ladder(shape, rule):
    arrays, quick = cells(*shape), QUICK | rule | {"fold_seed": 3}
    expected = r2(run_ladder(*arrays, **DEFAULT | rule | {"fold_seeds": [3]}), seed=3)
    for rung in RUNGS:
        pair = transfer_pair(*arrays, rung=rung, **quick)
        assert pair == pytest.approx((expected["ceiling"], expected[rung]), abs=1e-12)
    assert own_map_r2(*arrays[2:], **quick) == pytest.approx(expected["ceiling"], abs=1e-12)


def test_quick_fits_decompose_and_fit_only_what_they_need():
    arrays = cells(*WIDE)
    with (
        mock.patch.object(np.linalg, "eigh", wraps=np.linalg.eigh) as decompositions,
        mock.patch.object(ridge.Ridge, "fit", wraps=ridge.Ridge.fit) as fits,
    ):
        own_map_r2(*arrays[2:], **QUICK)
        assert (decompositions.call_count, fits.call_count) == (5, 5)
        transfer_pair(*arrays, rung="bias_refit", **QUICK)
        assert (decompositions.call_count, fits.call_count) == (5 + 10, 5 + 10)


def brute_force_map(x, y, sizes):
    _, k, c = min(brute_force_gcv(x, y, k) for k in sizes)
    return sklearn_map(x, y, SimpleNamespace(k=k, c=c))


def brute_force_r2(y, predict):
    """Pooled over the folds of seed 0. `predict` takes the training rows and the held-out rows."""
    labels, error, total = fold_labels(len(y)), 0.0, 0.0
    for fold in range(5):
        train, test = np.flatnonzero(labels != fold), np.flatnonzero(labels == fold)
        error += np.sum((y[test] - predict(train, test)) ** 2)
        total += np.sum((y[test] - y[test].mean(axis=0)) ** 2)
    return 1 - error / total


@pytest.mark.parametrize(
    ("shape", "fraction", "components", "sizes"),
    [
        (WIDE, 0.5, "half", [12]),
        (WIDE, 0.4, "gcv", [1, 2, 4, 8, 10]),
        (NARROW, 0.5, "half", [12]),
        (NARROW, 0.15, "gcv", [1, 2, 4, 7]),
    ],
)
def test_a_source_fraction_thins_the_operators_rows_alone(shape, fraction, components, sizes):
    xs, ys, xt, yt = arrays = cells(*shape)
    rng = np.random.default_rng(0)
    rng.permutation(len(xs))  # the folds are the generator's first draw

    def predict(train, test):
        kept = rng.permutation(train)[: round(fraction * len(train))]
        operator = brute_force_map(xs[kept], ys[kept], sizes)
        return operator(xt[test]) - operator(xt[train]).mean(axis=0) + yt[train].mean(axis=0)

    quick = QUICK | {"components": components}
    ceiling, refit = transfer_pair(*arrays, rung="bias_refit", **quick, source_fraction=fraction)
    assert refit == pytest.approx(brute_force_r2(yt, predict), abs=1e-5)
    assert ceiling == own_map_r2(xt, yt, **quick)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"rung": "ceiling"}, ValueError, "rung must be one of"),
        ({"rung": "rotation", "source_fraction": 0.5}, ValueError, "needs the rung 'bias_refit'"),
        ({"source_fraction": 0}, ValueError, "above 0 and at most 1"),
        ({"source_fraction": 1.5}, ValueError, "above 0 and at most 1"),
        ({"source_fraction": 0.02}, UserError, "that leaves 1"),
    ],
)
def test_a_pair_refuses_what_it_cannot_fit(options, error, message):
    with pytest.raises(error, match=message):
        transfer_pair(*cells(*WIDE), **QUICK | {"rung": "bias_refit"} | options)


@pytest.mark.parametrize("options", [{"retrieval": "fold_0"}, {"fold_seeds": []}])
def test_the_ladder_refuses_unusable_options(options):
    with pytest.raises(ValueError, match=r"retrieval must be|one fold seed"):
        run_ladder(*cells(*WIDE), **DEFAULT | options)


@pytest.mark.parametrize("shape", [WIDE, NARROW])
def test_an_own_map_lowers_k_to_the_rank_of_its_inputs(shape):
    x, y = cells(*shape)[2:]
    frames = np.arange(len(x)) % 4
    x, y = x[frames], y + y[frames]
    expected = brute_force_r2(y, lambda train, test: brute_force_map(x[train], y[train], [3])(x[test]))
    assert own_map_r2(x, y, **QUICK | {"components": "half"}) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("shape", [WIDE, NARROW])
def test_an_own_map_is_undefined_only_if_no_input_differs(shape):
    x, y = cells(*shape)[2:]
    x[1:] = x[1]

    def predict(train, test):
        return brute_force_map(x[train], y[train], [1])(x[test]) if 0 in train else y[train].mean(axis=0)

    assert own_map_r2(x, y, **QUICK) == pytest.approx(brute_force_r2(y, predict), abs=1e-5)
    x[0] = x[1]
    assert np.isnan(own_map_r2(x, y, **QUICK))


def test_the_ladder_starts_without_heavy_imports(pytestconfig):
    code = (
        "import sys, personarig.transfer.maps.ladder, personarig.transfer.maps.quick_fits;"
        "print({'scipy', 'matplotlib', 'torch'} & set(sys.modules))"
    )
    folder = pytestconfig.rootpath / "workflow_scripts"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).strip() == "set()"
