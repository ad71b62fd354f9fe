"""`monitor worker`: decoding and the label join, spread over machines by Quix Streams.

    topics -> router -> GROUP-by-id -> join -> results topic -> monitor serve

Every step may be replayed. The join drops input that it has seen by its original offset, and its
results depend on its partition of GROUP-by-id alone, so `serve` can tell a repeat.
"""
