"""A report as JUnit XML. It uses only what all the common schemas allow: `failure` and `skipped`."""

import re
from xml.etree import ElementTree

from render_check.documents import Document
from render_check.report.checks import checks_of

_NOT_IN_XML = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def xml_text(text: str) -> str:
    """XML has no way to write most control characters, escaped or not."""
    return _NOT_IN_XML.sub("?", text)


def to_junit(document: Document) -> bytes:
    checks, name = checks_of(document), f"render-check.{document['kind']}"
    failures, skipped = (str(sum(check.outcome == outcome for check in checks)) for outcome in ("failed", "skipped"))
    totals = {
        "tests": str(len(checks)),
        "failures": failures,
        "errors": "0",
        "time": f"{document.get('seconds', 0):.3f}",
    }
    root = ElementTree.Element("testsuites", totals, name="render-check")
    environment = document["environment"]
    when, where = environment["time"][: len("2000-01-01T00:00:00")], xml_text(environment["host"])
    suite = ElementTree.SubElement(
        root, "testsuite", totals, name=name, skipped=skipped, timestamp=when, hostname=where
    )
    for check in checks:
        names = {"classname": xml_text(f"{name}.{check.group}"), "name": xml_text(check.name)}
        case = ElementTree.SubElement(suite, "testcase", names, time=f"{check.seconds:.3f}")
        if check.outcome == "failed":
            failure = ElementTree.SubElement(
                case, "failure", type=xml_text(check.kind), message=xml_text(check.message)
            )
            failure.text = xml_text(check.details)
        elif check.outcome == "skipped":
            ElementTree.SubElement(case, "skipped", message=xml_text(check.message))
    for element in root.iter():
        element.tail = "\n"  # ElementTree.indent needs Python 3.9
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
