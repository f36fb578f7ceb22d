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
    audit = result.audit
    text = f"""\
Accuracy   {result.accuracy:.1%}, on people whom the thresholds never saw
Members    {result.named_rightly} of {result.member_photos} photos named, {result.named_wrongly} misnamed
Strangers  {result.strangers_let_in} of {result.stranger_photos} photos let in
Privacy    epsilon_total {result.epsilon_total:,.0f}, epsilon_mean {result.epsilon_mean:.2f} a capture
Packet     {result.packet_bytes:,} bytes, sealed
Kernel     {result.kernel_microseconds:.1f} us a face ({result.target})
vRPI       {audit["estimate"]:.2f} of {audit["log_n"]:.2f} nats (lower bound {audit["lower_bound"]:.2f})
           A working recogniser scores near the top: a packet hides detail, not identity.
Release    {result.release}
Report     {result.report}"""
    show(asdict(result), text, as_json)
