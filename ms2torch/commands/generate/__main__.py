import sys

from ms2torch.commands.generate import PACKAGE, files

for path, text in files():
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.write_text(text, encoding="utf-8")
        print(f"wrote {path.relative_to(PACKAGE.parent)}", file=sys.stderr)
