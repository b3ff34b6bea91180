"""XGBoost, LightGBM and CatBoost. A `*_format` parses a saved model without its library, and a
`*_reader` has a live model save itself.
"""
