"""Stand-ins for other runtimes, so that a script written for one needs only a new import."""
