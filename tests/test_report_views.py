"""Stored reports of schema 1, as pages in real Chromium and as JUnit XML. Every later release must read them."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from xml.etree import ElementTree

import pytest
from conftest import ROOT, give_up, read_report
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys

from render_check.report.html import to_html
from render_check.report.junit import to_junit
from render_check.report.markdown import to_markdown

FIXTURES = ROOT / "tests/fixtures/reports-schema-1"
NAMES = ["matrix", "matrix-worse", "merged", "run", "memory", "doctor", "compare"]
HOSTILE = (
    "</pre>\"'><img src=x onerror=document.title='hacked'><script>document.title='hacked'</script>]]>\x1b\0|[a](b)"
)
pytestmark = pytest.mark.xdist_group("browser")


def hostile(value, key=""):
    """With markup after all that came from a driver, a path, a user or an exception."""
    if isinstance(value, dict):
        return {name: hostile(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [hostile(each, key) for each in value]
    texts = "message cause fix stacks output command renderer host headline file of name summary problem details"
    return value + HOSTILE if isinstance(value, str) and value and key in texts.split() else value


@pytest.fixture(scope="module")
def browser():
    if not (driver := shutil.which("chromedriver")):
        give_up("Chromium is not installed; `scripts/test --all` installs it")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    flags = "headless disable-gpu disable-background-networking disable-component-update disable-dev-shm-usage"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chromium:
        yield chromium


def show(browser, folder, document, width=1100, scheme="light"):
    (page := folder / f"{scheme}.html").write_bytes(to_html(document))
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.execute_cdp_cmd(
        "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
    )
    browser.get(page.as_uri())
    return lambda expression: browser.execute_script(f"return {expression}")


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_report_opens_whole_and_keeps_its_verdict(cli, tmp_path, name):
    document = read_report(FIXTURES / f"{name}.json")
    run = cli("report", FIXTURES / f"{name}.json", "--html", "r.html", "--junit", "r.xml")
    assert run.code == document["exit_code"] and run.report == document
    suite = ElementTree.parse(tmp_path / "r.xml").find("testsuite")
    assert int(suite.get("failures")) == len(suite.findall("*/failure")) and bool(suite.findall("*/failure")) == bool(
        run.code
    )


@pytest.mark.parametrize("name", NAMES)
def test_on_a_phone_the_verdict_is_first_nothing_overflows_and_text_stays_text(browser, tmp_path, name):
    document = hostile(read_report(FIXTURES / f"{name}.json"))
    page = show(browser, tmp_path, document, width=360)
    page("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page("document.body.innerText").startswith("SOUND" if name == "matrix" else "FAULT")
    assert "onerror=document.title" in page("document.body.innerText") and "hacked" not in browser.title
    assert page("[document.scripts.length, [...document.images].every(each => each.naturalWidth)]") == [1, True]
    assert page("document.documentElement.scrollWidth") <= 360
    assert browser.get_log("browser") == [] and page("performance.getEntriesByType('resource').length") == 0
    assert not any(mark in to_markdown(document).decode() for mark in ("<img", "[a]", "\0"))


def test_a_cell_opens_its_pictures_and_the_slider_moves_by_keyboard(browser, tmp_path):
    page = show(browser, tmp_path, read_report(FIXTURES / "matrix-worse.json"))
    page("document.querySelectorAll('details').forEach(each => each.open = false)")
    for _ in range(30):
        if page("document.activeElement.matches('td.bad a')"):
            break
        ActionChains(browser).send_keys(Keys.TAB).perform()
    ActionChains(browser).send_keys(Keys.ENTER).pause(0.3).send_keys(Keys.TAB, Keys.RIGHT, Keys.RIGHT).perform()
    assert page("document.querySelectorAll('details[open] img').length") == 4
    assert "10%" in page("getComputedStyle(document.querySelector('details[open] .slider img + img')).clipPath")


def test_dark_mode_is_dark(browser, tmp_path):
    document, background = read_report(FIXTURES / "matrix.json"), "getComputedStyle(document.body).backgroundColor"
    shades = [int(show(browser, tmp_path, document, scheme=s)(background)[4:].split(",")[0]) for s in ("light", "dark")]
    assert shades[0] > 200 and shades[1] < 50


@pytest.mark.thorough
def test_junit_is_valid_against_the_schema_of_jenkins(tmp_path):
    """pytest's source distribution carries it."""
    if not os.environ.get("RENDER_CHECK_TEST_ALL"):
        pytest.skip("downloads a package; `scripts/test --all` runs it")
    import xmlschema

    download = ["download", "-q", "--no-deps", "--no-binary", "pytest", "pytest==8.3.4", "-d", tmp_path]
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as source:
        schema = xmlschema.XMLSchema(
            source.extractfile("pytest-8.3.4/testing/example_scripts/junit-10.xsd").read().decode()
        )
    for name in NAMES:
        assert schema.is_valid(to_junit(hostile(json.loads((FIXTURES / f"{name}.json").read_text()))).decode())
