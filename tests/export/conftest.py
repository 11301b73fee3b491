import pytest


@pytest.fixture(autouse=True)
def _application(qapp):
    """Made before an export makes one of its own, on another thread."""
