"""Tables, plots and the HTML report. Matplotlib is imported on the first use of a plot.

Every `plot_` function returns the axes that it drew on.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
