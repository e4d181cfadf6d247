"""Ask and tell in any number and order. test_minimize.py has the whole batches."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import NonlinearConstraint

from pcmpi import Choice, InputError, Optimizer, Real

BOX = [(-5, 5)] * 3
DISC = NonlinearConstraint(lambda x: x @ x, 0, 1)


def bowl(points):
    return ((np.asarray(points) - 1) ** 2).sum(axis=-1)


def finish(search, function=bowl):
    while not search.finished:
        search.tell(function(search.ask()))
    return search


def test_any_number_of_points_told_in_any_order_find_the_minimum():
    search, rng, told = Optimizer(BOX, 900, rng=0), np.random.default_rng(0), []
    while not search.finished:
        search.ask(int(rng.integers(1, 30)))
        points = rng.permutation(search.pending)[: rng.integers(1, 30)]
        search.tell(bowl(points), points)
        told += points.tolist()
    assert 880 < search.evaluations == len(told) <= 900
    assert search.fun == bowl(told).min() == bowl(search.x) < 1e-4


def test_more_points_than_a_generation_all_differ():
    points = Optimizer(BOX, 500, population=8, rng=0).ask(100)
    assert len(np.unique(points, axis=0)) == 100


def test_a_swarm_gives_no_more_than_its_generation():
    search = Optimizer(BOX, 500, algorithm="hclpso", population=20, rng=0)
    assert (len(search.ask(15)), len(search.ask(15)), len(search.ask(1))) == (15, 5, 0)


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.sampled_from("aattmbs"), st.integers(1, 15)), max_size=25), st.booleans()
)
def test_a_saved_search_goes_on_as_if_it_had_never_stopped(tmp_path_factory, steps, constrained):
    path = tmp_path_factory.mktemp("saved") / "search.h5"

    def drive(saves):
        search, rng = (
            Optimizer(BOX, 60, constraints=[DISC] * constrained, rng=1),
            np.random.default_rng(0),
        )
        for action, count in [*steps, ("s", 0)]:
            if action == "a" and not search.finished:
                search.ask(count)
            elif action in "tm":
                own = rng.uniform(-1, 1, (count, 3))
                points = own if action == "m" else rng.permutation(search.pending)[:count]
                search.tell(bowl(points), points)
            elif action == "b":
                search.max_evaluations += count
            elif saves:
                search.save(path)
                search = Optimizer.load(path, constraints=[DISC] * constrained)
        return finish(search)

    saved, unsaved = drive(True), drive(False)
    assert saved.evaluations <= saved.max_evaluations == unsaved.max_evaluations
    if not constrained:
        # Repair starts from the slopes that it last saw, which a file does not hold.
        assert (saved.evaluations, saved.fun) == (unsaved.evaluations, unsaved.fun)
    assert saved.fun == bowl(saved.x)


def test_earlier_measurements_give_a_head_start_and_cost_nothing():
    plain, helped = [], []
    for seed in range(5):
        measured = np.random.default_rng(seed).normal(1, 0.3, (200, 3))
        search = Optimizer(BOX, 100, rng=seed)
        search.tell(bowl(measured), measured)
        assert (search.evaluations, search.fun) == (0, bowl(measured).min())
        helped.append(finish(search).fun)
        assert search.evaluations > 90
        plain.append(finish(Optimizer(BOX, 100, rng=seed)).fun)
    assert np.median(helped) < np.median(plain) / 10


def test_a_point_that_was_rounded_for_the_lab_is_known_again():
    search = Optimizer(BOX, 50, rng=0)
    rounded = search.ask(3).round(2)
    search.tell([1.0], rounded[1])
    assert (len(search.pending), search.evaluations) == (2, 1)
    np.testing.assert_array_equal(search.x, rounded[1])


def test_a_raised_budget_goes_on_from_the_best():
    search = finish(Optimizer(BOX, 100, rng=0))
    before, search.max_evaluations = search.fun, 600
    assert not search.finished
    assert 580 < finish(search).evaluations <= 600
    assert search.fun < before / 100
    with pytest.raises(InputError, match="at least 600"):
        search.max_evaluations = 500


def test_only_feasible_points_are_asked_for_or_become_the_best(tmp_path):
    search = Optimizer(BOX, 600, constraints=DISC, rng=0)
    search.tell([0.0], [1, 1, 1])

    def checked(points):
        assert ((points**2).sum(axis=1) <= 1).all()
        return bowl(points)

    assert finish(search, checked).x == pytest.approx(np.full(3, 3**-0.5), abs=0.01)
    search.save(tmp_path / "search.h5")
    with pytest.raises(InputError, match="1 constraints"):
        Optimizer.load(tmp_path / "search.h5")


@pytest.mark.parametrize("options", [("a", "b"), (min, max)])
def test_named_variables_come_as_dicts_and_from_data_frames(tmp_path, options):
    space, path = {"rate": Real(1e-3, 1, log=True), "kind": Choice(*options)}, tmp_path / "s.h5"
    search = Optimizer(space, 40, rng=0)
    table = pd.DataFrame(search.ask(4))
    search.tell(table["rate"][:3], table[:3])
    search.save(path)
    if callable(options[0]):
        with pytest.raises(InputError, match="same bounds"):
            Optimizer.load(path)
    again = Optimizer.load(path, bounds=space if callable(options[0]) else None)
    assert (again.pending, again.x, again.evaluations) == (search.pending, search.x, 3)
    assert again.x["rate"] == pytest.approx(table["rate"][:3].min())
