"""The console in Chromium, against the real server and real robots."""
