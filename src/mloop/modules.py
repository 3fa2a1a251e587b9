"""Telling a user's own modules from installed libraries."""

import os
import sys
import sysconfig

_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")


def user_modules() -> dict[str, str]:
    """Return the name and file of each imported module of pure Python that is not installed or MLoop's."""
    standard = sysconfig.get_path("stdlib") + os.sep
    found, compiled = {}, set()
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if top in ("mloop", "__main__", "numpy", "pyarrow") or top in sys.stdlib_module_names:
            continue
        path = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(path, str) and not path.startswith(standard) and not any(p in path for p in _INSTALLED):
            found[name] = path
            if not path.endswith(".py"):
                compiled.add(top)
    return {name: path for name, path in found.items() if name.partition(".")[0] not in compiled}
