"""How a specimen becomes frames: grid, motion, optics, sensor, light and sampling."""
