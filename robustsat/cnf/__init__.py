"""Concepts, ensembles and balls as clauses. Nothing here solves.

A stored SAT proof refers to these clauses and to their variables' numbers. They follow from this
package, `concepts.circuit` and `models.goals`; a change to any clause needs a new ENCODING_VERSION.
"""

ENCODING_VERSION = 1
