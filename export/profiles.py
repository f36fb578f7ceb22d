"""Train the shipped profiles further: python export/profiles.py DATA WORK [NAME ...]

Runs each recipe (or goes on with it), measures the result, and writes it into the package with the
figures on its card. `strict` and `accurate` start from the shipped `balanced`, so that comes first.
"""

import sys
from dataclasses import replace
from pathlib import Path

from benchmark import Benchmark

from pyprivface import Profile, progress
from pyprivface.profile import SHIPPED
from pyprivface.train import Recipe, train

if __name__ == "__main__":
    data, work = (Path(argument).resolve() for argument in sys.argv[1:3])
    progress.show()
    benchmark = Benchmark(data, work / "crops")
    for name in sys.argv[3:] or ("balanced", "strict", "accurate"):
        recipe = Recipe.load(
            Path(__file__).with_name(f"{name}.toml"), root=data, changes=[f"data.cache={work / 'crops'}"]
        )
        profile = Profile.load(train(recipe, work / name, report=print).profile)
        figures = benchmark.figures(profile, draws=1)
        replace(profile, card=profile.card | {"figures": figures}).save(SHIPPED / f"{name}.profile")
        print(name, profile, figures)
