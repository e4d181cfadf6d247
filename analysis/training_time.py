"""Does more training help? Usage: python analysis/training_time.py DIR"""

import sys

from pcmpi.analysis import Study, pools

study = Study(sys.argv[1])
for algorithm in study.algorithms:
    print(
        algorithm,
        pools.quality_over_time(study, algorithm).round(3).to_string(index=False),
        sep="\n",
    )
