"""What is learnt from labels, and inference with it. Only `training` imports torch."""
