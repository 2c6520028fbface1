"""The same few operations twice, for the CPU and for CUDA, over rules that are written once."""
