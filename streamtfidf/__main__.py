import sys

from streamtfidf.cli import main

sys.exit(main())
