"""pyprivface audit release | add | show | rows | nfleak"""

import json
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pyprivface.cli.options import JsonOption, ReleaseOption, numbers, show
from pyprivface.errors import InputError, needs_extra
from pyprivface.files import write_atomic

if TYPE_CHECKING:
    from pyprivface.audit import Report

FacesOption = Annotated[Path, typer.Option("--faces", help="Labelled photos: FOLDER/NAME/photo.jpg.")]
LedgerOption = Annotated[
    Path | None,
    typer.Option("--ledger", envvar="PYPRIVFACE_LEDGER", help="Default: your own ledger for these people."),
]
LedgerKeyOption = Annotated[
    Path | None, typer.Option("--key", help="The key of --ledger. Default: your ledger key.")
]
MaxVrpiOption = Annotated[float | None, typer.Option("--max-vrpi", help="Fail above this pressure, in nats.")]
DeploymentOption = Annotated[
    str | None,
    typer.Option(
        "--deployment",
        help="Whose server --max-vrpi judges: on-device, personal-key, edge or thin-client. "
        "Default: anyone who has the published encoder.",
    ),
]
DeepOption = Annotated[bool, typer.Option("--deep", help="Also run the attacks that train with PyTorch.")]
TrainedOnOption = Annotated[
    Path | None, typer.Option("--trained-on", help="The training photos' folder, for the membership test.")
]
PicturesOption = Annotated[
    Path | None, typer.Option("--pictures", help="Also draw rebuilt faces in this PNG file.")
]
OutOption = Annotated[Path | None, typer.Option("--out", help="A folder for audit.html, .json and .csv.")]
NameOption = Annotated[
    str | None, typer.Option("--name", help="What reports call it. Default: its file name.")
]
RecordOption = Annotated[bool, typer.Option(help="Whether the ledger keeps it as published.")]


class Kind(StrEnum):
    encoder = "encoder"
    features = "features"
    bank = "bank"
    graph = "graph"


def audit_options(
    ledger: Path | None, key: Path | None, max_vrpi: float | None, deep: bool, trained_on: Path | None
) -> dict[str, Any]:
    """The shared options as the library takes them."""
    from pyprivface.people import list_photos
    from pyprivface.sealing.keys import Key

    names = {name for name, _ in list_photos(trained_on)} if trained_on else None
    return {
        "ledger": ledger,
        "key": Key.load(key) if key else None,
        "max_vrpi": max_vrpi,
        "deep": deep,
        "trained_on": names,
    }


def _finish(report: Report, out: Path | None, record: bool, as_json: bool) -> None:
    from pyprivface.audit.pressure import running

    if out:
        report.save(out)
    if record:
        report.record()
    lines, history = [report.summary["verdict"], ""], report.findings.history
    for count, entry in enumerate(history, 1):
        figures = running(history[:count])
        text = (
            f"{figures.estimate:.2f} nats, at least {figures.lower_bound:.2f}" if figures else "not measured"
        )
        lines.append(f"after {entry.name}: {text}")
    if out:
        lines.append(f"Report: {out / 'audit.html'}")
    show(report.data | report.summary, "\n".join(lines), as_json)


def release(
    folder: ReleaseOption,
    faces: FacesOption,
    out: OutOption = None,
    name: NameOption = None,
    ledger: LedgerOption = None,
    key: LedgerKeyOption = None,
    max_vrpi: MaxVrpiOption = None,
    deployment: DeploymentOption = None,
    deep: DeepOption = False,
    trained_on: TrainedOnOption = None,
    pictures: PicturesOption = None,
    record: RecordOption = True,
    as_json: JsonOption = False,
) -> None:
    """Audit an existing release, as its export did."""
    from pyprivface.audit import audit_release
    from pyprivface.capture import Detector
    from pyprivface.people import load_people
    from pyprivface.release import DETECTOR, Release

    options = audit_options(ledger, key, max_vrpi, deep, trained_on)
    opened = Release.open(folder)
    people = load_people(faces, Detector(opened.read(DETECTOR)))
    report = audit_release(opened, people, name=name, pictures=pictures, deployment=deployment, **options)
    _finish(report, out, record, as_json)


