import sys

from sbert_entail.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
