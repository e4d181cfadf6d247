"""Did the learned controller win? Usage: python analysis/wins.py DIR [CONTROLLER]"""

import sys

from pcmpi.analysis import Study
from pcmpi.analysis.comparisons import compare, tally


def main(folder: str, controller: str = "selected") -> None:
    print(tally(compare(Study(folder).runs(), controller)).round(3).to_string(index=False))


main(*sys.argv[1:])
