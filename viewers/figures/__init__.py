"""Still figures for the report and for papers, drawn with Matplotlib."""
