"""Speed beside the peers. `python -m benchmarks --help` lists the topics and options."""
