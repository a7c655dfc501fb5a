import json
import zlib

import numpy as np
import pytest
from PIL import Image

from render_check.cli.main import main
from render_check.matrix.scenes import shipped_folder

GOLDEN = next((shipped_folder() / "images").glob("workshop-160x120-0-*"))
IMAGE = Image.open(GOLDEN).convert("RGB")


def compare(*arguments):
    return main(["compare", *map(str, arguments)])


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("alpha.png", lambda path: IMAGE.convert("RGBA").save(path)),
        ("é [red] frame.PNG", lambda path: IMAGE.save(path, "PNG")),
        ("misnamed.jpg", lambda path: IMAGE.save(path, "PNG")),
        ("frame.bmp", IMAGE.save),
        ("frame.tiff", IMAGE.save),
        ("frame.npy", lambda path: np.save(path, np.asarray(IMAGE) / 255)),
        ("frame.npz", lambda path: np.savez_compressed(path, anything=np.asarray(IMAGE))),
        ("pair.npz", lambda path: np.savez(path, reference=0, observed=np.asarray(IMAGE))),
    ],
)
def test_files_as_people_save_them(tmp_path, capsys, name, save):
    save(tmp_path / name)
    assert compare(GOLDEN, tmp_path / name, "--exact") == 0
    assert name in capsys.readouterr().out


def test_palette_grey_and_16_bit_files(tmp_path):
    grey = np.asarray(IMAGE.convert("L"))
    IMAGE.quantize().save(tmp_path / "palette.png", transparency=3)
    IMAGE.quantize().convert("RGB").save(tmp_path / "expanded.png")
    Image.fromarray(grey).save(tmp_path / "8.png")
    Image.fromarray(grey).convert("LA").save(tmp_path / "8-alpha.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "16.png")
    for a, b in (("palette", "expanded"), ("8", "16"), ("16", "8"), ("8", "8-alpha")):
        assert compare(tmp_path / f"{a}.png", tmp_path / f"{b}.png", "--exact") == 0


def test_a_jpeg_is_called_lossy_and_its_faults_are_still_seen(tmp_path, capsys):
    IMAGE.save(tmp_path / "good.JPG", quality=98, subsampling=0)
    IMAGE.rotate(180).save(tmp_path / "bad.jpg")
    assert compare(GOLDEN, tmp_path / "good.JPG") == 0
    assert "lossy" in capsys.readouterr().out
    assert compare(GOLDEN, tmp_path / "bad.jpg") == 1


def huge_png(path):
    header = b"IHDR" + (9000).to_bytes(4, "big") * 2 + GOLDEN.read_bytes()[24:29]
    path.write_bytes(
        GOLDEN.read_bytes()[:12] + header + zlib.crc32(header).to_bytes(4, "big") + GOLDEN.read_bytes()[33:]
    )


@pytest.mark.parametrize(
    ("name", "save", "cause"),
    [
        ("absent.png", lambda path: None, "does not exist"),
        ("empty.png", lambda path: path.touch(), "empty"),
        ("cut.png", lambda path: path.write_bytes(GOLDEN.read_bytes()[:2000]), "truncated"),
        ("text.png", lambda path: path.write_text("hello, world"), "not an image"),
        ("small.png", lambda path: IMAGE.resize((80, 60)).save(path), "is 80x60"),
        ("huge.png", huge_png, "past the limit"),
        ("objects.npy", lambda path: np.save(path, np.array([{}])), "damaged"),
        ("many.npz", lambda path: np.savez(path, a=0, b=1), "expected just one"),
        ("folder", lambda path: path.mkdir(), "two images or two folders"),
    ],
)
def test_an_unusable_file_exits_2_and_names_the_cause(tmp_path, capsys, name, save, cause):
    save(tmp_path / name)
    assert compare(GOLDEN, tmp_path / name) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_folders_pair_by_name_and_a_missing_image_is_a_fault(tmp_path):
    for name in ("a/same.png", "a/deep/bad.png", "a/lost.png", "a/other.png", "b/same.png", "b/new.png", "b/other.bmp"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        IMAGE.save(tmp_path / name)
    (tmp_path / "a/._same.png").write_text("macOS")
    (tmp_path / "b/deep").mkdir()
    IMAGE.rotate(180).save(tmp_path / "b/deep/bad.png")
    assert compare(tmp_path / "a", tmp_path / "b", "--json", tmp_path / "r.json", "--out", tmp_path / "out") == 1
    pairs = {pair["name"]: pair for pair in json.loads((tmp_path / "r.json").read_text())["pairs"]}
    assert {name: [found["code"] for found in pair["findings"]] for name, pair in pairs.items()} == {
        "same.png": [],
        "other.png": [],
        "deep/bad.png": ["flipped"],
        "lost.png": ["missing-image"],
        "new.png": ["extra-image"],
    }
    assert Image.open(pairs["deep/bad.png"]["images"]["diff"]).size == IMAGE.size
