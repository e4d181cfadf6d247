"""How large are each controller's errors? Usage: python analysis/errors.py DIR"""

import sys

from pcmpi.analysis import Study
from pcmpi.analysis.comparisons import summary

print(summary(Study(sys.argv[1]).runs()).to_string(index=False, float_format="{:.4g}".format))
