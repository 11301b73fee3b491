import json
import re
import shlex

import pytest

from butfor.commands import main


def words(line):
    """Split as a shell would, but keep the backslashes in Windows paths."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    return list(lexer)


class Terminal:
    """Runs a line as typed after `butfor`, in this process."""

    def __init__(self, capfd):
        self.capfd = capfd

    def printed(self):
        """The output and the errors. Warnings are set aside, and so are lines about waiting."""
        out, err = self.capfd.readouterr()
        self.warnings = re.findall(r"(?m)^butfor: warning: (.*)", err)
        return out, re.sub(r"(?m)^butfor: (warning|waiting|found so far): .*\n", "", err)

    def __call__(self, line):
        status = main(words(line))
        out, err = self.printed()
        assert (status, err) == (0, "")
        return out

    def json(self, line):
        return json.loads(self(f"{line} --json"), parse_constant=pytest.fail)

    def refusal(self, line):
        status = main(words(line))
        out, err = self.printed()
        assert (status, out) == (2, "")
        assert err.startswith("butfor: ")
        assert err.count("\n") == 1
        return err


@pytest.fixture
def butfor(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Terminal(capfd)
