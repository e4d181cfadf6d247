"""What do the selected policies do? Usage: python analysis/schedules.py DIR"""

import sys

from pcmpi.analysis import Study

used = Study(sys.argv[1]).schedules().query("controller == 'selected'")
fifths = (5 * used["progress"]).round() / 5
print(used.pivot_table("value", ["algorithm", "parameter"], fifths).round(3).to_string())
