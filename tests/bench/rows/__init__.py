"""One module for each row. `make bench ROWS=NAME` runs one alone."""
