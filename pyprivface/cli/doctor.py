"""pyprivface doctor"""

import typer

from pyprivface.cli.options import JsonOption, show


def _outcome(problem: str | None) -> str:
    return f"no: {problem}" if problem else "ran, and agrees with the CPU"


def doctor(as_json: JsonOption = False) -> None:
    """Say which kernels were built, which runs, and what is wrong with this install."""
    from pyprivface.doctor import examine

    found = examine()
    targets = (name if runs else f"{name} (not on this processor)" for name, runs in found["targets"].items())
    rows = {
        "pyprivface": f"{found['version']} on Python {found['python']}, {found['machine']}",
        "CPU built for": ", ".join(targets),
        "CPU runs": f"{found['active_target']}, up to {found['threads']} threads",
        "CUDA built for": found["cuda_built_for"] or "nothing",
        "CUDA runs": "no" if found["cuda_problem"] else "yes",
        "  a kernel": _outcome(found["cuda_kernel_problem"]),
        "  a graph": _outcome(found["cuda_graph_problem"]),
        **{
            family: ", ".join(" ".join(package) for package in packages.items()) or "not installed"
            for family, packages in found["packages"].items()
        },
        "Providers": ", ".join(found["providers"]) or "none: install the 'cpu' or 'gpu' extra to encode",
        "Problems": " ".join(found["problems"]) or "none",
    }
    show(found, "\n".join(f"{label:16}{text}" for label, text in rows.items()), as_json)
    if found["problems"]:
        raise typer.Exit(1)
