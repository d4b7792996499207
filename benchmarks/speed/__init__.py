"""Speed and memory, as ratios within one run. It needs Linux, Java and Maven."""
