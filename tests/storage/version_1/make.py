"""Made `released/` with bayesel 0.1.0. It is a record: a later release cannot run it again."""

import contextlib
import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from simulate import KINDS, OUTCOMES
from support import binary_outcome, planted

import bayesel as bs
from bayesel.storage.files import VERSION

assert VERSION == 1
warnings.simplefilter("ignore")
HERE = Path(__file__).parent / "released"
FORMULA = "ns(a, df=2) + g * center(b) + log(abs(noise0) + 1) + flag"
SHORT = bs.Sampler(chains=2)
HERE.mkdir()
recorded = {}


def with_gaps(table, seed):
    return table.mask(np.random.default_rng(seed).random(table.shape) < 0.06)


def record(name, model, new):
    time = 1.0 if model.model_of().family.kind == "survival" else None
    recorded[name] = {
        "new": json.loads(new.to_json(orient="split", index=False)),
        "time": time,
        "interval": model.predict_interval(new, 0.9, time).to_numpy().tolist(),
        "summary": model.summary()[["estimate", "lower", "upper"]].to_numpy().tolist(),
    }


def keep(name, model, new):
    model.save(HERE / f"{name}.bayesel")
    record(f"{name}.bayesel", model, new)


def stop(done, total):
    if done == 2:
        raise KeyboardInterrupt


for kind in [kind for kind in KINDS if kind != "gamma"]:  # version 1 had no gamma family
    table, y, family = OUTCOMES[kind](80, 0)
    model = bs.Full(family=family, formula="a + b + g").fit(table, y)
    keep(kind, model, table[model.inputs_][:3].round(3).assign(a=[0.5, None, -1]))

X, eta = planted(120, noise=1)
y = binary_outcome(eta)
X = with_gaps(X.assign(flag=1.0 * (X["a"] + X["noise0"] > 0)), 1)
new = pd.DataFrame(
    {
        "a": [0.5, None, 99, None, -1],
        "b": [None, 1, 0, None, 0.25],
        "noise0": [1, -1, None, None, 0],
        "g": ["mid", None, "low", None, "high"],
        "flag": [None, 1, 2, None, 0],
    }
)
keep("indicator", bs.Full(formula=FORMULA).fit(X, y), new)
keep("chained", bs.Full(formula=FORMULA, impute="chained").fit(X, y), new)
keep("lasso", bs.Lasso(impute="chained", random_state=1).fit(X, y), new)
keep("projection", bs.Projection(size=1, sampler=SHORT, random_state=1).fit(X, y), new)
table, times, family = OUTCOMES["cox"](80, 0)
model = bs.Projection(family=family, size=1, sampler=SHORT, random_state=1)
keep("projection_cox", model.fit(table[["a", "b"]], times), table[["a", "b"]][:3].round(3))

study = (["full"], X, y, bs.RepeatedCV(3, 1))
results = bs.compare(*study, random_state=1, importance=False, out=HERE / "finished")
record("finished/full.bayesel", results.models["full"], new)
with contextlib.suppress(KeyboardInterrupt):
    bs.compare(*study, random_state=1, importance=False, out=HERE / "unfinished", progress=stop)
shutil.rmtree(HERE / "finished" / "private-splits")
for path in [HERE / "finished" / "report.html", *HERE.rglob(".bayesel-lock")]:
    path.unlink()
(HERE / "unfinished" / "private-splits" / ".gitignore").unlink()
(HERE / "predicted.json").write_text(json.dumps(recorded))
