"""A journal keeps every evaluation, resumes, and refuses what it is not of."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import NonlinearConstraint

from pcmpi import Choice, InputError, Integer, Journal, Real, least_squares, minimize
from pcmpi.evaluations.identity import fingerprint
from pcmpi.store.journal import LOG_FILE, read_rows
from tests.evaluations.kills import WORKERS, survive_kills
from tests.evaluations.objectives import BOX, bowl, rugged
from tests.support import python

DISC = NonlinearConstraint(lambda x: x @ x, 0, 1)
KINDS = [
    {},
    {"algorithm": "pbest"},
    {"asynchronous": 5},
    {"asynchronous": 5, "constraints": DISC},
    {"constraints": DISC},
    {"integrality": [True, False, False]},
]


class Counted:
    """Raises KeyboardInterrupt instead of making these calls."""

    def __init__(self, *stops):
        self.points, self.stops = [], set(stops)

    def __call__(self, x):
        if len(self.points) in self.stops:
            self.stops.remove(len(self.points))
            raise KeyboardInterrupt
        self.points.append(x.tolist())
        return rugged(x)


@settings(max_examples=20)
@given(st.sampled_from(KINDS), st.sets(st.integers(0, 150), max_size=4))
def test_an_interrupted_search_makes_just_the_evaluations_of_an_undisturbed_one(
    tmp_path_factory, options, stops
):
    whole, broken, journal = Counted(), Counted(*stops), tmp_path_factory.mktemp("journal")
    expected = minimize(whole, BOX, max_evaluations=200, rng=0, **options)
    for attempt in range(len(stops) + 2):
        try:
            # The journal knows the seed.
            seed = {} if attempt else {"rng": 0}
            result = minimize(broken, BOX, max_evaluations=200, journal=journal, **options | seed)
        except KeyboardInterrupt:
            continue
    assert broken.points == whole.points == [row.x for row in read_rows(journal)]
    assert (result.fun, result.nfev, result.nit) == (expected.fun, expected.nfev, expected.nit)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_kills_lose_and_repeat_nothing(tmp_path, asynchronous):
    # Only what was under way at a kill may be made again.
    assert len(survive_kills(tmp_path, 6, asynchronous)) <= 6 * WORKERS


@pytest.mark.parametrize("options", KINDS)
def test_a_larger_budget_continues_and_a_smaller_one_evaluates_nothing(tmp_path, options):
    counted = Counted()
    run = partial(minimize, counted, BOX, journal=tmp_path, rng=0, **options)
    first, more = run(max_evaluations=40), run(max_evaluations=400)
    assert 370 < more.nfev == len(counted.points) <= 400
    assert more.fun < first.fun
    assert first.x.tolist() not in counted.points[first.nfev :]
    for budget in (400, 40):
        again = run(max_evaluations=budget)
        assert (again.fun, again.nfev) == (more.fun, more.nfev)
        assert len(counted.points) == more.nfev


def test_a_journal_from_a_cpu_that_rounds_otherwise_or_with_damaged_lines_goes_on(tmp_path):
    counted = Counted(100)
    run = partial(minimize, counted, BOX, max_evaluations=300, journal=tmp_path, rng=0)
    with pytest.raises(KeyboardInterrupt):
        run()
    lines = (tmp_path / LOG_FILE).read_text().splitlines()
    row = json.loads(lines[30])
    lines[30] = json.dumps(row | {"x": np.nextafter(row["x"], 0).tolist()})
    lines[50], lines[-1] = "\0" * 40, lines[-1][:25]
    (tmp_path / LOG_FILE).write_text("\n".join(lines))
    result = run()
    assert (result.nfev, len(Journal(tmp_path).frame()), len(counted.points)) == (300, 300, 302)
    assert result.fun == Journal(tmp_path).frame()["cost"].min()


def test_other_bounds_and_other_objectives_are_refused_and_nothing_is_lost(tmp_path):
    def shifted(shift):
        return lambda x: bowl(x - shift)

    run = partial(minimize, max_evaluations=60, journal=tmp_path)
    run(shifted(0.0), BOX)
    kept = (tmp_path / LOG_FILE).read_bytes()
    for call, cause in [
        (partial(run, shifted(0.0), [(-5, 5), (-5, 6), (-5, 5)]), r"x1 \(-5.0 to 5.0\) where"),
        (partial(run, shifted(0.0), BOX[:2]), "no more variables"),
        (partial(run, shifted(0.5), BOX), "another objective"),
        (partial(run, rugged, BOX), "another objective"),
        (partial(least_squares, shifted(0.0), BOX, journal=tmp_path), "made by minimize"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
    assert (tmp_path / LOG_FILE).read_bytes() == kept
    # Other code with the same values, as after a crash was mended.
    assert run(bowl, BOX, max_evaluations=70).nfev == 70
    noisy = Journal(tmp_path, same_objective=True)
    assert run(lambda x: bowl(x) + 1e-3, BOX, max_evaluations=80, journal=noisy).nfev == 80


def test_the_fingerprint_follows_code_and_data_but_not_layout_or_process():
    def of(source):
        namespace = {"__name__": "model", "np": np, "pd": pd}
        exec(source, namespace)
        return fingerprint(namespace["f"])

    source = (
        "data, table = np.arange(5.0), pd.DataFrame({'a': [1.5]})\n"
        "settings = {'gain': 2, 'modes': {'x', 'y'}}\n"
        "class Part:\n    def run(self): return 7\n"
        "def helper(x, scale=3): return scale * Part().run() * settings['gain']\n"
        "def f(x): return helper(x) + data.sum() + table.a[0]\n"
    )
    assert of(source) == of("# A comment.\n\nunused = 1\n" + source)
    changes = [
        ("5.0", "6.0"),
        ("1.5", "2.5"),
        (": 2", ": 4"),
        ("7", "8"),
        ("=3", "=4"),
        (") +", ") -"),
    ]
    assert len({of(source), *(of(source.replace(*change)) for change in changes)}) == 7
    program = (
        "from pcmpi.evaluations.identity import fingerprint\n"
        f"import numpy as np, pandas as pd\n{source}\nprint(fingerprint(f))"
    )
    assert python(program) == python(program)


def test_a_journal_has_one_writer_and_leaves_other_files_alone(tmp_path):
    def nested(x):
        return minimize(bowl, BOX, journal=tmp_path / "one").fun

    with pytest.raises(InputError, match="already being run"):
        minimize(nested, BOX, journal=tmp_path / "one")
    (tmp_path / "own/evaluations").mkdir(parents=True)
    with pytest.raises(InputError, match="not a journal's"):
        minimize(bowl, BOX, journal=tmp_path / "own")


def test_a_full_disk_is_an_error_and_the_search_resumes_later(small_disk):
    filler = small_disk / "filler"

    def fills(x):
        if len(list(read_rows(small_disk))) == 10 and not filler.exists():
            with pytest.raises(OSError, match="No space"):
                filler.write_bytes(bytes(30_000_000))
        return bowl(x)

    with pytest.raises(InputError, match="No space"):
        minimize(fills, BOX, max_evaluations=100, journal=small_disk, rng=0)
    filler.write_bytes(b"")
    result = minimize(fills, BOX, max_evaluations=100, journal=small_disk, rng=0)
    assert result.fun == minimize(bowl, BOX, max_evaluations=100, rng=0).fun


def test_a_fit_resumes_with_its_residuals(tmp_path):
    calls = []

    def residuals(x):
        calls.append(x)
        return np.array([x[0] - 1, x[1] * x[2] - 2, x[2] - 4, 0.5])

    first, again = (
        least_squares(residuals, BOX, max_evaluations=150, journal=tmp_path) for _ in "ab"
    )
    np.testing.assert_array_equal(first.fun, again.fun)
    assert len(calls) == 150
    assert Journal(tmp_path).frame()["cost"].min() == pytest.approx(2 * first.cost)


def test_it_reads_as_a_data_frame_and_draws(tmp_path):
    space = {"cost": Real(1e-3, 1, log=True), "n": Integer(0, 3), "kind": Choice("=a", "é,\n", min)}

    def model(p):
        return p["cost"] + 1 / p["n"] + (p["kind"] is not min)

    result = minimize(model, space, max_evaluations=80, on_error="skip", journal=tmp_path, rng=0)
    table = Journal(tmp_path).frame()
    assert list(table) == ["number", "x_cost", "n", "kind", "cost", "began", "seconds", "error"]
    assert set(table["kind"]) == {"=a", "é,\n", "min"}
    assert (table["cost"].isna() == (table["n"] == 0)).all()
    best = table.loc[table["cost"].idxmin()]
    assert (best["x_cost"], best["n"], best["cost"]) == (
        result.x["cost"],
        result.x["n"],
        result.fun,
    )
    figure = Journal(tmp_path).plot(tmp_path / "convergence.png")
    assert figure.axes[0].lines[1].get_ydata()[-1] == result.fun
    assert (tmp_path / "convergence.png").read_bytes().startswith(b"\x89PNG")
