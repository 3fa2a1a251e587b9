import sys

try:
    from bench.cli import main
except ModuleNotFoundError as error:
    sys.exit(f"bench: {error.name} is missing: pip install -e '.[bench]'")

sys.exit(main())
