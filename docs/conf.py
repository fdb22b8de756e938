"""Sphinx's settings for `make docs`."""

import re

project = "regretlab"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title = "furo", project
html_show_copyright = False

myst_heading_anchors = 3
highlight_language = "python"
default_role = "code"  # so that backticks mean in a docstring what they mean in Markdown
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
autodoc_inherit_docstrings = False
suppress_warnings = ["misc.highlighting_failure"]  # Pygments knows no csv


def escape_docstring(app, what, name, value, options, lines):
    """Docstrings are plain text: an indented paragraph is an equation, and | and * are signs."""
    paragraphs = []
    for paragraph in "\n".join(lines).split("\n\n"):
        if paragraph.startswith(" ") and ">>>" not in paragraph:
            paragraph = f"::\n\n{paragraph}"
        elif ">>>" not in paragraph:
            paragraph = re.sub(
                r"(`.*?`)|[|*]", lambda found: found[1] or f"\\{found[0]}", paragraph
            )
        paragraphs.append(paragraph)
    lines[:] = "\n\n".join(paragraphs).split("\n")


def setup(app):
    app.connect("autodoc-process-docstring", escape_docstring, priority=100)  # before napoleon
