import csv
import re

import numpy as np
import pytest

import pcmpi
from pcmpi.problems.catalogue import expand

TSPLIB = """NAME : square
TYPE : TSP
DIMENSION : 4
EDGE_WEIGHT_TYPE : EUC_2D
NODE_COORD_SECTION
1 0 0
2 30.5 0
3 30.5 40
4 0 40
EOF
"""
EXPLICIT = """NAME: triangle
TYPE: TSP
DIMENSION: 3
EDGE_WEIGHT_TYPE: EXPLICIT
EDGE_WEIGHT_FORMAT: {}
EDGE_WEIGHT_SECTION
{}
EOF
"""
PISINGER = "knapPI_1\nn 3\nc 10\nz 12\ntime 0.00\n1,5,4,1\n2,7,6,1\n3,9,9,0\n-----\n\n"
CITIES = "city,x,y\nAlpha,0,0\nBeta,30.5,0\nGamma,30.5,40\nDelta,0,40\n"
ITEMS = "item,profit,weight,capacity\ntent,5,4,10\nstove,7.5,6,\nboat,9,9,\n"
SAMPLES = {"tsplib": TSPLIB, "pisinger": PISINGER, "cities": CITIES, "items": ITEMS}
VARIANTS = {
    "windows": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "byte order mark": lambda text: "\ufeff" + text,
    "upper case": str.upper,
    "lower case": str.lower,
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n  \n"),
    "empty cells": lambda text: text.replace("\n", "\n,,,\n"),
    "title": lambda text: "My problem, saved on 3 May\n" + text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: re.sub("[ ,]", "\t", text),
    "padding": lambda text: text.replace(",", " , ").replace("\n", "  \n  "),
    "no last line end": str.rstrip,
}


