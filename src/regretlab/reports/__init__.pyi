# The public names. `__init__.py` reads this file, and imports each on first use.
from .curves import (
    plot_disagreement,
    plot_distance,
    plot_nash_gap,
    plot_regret,
    plot_regret_rate,
)
from .exports import export_leaderboard, format_leaderboard
from .figures import (
    MATCH_PLOTS,
    TOURNAMENT_PLOTS,
    save_match_plot,
    save_tournament_plot,
)
from .game_curves import plot_curves
from .heat_maps import plot_pairwise, plot_rank_probabilities
from .page.write import write_report
from .populations import plot_portrait
from .scores import export_scores, plot_scores, save_score_plot
from .standings import plot_bounds, plot_leaderboard
from .strategies import plot_joint, plot_paths, save_animation

__all__ = [
    "MATCH_PLOTS",
    "TOURNAMENT_PLOTS",
    "export_leaderboard",
    "export_scores",
    "format_leaderboard",
    "plot_bounds",
    "plot_curves",
    "plot_disagreement",
    "plot_distance",
    "plot_joint",
    "plot_leaderboard",
    "plot_nash_gap",
    "plot_pairwise",
    "plot_paths",
    "plot_portrait",
    "plot_rank_probabilities",
    "plot_regret",
    "plot_regret_rate",
    "plot_scores",
    "save_animation",
    "save_match_plot",
    "save_score_plot",
    "save_tournament_plot",
    "write_report",
]
