"""Figures: a result goes in, a Bokeh model comes out."""
