"""The HTML report: one self-contained file, whose scripts draw the plots from embedded JSON."""
