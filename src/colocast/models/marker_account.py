"""What a landmark model's summary says of its markers: their method, and FPCA's components."""

from collections.abc import Iterator
from dataclasses import replace

from colocast.core.results import Row, Summary
from colocast.data.problems import count
from colocast.data.schema import Schema
from colocast.features.inputs import Inputs
from colocast.features.marker_scores import MarkerScores
from colocast.features.markers import SUMMARY_WORDS

_RULES = {"aic": "by AIC", "bic": "by BIC", "fve": "to explain 99% of the variance"}


def describe_markers(summary: Summary, inputs: Inputs, schema: Schema) -> Summary:
    recipe, scores = inputs.recipe, inputs.scores
    sentences, tables = [summary.method], dict(summary.tables)
    if recipe.measured:
        labels = ", ".join(map(schema.label, recipe.measured))
        sentences.append(f"It used only those values of {labels} that were known at the landmark.")
    if summaries := dict.fromkeys(SUMMARY_WORDS[feature] for _, feature in recipe.markers):
        sentences.append(f"Each history gave its {', '.join(summaries)}.")
    if recipe.damping and any(feature == "slope" for _, feature in recipe.markers):
        sentences.append(
            "That change was the least-squares slope after time zero, with "
            f"{recipe.damping:.4g} years² added to the sum of squares of the times."
        )
    if scores:
        sizes = ", ".join(
            f"{basis.n_components} for {schema.label(name)}" for name, basis in scores.bases.items()
        )
        sentences.append(
            "Functional principal components were estimated in the training patients by "
            f"conditional expectation (PACE), and chosen "
            f"{_RULES.get(str(recipe.fpca.components), 'in advance')}: {sizes}. The model used "
            f"{count(scores.n_scores, 'multivariate score')}, which held at least "
            f"{recipe.fpca.variance:.0%} of their variance."
        )
        tables["eigenfunctions"] = list(_eigenfunctions(scores))
    if lacking := [name for name in recipe.scored if not (scores and name in scores.bases)]:
        sentences.append(
            f"Too few patients had repeated values of {', '.join(map(schema.label, lacking))} by "
            "the last landmark for functional principal components."
        )
    return replace(summary, method=" ".join(sentences), tables=tables)


def _eigenfunctions(scores: MarkerScores) -> Iterator[Row]:
    """Each marker's own components, then its part in the multivariate ones that the model uses."""
    joint = scores.rotation.eigenfunctions(list(scores.bases.values()))
    for (marker, basis), part in zip(scores.bases.items(), joint, strict=True):
        steps = {"univariate": (basis.eigenfunctions[: basis.n_components], basis.eigenvalues)}
        if len(scores.bases) > 1:
            steps["multivariate"] = (part[: scores.n_scores], scores.rotation.eigenvalues)
        for step, (functions, variances) in steps.items():
            for place, function in enumerate(functions):
                keys: Row = {"step": step, "marker": marker, "component": place + 1}
                keys["share"] = float(variances[place] / variances.sum())
                for day, value in zip(scores.days(marker).tolist(), function.tolist(), strict=True):
                    yield keys | {"days": day, "value": value}
