"""Names for arrays. simbec's own are private, and the benchmarks also run on other releases."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Float64 = NDArray[np.float64]
