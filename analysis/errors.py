"""How large are each controller's errors? Usage: python analysis/errors.py DIR [FLOOR]

Mean errors under FLOOR count as equal. The thesis's tables have a precision of 0.005.
"""

import sys

from pcmpi.analysis import Study
from pcmpi.analysis.comparisons import summary

table = summary(Study(sys.argv[1]).runs(), *map(float, sys.argv[2:]))
print(table.to_string(index=False, float_format="{:.4g}".format))
