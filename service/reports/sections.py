"""What each section of the monthly report says."""

from collections.abc import Iterator
from datetime import UTC, datetime

from scipy.special import betaincinv

from service.reports import figures
from service.reports.advice import advice
from service.reports.chart import daily_bars
from service.reports.figures import MonthlyReport
from service.reports.markup import counted, paragraph, share, span, table

MOST_INCIDENTS = 50
MOST_SUSPENSIONS = 10

_LEGEND = (
    '<figcaption><span class="escalated">■</span> escalated &nbsp; <span class="reviewed">■</span> '
    'sent for review &nbsp; <span class="closed">■</span> closed automatically</figcaption>'
)
QUEUES = {
    "incident": "Incidents",
    "escalate": "Escalated cases",
    "review": "Cases for review",
    "audit": "Audit draws",
}


def sections(report: MonthlyReport) -> dict[str, Iterator[str]]:
    """Each heading, with the HTML that stands under it."""
    return {
        "Volume": _volume(report),
        "What closed, and under which promise": _closing(report),
        "Audit": _audit(report),
        "Incidents": _incidents(report),
        "Time to decide": _waits(report),
        "The noisiest rules": _rules(report),
    }


def _volume(report: MonthlyReport) -> Iterator[str]:
    counts = report.counts
    if not (alerts := figures.alerts(counts)):
        yield paragraph("No alerts were counted.")
        return
    busiest = max(report.days, key=lambda day: figures.alerts(report.days[day]))
    yield paragraph(
        f"Of {counted(alerts, 'alert')}, {counts['escalated']:,} were escalated, "
        f"{counts['reviewed']:,} sent for review and {figures.closed(counts):,} closed. The "
        f"busiest day was {busiest.day} {busiest:%B}, "
        f"with {figures.alerts(report.days[busiest]):,}."
    )
    yield f"<figure>{daily_bars(report.days)}{_LEGEND}</figure>"


def _closing(report: MonthlyReport) -> Iterator[str]:
    counts = report.counts
    budget = f"{report.miss_budget * 100:g}%" if report.miss_budget else "the budgeted share"
    promises = {
        "by_model": (
            "The miss budget",
            f"Past attacks that the model was not trained on show, at 95% confidence, that at most "
            f"{budget} of attack episodes would close, while new attacks resemble those.",
        ),
        "as_known": (
            "Known noise",
            "Each only repeated what analysts had dismissed, at its usual rate. This is a weaker "
            "promise: the miss budget does not cover it, and audit draws keep testing it.",
        ),
        "by_rule": (
            "Close rules",
            "An admin's rule asked for it. No statistical promise covers these.",
        ),
    }
    yield table(
        ("Closed under", "Alerts", "Of all alerts", "The promise"),
        (
            (
                *(title, f"{counts[name]:,}", share(counts[name], figures.alerts(counts))),
                promise if counts[name] else "Nothing closed this way.",
            )
            for name, (title, promise) in promises.items()
        ),
        words={3},
    )
    if shadow := counts["shadow"]:
        yield paragraph(f"Another {shadow:,} would have closed, but closing was off or suspended.")


def _audit(report: MonthlyReport) -> Iterator[str]:
    counts, audit = report.counts, report.audit
    yield paragraph(
        f"{counted(counts['drawn'], 'alert')} drawn at random for an analyst to judge without "
        f"seeing the model's opinion; {audit.decided:,} judged so far."
    )
    if audit.would_close:
        yield paragraph(
            f"Without the audit, {audit.would_close:,} of those judged would have closed. "
            f"Attacks among them: {audit.attacks:,}."
        )
    elif figures.closed(counts):
        yield paragraph(
            "No judged draw would have closed, so this month's closing is untested.", "warning"
        )
    # Known noise draws its young patterns more often, which makes the sample uneven.
    if audit.attacks < audit.would_close and not counts["as_known"]:
        most = betaincinv(audit.attacks + 1, audit.would_close - audit.attacks, 0.95)
        yield paragraph(
            f"If the judged draws are a fair sample, then at 95% confidence at most {most:.1%} of "
            "the closed alerts were attacks. That is a share of alerts, and not the miss budget."
        )
    if not report.suspensions:
        yield paragraph("No miss suspended closing.")
    for at, why in report.suspensions[:MOST_SUSPENSIONS]:
        yield paragraph(f"{at:%Y-%m-%d %H:%M}: a miss suspended closing: {why}.", "warning")
    if (more := len(report.suspensions) - MOST_SUSPENSIONS) > 0:
        yield paragraph(f"The audit trail has {more:,} more.")


def _incidents(report: MonthlyReport) -> Iterator[str]:
    if not report.incidents:
        yield paragraph("None opened.")
        return
    first = sorted(
        report.incidents, key=lambda i: (i.outcome != "attack", bool(i.outcome), -i.incident.alerts)
    )
    listed = sorted(first[:MOST_INCIDENTS], key=lambda each: each.incident.opened)
    yield table(
        ("Opened", "What", "Severity", "Alerts", "Outcome", "Decided after"),
        (
            (
                f"{datetime.fromtimestamp(each.incident.opened, UTC):%Y-%m-%d %H:%M}",
                each.incident.title or each.incident.family or each.incident.id,
                each.incident.severity or "-",
                f"{each.incident.alerts:,}",
                (each.outcome or "not decided").replace("_", " "),
                span(each.waited),
            )
            for each in listed
        ),
        words={1},
    )
    if more := len(first) - len(listed):
        yield paragraph(
            f"And {more:,} more. Attacks are listed first, then the undecided, then by size."
        )


def _waits(report: MonthlyReport) -> Iterator[str]:
    if not report.waits:
        yield paragraph("Nothing in the queue was decided.")
        return
    yield table(
        ("", "Decisions", "Median", "9 in 10 within", "Longest"),
        (
            (title, f"{wait.decided:,}", *map(span, (wait.median, wait.ninetieth, wait.longest)))
            for queue, title in QUEUES.items()
            if (wait := report.waits.get(queue))
        ),
    )
    tally = (f"{n:,} {outcome.replace('_', ' ')}" for outcome, n in report.outcomes.most_common())
    yield paragraph(
        "From entering the queue to a decision made this month. What nobody has decided is not "
        f"counted. Outcomes of cases: {', '.join(tally) or 'none'}.",
        "soft",
    )


def _rules(report: MonthlyReport) -> Iterator[str]:
    if not report.rules:
        yield paragraph("No rule was counted.")
        return
    alerts = figures.alerts(report.counts)
    yield table(
        ("Rule", "Alerts", "Of all", "Closed", "Harmless", "Attacks", "Advice"),
        (
            (
                " ".join(dict.fromkeys(filter(None, (rule.rule, rule.name)))) or "(no rule)",
                f"{figures.alerts(rule.counts):,}",
                share(figures.alerts(rule.counts), alerts),
                share(figures.closed(rule.counts), figures.alerts(rule.counts)),
                f"{rule.outcomes['false_positive'] + rule.outcomes['authorised']:,}",
                f"{rule.outcomes['attack']:,}",
                advice(rule),
            )
            for rule in report.rules
        ),
        words={0, 6},
    )
    yield paragraph("Harmless and Attacks count decisions on the rule's cases, not alerts.", "soft")
