"""An intersection retunes the class of its other cars, which every road in the process shares.

So it is given a subclass, or a Highway seed would play differently once one had been opened.
"""


def subclass_path(path: str) -> str:
    """The path of a subclass of the class at `path`. highway-env takes classes by path alone."""
    from highway_env.utils import class_from_path

    name, shared = path.replace(".", "_"), class_from_path(path)
    globals().setdefault(name, type(name, (shared,), {}))
    return f"{__name__}.{name}"
