"""Whatever a user can reach from a model or a result prints in a few lines, without a row."""

import pandas as pd
import pytest
from support import binary_outcome, planted

import bayesel as bs

pytestmark = pytest.mark.filterwarnings("ignore::bayesel.errors.BayeselWarning")
LONGEST, MOST_LINES, DEPTH = 600, 8, 4


def reachable(value, route, found, depth=0):
    """Bayesel's own objects among the public attributes, and what holds them: one of each class."""
    if isinstance(value, dict | list | tuple) and not hasattr(value, "_fields"):
        for one in list(value.values() if isinstance(value, dict) else value)[:12]:
            reachable(one, route, found, depth)
    elif type(value).__module__.startswith("bayesel") and type(value) not in found:
        found[type(value)] = route, value
        for name in dir(value) if depth < DEPTH else ():
            if not name.startswith("_") and name not in ("idata_", "plot"):
                try:
                    own = getattr(value, name)
                except (AttributeError, bs.DataError):
                    continue
                reachable(own, f"{route}.{name}", found, depth + 1)


@pytest.mark.slow
def test_every_repr_is_short_and_holds_no_patient_s_value(tmp_path):
    X, eta = planted(120, noise=1)
    y = binary_outcome(eta)
    methods = {
        "projection": bs.Projection(
            size=2, draws=20, validate="loo", sampler=bs.Sampler(engine="gibbs")
        ),
        "lasso": bs.Lasso(),
        "babic": bs.BaBIC(formula="ns(a, df=4) * g + b"),
        "boot": bs.BootstrapFrequency(resamples=[list(range(120))] * 2),
        "learner": bs.Learner(estimator="naive_bayes"),
    }
    schemes = [bs.External(X, y, resamples=2), bs.RepeatedCV(), bs.Optimism(), bs.Sites(X["g"])]
    results = bs.compare(methods, X, y, schemes[0], importance=False, random_state=1)
    model = results.models["projection"]
    model.save(tmp_path / "m.bayesel")
    made = {
        "results": results,
        "schemes": schemes,
        "loaded": bs.load(tmp_path / "m.bayesel"),
        "projected": model.reference_.project(["a"], draws=20),
        "points": model.points(),
        "equation": model.equation(),
        "plots": [model.plot, model.path_.plot, results.plot],
    }
    found = {}
    for route, value in made.items():
        reachable(value, route, found)
    assert {"Reference", "Path", "Cohort", "Design", "Account"} <= {kind.__name__ for kind in found}
    digits = [f"{abs(value):.8f}"[:6] for value in X[["a", "b"]].head(3).to_numpy().ravel()]
    faults = pd.Series({route: repr(value) for route, value in found.values()})
    is_long = (faults.str.len() > LONGEST) | (faults.str.count("\n") >= MOST_LINES)
    faults = faults[is_long | faults.str.contains("|".join(digits))]
    assert faults.empty, "\n".join(f"{route}: {text[:30]}" for route, text in faults.items())
