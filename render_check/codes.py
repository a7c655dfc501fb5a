"""Every finding code, with its meaning and its usual fix."""

from __future__ import annotations

_FIND_CAUSE = (
    "Pixels alone do not show the cause. Run the program under `render-check run`, or guard the env in the process "
    "that renders it."
)
_PROTECT = "Call render_check.protect() at start-up, or make the renderer's own context current before each frame."
_NO_FORK = (
    'Spawn the workers, and make each renderer in its worker: call multiprocessing.set_start_method("spawn") first, '
    'and keep the script under `if __name__ == "__main__":`.'
)
_DRIVER = "Try --backend osmesa, or a job on another GPU or driver version, and report the fault to the driver's maker."
_VERSIONS = "Check that both pictures show the same model and state, and come from the same MuJoCo version."

# code: (meaning, usual fix). Codes are stable: scripts match on them.
CODES: dict[str, tuple[str, str]] = {
    "black": ("The frame is black", _FIND_CAUSE),
    "white": ("The frame is white", _FIND_CAUSE),
    "flat": ("The frame is one colour", _FIND_CAUSE),
    "noise": ("The frame is noise or uninitialised memory", _FIND_CAUSE),
    "stale": ("The frame repeats an earlier one", _FIND_CAUSE),
    "flipped": ("The frame is upside down or mirrored", "Flip the read-back once: OpenGL's first row is the lowest."),
    "channels-swapped": ("The colour channels are in another order", "Look for a BGR conversion, as in OpenCV."),
    "partly-written": ("Only part of the frame was drawn", "Make <global offwidth offheight> cover the image size."),
    "objects-missing": ("Objects or their textures are missing", "Call mj_forward first, and raise max_geom."),
    "wrong-scene": ("The frame shows another scene, or its textures and meshes", _FIND_CAUSE),
    "dead-pixels": ("Single pixels are stuck at black or white", _DRIVER),
    "dead-blocks": ("Rectangles of the frame are blank", _DRIVER),
    "not-finite": ("The frame holds NaN or infinity", _FIND_CAUSE),
    "differs": ("The frame differs in some other way", _VERSIONS),
    "wrong-shape": ("The frame has the wrong size or type", "Check the width and height given to the renderer."),
    "unreadable": ("A pair of images cannot be read, or their sizes differ", "Save both again, at one size."),
    "missing-image": ("A reference image has no counterpart", "Render it, or remove the reference."),
    "extra-image": ("An observed image has no reference", "Add a reference for it."),
    "lossy-image": ("An image is a JPEG, so small faults may be hidden or made up", "Save frames as PNG or .npy."),
    "no-context": ("A renderer drew with no GL context current", _PROTECT),
    "wrong-context": ("A renderer drew in another renderer's GL context", _PROTECT),
    "borrowed-context": ("A renderer drew a right frame in the GL context of its twin", _PROTECT),
    "wrong-thread": (
        "A renderer was used on one thread while its GL context was current on another",
        "Create, use and close each renderer on one thread, or send all rendering to a single thread.",
    ),
    "shared-by-threads": (
        "Two threads used one renderer at once",
        "Give each thread its own renderer, or hold one lock from the scene update to the read-back.",
    ),
    "freed-under-other": (
        "A renderer was freed under another's GL context, which deleted that one's buffers",
        "Call render_check.protect() at start-up. Or close and drop the old renderer or env, and call gc.collect(), "
        "before the new one is made.",
    ),
    "use-after-free": (
        "A renderer was used after it was closed",
        "Close a renderer or env only after its last frame, and not after each clip or episode; or make a new one. "
        "Keep its GLContext alive, and do not copy it: the copy closes their shared context when dropped.",
    ),
    "inherited-context": ("A forked child used its parent's renderer", _NO_FORK),
    "context-after-fork": ("A forked child made a GL context after its parent had one", _NO_FORK),
    "unwritten": ("The read-back wrote nothing, so the frame is what its buffer held before", _PROTECT),
    "geom-overflow": (
        "The scene's geom buffer is full, so objects are left out",
        "Raise the renderer's max_geom, which is the maxgeom of its MjvScene.",
    ),
    "viewport-too-large": (
        "The image is larger than the offscreen buffer",
        "Set model.vis.global_.offwidth and offheight to the image's size or more, before the renderer is made.",
    ),
    "canary": (
        "A saved scene no longer renders as it did",
        "Make the env again. If it recurs, run the program under `render-check run`, and `render-check` on this GPU.",
    ),
    "nothing-rendered": (
        "The program rendered no frame that could be watched",
        "Check that it reaches its rendering code, and that it renders with the mujoco package. If GL does not start, "
        "run `render-check doctor SCRIPT`.",
    ),
    "not-watched": (
        "A process of the program loaded MuJoCo or SAPIEN, and could not be watched",
        "Start it with Python 3.8 or later, without -I, -E or -S, and with the variables that it inherits. A script "
        "that sets PYTHONPATH must keep what is there in front, as in export PYTHONPATH=$PYTHONPATH:DIR.",
    ),
    "open-at-exit": (
        "A renderer was still open at exit, which printed a harmless traceback",
        "No frame was harmed. To be rid of the traceback, close the renderer or env before the program ends.",
    ),
    "not-covered": (
        "Some renderers cannot be fully watched or protected",
        "Use EGL or OSMesa, and call render_check.protect() before any renderer is made.",
    ),
    "scene-not-updated": (
        "The state changed after the scene was updated, so the frame shows an earlier one",
        "Update the scene just before each render.",
    ),
    "poses-not-updated": (
        "The poses drawn are not those of the state",
        "Call mujoco.mj_forward(model, data) before the scene is updated.",
    ),
    "state-not-finite": (
        "The state that was drawn holds NaN or infinity",
        "Find where that value comes from: a stored state, an action, or a simulation that has become unstable.",
    ),
    "asset-not-uploaded": (
        "A texture, height field or mesh was changed in the model and never uploaded",
        "Call mujoco.mjr_uploadTexture, mjr_uploadHField or mjr_uploadMesh after the change.",
    ),
    "camera-not-found": ("A camera's name was not found, so the free camera drew", "Use one of the model's cameras."),
    "near-plane": ("An object is cut away by the camera's near plane", "Lower model.vis.map.znear."),
    "lagging": ("An observed image is a step or more behind the state", "Render after the physics has been stepped."),
    "previous-episode": (
        "An observed image comes from the previous episode",
        "Render in reset(), after the state has been set, and return that frame.",
    ),
    "wrong-camera": (
        "An observed image is from another camera than its key names",
        "Pass that camera to the render, and check the order in which cameras and keys are paired.",
    ),
    "camera-not-moving": (
        "A camera that is named for a wrist or a hand is fixed to the world",
        "Put the camera inside the body that carries it, or render the one that is.",
    ),
    "markers-shown": (
        "Teleoperation markers or collision shapes are drawn into a policy's pictures",
        "Switch them off for training and for evaluation.",
    ),
    "reused-buffer": (
        "One array is reused for every frame, so a stack or a list holds one frame many times",
        "Keep a copy of each frame, with frame.copy().",
    ),
    "badly-scaled": (
        "An observed image was scaled twice, or cast to zero",
        "Scale it once, and then keep it as floats.",
    ),
    "reshaped": ("An image was reshaped to the wrong axes or sides", "Use transpose or permute."),
    "depth-converted-twice": ("Depth that was in metres already was converted again", "Take out the conversion."),
    "wrong-env": (
        "An env of a batch was given another env's image",
        "Look for a wrapper that orders the images in another way than the envs.",
    ),
    "not-the-render": (
        "An observed image was traced to its render, and no longer fits any",
        "Look for a wrapper or a cache that treats later frames unlike the first ones.",
    ),
    "convention-changed": (
        "An observed image's orientation, channel order or scale changed in mid-run",
        "Treat every frame alike, in reset() as in step().",
    ),
    "check-failed": (
        "One of render_check's own checks failed, so it was not done",
        "Your program is not at fault, and goes on. Report this, with the versions of your libraries.",
    ),
    "unstable": ("The same state, rendered twice, gave two pictures", _DRIVER),
    "depth-mismatch": ("Rendered depth disagrees with the ray cast", _DRIVER),
    "segmentation-mismatch": ("Rendered segmentation disagrees with the ray cast", _DRIVER),
    "driver-fault": ("One plain renderer draws wrongly, so the driver is at fault and no pattern is", _DRIVER),
    "library-fault": (
        "One API draws wrongly where another draws correctly, so that library is at fault",
        "In a new environment, try the version of the library that was released for this MuJoCo.",
    ),
    "unknown-look": (
        "The picture differs from the goldens, on a MuJoCo that they do not cover",
        "Settle it with a second driver: install Mesa's OSMesa beside the GPU's driver and run again, or run "
        "`render-check golden record --golden DIR` with this MuJoCo on a machine that you trust and pass "
        "`--golden DIR` here. Or check this machine with a MuJoCo that the goldens cover.",
    ),
    "new-look": (
        "MuJoCo changed the picture: two independent drivers draw the same",
        "Record it with `render-check golden record --golden DIR`. Policies may see changed pixels too.",
    ),
    "look-changed": (
        "The pixels differ from your goldens, and the geometry does not",
        "A policy trained on the old pixels may do worse. Go back to the recorded versions, or evaluate it again and "
        "accept the change with `golden record --force`.",
    ),
    "geometry-changed": (
        "Shapes differ from your goldens",
        "Compare the model and its assets with those that were recorded, and check the driver with `render-check`.",
    ),
    "not-repeatable": (
        "The env does not repeat under a seed",
        "Draw all its randomness from the seed of reset(), or turn the randomisation off with --env-arg.",
    ),
    "framing-changed": ("The evaluation's view is cropped, zoomed or padded unlike the training data's", ""),
    "camera-moved": (
        "A camera stands or looks elsewhere than in the training data",
        "Put it back where it was in training.",
    ),
    "missing-camera": ("The evaluation lacks a camera that the training data has", ""),
    "extra-camera": (
        "The evaluation has a camera that the training data lacks",
        "That does no harm unless the policy is given it. If it is one of training's, name it with --key.",
    ),
    "stack-reversed": ("The frames of a stack are in the other order than in training", ""),
    "not-compared": ("The pictures cannot tell whether a camera is as in training", ""),
    "short-video": ("A video has fewer frames than its table has rows", ""),
    "wrong-video": (
        "An episode's rows are paired with frames of another episode",
        "After a merge or a conversion, check each episode's file and from_timestamp against its source, and redo it.",
    ),
    "unused-video": (
        "A video has frames that no row uses",
        "No loader reads them. If a take was recorded again, look whether the used frames are of the right take.",
    ),
    "duplicate-episode": (
        "Two episodes have the same frames and states",
        "Leave one out, unless it is to count twice.",
    ),
    "slow-camera": (
        "A camera repeats its frames, as it is slower than the dataset's rate",
        "Record at the camera's own rate, or give it more light or a USB port of its own.",
    ),
    "wrong-statistics": (
        "The stored statistics of a camera are not those of its frames",
        "Normalise with ImageNet's values, as LeRobot's use_imagenet_stats does, or store the measured ones.",
    ),
    "two-conventions": (
        "Two groups of episodes store one camera in different ways",
        "Convert one group to the other's way, as they were probably merged from two sources. --keep holds one group.",
    ),
    "same-picture": ("Two cameras of an episode have one picture", ""),
    "undecodable": ("A stored picture cannot be decoded", ""),
    "odd-episode": ("An episode looks unlike all the others, which look alike", ""),
    "not-read": (
        "Part of a dataset could not be read, so it was not checked",
        "Fetch or write what could not be read again, and repeat the scan.",
    ),
    "leak": (
        "Memory, descriptors, threads or GL contexts grow without end",
        "Look for a list, cache or log that only grows. A replay buffer that is still filling looks the same.",
    ),
    "render-leak": (
        "They grow with rendering on, and not with it off",
        "Close each renderer and env, and keep none in a list, a cache or a closure. Reuse one env if you can.",
    ),
    "not-the-renderer": (
        "They grow with rendering off too",
        "Look in the env's own code, its wrappers and its physics: at lists, caches and open files.",
    ),
    "kept-frames": (
        "A wrapper or recorder keeps every frame",
        "Empty that list once its frames are written, or give it a limit. The renderer is not at fault.",
    ),
    "held-until-gc": (
        "Memory is held by garbage in reference cycles, until gc.collect() runs",
        "Call close() on each env, and gc.collect() after it. The collector does not notice large or GPU buffers.",
    ),
    "held-until-reset": (
        "Memory grows through an episode, and a reset gives it back",
        "See that the longest one fits.",
    ),
    "slowing": ("Frames took several times as long at the end of a soak", "See what else ran, and if the GPU is hot."),
    "too-short": ("The run was too short to tell a leak from a warm-up", "Measure for longer."),
    "not-measured": ("Something could not be measured, or not for this program alone", ""),
    "too-big": (
        "One env needs more memory than there is; that is no leak",
        "Use fewer or smaller cameras and textures, or a larger machine.",
    ),
    "exception": ("The case raised an exception", "Read its traceback."),
    "crash": ("A process died", "Read its stack and output."),
    "hang": ("A process stopped making progress", "Read its stacks. On a slow machine, raise --timeout."),
    "skipped": ("The case did not run", ""),
    "device-stopped": (
        "The device stopped rendering after a case",
        "Check the GPU with nvidia-smi and dmesg. It may need a reset by its administrator.",
    ),
    "backend-unavailable": (
        "A backend does not start",
        "`render-check doctor --backend NAME` shows each layer.",
    ),
    "not-installed": ("A renderer that was asked for is not installed", "Install it."),
    "gpu-unchecked": (
        "A GPU was not checked: it is dead, EGL does not list it, or it is not this job's",
        "Check it with nvidia-smi and dmesg. `render-check doctor` shows which devices each library sees.",
    ),
    "driver-too-old": ("The Vulkan driver is too old for this renderer", "Install a newer one beside it."),
    "drivers-clash": (
        "Two versions of Mesa meet in one process, and the second does not load",
        "Keep MuJoCo's GL out of that process, or have both come from one Mesa.",
    ),
    "package-broken": (
        "A Python package is missing, or does not import",
        "Install the same version again, with the tool that installed it.",
    ),
    "package-mismatch": (
        "Installed packages do not fit each other",
        "In a new environment, install versions that were released together.",
    ),
    "gl-variable": ("MUJOCO_GL is unset, misspelt, or names no headless backend", "export MUJOCO_GL=egl"),
    "gl-set-late": (
        "The program sets MUJOCO_GL after MuJoCo has read it",
        "Move that line above the imports, or set the variable in the shell.",
    ),
    "platform-variable": ("PYOPENGL_PLATFORM disagrees with MUJOCO_GL", "unset PYOPENGL_PLATFORM"),
    "device-variable": (
        "A variable picks an EGL device that is not there, or not a GPU",
        "Set it to the EGL number of a GPU that your job holds; `render-check doctor` lists them.",
    ),
    "library-missing": ("A GL or Vulkan library is missing, or does not load", "Install it."),
    "old-libstdcxx": ("An old libstdc++ is found first, and the driver needs a newer one", "Update it, or preload."),
    "no-vendor-file": (
        "There is no vendor file for the driver, so EGL or Vulkan does not find it",
        "Install the driver's.",
    ),
    "no-graphics-driver": (
        "NVIDIA's driver is there for compute, without its EGL library",
        "In a container, add `graphics` to NVIDIA_DRIVER_CAPABILITIES. Elsewhere, the library must be of the "
        "installed driver's own flavour and version.",
    ),
    "device-permission": (
        "This user may not open the GPU's device file",
        "Ask for a GPU for the job or container, or ask the administrator for access to it.",
    ),
    "software-rendering": ("There is a GPU, and rendering is in software", "Use EGL with the GPU's own driver."),
    "import-order": (
        "Rendering breaks after the program's imports, as when TensorFlow's LLVM meets Mesa's",
        "Make a GL context before that import.",
    ),
    "gpu-mismatch": (
        "Rendering and CUDA are on different GPUs",
        "Set MUJOCO_EGL_DEVICE_ID to the value that `render-check doctor` finds for your job's GPU.",
    ),
    "known-fault": (
        "An installed version is known to corrupt frames silently in some patterns",
        "Call render_check.protect() at start-up.",
    ),
    "no-gpu": (
        "A GPU was required, and rendering is in software",
        "Use --backend egl with the GPU's own EGL driver. In a container, add `graphics` to "
        "NVIDIA_DRIVER_CAPABILITIES.",
    ),
    "regression": (
        "A case is worse than in the baseline, or no longer runs",
        "Undo what changed. To accept it, run once without --baseline, and keep that report as the baseline.",
    ),
    "gpu-fault": (
        "A GPU of the cluster fails a check",
        "Run render-check on its node. If it fails again, ask the administrator to take it out of service.",
    ),
    "node-unchecked": ("A node was busy, dead or silent, or could not check itself", "Run it again on that node."),
    "node-left-out": ("A node was not woken or cannot render, and does not count against the cluster", ""),
    "odd-one-out": ("A GPU is unlike most others of its model", "Compare its driver, its load and its health."),
    "bad-report": ("A report cannot be read", "Copy it again, or run its check again."),
    "not-saved": ("Evidence or a report could not be written", "Free some space, or choose another place for it."),
    "incomplete": ("The run did not finish", "Run it again."),
}
