"""Atari games."""

from butfor.core.families.atari.pictures import AtariObserver, Pong
from butfor.core.families.atari.world import AtariMaker, AtariWorld

FAMILY = AtariMaker, AtariWorld, AtariObserver, Pong