def add(
    kind: Kind,
    file: Annotated[Path, typer.Argument(help="ONNX for an encoder, .npy for the rest.")],
    faces: FacesOption,
    out: OutOption = None,
    name: NameOption = None,
    ledger: LedgerOption = None,
    key: LedgerKeyOption = None,
    max_vrpi: MaxVrpiOption = None,
    deep: DeepOption = False,
    trained_on: TrainedOnOption = None,
    encoder: Annotated[str | None, typer.Option(help="Bank: the name of the entry that made it.")] = None,
    detector: Annotated[
        Path | None, typer.Option(help="Encoder: a YuNet file, to feed it aligned faces.")
    ] = None,
    mean: Annotated[
        str, typer.Option(help="Encoder: takes (pixel - mean) / std; one number or three.")
    ] = "0",
    std: Annotated[str, typer.Option(help="Encoder: pixels run from 0 to 255.")] = "1",
    bgr: Annotated[bool, typer.Option("--bgr", help="Encoder: takes BGR.")] = False,
    size: Annotated[
        tuple[int, int] | None, typer.Option(help="Encoder: height and width, if left open.")
    ] = None,
    record: RecordOption = True,
    as_json: JsonOption = False,
) -> None:
    """Audit an outside ONNX encoder, feature array, prototype bank or kNN graph, and record it."""
    from pyprivface import audit

    options = audit_options(ledger, key, max_vrpi, deep, trained_on)
    if kind == Kind.encoder:
        options.update(detector=detector, mean=numbers(mean), std=numbers(std), bgr=bgr, size=size)
    elif kind == Kind.bank:
        options["encoder"] = encoder
    report = getattr(audit, f"audit_{kind}")(file, faces, name=name or file.stem, **options)
    _finish(report, out, record, as_json)


def show_ledger(
    ledger: LedgerOption = None,
    faces: Annotated[Path | None, typer.Option(help="Find your own ledger for these people.")] = None,
    key: LedgerKeyOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Report what everything in a ledger has cost so far."""
    from pyprivface.audit import Ledger, Report
    from pyprivface.audit.ledger.own import Ledgers
    from pyprivface.audit.ledger.panel import Photos
    from pyprivface.sealing.keys import Key

    if ledger:
        opened = Ledger(ledger, Key.load(key) if key else None)
    elif faces:
        opened = Ledgers.own(Photos.whole(faces)).fitting
    else:
        raise InputError("Name the ledger with --ledger, or its people with --faces.")
    typer.echo(f"Ledger: {opened.path}", err=True)
    _finish(Report.from_ledger(opened), out, False, as_json)


def rows(
    faces: FacesOption,
    people: Annotated[bool, typer.Option("--people", help="List people, for a bank.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List the photos in the order that an array's rows must follow."""
    from pyprivface.people import list_photos

    lines = list(dict.fromkeys(name if people else str(path) for name, path in list_photos(faces)))
    show(lines, "\n".join(lines), as_json)


def nfleak(
    folder: Annotated[Path, typer.Argument(help="Market-1501, CUHK03, or one folder for each person.")],
    out: Annotated[Path, typer.Option(help="For nfleak.json, nfleak.md and the cache of a stopped run.")],
    seeds: int = 3,
    epochs: Annotated[int, typer.Option(help="Of each encoder's training.")] = 10,
    attack_epochs: Annotated[int, typer.Option(help="Of A4's fine-tuning.")] = 4,
    resnet18: Annotated[
        Path | None, typer.Option(help="ImageNet safetensors. Default: from the hub.")
    ] = None,
    resnet50: Annotated[Path | None, typer.Option(help="Likewise.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Run the published NFLeak protocol, and print its tables beside the paper's."""
    with needs_extra("train"):
        from pyprivface.audit.nfleak.protocol import run_nfleak
        from pyprivface.audit.nfleak.tables import markdown

    results = run_nfleak(
        folder,
        out / "cache",
        seeds=seeds,
        epochs=epochs,
        attack_epochs=attack_epochs,
        resnet18=resnet18,
        resnet50=resnet50,
    )
    write_atomic(out / "nfleak.json", json.dumps(asdict(results), indent=1).encode())
    write_atomic(out / "nfleak.md", f"{markdown(results)}\n".encode())
    show(asdict(results), markdown(results), as_json)


group = typer.Typer(
    help="Measure how much anonymity releases have used up.", no_args_is_help=True, rich_markup_mode=None
)
for command in (release, add, rows, nfleak):
    group.command()(command)
group.command("show")(show_ledger)
