"""Energies: how badly each candidate outcome would fit among the cases."""

from cbr.energy.coat import CoAT
from cbr.energy.kernel import Kernel, Vote

__all__ = ["CoAT", "Kernel", "Vote"]
