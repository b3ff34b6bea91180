"""One file states a model's checks, and one folder proves them."""
