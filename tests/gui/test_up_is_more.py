"""More of a quantity is drawn higher, on the timeline and on the policy map."""

import numpy as np


def test_torque_and_height_grow_upward(launch):
    user = launch("Pendulum-v1", lambda observation: np.array([1.8]), visited=30)
    user.pause()
    user.step()
    strip, step = user.window.timeline.strip, user.playback.step
    torque, picture = strip.rows()[0][1], strip.grab().toImage()
    x, rows = round(strip.left_of(0.5)), range(round(torque.top()) + 4, round(torque.bottom()) - 4)
    assert max(rows, key=lambda y: picture.pixelColor(x, y).saturation()) < torque.center().y() - 4

    ((_, heights),) = user.session.domain.maps(step)["tip height and rotation"].down
    assert heights[0] > heights[-1]
