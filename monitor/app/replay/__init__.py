"""`monitor report`: whole files through the engine, in time order."""
