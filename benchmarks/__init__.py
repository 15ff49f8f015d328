"""Side-by-side timing and scoring. Run from the checkout: python -m benchmarks.NAME DATA"""
