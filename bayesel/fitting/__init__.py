"""One Newton solver, one penalised path, and the linear model that every fit ends in."""
