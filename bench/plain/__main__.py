import sys

from bench.plain.cli import main

sys.exit(main())
