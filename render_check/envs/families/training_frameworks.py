"""The batched envs of training frameworks. Only `guard` takes them, through each framework's own kind of wrapper."""

from render_check.envs.family import EnvFamily

ROWS = (
    EnvFamily("Stable-Baselines3", classes=("stable_baselines3.common.vec_env:VecEnv",)),
    EnvFamily("TorchRL", classes=("torchrl.envs:EnvBase",)),
)
