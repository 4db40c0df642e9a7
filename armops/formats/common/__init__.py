"""What every format's reader needs: operators composed from `armops.graph`, limits and reports.

A `host` function takes its options as constant inputs. It can then be a module's function, and
what it computes from weights is shared by all of a model's plans.
"""
