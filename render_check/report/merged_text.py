"""Many nodes' reports for a person: a node-by-GPU table, what stands out, and the verdict last."""

from render_check.documents import Document
from render_check.findings import Exit, Finding
from render_check.report.baseline_text import print_difference
from render_check.report.terminal import Printer
from render_check.wording import counted

# In a larger cluster, only the nodes that stand out are listed.
_MOST_ROWS = 32
_MOST_FINDINGS = 20


def print_merged(document: Document, out: Printer) -> None:
    nodes = document["nodes"]
    shown = (nodes if len(nodes) <= _MOST_ROWS else [node for node in nodes if node["notable"]])[:_MOST_ROWS]
    places = list(dict.fromkeys(gpu["place"] for node in shown for gpu in node["gpus"])) or ["GPUs"]
    rows = [["node", *places]]
    for node in shown:
        cells = {gpu["place"]: ", odd ".join([gpu["status"], *gpu["odd"]]) for gpu in node["gpus"]}
        rows.append([node["name"], *(cells.get(place, "-" if cells else "not checked") for place in places)])
    if any(node["gpus"] and node["problem"] for node in shown):
        notes = ["", *("not checked in full" * bool(node["gpus"] and node["problem"]) for node in shown)]
        rows = [[*row, note] for row, note in zip(rows, notes)]
    if shown:
        out.table(rows)
    if len(shown) < len(nodes):
        out.line((f"{counted(len(nodes) - len(shown), 'more node is', 'more nodes are')} in --html and --json", "dim"))
    print_difference(document.get("baseline"), out)
    out.line()
    for found in document["findings"][:_MOST_FINDINGS]:
        out.finding(Finding.from_json(found))
    if len(document["findings"]) > _MOST_FINDINGS:
        out.line(f"... and {len(document['findings']) - _MOST_FINDINGS} more")
    out.verdict(Exit(document["exit_code"]), document["headline"])
