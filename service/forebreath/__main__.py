"""`python -m forebreath` is the `forebreath` command."""

from forebreath.cli.main import main

if __name__ == "__main__":
    main()
