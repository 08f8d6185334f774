"""The names that nnsl 0.1 had for the recurrent converters. Each is now the one native mapping."""

from nnsl.importers.tflite.operators import convert

bidirectional_lstm = lstm = rnn = sequence_lstm = svdf = convert
