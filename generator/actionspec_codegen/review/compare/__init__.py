"""Where two JSON Schemas differ in what they accept.

`inclusion` tries to prove that every value of one fits the other, and gives a `Gap` wherever it
cannot. `witness` looks for a value that shows a gap. `differences` does both in each direction.
"""
