import json
import zlib

import numpy as np
import pytest
from conftest import read_report
from PIL import Image

from render_check.cli.main import main
from render_check.goldens.scenes import shipped_folder

GOLDEN = next((shipped_folder() / "images").glob("workshop-160x120-0-*"))
IMAGE = Image.open(GOLDEN).convert("RGB")


def compare(*arguments):
    return main(["compare", *map(str, arguments)])


def codes_in(report):
    return {pair["name"]: [found["code"] for found in pair["findings"]] for pair in read_report(report)["pairs"]}


def lay_out(folder, images=(), links=()):
    for name in [*images, *links]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name in images:
        IMAGE.save(folder / name)
    for name in links:
        (folder / name).symlink_to(links[name])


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
    assert compare(GOLDEN, tmp_path / "good.JPG", "--json", tmp_path / "r.json") == 0
    assert codes_in(tmp_path / "r.json") == {"good.JPG": ["lossy-image"]}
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


def compare_folders(folder, *more):
    return compare(folder / "a", folder / "b", "--json", folder / "r.json", *more), codes_in(folder / "r.json")


@pytest.mark.parametrize("linked", ["a", "b", "ab"])
def test_a_linked_subfolder_is_compared(tmp_path, linked):
    homes = {side: f"store-{side}" if side in linked else f"{side}/cam" for side in "ab"}
    images = ["a/top.png", "b/top.png", *(f"{home}/x.png" for home in homes.values())]
    lay_out(tmp_path, images, {f"{side}/cam": f"../store-{side}" for side in linked})
    assert compare_folders(tmp_path) == (0, {"cam/x.png": [], "top.png": []})
    IMAGE.rotate(180).save(tmp_path / "b/cam/x.png")
    assert compare_folders(tmp_path) == (1, {"cam/x.png": ["flipped"], "top.png": []})


def test_a_second_name_for_a_folder_is_compared_too_and_loops_are_not_followed(tmp_path):
    loops = {"a/run/back": "..", "a/here": ".", "b/up": "..", "b/root": "/"}
    lay_out(tmp_path, ["a/run/x.png", "b/run/x.png"], {"a/latest": "run", **loops})
    assert compare_folders(tmp_path) == (1, {"latest/x.png": ["missing-image"], "run/x.png": []})


def test_folders_that_all_link_to_each_other_are_refused(tmp_path, capsys):
    lay_out(tmp_path, ["a/x.png", "b/x.png"], {f"a/{i}/to-{j}": f"../{j}" for i in range(12) for j in range(12)})
    assert compare(tmp_path / "a", tmp_path / "b") == 2 and "1,000 paths" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("images", "link", "code", "found"),
    [([], "a/cam", 2, "unreadable"), (["a/cam/x.png"], "b/cam", 2, "unreadable"), ([], "b/cam", 0, "extra-image")],
)
def test_a_broken_link_fails_where_it_may_hide_an_image_that_is_needed(tmp_path, images, link, code, found):
    lay_out(tmp_path, ["a/top.png", "b/top.png", *images], {link: "/not/mounted"})
    assert compare_folders(tmp_path) == (code, {"cam": [found], "top.png": []})


def test_one_unusable_pair_costs_no_other(tmp_path):
    lay_out(tmp_path, [f"{side}/{name}.png" for side in "ab" for name in ("cut", "tilted", "small")])
    (tmp_path / "b/cut.png").write_bytes(GOLDEN.read_bytes()[:2000])
    IMAGE.resize((80, 60)).save(tmp_path / "b/small.png")
    IMAGE.rotate(5).save(tmp_path / "b/tilted.png")
    found = {"cut.png": ["unreadable"], "tilted.png": ["differs"], "small.png": ["unreadable"]}
    assert compare_folders(tmp_path) == (2, found)


def test_evidence_that_cannot_be_saved_does_not_change_the_verdict(tmp_path, monkeypatch):
    lay_out(tmp_path, ["a/x.png", "b/x.png"])
    IMAGE.rotate(180).save(tmp_path / "b/x.png")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "render-check-out").touch()
    assert compare_folders(tmp_path, "--html", "r.html") == (1, {"x.png": ["flipped", "not-saved"]})
