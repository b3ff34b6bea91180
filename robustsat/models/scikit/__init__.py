"""scikit-learn's trees and ensembles, and the objects that wrap them."""
