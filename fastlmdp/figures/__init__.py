"""Drawing: figures in a paper's style, and the standard plots of fits."""
