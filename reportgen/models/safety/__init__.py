"""The guard under which every saved object is read."""
