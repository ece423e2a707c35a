"""Which group terms the data give no reason to keep.

The horseshoe shrinks a needless slope to nothing, but no prior does so for a variance between
groups. A needless group term therefore holds enough divergence to be kept by its share of it.
"""

from collections.abc import Sequence

import numpy as np

from bayesel.reference.posterior import Posterior

# The lowest tenth of a standard deviation's posterior, over its median. It is 0.19 for a
# half-normal. Groups that do not differ pass this in under a tenth of tables, few or many.
CLEAR_OF_ZERO = 0.3


def without_doubtful_groups(posterior: Posterior, terms: Sequence[str]) -> list[str]:
    """These terms, less the group terms whose groups may not differ, unless another needs them."""
    design, doubtful = posterior.design, set(posterior.design.encoder.group_terms)
    for one in design.encoder.varying:
        low, median = np.quantile(posterior.group_effects[one.name].draws.sd, [0.1, 0.5])
        if low > CLEAR_OF_ZERO * median and one.term in terms:
            doubtful -= {one.term, *design.parents[one.term]}
    return [term for term in terms if term not in doubtful]
