"""scikit-learn's transformers, folded into the splits of the model behind them."""
