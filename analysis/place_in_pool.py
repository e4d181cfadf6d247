"""How high in the pool did each selection land? Usage: python analysis/place_in_pool.py DIR"""

import sys

from pcmpi.analysis import Study

chosen = Study(sys.argv[1]).selections()
print(chosen.pivot_table("top_share", "algorithm", "controller").map("{:.1%}".format).to_string())
