"""What does each point of a sweep change? Usage: python analysis/sweep.py DIR

The effect is the selected policy's, against the first baseline and averaged over the problems.
"""

import sys

import pandas as pd

from pcmpi.analysis import Study, comparisons, pools

study = Study(sys.argv[1])
effects = pd.concat(
    comparisons.tally(comparisons.compare(view.runs()))
    .drop_duplicates("algorithm")
    .assign(key=view.variant.key, value=str(view.variant.value) if view.variant.key else "")
    for view in study.variants
)
points = effects.groupby(["algorithm", "key", "value", "against"], sort=False)["effect"]
table = points.agg(effect="mean", least="min", most="max").reset_index()
print(table.merge(pools.across_replicates(study)).round(3).to_string(index=False))
