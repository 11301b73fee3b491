"""What the commands that take a recording share: its agent, and the flags that it rules out."""

import argparse

from butfor.commands import arguments as shared
from butfor.core.environments.options import parse_options
from butfor.core.environments.spec import EnvSpec
from butfor.core.environments.wrapping import typed_wrappers
from butfor.core.errors import ButforError
from butfor.core.present.privacy import hidden
from butfor.core.recording.recorded_agent import attach, missing_secrets, options_of, what_would_run
from butfor.core.recording.recording import Recording
from butfor.core.rollout.setup import Setup

_OPENING = "kind", "activation", "rescale", "trust"
AGENT_FLAGS = "agent", "normalize", "env_option", "reset_option", "wrapper", *_OPENING
"""Those that `recorded_agent` uses."""


def given_flags(arguments: argparse.Namespace) -> list[str]:
    """The flags of the agent and the environment that were typed, by their names in `arguments`."""
    shared.add_request(parser := argparse.ArgumentParser(), optional=True)
    usual = vars(parser.parse_args([]))
    del usual["environment"]
    return [name for name, value in usual.items() if getattr(arguments, name, value) != value]


def refuse(names: list[str], because: str) -> None:
    if names:
        raise ButforError(f"--{names[0].replace('_', '-')} does not apply, because {because}.")


def names_agent(arguments: argparse.Namespace) -> bool:
    """Whether a flag was typed that only loading the agent can use, or show to be wrong."""
    return bool(set(given_flags(arguments)) & set(AGENT_FLAGS) - {"trust"})


def recorded_agent(
    recording: Recording, arguments: argparse.Namespace, fails_when: str = ""
) -> Setup:
    header = recording.header
    if (named := what_would_run(header)) and not arguments.trust:
        raise ButforError(
            f"To play it again, {recording.path} would use {named}. If you trust the file, add "
            "--trust."
        )
    typed = EnvSpec(
        "",
        parse_options(arguments.env_option),
        wrappers=typed_wrappers(arguments.wrapper),
        reset_options=parse_options(arguments.reset_option),
    )
    recorded, secrets, missing = options_of(header.spec), options_of(typed), missing_secrets(header)
    for option, value in secrets.items():
        is_secret = option in missing or (option in recorded and hidden(option.key, value) != value)
        if not is_secret and (option not in recorded or recorded[option] != value):
            raise ButforError(
                f"{option.flag}{option.key} differs from what was recorded. A recording is played "
                "as it was, and takes only its secrets again."
            )
    bare = any(not wrapper.options for wrapper in typed.wrappers)
    refuse(["wrapper"] * bare, "a recording is played in the wrappers that it was made with")
    own = {name: getattr(arguments, name) for name in _OPENING if name in given_flags(arguments)}
    normalize = shared.normalize_from(arguments)
    return attach(header, arguments.agent, normalize, fails_when, secrets, **own)
