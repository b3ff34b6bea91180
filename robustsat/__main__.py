"""`python -m robustsat` is the `robustsat` command."""

from robustsat.cli import main

if __name__ == "__main__":
    main()
