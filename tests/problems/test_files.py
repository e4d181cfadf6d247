import csv
import gzip
import re

import numpy as np
import openpyxl
import pytest

import pcmpi
from pcmpi.api.solving import solve_directly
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
MATRIX = ",Ash,Bow,Cay,Dun\nAsh,0,1.5,9,9\nBow,9,0,1,9\nCay,9,9,0,1\nDun,1,9,9,0\n"
SAMPLES = {
    "tsplib": TSPLIB,
    "pisinger": PISINGER,
    "cities": CITIES,
    "items": ITEMS,
    "globe": "place,lat,lon\nOslo,59.91,10.75\nRome,41.9,12.5\nLima,-12.05,-77.04\n",
    "matrix": MATRIX,
    "bare cities": "0,0\n30.5,0\n30.5,40\n0,40\n",
    "numbered cities": "4\n1 0 0\n2 30.5 0\n3 30.5 40\n4 0 40\n",
    "bare items": "3\n10\n5 4\n7.5 6\n9 9\n",
}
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
    def reader(text, name="problem.txt", **options):
        path = tmp_path / name
        path.unlink(missing_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return pcmpi.problem(path, **options)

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
        "Max. capacity (t),0.01\nitem,price,weight_kg\ntent,$5,4\nstove,$7.50,6\nboat,$9,9\n",
        "name,value,cost\ntent,5,4\nstove,7.5,6\n# heavy things\nboat,9,9\nBudget:,10\n",
        "# capacity = 10 kg\n# value weight (kg)\n5 4\n7.5 6\n9 9\n",
        "3 10\n5 4\n7.5 6\n9 9\n",
        "3 10\n5 4\n7.5 6\n9 9\n1 1 0\n",
        "3\n7 5 4\n8 7.5 6\n9 9 9\n10\n",
    ],
)
def test_items_as_spreadsheets_write_them(read, text):
    assert read(text).fingerprint == read(ITEMS, "clean.csv").fingerprint


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("# x y load\n0 0 7\n30.5 0 9\n30.5 40 1\n0 40 2\n", ""),
        ("# x y\n1 0 0\n2 30.5 0\n3 30.5 40\n4 0 40\n", "1|2|3|4"),
        (
            "n,x,y\n# 1,0,0\nTotal Oil,30.5,0\nCapacity 9,30.5,40\nD,0,40\n",
            "# 1|Total Oil|Capacity 9|D",
        ),
        (
            'id,Y (cm),X (m),Name\n7,0,0,"A\nB"\n8,0,30.5,C\n9,4000,30.5,D\n5,4000,0,E\n',
            "A B|C|D|E",
        ),
        ("x;y\n1.000,0;0\n1.030,5;0\n1 030,5;40\n1.000;40\n", ""),
        (
            "My stops, from the depot, in May, by van\nA;0;0\nB;30,5;0\nC;30,5;40\nD;0;40\n",
            "A|B|C|D",
        ),
        ("4\n0 0\n30.5 0\n30.5 40\n0 40\nEOF\n", ""),
    ],
)
def test_no_row_of_cities_is_lost_or_misread_for_its_label(read, text, names):
    problem = read(text)
    assert problem.fingerprint == read(CITIES, "clean.csv").fingerprint
    assert "|".join(problem.names) == names


def test_every_coordinate_counts(read):
    assert read("x,y,z\n0,0,0\n3,4,12\n0,0,12\n").evaluate([range(3)]) == 13 + 5 + 12
    octant = read("Longitude;Latitude\n0;0\n90,000;0\n17,125;90\n")
    assert (octant.evaluate([range(3)]), octant.unit) == (pytest.approx(1.5 * np.pi * 6371), "km")


