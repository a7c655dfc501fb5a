"""MuJoCo's and dm_control's own installed render tests give the same results under protect() as without."""

import pytest
from conftest import require, run_python

RUN_SUITE = """
import io, sys, unittest
if {protect}:
    import render_check
    render_check.protect()
from absl import flags
from absl.testing import absltest
flags.FLAGS(["suite"])
result = unittest.TextTestRunner(io.StringIO()).run(unittest.defaultTestLoader.loadTestsFromName({module!r}))
print("ran", result.testsRun)
for kind in ("failures", "errors", "skipped"):
    print(kind, sorted(test.id() for test, _ in getattr(result, kind)))
"""


@pytest.mark.parametrize(
    ("backend", "module"),
    [
        ("egl", "mujoco.render_test"),
        ("egl", "mujoco.renderer_test"),
        ("osmesa", "mujoco.renderer_test"),
        ("egl", "mujoco.egl_test"),
        ("egl", "dm_control._render.base_test"),
        ("egl", "dm_control._render.executor.render_executor_test"),
        pytest.param("egl", "dm_control.mujoco.render_test", marks=pytest.mark.slow),
        ("egl", "dm_control.mujoco.engine_test"),
        ("osmesa", "dm_control.mujoco.engine_test"),
        pytest.param("egl", "dm_control.mujoco.thread_safety_test", marks=pytest.mark.slow),
    ],
)
@pytest.mark.thorough
def test_same_results_under_protection(backend, module):
    require("mock")
    plain, protected = (
        run_python(RUN_SUITE.format(protect=p, module=module), MUJOCO_GL=backend).stdout for p in (False, True)
    )
    assert "_FailedTest" not in plain and "ran 0" not in plain
    assert protected[protected.index("ran ") :] == plain[plain.index("ran ") :]
