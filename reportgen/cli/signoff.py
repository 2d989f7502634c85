"""The commands that take a finished report through release: check, sign, verify and send."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reportgen.errors import InputError

if TYPE_CHECKING:
    from rich.console import RenderableType

    from reportgen.delivery.verification import Check
    from reportgen.record.report import Report

_FILES = "Files to hold against the report's checksums"
_RECOMPUTING = "Evaluating again"

Pdf = Annotated[
    Path, typer.Argument(metavar="REPORT.pdf", help="A report's PDF, or the folder that holds it.")
]


def _file(text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar="FILE", help=text, rich_help_panel=panel, show_default=False)


def check(
    report: Annotated[
        Path,
        typer.Argument(metavar="REPORT.json", help="A stored report: its JSON, PDF or folder."),
    ],
    policy: Annotated[Path, _file("The rules to judge it by, in TOML.")],
    markdown: Annotated[Path | None, _file("Also write a summary for a pull request.")] = None,
    junit: Annotated[Path | None, _file("Also write the rules as JUnit XML.")] = None,
    templates: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder with your own summary.md.")
    ] = None,
) -> None:
    """Judge a stored report by a policy. Anything but a pass exits 1.

    The stored report, and the verdict in it, stay as they are.

    Example: reportgen check report/report.json --policy policy.toml --junit gate.xml
    """
    from reportgen.delivery import artefact, outputs
    from reportgen.policy import judge, load_policy
    from reportgen.record.verdict import Status
    from reportgen.render import terminal

    rules = load_policy(policy)
    stored = artefact.stored_report(report)
    judged = stored.model_copy(update={"verdict": judge(rules, stored)})
    documents = {}
    if markdown:
        from reportgen.render.markdown import markdown as as_markdown

        documents[markdown] = as_markdown(judged, templates).encode()
    if junit:
        from reportgen.render.junit import junit as as_junit

        documents[junit] = as_junit(judged)
    for path in documents:
        _spare_inputs(path, report, policy)
    for path, data in documents.items():
        outputs.write_file(path, data)
    _show(_heading(judged), terminal.verdict(judged.verdict))
    if judged.verdict.status is not Status.PASS:
        raise typer.Exit(1)


def sign(
    report: Pdf,
    key: Annotated[Path, _file("Your private key and certificate, as PKCS#12 (.p12 or .pfx).")],
    role: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What you sign as, shown under your name.")
    ] = None,
) -> None:
    """Add your digital signature to the PDF's approval block. Several people can sign in turn.

    The key's password comes from REPORTGEN_KEY_PASSWORD, or is asked for in a terminal.

    Example: reportgen sign report/report.pdf --key validator.p12 --role "Model validator"
    """
    from reportgen.delivery.artefact import open_artefact
    from reportgen.delivery.verification import need_pyhanko

    need_pyhanko("Signing")
    from reportgen.delivery import signing

    artefact = open_artefact(report)
    password = os.environ.get(signing.PASSWORD_VARIABLE)
    try:
        signer = signing.load_key(key, password)
    except signing.LockedKey:
        if password or not sys.stdin.isatty():
            raise
        signer = signing.load_key(key, typer.prompt("Key password", hide_input=True, err=True))
    signed = signing.sign(artefact, signer, role)
    where = (
        f"It shows on page {signed.page}."
        if signed.page
        else "No approval box is free, so it shows only in a PDF reader's list of signatures."
    )
    _show(
        _heading(artefact.report),
        f"Added signature {signed.number} ({signed.signature}) to {artefact.path}. {where}",
    )


def verify(
    report: Pdf,
    trust_root: Annotated[
        list[Path] | None,
        _file("A certificate that signers must lead to. An unsigned PDF then fails. Repeatable."),
    ] = None,
    model: Annotated[Path | None, _file("The model.", _FILES)] = None,
    test: Annotated[Path | None, _file("The test data, or the predictions.", _FILES)] = None,
    train: Annotated[Path | None, _file("The training data.", _FILES)] = None,
    validation: Annotated[Path | None, _file("The validation data.", _FILES)] = None,
    against: Annotated[list[Path] | None, _file("A compared model. Repeatable.", _FILES)] = None,
    code: Annotated[
        list[Path] | None, _file("The model's own classes. Repeatable.", _FILES)
    ] = None,
    policy: Annotated[Path | None, _file("The policy.", _FILES)] = None,
    recompute: Annotated[
        bool,
        typer.Option(
            "--recompute",
            help="Evaluate --model on --test again, and compare the figures.",
            rich_help_panel=_RECOMPUTING,
        ),
    ] = False,
    trust: Annotated[
        bool,
        typer.Option(
            "--trust",
            help="Load the model even if that runs code. Never taken from the report.",
            rich_help_panel=_RECOMPUTING,
        ),
    ] = False,
    metric: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE.py:FUNC",
            help="A custom metric, as given to build. Repeatable.",
            rich_help_panel=_RECOMPUTING,
        ),
    ] = None,
) -> None:
    """Check a PDF's signatures, and that given files are the ones it reports on.

    Says what was and was not checked, exits 1 if a check fails, and uses no network.

    Example: reportgen verify report.pdf --trust-root ca.pem --model model.pkl --test test.csv
    """
    from reportgen.delivery import verification
    from reportgen.delivery.artefact import UnreadablePdf, open_artefact
    from reportgen.delivery.verification import Check
    from reportgen.inputs.own_metrics import metric_files

    try:
        artefact = open_artefact(report)
    except UnreadablePdf as error:
        _conclude([Check("failed", str(error))])
        return
    record = artefact.report
    needs_model = record.provenance.command == "build"
    if recompute and (test is None or (needs_model and model is None)):
        raise InputError(f"--recompute needs {'--model and ' * needs_model}--test.")

    checks = verification.check_signatures(artefact.pdf, trust_root or [])
    checks += verification.check_record_beside(artefact)
    checks += verification.check_files(
        record,
        {
            "model": [model] if model else [],
            "test": [test] if test else [],
            "train": [train] if train else [],
            "validation": [validation] if validation else [],
            "against": against or [],
            "code": [*(code or []), *metric_files(metric or [])],
            "policy": [policy] if policy else [],
        },
    )
    if not (recompute and test):
        checks.append(Check("not checked", "The figures. Give --recompute to evaluate again."))
    elif any(each.outcome == "failed" for each in checks):
        checks.append(Check("not checked", "The figures: no model is run once a check has failed."))
    else:
        from reportgen import api
        from reportgen.delivery.recomputation import compare_figures

        fresh = api.recompute(
            record, model=model, test=test, code=code or (), trust=trust, metrics=metric or ()
        )
        checks += compare_figures(record, fresh)
    _show(_heading(record))
    _conclude(checks)


def send(
    report: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder that holds report.pdf, or a PDF.")
    ],
    to: Annotated[list[str], typer.Option(metavar="ADDRESS...", help="The recipients.")],
    sender: Annotated[str, typer.Option("--from", metavar="ADDRESS", help="The sender.")],
    further: Annotated[list[str] | None, typer.Argument(metavar="ADDRESS", hidden=True)] = None,
    eml: Annotated[Path | None, _file("Write a draft for a mail client; send nothing.")] = None,
) -> None:
    """Mail the PDF, with the verdict in the subject and a short summary.

    The server comes from REPORTGEN_SMTP_URL: smtp://USER:PASSWORD@HOST:587, or smtps://...

    Example: reportgen send report --to risk@example.com --from ci@example.com
    """
    from reportgen.delivery import message, outputs, smtp
    from reportgen.delivery.artefact import open_artefact

    artefact = open_artefact(report)
    if report.is_dir() and (beside := artefact.disagreeing_record()):
        raise InputError(
            f"{artefact.path} and {beside} are not of the same run. Build the report again, or "
            f"give {artefact.path} itself to send it under its own verdict."
        )
    mail = message.compose(artefact, sender, [*to, *(further or [])])
    if eml:
        _spare_inputs(eml, report)
        outputs.write_file(eml, message.draft(mail))
        outcome = f"Wrote a draft for {mail['To']} to {eml}. Nothing was sent."
    else:
        server = smtp.parse_server(os.environ.get(smtp.URL_VARIABLE))
        how = "over TLS" if smtp.deliver(mail, server) else "unencrypted"
        outcome = f"Sent {artefact.path} to {mail['To']} through {server}, {how}."
    _show(f"Subject: {mail['Subject']}", outcome)


def _heading(report: "Report") -> str:
    return f"{report.title} (report {report.id}): {report.verdict.label}"


def _conclude(checks: Sequence["Check"]) -> None:
    from reportgen.record.numbers import count
    from reportgen.render.terminal import labelled, line

    passed, failed, unchecked = (
        [each for each in checks if each.outcome == outcome]
        for outcome in ("ok", "failed", "not checked")
    )
    if failed:
        conclusion = line(f"Verification failed on {count(len(failed), 'check')}.", "bold red")
    else:
        tally = f"{count(len(passed), 'check')} passed and none failed."
        conclusion = line(tally if passed else "Nothing could be checked.", "bold")
    rows = ((each.outcome, line(each.text)) for each in (*failed, *passed, *unchecked))
    _show(labelled(rows), conclusion)
    if failed:
        raise typer.Exit(1)


def _spare_inputs(output: Path, report: Path, *others: Path) -> None:
    stem = report / "report" if report.is_dir() else report
    documents = [stem.with_suffix(suffix) for suffix in (".json", ".pdf", ".html")]
    if output.resolve() in [path.resolve() for path in (report, *documents, *others)]:
        raise InputError(f"Writing {output} would replace the report or its policy. Name another.")


def _show(*blocks: "RenderableType") -> None:
    from rich.console import Console

    from reportgen.render.terminal import line

    console = Console()
    for block in blocks:
        is_text = isinstance(block, str)
        console.print(line(str(block)) if is_text else block, soft_wrap=is_text)
