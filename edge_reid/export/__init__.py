"""From a checkpoint or a float bundle to a verified bundle. Only a checkpoint needs torch."""