@pytest.fixture
def read(tmp_path):
    def reader(text, name="problem.txt"):
        path = tmp_path / name
        path.unlink(missing_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return pcmpi.problem(path)

    return reader


def test_tsplib_files_give_their_check_sums(reference_data):
    folder = reference_data / "tsp" / "tsplib"
    rows = list(csv.DictReader((folder / "optima.csv").read_text().splitlines()))
    assert len(rows) == len(list(folder.glob("*.tsp")))
    for row in rows:
        problem = pcmpi.problem(folder / f"{row['name']}.tsp")
        assert problem.evaluate([range(int(row["n"]))]) == int(row["identity_tour_length"])
        assert np.triu(problem.space.distances).sum() == int(row["distance_sum"])


def test_the_thesis_tours_have_their_lengths(reference_data):
    folder = reference_data / "tsp" / "thesis"
    problems = {p.name: p for p in map(pcmpi.problem, expand([str(folder / "*.tsp")]))}
    for row in csv.DictReader((folder / "optima.csv").read_text().splitlines()):
        tour = np.array(row["tour_euc_2d"].split(), int) - 1
        assert problems[row["name"]].evaluate([tour]) == int(row["optimum_euc_2d"])


def test_samples_read_as_written(read):
    assert read(TSPLIB).evaluate([range(4)]) == 142
    assert read(CITIES).evaluate([range(4)]) == 141
    assert (read(PISINGER).optimum, read(PISINGER).evaluate([[0, 0, 1]])) == (12, 9)
    assert read(ITEMS).optimum == 12.5


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("sample", SAMPLES)
def test_ordinary_variants_read_the_same(read, sample, variant):
    clean = read(SAMPLES[sample], "clean.txt")
    assert read(VARIANTS[variant](SAMPLES[sample])).fingerprint == clean.fingerprint


@pytest.mark.parametrize(
    "text",
    [
        "item;Value (EUR);Weight (kg)\ntent;5;4\nstove;7,5;6\nboat;9;9\ncapacity;10\n",
        'Capacity: 10\n"weight","name","profit"\n4,"tent, small",5\n6,stove,7.5\n9,boat,9\n',
    ],
)
def test_items_as_spreadsheets_write_them(read, text):
    assert read(text).fingerprint == read(ITEMS, "clean.csv").fingerprint


@pytest.mark.parametrize(
    ("layout", "weights"),
    [
        ("FULL_MATRIX", "0 1 2\n1 0 3 2\n3 0"),
        ("UPPER_ROW", "1 2 3"),
        ("LOWER_ROW", "1 2 3"),
        ("UPPER_DIAG_ROW", "0 1 2 0 3 0"),
        ("LOWER_DIAG_ROW", "0 1 0 2 3 0"),
        ("UPPER_DIAG_COL", "0 1 0 2 3 0"),
    ],
)
def test_explicit_layouts(read, layout, weights):
    distances = read(EXPLICIT.format(layout, weights)).space.distances
    assert distances.tolist() == [[0, 1, 2], [1, 0, 3], [2, 3, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TSPLIB[: TSPLIB.index("4 0 40")], "line 8: the section ends after 3 of 4 cities"),
        (TSPLIB.replace("3 30.5 40", "3 30.5"), "line 8: expected a city's number, x and y"),
        (TSPLIB.replace("3 30.5", "2 30.5"), "line 8: cities must be numbered"),
        (TSPLIB.replace(": TSP", ": ATSP"), "line 2: TYPE ATSP is not supported"),
        (TSPLIB.replace("EUC_2D", "XRAY1"), "line 4: EDGE_WEIGHT_TYPE XRAY1 is not supported"),
        (TSPLIB.replace(": 4", ": 85900"), "line 3: a tour takes 3 to 3,000 cities"),
        (EXPLICIT.format("UPPER_ROW", "1 2"), "line 7: the section has 2 weights, not 3"),
        (EXPLICIT.format("FULL_MATRIX", "0 1 2 9 0 3 2 3 0"), "line 6: the weights must be symm"),
        (PISINGER[: PISINGER.index("3,9")], "line 7: the instance has 2 items, not 3"),
        (PISINGER.replace("2,7,6,1", "2,7"), "line 7: expected item 2's"),
        (CITIES.replace("30.5,40", "30.5,nan"), "line 4: expected a number, not 'nan'"),
        (CITIES.replace("30.5,40", "30,5,40"), "line 4: the row has 4 cells"),
        (CITIES.replace(",30.5,40", ",30.5"), "line 4: the row has no y"),
        (ITEMS.replace(",10", ","), "line 1: give one capacity"),
        (ITEMS.replace("9,9", '"1,200",9'), "line 4: '1,200' could be a decimal or thousands"),
        (
            "profit;weight;capacity\n5.000;4,5;9\n",
            "line 2: '5.000' could be a decimal or thousands",
        ),
        (ITEMS + "Total,21.5,19,\n", "line 5: this looks like a row of totals"),
        ("1,2\n3,4\n5,6\n", "line 1: this is neither TSPLIB"),
    ],
)
def test_faults_name_file_line_and_cause(read, text, message):
    with pytest.raises(pcmpi.InputError, match=re.escape(f"problem.txt, {message}")):
        read(text)


def test_other_encodings_are_refused(read):
    with pytest.raises(pcmpi.InputError, match="not UTF-8"):
        read(CITIES.encode("utf-16"))


def test_a_file_of_several_instances_stands_for_each(tmp_path):
    path = tmp_path / "many.csv"
    path.write_text(PISINGER + PISINGER.replace("c 10", "c 9"))
    assert [pcmpi.problem(name).capacity for name in expand([str(tmp_path / "*.csv")])] == [10, 9]
    with pytest.raises(pcmpi.InputError, match="holds 2 instances"):
        pcmpi.problem(path)


def test_built_in_ranges_expand():
    assert expand(["cec2017:f1-4:d30"]) == [f"cec2017:f{k}:d30" for k in (1, 3, 4)]
    assert len(expand(["cec2017:*:d10", "knapsack:*", "tsp:*", "tsp:3"])) == 75
