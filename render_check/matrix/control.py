"""The verdict on the control: one plain renderer against the goldens, itself, and the ray cast."""

from dataclasses import replace

from render_check.findings import Finding, finding
from render_check.frames.geometry import Rays, judge_depth, judge_segmentation
from render_check.frames.judge import Comparison, judge
from render_check.frames.pixels import Rgb, is_flat
from render_check.isolation import channel
from render_check.isolation.launcher import Outcome
from render_check.matrix.goldens import Goldens
from render_check.matrix.scenes import Size
from render_check.matrix.verdicts import Frame, Verdict, frames_of, judge_ending, same_frame


def is_garbage(mismatch: Comparison) -> bool:
    """No version of MuJoCo would choose to draw these, so they are never put down to a new look."""
    return is_flat(mismatch.observed) or mismatch.findings[0].code in ("noise", "partly-written")


def first_frames(outcome: Outcome) -> dict[int, Frame]:
    return {frame.pose: frame for frame in reversed(frames_of(outcome))}


def judge_consistency(outcome: Outcome) -> Verdict:
    """All that can be said without a golden: it ended well, it repeats, it moves, and it agrees with the rays."""
    frames, first = frames_of(outcome), first_frames(outcome)
    ending = replace(judge_ending(outcome), frames=len(frames))
    if ending.status != "ok":
        return ending
    findings, evidence = [], None
    if changed := next((frame for frame in frames if not same_frame(first[frame.pose], frame)), None):
        evidence = first[changed.pose].load(), changed.load()
        findings.append(finding("unstable", f"drawn again, {judge(*evidence, exact=True).findings[0].message}"))
    elif len({frame.record["digest"] for frame in first.values()}) == 1:
        findings.append(finding("stale", "every pose gives the same frame"))
    geometry, checks = _judge_geometry(outcome)
    findings += geometry
    # For a cluster's report, which sets each GPU beside its peers. Load can only make a frame slower.
    checks["frame_seconds"] = min((event.get("seconds", 0) for event in outcome.of_kind("rgb")), default=0)
    checks["picture_checksum"] = sum(int(frame.record["digest"][:8], 16) for frame in first.values())
    return replace(ending, status="corrupt" if findings else "ok", findings=findings, evidence=evidence, checks=checks)


def _judge_geometry(outcome: Outcome) -> tuple[list[Finding], dict[str, object]]:
    rays = {
        event["pose"]: Rays(
            stride=event["stride"],
            density=event["density"],
            **{name: channel.load(outcome.folder, record) for name, record in event["arrays"].items()},
        )
        for event in outcome.of_kind("rays")
    }
    findings: list[Finding] = []
    checks: dict[str, object] = {}
    for mode, check in (("depth", judge_depth), ("segmentation", judge_segmentation)):
        frames = frames_of(outcome, mode)
        checks[f"{mode}_frames"] = len(frames)
        findings += [found for frame in frames if (found := check(rays[frame.pose], frame.load()))][:1]
    return findings, checks


def closest_look(goldens: Goldens, scene: str, size: Size, drawn: dict[int, Rgb]) -> list[Comparison]:
    """The comparisons with a look that matches, or else with the nearest. Empty if this size has no goldens."""
    candidates = []
    for look in goldens.of_scene(scene):
        comparisons = [judge(golden, drawn[pose]) for pose, golden in goldens.frames(look, size).items()]
        if all(comparisons):
            return comparisons
        candidates.append(comparisons)
    return max(candidates, key=lambda comparisons: sum(each.ssim for each in comparisons))


def judge_control(outcome: Outcome, scene: str, size: Size, goldens: Goldens, mujoco: str) -> Verdict:
    verdict = judge_consistency(outcome)
    if verdict.status not in ("ok", "corrupt"):
        return verdict
    where = f"{scene} at {size[0]}x{size[1]}"
    drawn = {pose: frame.load() for pose, frame in first_frames(outcome).items()}
    if any(image.shape != (size[1], size[0], 3) for image in drawn.values()):
        return replace(verdict, status="corrupt", findings=[finding("wrong-shape", f"{where} has another shape")])
    comparisons = closest_look(goldens, scene, size, drawn)
    checks = verdict.checks | {"golden_frames": len(comparisons)}
    if comparisons:
        checks["ssim"] = min(each.ssim for each in comparisons)
        checks["worst_region_ssim"] = min(each.worst_region_ssim for each in comparisons)
    verdict = replace(verdict, checks=checks)
    if mismatches := [each for each in comparisons if not each.ok]:
        worst = next(filter(is_garbage, mismatches), mismatches[0])
        seen = worst.findings[0]
        verdict = replace(verdict, evidence=(worst.reference, worst.observed))
        if verdict.status == "ok" and not is_garbage(worst) and not goldens.covers(scene, mujoco):
            message = (
                f"{where} differs from its golden ({seen.message}), but is stable and agrees with the ray cast. "
                f"No golden covers MuJoCo {mujoco}, so this may be MuJoCo's change or a broken driver"
            )
            return replace(
                verdict, findings=[finding("unknown-look", message, severity="warning", expected=seen.expected)]
            )
        verdict = replace(verdict, status="corrupt", findings=[seen, *verdict.findings])
    if verdict.status == "ok":
        return verdict
    return blame_driver(
        replace(verdict, findings=[replace(f, message=f"{where}: {f.message}") for f in verdict.findings])
    )


def blame_driver(verdict: Verdict, reason: str = "one plain renderer, alone in its process, draws wrongly") -> Verdict:
    blame = finding("driver-fault", f"{reason}: the driver is at fault, and no pattern is")
    findings = [replace(found, severity="error", cause="the driver", fix=blame.fix) for found in verdict.findings]
    return replace(verdict, status="corrupt", findings=[*findings, blame])
