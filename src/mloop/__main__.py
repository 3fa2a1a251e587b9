import sys

from mloop.cli import main

sys.exit(main())
