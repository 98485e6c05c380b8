"""One reader for each format. Each loads its library only when a file of its kind is opened."""
