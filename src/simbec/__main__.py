"""The `simbec` command as a process, which is also `python -m simbec`."""

import gc


def main() -> None:
    # Loading Numba and the rest makes many objects and no garbage, and each collection would go
    # through them all. So would the last one, as the process ends.
    gc.set_threshold(200_000)
    from simbec.cli import app

    try:
        app(prog_name="simbec")
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
