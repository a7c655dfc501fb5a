"""Datasets that are named by their id on the Hugging Face Hub. Nothing is ever downloaded."""

from __future__ import annotations

import os
import re
from pathlib import Path

from render_check.findings import InputError


def local_path(path: Path) -> Path:
    """`hf://owner/name` and `hf://datasets/owner/name` are looked up; any other path stays as it is."""
    # A Path has made one slash of the two.
    if not (match := re.fullmatch(r"hf:/(?:datasets/)?([^/@]+/[^/@]+)(?:@([^/]+))?(?:/(.*))?", str(path))):
        return path
    name, revision, inner = match.groups("")
    try:
        from huggingface_hub import constants, snapshot_download
    except ImportError as error:
        raise InputError(f"finding {name} needs huggingface_hub; install it, or give the dataset's folder") from error
    # LeRobot keeps what it downloads in a folder of its own.
    if (
        not revision
        and (own := Path(os.environ.get("HF_LEROBOT_HOME") or Path(constants.HF_HOME, "lerobot"), name)).is_dir()
    ):
        return own / inner
    try:
        return Path(
            snapshot_download(name, repo_type="dataset", revision=revision or None, local_files_only=True), inner
        )
    except (OSError, ValueError) as error:
        raise InputError(f"{name} is not in the local Hugging Face cache; download it first") from error
