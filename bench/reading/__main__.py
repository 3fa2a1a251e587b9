import sys

from bench.reading.cli import main

sys.exit(main())
