"""MindIR files: protobuf graphs of MindSpore's primitives, with their weights."""
