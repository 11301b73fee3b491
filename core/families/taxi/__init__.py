"""Taxi."""

from butfor.core.families.taxi.alternatives import TaxiAlternatives
from butfor.core.families.taxi.rules import TaxiObserver, TaxiWorld
from butfor.core.families.taxi.words import TaxiNarrator, TaxiQuantities

FAMILY = TaxiWorld, TaxiObserver, TaxiNarrator, TaxiAlternatives, TaxiQuantities
