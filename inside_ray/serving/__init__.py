"""`inside-ray serve`: an HTTP front in the command's own process, and replicas of the models on Ray Serve."""
