"""Stops an intersection from changing how cars drive on other roads.

highway-env's intersection sets constants on the class of its other cars, which every road in the
process shares. Giving it a subclass keeps those changes to itself.
"""


def subclass_path(path: str) -> str:
    """The path of a subclass of the class at `path`. highway-env takes classes by path alone."""
    from highway_env.utils import class_from_path

    name, shared = path.replace(".", "_"), class_from_path(path)
    globals().setdefault(name, type(name, (shared,), {}))
    return f"{__name__}.{name}"
