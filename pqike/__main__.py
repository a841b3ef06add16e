"""The command's entry."""

import gc
import os


def main() -> None:
    # What is imported lives to the end, and collecting meanwhile costs a tenth of the start-up.
    gc.set_threshold(100_000)
    # Our matrices are small, and OpenBLAS's idle threads spin on the cores that the daemons need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from pqike.harness.cli.app import run

    try:
        run()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
