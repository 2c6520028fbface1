"""Users' tables in; results and model files in and out. Import from the modules, so that none loads unasked."""
