"""The clinician’s view and its appendix: one account of a result, for the app and the file."""
