"""MindSpore's layers and functions, each written in PyTorch under MindSpore's signature.

`port` reads these modules as source. It works a rule out for the arguments of a call, and if one
expression remains, that replaces the call. Otherwise the rule is copied into the output's support
module. So nothing here may use ms2torch.

A rule refuses with NotImplementedError. A docstring that starts with "Note:" goes into the summary.
Primitives have no rules here: the registry holds their plain forms and their functions.
"""
