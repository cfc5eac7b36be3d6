"""Great-circle distance as a local measure for cbr."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

EARTH_RADIUS_KM = 6371.0088


def _place(value: Any) -> tuple[float, float]:
    parts = value.strip("[]() ").split(",") if isinstance(value, str) else value
    latitude, longitude = map(float, parts)
    if not (abs(latitude) <= 90 and abs(longitude) <= 360):
        raise ValueError(f"{value!r} is not a latitude and a longitude in degrees")
    return math.radians(latitude), math.radians(longitude)


class GreatCircle:
    """Halves with every `half_km` between two places, each (latitude, longitude)."""

    symmetric = True

    def __init__(self, half_km: float = 100.0) -> None:
        if not 0 < half_km < math.inf:
            raise ValueError(f"half_km must be above 0, not {half_km!r}")
        self.half_km = half_km

    def __call__(self, query_value: Any, case_value: Any) -> float:
        return float(self.batch(query_value, [case_value])[0])

    def batch(self, query_value: Any, values: Sequence[Any]) -> np.ndarray:
        latitude, longitude = _place(query_value)
        latitudes, longitudes = np.array([_place(value) for value in values]).reshape(-1, 2).T
        across = np.cos(latitude) * np.cos(latitudes) * np.sin((longitudes - longitude) / 2) ** 2
        haversine = np.sin((latitudes - latitude) / 2) ** 2 + across
        km = 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(haversine.clip(0, 1)))
        return 0.5 ** (km / self.half_km)
