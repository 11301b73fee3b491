"""highway-env, whatever the agent observes: a table of cars, other sensors or a picture."""

from butfor.core.families.highway.alternatives import RoadAlternatives
from butfor.core.families.highway.camera_view import CameraView
from butfor.core.families.highway.config import HighwayMaker
from butfor.core.families.highway.observer import KinematicsObserver
from butfor.core.families.highway.pictures import CameraObserver
from butfor.core.families.highway.road_pictures import Cars
from butfor.core.families.highway.roles import RoadQuantities
from butfor.core.families.highway.sensor_domain import SensorAlternatives
from butfor.core.families.highway.sensor_observer import SensorObserver
from butfor.core.families.highway.traffic import RoadNarrator
from butfor.core.families.highway.world import HighwayWorld

FAMILY = (
    *(HighwayMaker, CameraView, HighwayWorld),
    *(KinematicsObserver, RoadNarrator, RoadAlternatives, RoadQuantities),
    *(SensorObserver, SensorAlternatives, CameraObserver, Cars),
)
