"""`monitor worker`: decoding and the label join, spread over machines by Quix Streams.

    topics -> router -> GROUP-by-id -> joiner -> results topic -> monitor serve

Every step may be replayed. The joiner drops input that it has seen by its original offset, and what
it reports depends on its partition of GROUP-by-id alone, so `serve` can tell a repeat.
"""
