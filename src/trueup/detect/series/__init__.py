"""The parts of the baseline. `trueup.detect.baseline.judge` is the way in."""
