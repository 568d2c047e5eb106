"""One expression tree for every model, with a SQL printer and a Python printer."""
