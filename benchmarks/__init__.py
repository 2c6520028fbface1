"""Speed, memory and accuracy, beside other forests. Run `python -m benchmarks --help`."""
