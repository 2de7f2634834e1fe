"""`mindspore.ops.auto_generate`: the primitives behind `mint`, and their ready instances."""
