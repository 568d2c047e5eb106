"""The report on any model, as one self-contained HTML page."""

import functools
import io
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import formatting
from ..model import Model
from . import summary, tables
from .feature_plots import make_feature_plots
from .plots import plot_calibration, plot_front, plot_gain, plot_roc, plot_survival
from .population import PopulationShift
from .scores import Evaluation
from .validation import evaluate_training_counts

_MAX_CLASSES_IN_MATRIX = 40
_WIDE_INCHES = 7.4
_NARROW_INCHES = 4.2
_HEIGHT_INCHES = 3.2
_SVG_BOILERPLATE = r'(?s)\A.*?(?=<svg)| xmlns(?::\w+)?="[^"]*"|<metadata>.*?</metadata>'
"""Inside HTML, a drawing needs no prologue, namespaces or metadata."""


def render_report(
    model: Model,
    front: Sequence[Model],
    scores: Evaluation | None,
    population: PopulationShift | None = None,
) -> str:
    """Return the page for `model`, with a plot of `front` and the metrics in `scores`.

    Without `scores`, it has what the model knows of its training rows. `population` describes a
    table that has no target.
    """
    scores = scores or evaluate_training_counts(model)
    if scores is not None and scores.method == "test":
        population = PopulationShift(scores.rows, scores.drift, scores.psi)
    plots = {}
    shades = None
    if len(front) > 1 and all(member.training_scores for member in front):
        plots["front"] = _draw_svg(
            lambda ax: plot_front(front, ax, evaluation=scores), _WIDE_INCHES
        )
    if scores is not None:
        if scores.gain is not None:
            plots["roc"] = _draw_svg(lambda ax: plot_roc(scores, ax), _NARROW_INCHES)
            plots["gain"] = _draw_svg(lambda ax: plot_gain(scores, ax), _NARROW_INCHES)
        if scores.survival_curves is not None:
            plots["survival"] = _draw_svg(lambda ax: plot_survival(scores, ax), _WIDE_INCHES)
        if scores.calibration is not None:
            plots["calibration"] = _draw_svg(
                lambda ax: plot_calibration(scores, ax), _NARROW_INCHES
            )
        if 0 < len(scores.classes) <= _MAX_CLASSES_IN_MATRIX:
            shades = scores.confusion / scores.confusion.sum(axis=1, keepdims=True).clip(1e-300)
    return render_template(
        __package__,
        "report.html",
        model=model,
        scores=scores,
        population=population,
        provenance=_list_provenance(model),
        plots=plots,
        feature_plots=make_feature_plots(model),
        shades=shades,
        summary=summary,
        tables=tables,
    )


def render_template(package: str, name: str, **variables: Any) -> str:
    """Return the template `name` of `package`, filled with `variables`, whose text is escaped.

    The result is ASCII, so it survives being written in any encoding.
    """
    page: str = _load_templates(package).get_template(name).render(variables, formatting=formatting)
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _list_provenance(model: Model) -> list[tuple[str, str]]:
    """Return the title and the text of each entry of the model's provenance."""
    entries = []
    for key, value in model.provenance.items():
        if isinstance(value, Mapping):
            value = ", ".join(f"{name}={setting!r}" for name, setting in value.items())
        entries.append((key.replace("_", " ").capitalize(), str(value)))
    return entries


@functools.cache
def _load_templates(package: str) -> Any:
    import jinja2  # Imported here, since only a page needs it.

    loader = jinja2.PackageLoader(package, "")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def _draw_svg(plot: Callable[[Any], Any], width: float) -> str:
    """Return the markup of `plot`, which must hold none of the user's text."""
    import matplotlib
    from markupsafe import Markup
    from matplotlib.figure import Figure

    drawing = io.StringIO()
    # A fixed salt gives the same page each time.
    with matplotlib.rc_context({"svg.hashsalt": "evolvent", "svg.fonttype": "none"}):
        figure = Figure((width, _HEIGHT_INCHES), layout="constrained")
        plot(figure.subplots()).spines[["top", "right"]].set_visible(False)
        figure.savefig(drawing, format="svg")
    return Markup(re.sub(_SVG_BOILERPLATE, "", drawing.getvalue()))
