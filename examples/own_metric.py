"""Your own metric in the report.

python examples/own_metric.py
python eval.py --model lite gbvs --code examples/own_metric.py
"""

import numpy as np

import jaxsal


def top_tenth(prediction: np.ndarray, fixations: np.ndarray) -> float:
    return fixations[prediction >= np.quantile(prediction, 0.9)].sum() / fixations.sum()


jaxsal.evaluation.register_metric(
    "top_tenth", top_tenth, meaning="the share of fixations in the map's highest tenth"
)

if __name__ == "__main__":
    evaluation = jaxsal.evaluate(["lite", "gbvs"])
    print(evaluation)
    evaluation.write("out/own_metric")
