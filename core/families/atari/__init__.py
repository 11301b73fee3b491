"""Atari games."""

from butfor.core.families.atari.pictures import AtariObserver, Pong
from butfor.core.families.atari.world import AtariMaker, AtariWorld
from butfor.core.families.atari.wrappers import UsualFrames, WholeGames

FAMILY = AtariMaker, AtariWorld, AtariObserver, Pong, UsualFrames, WholeGames
