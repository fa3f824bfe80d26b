"""The dashboard: a read-only web view of run folders. The page itself is in static/."""
