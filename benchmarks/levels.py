"""A factor of 500 levels beside ten numbers in 20,000 rows, against the same with five levels."""

from harness import in_python, parser, row

FIT = """
import json, resource, time, numpy, pandas, bayesel
def fit(rows, levels):
    random = numpy.random.default_rng(0)
    X = pandas.DataFrame(random.normal(size=(rows, 10))).add_prefix("x")
    site = random.integers(levels, size=rows)
    y = random.logistic(X["x0"] - X["x1"] / 2 + random.normal(0, 0.5, levels)[site]) > 0.5
    X["site"] = [f"s{{code}}" for code in site]
    start = time.process_time()
    bayesel.{method}.fit(X, y)
    return time.process_time() - start
fit(1000, 40)
seconds = [fit(20_000, levels) for levels in (5, 500)]
print(json.dumps([*seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20]))
"""
CASES = {
    "full": "Full()",
    "lasso": "Lasso(random_state=1)",
    "projection": "Projection(validate=None, random_state=1)",
}

if __name__ == "__main__":
    cases = parser(__doc__, CASES).parse_args().cases or CASES
    row("Method", "5 levels (s)", "500 levels (s)", "Peak memory (GB)")
    row(*["---"] * 4)
    for name in cases:
        row(CASES[name], *(f"{value:.2f}" for value in in_python(FIT.format(method=CASES[name]))))