@pytest.mark.parametrize(
    "text",
    [
        "0 1 2 3\n1 0 4 5\n2 4 0 6\n3 5 6 0\n",
        "4\n99 1 2 3\n1 99 4 5\n2 4 99 6\n3 5 6 99\n",
        "-,1,2,3\n1,-,4,5\n2,4,-,6\n3,5,6,-\n",
        "a,b,c,d\n0,1,2,3\n1,0,4,5\n2,4,0,6\n3,5,6,0\n",
        "a,-,1,2,3\nb,1,-,4,5\nc,2,4,-,6\nd,3,5,6,-\n",
        ",0,1,2,3\n0,0,1,2,3\n1,1,0,4,5\n2,2,4,0,6\n3,3,5,6,0\n",
        "km;d;c;b;a\na;3;2;1;0\nb;5;4;0;1\nc;6;0;4;2\nd;0;6;5;3\n",
        ",a,b,c,d\na,,,,\nb,1,,,\nc,2,4,,\nd,3,5,6,\n",
        ",a,b,c,d\na,0,1,2,3\nb,,0,4,5\nc,,,0,6\nd,,,,0\n",
    ],
)
def test_matrices_with_any_labels_or_one_triangle(read, text):
    expected = [[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]]
    assert read(text).space.distances.tolist() == expected


def test_distances_go_from_rows_to_columns(read):
    atsp = EXPLICIT.format("FULL_MATRIX", "99 1 9 9 99 1 1 9 99").replace(": TSP", ": ATSP")
    assert read(atsp).evaluate([[0, 1, 2], [0, 2, 1]]).tolist() == [3, 27]
    assert read(MATRIX).evaluate([[0, 1, 2, 3], [3, 2, 1, 0]]).tolist() == [4.5, 36]


def test_quantities_and_a_capacity_from_outside(read):
    table = "item,value,weight,qty\npear,5,2,3\nfig,1,1,1000000\nnut,99,1,0\n"
    assert [read(table, capacity=c).optimum for c in (5, 9)] == [11, 18]
    assert read(PISINGER, capacity=19).optimum == 21
    with pytest.raises(pcmpi.InputError, match="no knapsack"):
        read(CITIES, capacity=5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "name", ["Åre", "\N{DEGREE SIGN}7", "Ærø \N{EN DASH} Œuf à 5€", "Füße, Señor"]
)
def test_excels_encodings_keep_the_names(read, encoding, name):
    assert read(CITIES.replace("Beta", f'"{name}"').encode(encoding)).names[1] == name


