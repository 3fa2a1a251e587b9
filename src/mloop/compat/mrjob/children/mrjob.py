"""What such a process finds for `import mrjob`. It gives way to the aliases."""

import importlib
import sys

from mloop.compat.mrjob import aliases

if __name__ == "mrjob":
    aliases.install()
    del sys.modules[__name__]
    importlib.import_module(__name__)
