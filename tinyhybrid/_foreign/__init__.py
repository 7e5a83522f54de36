"""Other frameworks' models, in and out. Nothing imports these until they are asked for."""
