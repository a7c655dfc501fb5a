"""The verdict on the control: one plain renderer against the goldens, itself, and the ray cast."""

from __future__ import annotations

from dataclasses import replace

from render_check.findings import Finding, finding
from render_check.frames.judge import judge
from render_check.goldens.looks import OTHER_DRIVER, driver_fault, judge_look
from render_check.goldens.reference import Goldens
from render_check.isolation.launcher import Outcome
from render_check.matrix.events import FrameDrawn, RaysCast
from render_check.matrix.verdicts import Frame, Verdict, distance, frames_of, judge_ending, same_frame
from render_check.renderers.table import CLASSIC, RENDERERS, Renderer
from render_check.sim.cameras import Size
from render_check.sim.geometry import Rays, judge_depth, judge_segmentation

# Among a control's checks: the mean difference, in levels, between two frames of one pose.
NOISE = "noise_levels"


def first_frames(outcome: Outcome) -> dict[int, Frame]:
    return {frame.pose: frame for frame in reversed(frames_of(outcome))}


def judge_consistency(outcome: Outcome, most_noise: float = 0.0) -> Verdict:
    """All that can be said without a golden: it ended well, it repeats, it moves, and it agrees with the rays."""
    frames, first = frames_of(outcome), first_frames(outcome)
    ending = replace(judge_ending(outcome), frames=len(frames))
    if ending.status != "ok":
        return ending
    findings, evidence = [], None
    noise = min(most_noise, max(distance(first[frame.pose], frame) for frame in frames)) if most_noise else 0.0
    if changed := next((frame for frame in frames if not same_frame(first[frame.pose], frame, noise)), None):
        evidence = first[changed.pose].load(), changed.load()
        findings.append(finding("unstable", f"drawn again, {judge(*evidence, exact=True).findings[0].message}"))
    elif all(same_frame(frames[0], frame, noise) for frame in first.values()):
        findings.append(finding("stale", "every pose gives the same frame"))
    geometry, checks = _judge_geometry(outcome)
    findings += geometry
    # For a cluster's report, which sets each GPU beside its peers. Load can only make a frame slower.
    checks["frame_seconds"] = min((each.seconds for each in outcome.of(FrameDrawn) if each.mode == "rgb"), default=0)
    if most_noise:
        checks[NOISE] = noise
    else:
        checks["picture_checksum"] = sum(int(frame.pixels.digest[:8], 16) for frame in first.values())
    return replace(ending, status="corrupt" if findings else "ok", findings=findings, evidence=evidence, checks=checks)


def _judge_geometry(outcome: Outcome) -> tuple[list[Finding], dict[str, object]]:
    rays = {
        cast.pose: Rays(cast.depth.load(), cast.geom.load(), cast.opaque.load(), cast.stride, cast.density)
        for cast in outcome.of(RaysCast)
    }
    findings: list[Finding] = []
    checks: dict[str, object] = {}
    for mode, check in (("depth", judge_depth), ("segmentation", judge_segmentation)):
        frames = frames_of(outcome, mode)
        checks[f"{mode}_frames"] = len(frames)
        findings += [found for frame in frames if (found := check(rays[frame.pose], frame.load()))][:1]
    return findings, checks


def judge_control(
    outcome: Outcome, scene: str, size: Size, goldens: Goldens, version: str, renderer: Renderer = RENDERERS[CLASSIC]
) -> Verdict:
    verdict = judge_consistency(outcome, renderer.most_noise)
    if verdict.status not in ("ok", "corrupt"):
        return verdict
    where = f"{scene} at {size[0]}x{size[1]}"
    drawn = {pose: frame.load() for pose, frame in first_frames(outcome).items()}
    if any(image.shape != (size[1], size[0], 3) for image in drawn.values()):
        return replace(verdict, status="corrupt", findings=[finding("wrong-shape", f"{where} has another shape")])
    look = judge_look(goldens, scene, size, drawn, version)
    comparisons = look.comparisons
    checks = {**verdict.checks, "golden_frames": len(comparisons)}
    if comparisons:
        checks["ssim"] = min(each.ssim for each in comparisons)
        checks["worst_region_ssim"] = min(each.worst_region_ssim for each in comparisons)
    verdict = replace(verdict, checks=checks)
    if (worst := look.mismatch) is not None:
        seen = worst.findings[0]
        verdict = replace(verdict, evidence=(worst.reference, worst.observed))
        if verdict.status == "ok" and look.may_be_new:
            message = (
                f"{where} differs from its golden ({seen.message}), but is stable and agrees with the ray cast. "
                f"No golden covers {renderer.title} {version}, so this may be its change or a broken driver"
            )
            record = f"render-check golden record --renderer {renderer.name} --golden DIR"
            fix = (
                ""
                if renderer.is_classic
                else f"Run `{record}` on a machine that you trust, and pass --golden DIR here."
            )
            unknown = finding("unknown-look", message, severity="warning", expected=seen.expected, fix=fix)
            return replace(verdict, findings=[unknown])
        verdict = replace(verdict, status="corrupt", findings=[seen, *verdict.findings])
    if verdict.status == "ok":
        return verdict
    placed = [replace(found, message=f"{where}: {found.message}") for found in verdict.findings]
    return blame_driver(replace(verdict, findings=placed), fix="" if renderer.is_classic else OTHER_DRIVER)


def blame_driver(
    verdict: Verdict, reason: str = "one plain renderer, alone in its process, draws wrongly", fix: str = ""
) -> Verdict:
    blame = driver_fault(reason, fix)
    findings = [replace(found, severity="error", cause="the driver", fix=blame.fix) for found in verdict.findings]
    return replace(verdict, status="corrupt", findings=[*findings, blame])
