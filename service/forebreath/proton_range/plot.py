"""The study's plot."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from forebreath.proton_range.study import GAIN_ERRORS, Result

# Colours that colour-blind readers can tell apart, with a marker and a line style each.
STYLES = {
    "landmark": ("#777777", "v:"),
    "forward, 1 feature": ("#56b4e9", "^--"),
    "forward, 3 features": ("#0072b2", "s--"),
    "lasso, 3 features": ("#009e73", "x--"),
    "template, exact gain": ("#e69f00", "D-"),
    "template (default)": ("#d55e00", "o-"),
}


def plot_study(results: Sequence[Result]) -> Figure:
    """Error against intensity for both particles together, with a panel for each gain error."""
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    panels = figure.subplots(1, len(GAIN_ERRORS), sharey=True)
    for panel, error in zip(panels, GAIN_ERRORS, strict=True):
        for method, (colour, style) in STYLES.items():
            rows = [row for row in results if (row.method, row.particles, row.gain_error) == (method, "both", error)]
            panel.loglog([row.protons for row in rows], [row.rmse for row in rows], style, color=colour, label=method)
        panel.set(title=f"Gain off by {error:+.0%}" if error else "Gain as in training", xlabel="Protons in the spot")
        panel.grid(alpha=0.3)
    panels[0].set(ylabel="RMSE of the range shift (mm)", yticks=[0.3, 0.5, 1, 2, 3])
    panels[0].yaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle("Simulated Gaussian profiles, neutrons and gamma rays together")
    return figure
