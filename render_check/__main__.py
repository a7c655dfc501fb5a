import sys

from render_check.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
