"""Whose top policies are better? Usage: python analysis/compare_studies.py DIR..."""

import sys

from pcmpi.analysis import Study, pools

studies = {f"{number}: {folder}": Study(folder) for number, folder in enumerate(sys.argv[1:], 1)}
for algorithm in Study(sys.argv[1]).algorithms:
    found = {label: pool for label, study in studies.items() if (pool := study.pool(algorithm))}
    print(algorithm, pools.compare_top_shares(found).to_string(index=False), sep="\n")
