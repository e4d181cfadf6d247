"""Where did the CPU time go? Usage: python analysis/cost.py DIR"""

import sys

from pcmpi.analysis import Study, pools

study = Study(sys.argv[1])
seconds = study.costs().pivot_table(
    "cpu_seconds", ["stage", "learner"], "algorithm", "sum", margins=True
)
print(seconds.round().to_string(), end="\n\n")
print(pools.epoch_times(study.variants).round(3).to_string(index=False))
