"""The command's entry."""

import gc


def main() -> None:
    # What is imported lives to the end, and collecting meanwhile costs a tenth of the start-up.
    gc.set_threshold(100_000)
    from pqike.harness.cli.app import run

    try:
        run()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
