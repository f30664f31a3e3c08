"""The type of every array, whatever its dtype."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
