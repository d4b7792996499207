"""A month's report as one HTML page that needs nothing else, and runs nothing."""

from importlib.resources import files

from service.reports import figures
from service.reports.figures import MonthlyReport
from service.reports.markup import counted, paragraph, share, span, text
from service.reports.sections import QUEUES, sections

POLICY = "default-src 'none'; style-src 'unsafe-inline'"

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{title}</title>
<style>{style}</style>
<main>
<h1>{title}</h1>
{body}
</main>
</html>
"""


def page(report: MonthlyReport) -> str:
    made = f"Made on {report.made:%Y-%m-%d}. Times are in UTC, and alerts count when they arrived."
    body = [
        paragraph(made, "soft"),
        *(paragraph(gap, "warning") for gap in report.gaps),
        _cards(report),
    ]
    for heading, section in sections(report).items():
        body += [f"<h2>{heading}</h2>", *section]
    sheets = (files("triage.evaluation"), files("service.reports"))
    return _PAGE.format(
        policy=POLICY,
        title=text(f"{report.entity}: security alerts in {report.month:%B %Y}"),
        style="".join(folder.joinpath("page.css").read_text("utf-8") for folder in sheets),
        body="\n".join(body),
    )


def _cards(report: MonthlyReport) -> str:
    counts = report.counts
    alerts, closed = figures.alerts(counts), figures.closed(counts)
    attacks = sum(each.outcome == "attack" for each in report.incidents)
    queue = "incident" if "incident" in report.waits else "escalate"
    wait = report.waits.get(queue)
    cards = [
        ("Alerts", f"{alerts:,}", f"{counts['escalated']:,} escalated"),
        ("Closed automatically", share(closed, alerts), counted(closed, "alert")),
        ("Incidents", f"{len(report.incidents):,}", f"{attacks:,} confirmed as attacks"),
        (
            "Time to decide",
            span(wait.median if wait else None),
            f"median of {QUEUES[queue].lower()}",
        ),
    ]
    items = (
        f'<div class="card"><dt>{title}</dt>'
        f"<dd><strong>{text(figure)}</strong><span>{text(detail)}</span></dd></div>"
        for title, figure, detail in cards
    )
    return f'<dl class="cards">{"".join(items)}</dl>'
