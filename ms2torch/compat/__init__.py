"""What makes `import mindspore`, and each of its historical module paths, resolve to ms2torch."""
