"""Each PyMC twin against the NumPy likelihood of its family."""

from dataclasses import replace

import numpy as np
import pytest
from simulate import OUTCOMES, simulated_cohort


@pytest.mark.parametrize("kind", OUTCOMES)
def test_a_twin_has_the_log_density_and_gradient_of_its_likelihood(kind):
    import pymc as pm
    import pytensor

    random = np.random.default_rng(0)
    cohort = simulated_cohort(kind, rows=60, seed=1)
    ((name, family),) = cohort.families.items()
    outcome = replace(cohort.outcomes[name], weights=random.uniform(0.5, 2, 60))
    matrix = random.normal(size=(60, 3))
    likelihood = family.pointwise(outcome).on(matrix)
    values = likelihood.twin_data() | {"columns": matrix.T, "start": likelihood.rough_base()[0]}
    data = {key: pytensor.shared(np.array(value, float)) for key, value in values.items()}
    with pm.Model(coords={"start": range(likelihood.n_base)}) as model:
        slopes = pm.Flat("slopes", shape=3 * family.width)
        base, density = model.replace_rvs_by_values(likelihood.twin(data, slopes))
    free = model.value_vars
    outputs = [base, density, *pytensor.grad(density, free), model.logp()]
    twin = pytensor.function(free, outputs, mode=pytensor.compile.Mode("py", None))
    sizes = [variable.type.shape[0] or likelihood.n_base for variable in free]

    def at(position):
        """The twin's log density and gradient, and NumPy's log density."""
        parts = np.split(position, np.cumsum(sizes)[:-1])
        base, density, *gradients, _ = twin(*parts)
        eta = (matrix @ parts[0].reshape(3, -1))[None]
        own = likelihood.log_density(eta, base[None])[0] @ outcome.weights
        return density, np.concatenate(gradients), own

    first, second = 0.4 * random.normal(size=(2, sum(sizes)))
    density, gradient, own = at(first)
    # A twin leaves out the constants.
    assert at(second)[0] - density == pytest.approx(at(second)[2] - own, rel=1e-9)
    steps = 1e-5 * np.eye(len(first))
    differences = [(at(first + step)[2] - at(first - step)[2]) / 2e-5 for step in steps]
    np.testing.assert_allclose(gradient, differences, rtol=1e-6, atol=1e-6)

    def for_gibbs(position):
        """The twin's log posterior, and the Gibbs sampler's in the same coordinates."""
        parts = np.split(position, np.cumsum(sizes)[:-1])
        base, density, *_, prior = twin(*parts)
        solved, dispersion = base[None, : likelihood.n_base], np.ones(1)
        own = likelihood.base_prior(solved, values["start"])[0]
        if family.has_noise_scale:
            dispersion = np.exp(2 * parts[-1])
            np.testing.assert_allclose(likelihood.with_dispersion(solved[0], dispersion), base)
            own += outcome.weights.sum() * likelihood.log_normaliser(dispersion)
            own += (np.log(dispersion) - dispersion) / 2
        own += likelihood.score(np.append(solved, parts[0])[None])[0] / dispersion
        nudged = position + steps[sizes[0] :][: likelihood.n_base] / 100
        moved = [twin(*np.split(one, np.cumsum(sizes)[:-1]))[0] for one in nudged]
        jacobian = np.array(moved)[:, : likelihood.n_base] - solved
        return density + prior, own[0] + np.linalg.slogdet(jacobian)[1], solved

    (twin_first, own_first, base), (twin_second, own_second, _) = map(for_gibbs, (first, second))
    assert twin_second - twin_first == pytest.approx(own_second - own_first, abs=1e-5)
    steps = 1e-6 * np.eye(likelihood.n_base)
    above, below = (likelihood.base_prior(base + s * steps, values["start"])[0] for s in (1, -1))
    gradient = likelihood.base_prior(base, values["start"])[1][0]
    np.testing.assert_allclose(gradient, (above - below) / 2e-6, rtol=1e-5, atol=1e-6)
