"""pyprivface demo"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from pyprivface.cli.options import JsonOption, show


def demo(
    out: Annotated[Path, typer.Option(help="Where to leave the release and the sample faces.")] = Path(
        "demo"
    ),
    as_json: JsonOption = False,
) -> None:
    """Export, enrol and identify on the sample faces, offline."""
    from pyprivface.demo import run_demo

    result = run_demo(out)
    audit, sign_ins = result.audit, result.sign_ins
    members, strangers = result.member_photos, result.stranger_photos
    held = "".join(
        f"\n  {each['title']:15}{each['holds']}: {each['lower_bound']:.2f} of {audit['log_n']:.2f} nats"
        for each in audit["deployments"].values()
    )
    text = f"""\
On device: a door, and nothing leaves it
  Members        {result.named_rightly} of {members} photos named, {result.named_wrongly} misnamed
  Strangers      {result.strangers_let_in} of {strangers} photos let in
Personal key: a sign-in, and the matcher gets only locked signatures
  Owners         {sign_ins.owners} of {members} signed in
  Their photos   {sign_ins.photos_without_key} of {members} got in without the key
  Key thieves    {sign_ins.thieves_with_key} of {strangers} got in with their own face
What a server holds, and the anonymity that it is shown to take (vRPI){held}

Accuracy   {result.accuracy:.1%} at the door, on people whom the thresholds never saw
Privacy    epsilon_total {result.epsilon_total:,.0f}, epsilon_mean {result.epsilon_mean:.2f} a capture
Packet     {result.packet_bytes:,} bytes, sealed
Kernel     {result.kernel_microseconds:.1f} us a face ({result.target})
Release    {result.release}
Report     {result.report}"""
    show(asdict(result), text, as_json)
