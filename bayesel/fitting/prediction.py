"""What any model hands to the metrics."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bayesel.runtime import Array


@dataclass(frozen=True, eq=False)
class Prediction:
    """`mean` is a risk, an expected value or rows x categories. For survival it is the risk by
    `time`, and `index` is the linear predictor, which ranks the rows at every time.

    `held` has each input that had wild values, and whether each row's was one.
    """

    mean: Array
    index: Array
    log_density: Array | None = None
    time: float | None = None
    held: Mapping[str, Array] = field(default_factory=dict)

    def take(self, rows: Array) -> "Prediction":
        density = None if self.log_density is None else self.log_density[rows]
        held = {name: wild[rows] for name, wild in self.held.items()}
        return Prediction(self.mean[rows], self.index[rows], density, self.time, held)
