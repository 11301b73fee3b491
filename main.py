"""Opens butfor: `python main.py [ENV]` is the same as the `butfor` command."""

from butfor.commands import main

if __name__ == "__main__":
    raise SystemExit(main())
