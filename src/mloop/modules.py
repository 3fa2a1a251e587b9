"""Telling a user's own modules from installed libraries."""

import os
import sys
import sysconfig
from collections import defaultdict

_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")


def user_modules() -> list[str]:
    """Return the imported modules of the packages that are pure Python and are not installed or MLoop's."""
    standard = sysconfig.get_path("stdlib") + os.sep
    packages: defaultdict[str, list[str]] = defaultdict(list)
    own, libraries = set(), {"mloop", "__main__", "numpy", "pyarrow", *sys.stdlib_module_names}
    for name, module in list(sys.modules.items()):
        if (top := name.partition(".")[0]) in libraries:
            continue
        packages[top].append(name)
        if isinstance(path := getattr(module, "__dict__", {}).get("__file__"), str):
            installed = path.startswith(standard) or any(folder in path for folder in _INSTALLED)
            (libraries if installed or not path.endswith(".py") else own).add(top)
    return [name for top in own - libraries for name in packages[top]]