def test_packed_files_and_workbooks(read, tmp_path):
    packed = gzip.compress(TSPLIB.encode())
    assert read(packed, "square.tsp.gz").fingerprint == read(TSPLIB).fingerprint
    book = openpyxl.Workbook()
    for row in (["Stops"], [], [None, "id", "x", "y"], [None, 7, 0, 0], [None, 8, 3, 0.0]):
        book.active.append(row)
    book.active.append([None, 9, 3, 4])
    book.create_sheet("empty")
    book.save(tmp_path / "stops.xlsx")
    problem = pcmpi.problem(tmp_path / "stops.xlsx")
    assert (problem.evaluate([range(3)]), problem.names) == (12, ["7", "8", "9"])
    for content, name in ((packed[:30], "cut.tsp.gz"), (b"text", "not.xlsx"), (packed, "packed")):
        with pytest.raises(pcmpi.InputError, match=name):
            read(content, name)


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
        (
            TSPLIB.replace("3 30.5 40", "3 30.5"),
            "line 8: expected a city's number and 2 coordinates",
        ),
        (TSPLIB.replace("3 30.5", "2 30.5"), "line 8: cities must be numbered"),
        (TSPLIB.replace(": TSP", ": CVRP"), "line 2: TYPE CVRP is not supported"),
        (TSPLIB.replace("EUC_2D", "XRAY1"), "line 4: EDGE_WEIGHT_TYPE XRAY1 is not supported"),
        (TSPLIB.replace(": 4", ": 85900"), "line 3: a tour takes 3 to 10,000 cities"),
        (EXPLICIT.format("UPPER_ROW", "1 2"), "line 7: the section has 2 weights, not 3"),
        (EXPLICIT.format("FULL_MATRIX", "0 1 2 9 0 3 2 3 0"), "line 4: the weights are not symm"),
        (PISINGER[: PISINGER.index("3,9")], "line 7: the instance has 2 items, not 3"),
        (PISINGER.replace("2,7,6,1", "2,7"), "line 7: expected item 2's"),
        (CITIES.replace("30.5,40", "30.5,nan"), "line 4: expected a number, not 'nan'"),
        (CITIES.replace("30.5,40", "30,5,40"), "line 4: the row has 4 cells"),
        (CITIES.replace(",30.5,40", ",30.5"), "line 4: the row has no y"),
        (ITEMS.replace(",10", ","), "line 1: give one capacity"),
        (
            ITEMS.replace("9,9", '"1,200",9').replace(".5", ""),
            "line 4: '1,200' could be a decimal or thousands",
        ),
        (
            "profit;weight;capacity\n5.000;4;9\n",
            "line 2: '5.000' could be a decimal or thousands",
        ),
        (ITEMS + "Total,21,19,\n", "line 5: 'Total,21,19,' looks like a row of totals"),
        (ITEMS + "Insgesamt,21.5,19,\n", "line 5: 'Insgesamt,21.5,19,' looks like a row of totals"),
        (
            ITEMS.replace("weight,capacity", "weight (l),capacity (kg)"),
            "line 2: the units 'kg' and 'l'",
        ),
        (
            ITEMS.replace("capacity", "capacity,required"),
            "line 1: 'required' would change the answer",
        ),
        ("Max volume,7\n" + ITEMS, "line 2: 'Max volume' would change the answer"),
        (ITEMS.replace("capacity", "budget"), "line 2: a budget needs a column named cost"),
        ("value,weight,qty\n5,4,1.5\ncapacity,9\n", "line 2: the quantity is not whole"),
        (ITEMS.replace("7.5", "-7.5"), "line 3: the profit is negative"),
        (CITIES.replace("x,y", "x,y,due date"), "line 1: 'due date' would change the answer"),
        (
            "x,y,lat,lon\n0,0,0,0\n",
            "line 1: there are columns for latitude with longitude and for x",
        ),
        ("lat,lon\n0,0\n120,45\n3,3\n", "line 3: this latitude or longitude is too large"),
        (CITIES.replace("Beta", '"Beta'), "line 3: a cell's quotes do not match"),
        (MATRIX.replace("9,0,1,9", "9,0,,9"), "line 3: the distance to Cay is missing"),
        ("5,oops,1\n0,0\n3,0\n3,4\n", "line 1: this is neither TSPLIB"),
        ("Wert;Gewicht\n5;4\n7;6\n9;9\n", "line 1: this is neither TSPLIB"),
        ("3,10\n5,4\n7,6\n9,9\n", "line 1: this could be a city, or a count and a capacity"),
        ("50 100\n5 4\n7 6\n9 9\n", "line 1: this announces 50 rows, but 3 follow"),
        ("5 4 2\n7 6 1\n9 9 3\n1 1 1\n", "line 1: the meaning of these 3 columns is not known"),
    ],
)
def test_faults_name_file_line_and_cause(read, text, message):
    with pytest.raises(pcmpi.InputError, match=re.escape(f"problem.txt, {message}")):
        read(text)


def test_the_awkward_reference_files_are_read_or_refused_for_their_cause(reference_data):
    expected = {
        "hash_label": 14,
        "capacity_name": 14,
        "xyz": 105.25,
        "quantity": 20,
        "latlon": 30_023,
    }
    for path in sorted((reference_data / "files").glob("[!R]*")):
        if path.stem == "grand_total":
            with pytest.raises(pcmpi.InputError, match="Grand Total"):
                pcmpi.problem(path)
            continue
        problem = pcmpi.problem(path, capacity=10 if path.stem == "items_no_capacity" else None)
        best = 3 if path.suffix == ".atsp" else expected.get(path.stem, 12)
        assert solve_directly(problem, 1, None).best == pytest.approx(best, rel=2e-5), path.name


def test_a_file_of_several_instances_stands_for_each(tmp_path):
    path = tmp_path / "many.csv"
    path.write_text(PISINGER + PISINGER.replace("c 10", "c 9"))
    assert [pcmpi.problem(name).space.capacity for name in expand([str(tmp_path / "*.csv")])] == [
        10,
        9,
    ]
    with pytest.raises(pcmpi.InputError, match="holds 2 instances"):
        pcmpi.problem(path)


def test_built_in_ranges_expand():
    assert expand(["cec2017:f1-4:d30"]) == [f"cec2017:f{k}:d30" for k in (1, 3, 4)]
    assert len(expand(["cec2017:*:d10", "knapsack:*", "tsp:*", "tsp:3"])) == 75
    assert expand(["tsp:1-2:n200"]) == ["tsp:1:n200", "tsp:2:n200"]
