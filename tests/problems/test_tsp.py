import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import pcmpi


def shortest_tour(distances):
    """An integer program over the edges, with a cut added for each subtour that turns up."""
    cities = len(distances)
    starts, ends = np.triu_indices(cities, 1)
    degrees = np.array([(starts == city) | (ends == city) for city in range(cities)], float)
    constraints = [LinearConstraint(degrees, 2, 2)]
    while True:
        found = milp(
            distances[starts, ends],
            integrality=1,
            bounds=Bounds(0, 1),
            constraints=constraints,
            options={"mip_rel_gap": 0},
        )
        used = found.x > 0.5
        graph = coo_array((used[used], (starts[used], ends[used])), (cities, cities))
        loops, labels = connected_components(graph, directed=False)
        if loops == 1:
            return round(found.fun)
        for loop in range(loops):
            leaving = (labels[starts] == loop) != (labels[ends] == loop)
            constraints.append(LinearConstraint(leaving.astype(float), 2, np.inf))


@pytest.mark.parametrize("number", range(1, 24))
def test_built_in_optima_are_proven(number):
    problem = pcmpi.problem(f"tsp:{number}")
    assert problem.optimum == shortest_tour(problem.space.distances)


def test_built_in_instances_have_the_thesis_sizes():
    sizes = [pcmpi.problem(f"tsp:{number}").space.dimension for number in range(1, 24)]
    assert sizes == [10] * 9 + [30] * 10 + [50] * 4


def test_a_tour_is_closed():
    problem = pcmpi.problem("tsp:1")
    tour = np.random.default_rng(0).permutation(10)
    assert problem.evaluate([tour])[0] == problem.space.distances[tour, np.roll(tour, 1)].sum()


def test_a_tour_must_visit_every_city():
    with pytest.raises(pcmpi.InputError, match="each city from 0 to 9 once"):
        pcmpi.problem("tsp:1").evaluate([range(1, 11)])
