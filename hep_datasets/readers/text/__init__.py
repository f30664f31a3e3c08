"""CSV and JSON files.

`table` reads either in blocks. `csv` and `json` parse those, and `evidence` and `cells` decide what
the texts in them mean.
"""
