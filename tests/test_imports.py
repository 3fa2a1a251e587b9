"""`make lint` checks the layers. It takes a package as a whole, so its own `__init__` is checked here."""

import graphlib

import grimp


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("mloop", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("mloop.base.errors") < order.index("mloop.cli")
