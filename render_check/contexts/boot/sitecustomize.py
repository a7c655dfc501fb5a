"""Python runs this at start-up in every process of a watched program, because its folder is on PYTHONPATH.

The process may be another Python, without render_check installed, or too old to run it.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_OLDEST_PYTHON = (3, 8)
sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _HERE]


def _start():
    # type: () -> None
    import importlib.util

    # By its location: putting the package's parent on sys.path could shadow the program's own libraries.
    spec = importlib.util.spec_from_file_location(
        "render_check", os.path.join(os.path.dirname(os.path.dirname(_HERE)), "__init__.py")
    )
    if spec and spec.loader and "render_check" not in sys.modules:
        sys.modules["render_check"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["render_check"])
    importlib.import_module("render_check.contexts.children").start_from_environment()


if sys.version_info[:2] >= _OLDEST_PYTHON:
    try:
        _start()
    except Exception as _error:
        sys.stderr.write("render_check cannot watch this process: " + repr(_error) + "\n")

# The sitecustomize that this one hides must still run.
_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)
