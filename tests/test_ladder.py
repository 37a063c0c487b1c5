import runpy
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from personarig.errors import UserError
from personarig.transfer.ladder import run_ladder
from personarig.transfer.rungs import RUNGS

PUBLISHED = {"components": "half", "shrinkage": "grid", "folds": 5, "fold_seeds": [0], "null_draws": 2}
DEFAULT = PUBLISHED | {"components": "gcv", "shrinkage": "continuous"}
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
    return runpy.run_path(str(shared / "reference" / "transfer" / "ladder_oracle.py"))["run_ladder"]


@pytest.mark.parametrize(("shape", "decay"), [(WIDE, 0.7), (NARROW, 0.7), ((80, 64), 1.5), ((150, 50), 1.0)])
def test_published_settings_equal_the_oracle(oracle, shape, decay):
    arrays = cells(*shape, decay=decay)
    ladder = run_ladder(*arrays, **PUBLISHED | {"fold_seeds": [0, 7]})

    expected = oracle(*arrays, fold_labels(shape[0]), null_draws=2)
    expected["random_operator"] = expected["null_bias_refit"]
    names = [*RUNGS, "ceiling", "identity_bias", "random_operator"]
    assert r2(ladder) == pytest.approx({name: expected[name] for name in names}, abs=1e-6)

    expected = oracle(*arrays, fold_labels(shape[0], 7))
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


def test_the_ladder_starts_without_heavy_imports(pytestconfig):
    code = (
        "import sys, personarig.transfer.ladder; print({'scipy', 'matplotlib', 'torch'} & set(sys.modules))"
    )
    folder = pytestconfig.rootpath / "workflow_scripts"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).strip() == "set()"
