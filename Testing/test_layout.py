"""The package layout, and the direction of imports between packages."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name

# Each layer may import only from those before it. A module belongs to the layer with the longest matching name.
LAYERS = (
    *("utils", "core", "storage.migrations.documents", "io", "preprocessing", "inference", "measurement", "editing"),
    *("study", "export", "storage", "reporting", "pipeline", "datasets", "evaluation", "training", "cli"),
    *("LVEFScene", "LVEFPanel"),
)
ALLOWED_IMPORTERS = {
    "slicer": ("LVEFScene", "LVEFPanel"),
    "vtk": ("LVEFScene", "LVEFPanel"),
    "qt": ("LVEFPanel",),
    "torch": ("training",),
    "onnxruntime": ("inference", "training"),
}


def list_modules(root):
    """Yield the path and the dotted name of every module in a package."""
    for base, pattern in ((root, "LVEFEstimatorLib/*/**/*.py"), (root / "LVEFEstimator", "*/**/*.py")):
        for path in base.glob(pattern):
            yield path, ".".join(path.relative_to(base).with_suffix("").parts)


def list_imports(path, module_name):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module_name.rpartition(".")[0])
            yield from (f"{source}.{alias.name}" for alias in node.names)


def get_layer(name):
    """Return None for a name outside the project, such as the standard library's `io`."""
    if name.startswith(("LVEFEstimatorLib.", "LVEFScene.", "LVEFPanel.")):
        name = name.removeprefix("LVEFEstimatorLib.")
        return max((layer for layer in LAYERS if name.startswith(f"{layer}.")), key=len, default=None)


def test_no_layer_imports_a_later_one(root):
    edges = {
        (name, get_layer(name), layer)
        for path, name in list_modules(root)
        for layer in map(get_layer, list_imports(path, name))
        if layer
    }
    assert {imported for _, _, imported in edges} == set(LAYERS)
    assert sorted(edge for edge in edges if LAYERS.index(edge[1]) < LAYERS.index(edge[2])) == []


def test_heavy_libraries_are_imported_only_by_their_layers(root):
    violations = [
        (name, imported)
        for path, name in list_modules(root)
        for imported in list_imports(path, name)
        if get_layer(name) not in ALLOWED_IMPORTERS.get(imported.partition(".")[0], LAYERS)
    ]
    assert violations == []


def test_no_modules_import_each_other_in_a_cycle(root):
    paths = {name: path for path, name in list_modules(root)}
    graph = {
        name: {
            module
            for imported in list_imports(path, name)
            for module in (imported, imported.rpartition(".")[0])
            if module in paths
        }
        for name, path in paths.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(paths)


def test_no_two_public_classes_share_a_name(root):
    names = Counter(
        node.name
        for path, _ in list_modules(root)
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_the_library_has_no_loose_module(root):
    assert {path.name for path in (root / "LVEFEstimatorLib").glob("*.py")} == {"__init__.py", "__main__.py"}


def test_each_package_says_what_it_holds(root):
    init_paths = {path.with_name("__init__.py") for path, _ in list_modules(root)}
    assert [path for path in init_paths if not ast.get_docstring(ast.parse(path.read_text(encoding="utf-8")))] == []


def test_dicom_files_are_opened_in_one_module(root):
    names = [name for path, name in list_modules(root) if "dcmread" in path.read_text(encoding="utf-8")]
    assert names == ["LVEFEstimatorLib.io.dicom.file"]


def test_no_shipped_module_refers_to_the_tests(root):
    assert [path for path in root.glob("LVEFEstimator*/**/*.py") if "Testing" in path.read_text(encoding="utf-8")] == []
