"""The names that nnsl 0.1 had for some converters. Each is now the one native mapping."""

from nnsl.importers.tflite.operators import convert

batch_to_space = space_to_batch = cosine = fill = leaky_relu = pack = unpack = convert
reverse = split_by_sizes = squared_difference = convert
