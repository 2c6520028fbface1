"""What runs on the GPU. Only compiling a kernel imports it."""
