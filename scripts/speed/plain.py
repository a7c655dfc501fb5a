"""The plainest programs that do each command's unavoidable work. Each takes one argument."""

RENDERER = """
import mujoco
model = mujoco.MjModel.from_xml_string('''<mujoco><visual><quality shadowsize="256" offsamples="0"/></visual>
  <worldbody><light pos="0 0 3"/><body><joint/><geom type="box" size=".3 .2 .1"/></body></worldbody></mujoco>''')
data, renderer = mujoco.MjData(model), mujoco.Renderer(model, 120, 160)
def draw(renderer):
    for _ in range(count):
        data.qpos += 0.1
        mujoco.mj_forward(model, data)
        renderer.update_scene(data)
        renderer.render()
"""
DRAW = f"{RENDERER}import sys\ncount = int(sys.argv[1])\ndraw(renderer)\nrenderer.close()"
DRAW_SCENE = """
import sys
from render_check.goldens.scenes import DEFAULT_SIZE, scene_path
from render_check.renderers.classic import MujocoAdapter
adapter = MujocoAdapter(str(scene_path("workshop")), DEFAULT_SIZE)
for pose in range(int(sys.argv[1])):
    adapter.set_pose(pose)
    adapter.draw("rgb")
adapter.close()
"""
DRAW_WITH = """
import os, sys
os.environ["MUJOCO_GL"] = "disable"
from render_check.goldens.scenes import DEFAULT_SIZE, scene_path
from render_check.renderers.table import EVERY_API
adapter = EVERY_API[sys.argv[1]].adapter(str(scene_path("workshop")), DEFAULT_SIZE)
adapter.set_pose(0)
adapter.draw("rgb")
"""
START_ENV = """
import sys
from render_check.envs.spec import USER_ENV_SIZE, parse_env
from render_check.matrix.worker.sources import EnvSource
source = EnvSource(parse_env(sys.argv[1]), USER_ENV_SIZE, 0)
source.set_pose(0)
source.pictures()
"""
READ_HDF5 = """
import h5py, sys
for each in h5py.File(sys.argv[1] + "/image.hdf5")["data"].values():
    each["obs/wrist_image"][:]
"""
READ_FIRST_FRAMES = READ_HDF5.replace("[:]", "[:8]")
# On one thread, as a job of a scan has.
READ_VIDEOS = """
import av, glob, sys
for path in glob.glob(sys.argv[1] + "/*.mp4"):
    with av.open(path) as file:
        file.streams.video[0].thread_count = 1
        for frame in file.decode(video=0):
            frame.to_ndarray(format="rgb24")
"""
SSIM = """
import numpy as np, pathlib, sys
from PIL import Image
from skimage.metrics import structural_similarity
for path in pathlib.Path(sys.argv[1], "reference").iterdir():
    pair = (np.asarray(Image.open(each)) for each in (path, path.parent.parent / "observed" / path.name))
    structural_similarity(*pair, channel_axis=2)
"""
READ_CSV = "import csv, sys; list(csv.reader(open(sys.argv[1] + '/log.csv')))"
READ_JSON = "import json, pathlib, sys; [json.loads(each.read_bytes()) for each in pathlib.Path(sys.argv[1]).iterdir()]"
