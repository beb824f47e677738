"""Charts as PNG pictures. `process.draw` is the way in."""
