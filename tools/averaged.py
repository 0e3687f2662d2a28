"""Export a tuned model with a quarter of its starting weights mixed back in (Wortsman et al. 2022).

    python -m tools.averaged START RUN FILE.safetensors

It then does a little better on photographs, and a little worse on what only the tuning taught it.
"""

import sys
from pathlib import Path

from jaxsal.checkpoints import load_model
from jaxsal.checkpoints.compact import write_compact
from jaxsal.nn.weights import get_weights, set_weights

KEPT = 0.25


def main(start: str, run: str, out: str) -> None:
    model, first = load_model(run), get_weights(load_model(start))
    own = get_weights(model)
    set_weights(model, {name: x + KEPT * (first.get(name, x) - x) for name, x in own.items()})
    write_compact(model, Path(out))


if __name__ == "__main__":
    main(*sys.argv[1:])
